"""One pipeline's observation: both systems ran by themselves, and their outputs are only read."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from zoneinfo import ZoneInfo

from harness.certify.judging.outputs import VERDICTS
from harness.certify.judging.waiving import waived
from harness.certify.planning.plan import Plan
from harness.certify.provenance import fit_to_keep
from harness.config.nightly import Night
from harness.evidence.store import new_id
from harness.model.comparison import Comparison
from harness.model.diagnosis import Diagnosis
from harness.model.names import TableName
from harness.model.observation import Inheritance, Observation, ObservedTable, Readiness
from harness.model.problems import Problem, explain
from harness.model.record import Judgement, OutputResult, Reason, RunRecord, SideRecord, Verdict
from harness.nightly.inherited import Differences
from harness.nightly.readiness import Held, Watch
from harness.nightly.stamps import Stamps
from harness.nightly.subjects import Subject, observing, subjects_of, unnamed_writes
from harness.nightly.systems import NotReady, System, Systems
from harness.nightly.upstream import to_blame
from harness.nightly.views import Clock, View, view_of
from harness.reconcile.paths import open_sides
from harness.sandbox import Defaults
from harness.sandbox.guard import require_read_only
from harness.sql.lineage import Version, Write, ancestors, input_tables

MOST_ROWS_KEPT = 1_000_000  # of one table's differences, to find their causes and their age
_LIST_THEM = "List the pairs under `observe.tables`."
Observed = tuple[OutputResult, ObservedTable]


@dataclass
class _Side:
    role: str
    system: System
    defaults: Defaults
    tables: dict[Subject, TableName]  # those that are there
    held: Held

    @property
    def record(self) -> SideRecord:
        at = self.held.readiness.read_at
        inputs = {str(table): f"as at {at:%Y-%m-%d %H:%M:%S%z}" for table in self.held.held_by if at}
        return replace(self.system.record, inputs=inputs)


def observe(
    plan: Plan, night: Night, systems: Systems, upstream: Sequence[RunRecord], state: Path, work: Path
) -> RunRecord:
    """`upstream` holds tonight's records of the pipelines before it. `state` lasts from night to night."""
    started, timer = datetime.now(UTC), time.monotonic()
    subjects, skipped = subjects_of(plan)
    observer = _Observer(plan, night, systems, upstream, state, work)
    judgement, observation = observer.observe(subjects)
    record = RunRecord(
        plan.name,
        new_id(started),
        started,
        round(time.monotonic() - timer, 2),
        judgement,
        plan.configuration.environment_name,
        source=observer.source.record,
        target=observer.target.record,
        left_out=tuple(f"output[{table}]" for table in skipped),
        kind="observation",
        business_date=night.date,
        observation=observation,
    )
    return fit_to_keep(record, plan)


