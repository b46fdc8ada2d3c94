"""Proves that the conversion kept a check: both sides get input that breaks it, and must react alike."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.certify.judging.judge import Expectation, judge
from harness.certify.planning.plan import MovedJob, Plan
from harness.certify.running.pair import Pair, Progress, run_pair
from harness.checks.breaking import MOST_ROWS, describe, write_breaking_rows
from harness.checks.finder import checks_in_statements, find_checks
from harness.checks.signs import without_a_twin
from harness.checks.wording import numbered
from harness.matillion.flow.outline import outline
from harness.model.checks import Action, Check, CheckKind
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem
from harness.model.record import Judgement, ProbeResult, Verdict
from harness.model.trace import Status
from harness.reconcile import WarehouseTable
from harness.sandbox.seeds import SeededInput
from harness.sql.parse import quote_table

# These change neither a table nor the job's outcome.
_WITHOUT_REACTION = (Action.REPORTS, Action.DECLARES)


def probed_checks(plan: Plan) -> list[Check]:
    """The checks that this run may probe, each with the name of its probe."""
    found = plan.reading.findings.found if plan.probes != "none" else ()
    return numbered(replace(one, id=_name(one)) for one in found if one.action not in _WITHOUT_REACTION)


def obstacle_to(check: Check) -> str:
    """Why no input can be made that breaks a check, as far as the job itself says."""
    has_input = check.input_table or check.action is Action.MERGES
    return "" if has_input else "what it tests does not come from an input"


def _name(check: Check) -> str:
    parts = (f"{check.kind}:{check.origin.component}", *check.columns[:1])
    return f"probe[{'.'.join(parts)}]".replace(" ", "_")


def _not_in_the_conversion(pair: Pair, checks: Sequence[Check]) -> list[Check]:
    plan, ran = pair.plan, pair.target.trace.statements
    python, findings = [], []
    for one in plan.conversions:
        if isinstance(one, MovedJob):
            findings.append(find_checks(outline(one.project, one.job, plan.variables, plan.clock)))
        else:
            python += [file.read_text("utf-8-sig", "replace") for file in one.files if file.suffix == ".py"]
    if not findings:
        findings.append(checks_in_statements((one.at, one.sql) for one in ran if not one.error))
    lacking = set(without_a_twin(plan.reading.findings, findings, python))
    return [check for check in checks if replace(check, id="") in lacking]


@dataclass(frozen=True)
class _Input:
    name: TableName  # under which a file replaces it
    rows: Path
    is_sample: bool = False  # of a warehouse's table, whose types a file may not keep


class Probes:
    """Made while a run's tables are still there, since it takes their rows."""

    def __init__(self, pair: Pair, checks: Sequence[Check]) -> None:
        self._plan, self._work = pair.plan, pair.work
        self._checks = (
            _not_in_the_conversion(pair, checks) if checks and pair.plan.probes != "all" else checks
        )
        self._staging: Collection[str] = ()
        self._progress = pair.progress
        self._inputs: dict[TableName, _Input] = {}
        self._unavailable: dict[TableName | None, str] = {}
        for table in {part.input_table for check in self._checks for part in self._parts(check)}:
            try:
                self._inputs |= {table: _given_rows(pair, table)} if table else {}
            except Problem as problem:
                self._unavailable[table] = problem.cause

    def run(self, staging: Collection[str], progress: Progress) -> Iterator[ProbeResult]:
        self._staging, self._progress = staging, progress
        ready = [check for check in self._checks if not self._obstacle(check)]
        sharing = [check for check in ready if _leaves_the_job_running(check)]
        results = self._together(sharing) if sharing else {}
        for check in self._checks:
            if obstacle := self._obstacle(check):
                yield ProbeResult(check, "", f"Not probed: {obstacle}.")
            else:
                yield results.get(check) or self._probe([check])[check]

    def _parts(self, check: Check) -> Sequence[Check]:
        """What to break in the input, so as to break a check."""
        findings = self._plan.reading.findings
        parts = findings.parts.get(replace(check, id="")) or (check,)
        if check.kind is CheckKind.ROW_COUNT and not check.threshold:
            # Two counts part where rows are turned away or repeated.
            others = [one for one in findings.found if _leaves_the_job_running(one)]
            parts = (
                *(part for one in others for part in self._parts(one)),
                replace(check, kind=CheckKind.UNIQUE),
            )
        return [part for part in parts if part.input_table]

    def _obstacle(self, check: Check) -> str:
        reasons = [self._unavailable.get(part.input_table, "") for part in self._parts(check)]
        return obstacle_to(check) or (reasons[0] if reasons and all(reasons) else "")

    def _together(self, checks: Sequence[Check]) -> Mapping[Check, ProbeResult]:
        """One run clears them all. If it does not, each half gets its own."""
        whole = self._probe(checks)
        if len(checks) == 1 or _verdicts(whole) == {Verdict.EQUIVALENT}:
            return whole
        middle = len(checks) // 2
        halves = {**self._together(checks[:middle]), **self._together(checks[middle:])}
        only_together = Verdict.DIFFERENT in _verdicts(whole) - _verdicts(halves)
        return whole if only_together else halves

    def _probe(self, checks: Sequence[Check]) -> dict[Check, ProbeResult]:
        name = checks[0].id if len(checks) == 1 else f"{len(checks)} probes"
        parts = [part for one in checks for part in self._parts(one) if part.input_table in self._inputs]
        try:
            judgement = self._judged(name, parts, twice=any(one.action is Action.MERGES for one in checks))
            if judgement.verdict is Verdict.DIFFERENT and self._samples_differ:
                raise CannotRun(
                    "the sides differ on a sample of the input even when nothing in it is spoilt."
                )
        except Problem as problem:
            return {one: ProbeResult(one, self._given(one), f"Not probed: {problem}") for one in checks}
        return {one: _result(one, self._given(one), judgement) for one in checks}

    @cached_property
    def _samples_differ(self) -> bool:
        is_sampled = any(one.is_sample for one in self._inputs.values())
        return is_sampled and self._judged("the probes' sample", []).verdict is Verdict.DIFFERENT

    def _judged(self, name: str, parts: Sequence[Check], twice: bool = False) -> Judgement:
        plan = self._plan
        run = ([*plan.data, self._breaking_input(parts)], plan.variables, plan.clock)
        with run_pair(plan, *run, self._work, lambda step: self._progress(f"{name}: {step}")) as pair:
            judgement = _judge(pair, self._staging)
            if twice and judgement.verdict is Verdict.EQUIVALENT and not _fails(judgement):
                pair.run(*run)
                return _judge(pair, self._staging)
            return judgement

    def _breaking_input(self, parts: Sequence[Check]) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="probe-", dir=self._work))
        by_table: dict[TableName | None, list[Check]] = defaultdict(list)
        for part in parts:
            by_table[part.input_table].append(part)
        for table, given in self._inputs.items():
            if by_table[table] or given.is_sample:
                write_breaking_rows(given.rows, by_table[table], folder / f"{given.name}.parquet")
        return folder

    def _given(self, check: Check) -> str:
        if check.action is Action.MERGES:
            return "the same keys a second time"
        return "; ".join(dict.fromkeys(map(describe, self._parts(check))))


