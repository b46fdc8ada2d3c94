"""Turns what both sides did into a verdict."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from harness.certify.judging.checking import judge_checks
from harness.certify.judging.later_runs import created_over, parting_later
from harness.certify.judging.outputs import judge_outputs
from harness.certify.judging.repeatability import in_view_of_chance
from harness.certify.judging.twins import Twins
from harness.certify.judging.views import views_for_tables
from harness.certify.judging.waiving import waived
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.same_inputs import InputsDiffer
from harness.certify.running.side import Side
from harness.matillion.flow.outlined import ONLY_LOADS
from harness.model.record import Judgement, OutputResult, Reason, Verdict
from harness.model.trace import Status
from harness.sandbox.seeds import SeededInput

_ABOUT_TYPES = re.compile(r"(?i)cast|type|is not recognized")


@dataclass(frozen=True)
class Expectation:
    """What a run is meant to show."""

    failure: bool = False  # the input is bad, and both sides must fail on it
    change: bool = True  # a rerun may rightly change nothing
    staging: Collection[str] = ()  # tables that an earlier run showed to be staging
    checks: bool = True  # whether to run them
    repeats: bool = True  # whether to find out if the original can repeat its own result
    stands_for_later_runs: bool = False  # as the pipeline's main run does


def judge(plan: Plan, pair: Pair, expected: Expectation = Expectation()) -> Judgement:
    pair.progress("reconciling the outputs")
    twins, written = Twins(pair), pair.source.session.written()
    compared = judge_outputs(plan, pair, twins, expected.staging)
    settled = in_view_of_chance(plan, pair, compared, expected.repeats)
    outputs = {tables: waived(plan, result, written) for tables, result in settled.items()}
    pair.progress("running the checks")
    checks = tuple(judge_checks(plan, pair, outputs)) if expected.checks and not expected.failure else ()
    reasons = [*_gaps(pair)] or [*_outcomes(pair, expected)] or [*_proof(plan, [*outputs.values()], expected)]
    doubts = [*twins.misplaced_inputs(), *views_for_tables(plan, pair, outputs)]
    if expected.stands_for_later_runs:
        doubts += [*parting_later(plan, pair, outputs), *created_over(pair, outputs)]
    reasons += (Reason(Verdict.INCONCLUSIVE, text) for text in doubts)
    return Judgement(tuple(reasons), tuple(outputs.values()), checks, pair.source.trace, pair.target.trace)


def _gaps(pair: Pair) -> Iterator[Reason]:
    for side in pair.sides:
        for gap in side.trace.gaps:
            said = gap.text if isinstance(gap, InputsDiffer) else f"A step of {side.role} did not run: {gap}"
            yield Reason(Verdict.INCONCLUSIVE, said)


def _outcomes(pair: Pair, expected: Expectation) -> Iterator[Reason]:
    failed = [side for side in pair.sides if side.trace.status is Status.FAILURE]
    if len(failed) == 1:
        other = pair.target if failed[0] is pair.source else pair.source
        yield Reason(Verdict.DIFFERENT, f"{other.role.capitalize()} succeeds, but {_failure(failed[0])}")
    elif failed and not expected.failure:
        for side in failed:
            yield Reason(Verdict.INCONCLUSIVE, f"Both sides fail, which proves nothing: {_failure(side)}")
    elif expected.failure and not failed:
        yield Reason(Verdict.INCONCLUSIVE, "Both sides were meant to fail on this input, and neither did.")
    elif failed:
        yield Reason(Verdict.EQUIVALENT, "Both sides fail on this input, as they must.")


def _failure(side: Side) -> str:
    failures = "; then ".join(map(str, side.trace.failures[-3:]))
    seeds = (given.seed for given in side.session.pinned.values() if isinstance(given, SeededInput))
    untyped = [str(seed) for seed in seeds if seed.is_untyped] if _ABOUT_TYPES.search(failures) else []
    hint = (
        f"\nThe types of {', '.join(untyped)} were inferred. If they are not those of the real tables, "
        "put CREATE TABLE statements in a .sql file beside them."
    )
    return f"{side.role} fails: {failures}{hint if untyped else ''}"


def _proof(plan: Plan, outputs: Sequence[OutputResult], expected: Expectation) -> Iterator[Reason]:
    if any(output.verdict is not Verdict.EQUIVALENT for output in outputs):
        return
    compared = [output for output in outputs if output.comparison is not None]
    if plan.reading.originals.only_loads:
        yield Reason(Verdict.INCONCLUSIVE, ONLY_LOADS)
    elif not compared:
        yield Reason(
            Verdict.INCONCLUSIVE, "The two sides leave no table to compare, so nothing was verified."
        )
    elif expected.change and not any(output.changed for output in compared):
        text = "The original changed no row, so nothing was verified. Give it input that it acts on."
        yield Reason(Verdict.INCONCLUSIVE, text)
