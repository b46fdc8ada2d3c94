"""Go or no-go for one pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import zip_longest

from harness.config.signoff import Policy
from harness.evidence.runs import Pipeline, Run, State
from harness.evidence.scope import Scope
from harness.evidence.streaks import History
from harness.model.record import Verdict


@dataclass(frozen=True)
class Standing:
    pipeline: Pipeline
    history: History
    required: int
    entry_jobs: tuple[str, ...]
    reasons: tuple[str, ...]  # against cutover

    @property
    def name(self) -> str:
        return self.pipeline.name

    @property
    def go(self) -> bool:
        return not self.reasons

    @property
    def streak(self) -> int:
        return len(self.history.streak)

    @property
    def is_only_rehearsed(self) -> bool:
        states = {run.state for run in self.pipeline.runs}
        return bool(states) and states <= {State.REHEARSAL, State.PARTIAL}


def matches(name: str, patterns: Iterable[str]) -> bool:
    folded = name.casefold()
    return any(
        folded == pattern.casefold() or fnmatchcase(folded, pattern.casefold()) for pattern in patterns
    )


def runs_required(policy: Policy, pipeline: str, history: History) -> int:
    """Of the entries that name the pipeline the last one counts; failing that, its schedule's."""
    own = [runs for pattern, runs in policy.runs_for.items() if matches(pipeline, [pattern])]
    return own[-1] if own else policy.runs_for.get(history.schedule.text, policy.runs)


def weigh(pipeline: Pipeline, scope: Scope) -> Standing:
    history = scope.history_of(pipeline)
    required = runs_required(scope.settings.policy, pipeline.name, history)
    reasons = (
        *_too_few_runs(pipeline, history, required, scope.settings.policy),
        *_unknown_code(pipeline, scope),
        *_lapsed_waivers(pipeline, history, scope),
        *_gaps(pipeline, history.streak[-required:], scope),
    )
    return Standing(pipeline, history, required, scope.described(pipeline).entry_jobs, reasons)


def _too_few_runs(pipeline: Pipeline, history: History, required: int, policy: Policy) -> Iterator[str]:
    if run := history.open_difference:
        where = f" in {', '.join(run.failed[:3])}" if run.failed else ""
        causes = f" ({', '.join(run.causes)})" if run.causes else ""
        yield f"Open difference{where} on {run.day}{causes}."
    if not pipeline.runs:
        yield "It has never run."
    elif all(run.state is State.REHEARSAL for run in pipeline.runs):
        yield f"Only rehearsals, which never count. The last was {pipeline.runs[-1].verdict}."
    elif not history.slots and policy.environment:
        yield f"It has no scheduled live run in the environment '{policy.environment}'."
    elif len(history.streak) < required and not history.open_difference:
        since = f", since {history.broken_by}" if history.broken_by else ""
        partial = " Partial runs never count." * (pipeline.runs[-1].state is State.PARTIAL)
        yield f"{len(history.streak)} of {required} consecutive live runs{since}.{partial}"


def _unknown_code(pipeline: Pipeline, scope: Scope) -> Iterator[str]:
    if scope.pipelines is not None and pipeline.name not in scope.pipelines:
        yield "It has records, but is not in configs/. Configure it, or list it as retired."
    elif problem := scope.described(pipeline).problem:
        yield f"Its present code cannot be read: {problem}"


def _lapsed_waivers(pipeline: Pipeline, history: History, scope: Scope) -> Iterator[str]:
    """Earlier nights stay as they were judged. The last must pass under today's waivers too."""
    if not scope.settings.policy.allow_waivers and any(run.waived for run in history.streak[-1:]):
        yield "It passes only under a waiver, and the policy allows none."
    for used in history.streak[-1].waived if history.streak else ():
        configured = [one.terms for one in scope.waivers if one.pipeline == pipeline.name]
        same = [one for one in configured if (one.table, one.bound) == (used.table, used.bound)]
        expires = max((one.expires for one in same), default=used.expires)
        if scope.pipelines is not None and not same:
            yield f"Its last run passed under a waiver for {used.table} that was since changed or removed."
        elif expires < scope.today:
            yield f"Its waiver for {used.table} expired on {expires}."


def _gaps(pipeline: Pipeline, counted: Iterable[Run], scope: Scope) -> Iterator[str]:
    policy, runs = scope.settings.policy, list(counted)
    if runs and policy.all_outputs and (left := uncovered(pipeline, runs, scope)):
        yield f"Outputs that the counted runs did not compare: {', '.join(left)}."
    if not policy.allow_windows and any(run.windowed for run in runs):
        yield "Only a window of rows was compared, and the policy wants whole tables."
    if not policy.allow_waivers and any(run.waived for run in runs[:-1]):
        yield "A counted run passed only under a waiver, and the policy allows none."
    calibration = pipeline.calibration
    if calibration and calibration.verdict is Verdict.DIFFERENT and not all(run.observed for run in runs):
        yield "Calibration found that the harness's run of the original differs from Matillion's own."


def uncovered(pipeline: Pipeline, runs: list[Run], scope: Scope) -> list[str]:
    """A table that any run of the same code showed to be one side's staging needs no comparison."""
    same_code = (run for run in pipeline.runs if run.fingerprint == runs[-1].fingerprint)
    seen = {name for run in runs for name in run.compared} | {
        name for run in same_code for name in run.staging
    }
    working, outputs = scope.settings.policy.working_tables, scope.described(pipeline).outputs
    covered = {_meant(name, outputs) for name in seen}
    return [
        table
        for table in outputs
        if table not in covered and not matches(table, (*working, *(f"*.{pattern}" for pattern in working)))
    ]


def _meant(name: str, outputs: Sequence[str]) -> str | None:
    """The one output that a name stands for, though either may be more fully qualified."""
    if name in outputs:
        return name
    likeness = {table: found for table in outputs if (found := _likeness(table, name))}
    best = [table for table, found in likeness.items() if found == max(likeness.values())]
    return best[0] if len(best) == 1 else None


def _likeness(table: str, other: str) -> tuple[int, int] | None:
    """The parts that agree, and then how few are given by one alone. None where any two differ."""
    parts = list(
        zip_longest(*(reversed(name.casefold().split(".")) for name in (table, other)), fillvalue="")
    )
    shared = [(one, another) for one, another in parts if one and another]
    return None if any(one != another for one, another in shared) else (len(shared), -len(parts))