def _leaves_the_job_running(check: Check) -> bool:
    return check.action not in (Action.FAILS, *_WITHOUT_REACTION) and check.kind is not CheckKind.ROW_COUNT


def _verdicts(results: Mapping[Check, ProbeResult]) -> set[Verdict | None]:
    return {one.judgement.verdict if one.judgement else None for one in results.values()}


def _given_rows(pair: Pair, table: TableName) -> _Input:
    side = pair.source
    pinned = side.session.pinned.get(table)
    if isinstance(pinned, SeededInput) and pinned.seed.file:
        return _Input(pinned.seed.name, pinned.seed.rows(pair.work))
    given = side.given(table) if pinned and not isinstance(pinned, SeededInput) else None
    if not isinstance(given, WarehouseTable):
        raise CannotRun(f"the run was given no rows of {table} to spoil")
    import pyarrow.parquet as pq

    relation = given.relation or quote_table(given.name, given.warehouse.dialect)
    file = Path(tempfile.mkdtemp(dir=pair.work)) / "rows.parquet"
    pq.write_table(given.warehouse.query(f"SELECT * FROM {relation} LIMIT {MOST_ROWS}").read_all(), file)
    return _Input(table, file, is_sample=True)


def _judge(pair: Pair, staging: Collection[str]) -> Judgement:
    both_fail = all(side.trace.status is Status.FAILURE for side in pair.sides)
    return judge(pair.plan, pair, Expectation(both_fail, change=False, staging=staging))


def _fails(judgement: Judgement) -> bool:
    return judgement.source.status is Status.FAILURE


def _result(check: Check, given: str, judgement: Judgement) -> ProbeResult:
    """A run in which the original did not react as the check says has shown nothing about it."""
    must_fail = check.action is Action.FAILS
    if judgement.verdict is Verdict.DIFFERENT:
        return ProbeResult(check, given, "The two sides react differently.", judgement)
    if judgement.verdict is Verdict.INCONCLUSIVE:
        notes = [one.text for one in judgement.reasons]
        notes += [one.note for one in judgement.outputs if one.verdict is Verdict.INCONCLUSIVE]
        return ProbeResult(
            check, given, f"Not probed: {next(filter(None, notes), 'the run was inconclusive.')}"
        )
    if _fails(judgement) != must_fail:
        why = "neither side failed, so the input did not reach it" if must_fail else "both sides failed"
        return ProbeResult(check, given, f"Not probed: {why}.")
    reaction = "Both sides fail." if must_fail else "Both sides leave the same rows."
    return ProbeResult(check, given, reaction, Judgement(judgement.reasons, judgement.outputs))