class _Observer:
    def __init__(
        self,
        plan: Plan,
        night: Night,
        systems: Systems,
        upstream: Sequence[RunRecord],
        state: Path,
        work: Path,
    ) -> None:
        self._plan, self._night, self._upstream, self._state, self._work = plan, night, upstream, state, work
        self._systems = systems
        self._differences: list[Differences] = []
        unread = Readiness(True, "has none of the tables")
        self._sides = self.source, self.target = (
            _Side("source", systems.side("source", plan.dialect), plan.source_defaults, {}, Held(unread)),
            _Side("target", systems.side("target", "databricks"), plan.target_defaults, {}, Held(unread)),
        )

    def observe(self, subjects: Sequence[Subject]) -> tuple[Judgement, Observation]:
        observed: list[Observed] = []
        with ExitStack() as stack:
            for side in self._sides:
                self._hold(side, subjects, stack)
            if self._is_ready:
                observed = [self._observed(subject) for subject in subjects]
        readiness = self.source.held.readiness, self.target.held.readiness
        if not self._is_ready:
            waiting = (side for side in self._sides if not side.held.readiness.ready)
            texts = (f"Not ready: the {side.role} {side.held.readiness.why}." for side in waiting)
            outputs = (
                OutputResult(str(one.source), str(one.target), Verdict.INCONCLUSIVE, "Not ready.")
                for one in subjects
            )
            reasons = tuple(Reason(Verdict.INCONCLUSIVE, text) for text in texts)
            return Judgement(reasons, tuple(outputs)), Observation(*readiness)
        for differences in self._differences:
            differences.keep()
        results = tuple(result for result, _ in observed)
        tables = tuple(table for _, table in observed)
        unnamed = unnamed_writes(self._plan)
        reasons = _unproved(results)
        if unnamed and not observing(self._plan).tables:
            text = f"The original may write tables that it does not name: {unnamed[0]}. {_LIST_THEM}"
            reasons = (Reason(Verdict.INCONCLUSIVE, text),)
        return Judgement(reasons, results), Observation(*readiness, tables, unnamed)

    @property
    def _is_ready(self) -> bool:
        return all(side.held.readiness.ready for side in self._sides)

    def _hold(self, side: _Side, subjects: Sequence[Subject], stack: ExitStack) -> None:
        def not_ready(_: object, error: BaseException | None, __: object) -> bool:
            if isinstance(error, NotReady):
                side.held = Held(Readiness(False, error.cause))
            return isinstance(error, NotReady)

        try:
            for subject in subjects:
                if found := side.system.find(getattr(subject, side.role), side.defaults):
                    side.tables[subject] = found
            if side.tables:
                watch = Watch(
                    side.system,
                    side.defaults,
                    getattr(observing(self._plan).ready, side.role),
                    {table: one.settings.changes == "nightly" for one, table in side.tables.items()},
                    self._night,
                    self._plan.configuration.settings.nightly.quiet,
                )
                stack.push(not_ready)
                side.held = stack.enter_context(watch.holding())
        except NotReady as error:
            not_ready(None, error, None)

    def _observed(self, subject: Subject) -> Observed:
        result = OutputResult(str(subject.source), str(subject.target), Verdict.INCONCLUSIVE)
        lacking = [side for side in self._sides if subject not in side.tables]
        try:
            if lacking:
                return self._absent(subject, lacking[0], result), ObservedTable(result.name)
            return self._compared(subject, result)
        except Problem as problem:
            return replace(result, note=str(problem)), ObservedTable(result.name)

    def _absent(self, subject: Subject, side: _Side, result: OutputResult) -> OutputResult:
        if side is self.target and not subject.is_listed and self._is_staging(subject.source):
            note = "Staging: the original builds another table from it, and no other job reads it."
            return replace(result, target="", verdict=Verdict.EQUIVALENT, staging=True, note=note)
        last = self._plan.reading.lineage.graph.table(subject.source)
        is_dropped = isinstance(last, Version) and last.write is Write.DROP
        if is_dropped and not subject.is_listed and subject not in self.source.tables:
            note = "Staging: the original drops it again."
            return replace(result, target="", verdict=Verdict.EQUIVALENT, staging=True, note=note)
        table = getattr(subject, side.role)
        return replace(
            result,
            note=f"The {side.role} has no table {table}, or may not read it. "
            "Name its partner under `observe.tables`, or leave it out with `observe.skip`.",
        )

    def _is_staging(self, table: TableName) -> bool:
        outputs = self._stamps.outputs
        afresh = table not in outputs or table not in input_tables(outputs[table])
        feeds = any(
            isinstance(version, Version) and version.table == table
            for other, built in outputs.items()
            if other != table
            for version in ancestors(built)
        )
        return afresh and feeds and not self._plan.other_reader_of(table)

    def _compared(self, subject: Subject, result: OutputResult) -> Observed:
        plan, sides = self._plan, self._sides
        tables = [side.tables[subject] for side in sides]
        if self.source.system.address(tables[0]) == self.target.system.address(tables[1]):
            raise Problem(f"Both sides are the very same table, {tables[0]}, which proves nothing.")
        rules = plan.rules_for(subject.source)
        for side in sides if rules.where else ():
            require_read_only(f"SELECT 1 FROM t WHERE (\n{rules.where}\n)", side.system.dialect)
        rows = [side.system.rows_of(t, side.held.relations[t]) for side, t in zip(sides, tables, strict=True)]
        clocks = [Clock(ZoneInfo(s.system.zone), s.held.readiness.read_at or self._night.end) for s in sides]
        stamp_of = partial(self._stamps.of, subject.source, settings=subject.settings)
        with self._systems.database() as local, open_sides(rows[0], rows[1], rules, database=local) as opened:
            view = view_of(opened, rules, subject.settings, stamp_of, self._night, clocks)
            found, differing = self._reconciled(view)
            age = self._age(result.name, view, found, differing)
        result = waived(plan, _judged(result, replace(found, rules=rules.describe()), view))
        held_by = self.source.held.held_by[tables[0]], self.target.held.held_by[tables[1]]
        observed = ObservedTable(result.name, held_by, view.window, view.unpinned, age)
        if result.verdict is not Verdict.DIFFERENT:
            return result, observed
        blamed = to_blame(found, self._stamps.outputs.get(subject.source), self._upstream)
        return replace(result, diagnosis=_diagnosis(found, differing)), replace(observed, upstream=blamed)

    def _reconciled(self, view: View) -> tuple[Comparison, Path | None]:
        """With a file of the differing rows, unless there are none or too many."""
        zone = self.target.system.zone
        found = view.sides.compare(view.rules, zone)
        if not 0 < found.rows.differing <= MOST_ROWS_KEPT:
            return found, None
        # A key only pairs rows, and with one the result can say which cells changed.
        rules = replace(view.rules, key=found.key or found.suggested_key)
        rows = Path(mkdtemp(dir=self._work), "differences.parquet")
        return view.sides.compare(rules, zone, rows), rows

    def _age(self, name: str, view: View, found: Comparison, rows: Path | None) -> Inheritance | None:
        if found.rows.differing and not rows:
            return None
        is_live = any(side.system.record.live for side in self._sides)
        self._differences.append(differences := Differences(self._state, name, self._night.date, is_live))
        return differences.sort(view.sides.database, rows, found) if rows else None

    @cached_property
    def _stamps(self) -> Stamps:
        observations = (record.observation for record in self._upstream if record.observation)
        tables = (table for observation in observations for table in observation.tables)
        return Stamps(self._plan, {TableName.parse(table.name): table.unpinned for table in tables})


def _judged(result: OutputResult, found: Comparison, view: View) -> OutputResult:
    """There is no pass where the view left nothing to compare."""
    notes = [why for column, why in view.by_value.items() if column in found.columns]
    found = replace(found, notices=(*found.notices, *notes))
    result = replace(result, verdict=VERDICTS[found.verdict], comparison=found, changed=found.rows.source > 0)
    stamps = tuple(f"{one.column} (" for one in view.unpinned)
    if found.matches and view.window and not found.rows.source:
        return replace(result, verdict=Verdict.INCONCLUSIVE, note="No row lies in the window.")
    if found.matches and all(name.startswith(stamps) for name in found.compared):
        return replace(result, verdict=Verdict.INCONCLUSIVE, note="Every column holds the clock or a run id.")
    return result


def _diagnosis(found: Comparison, rows: Path | None) -> Diagnosis:
    from harness.diagnose.explain import causes_in

    if found.rows.differing and not rows:
        return Diagnosis(note=f"More than {MOST_ROWS_KEPT:,} rows differ, so their causes were not sought.")
    try:
        return causes_in(rows or Path(), found)
    except Exception as error:  # The verdict stands without it.
        return Diagnosis(note=explain(error))


def _unproved(outputs: Sequence[OutputResult]) -> tuple[Reason, ...]:
    if any(output.changed or output.verdict is not Verdict.EQUIVALENT for output in outputs):
        return ()
    if outputs:
        return (Reason(Verdict.INCONCLUSIVE, "No table holds a row, so nothing was verified."),)
    text = f"The original names no table that it writes. {_LIST_THEM}"
    return (Reason(Verdict.INCONCLUSIVE, text),)
