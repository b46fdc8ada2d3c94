"""Is our SQL Matillion's SQL? The compiled original runs alone, against the tables that Matillion built."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.certify.judging.outputs import VERDICTS, compare_rows, was_changed
from harness.certify.planning.plan import Plan
from harness.certify.provenance import fit_to_keep, side_record
from harness.certify.running.pair import run_original
from harness.certify.running.side import Rows, Side
from harness.certify.running.staging import starts_afresh
from harness.evidence.store import new_id
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem
from harness.model.record import Judgement, OutputResult, Reason, RunRecord, SideRecord, Verdict
from harness.model.rules import Selector
from harness.model.trace import Status
from harness.reconcile import WarehouseTable
from harness.sandbox.production import ProductionInput
from harness.sandbox.seeds import SeededInputs, find_seeds

_BUILT = "the tables that Matillion built"


@dataclass(frozen=True)
class MatillionRun:
    """What is known of the run to compare with."""

    started: datetime | None = None
    ended: datetime | None = None
    built: Path | None = None  # its outputs as files, in place of production's tables


# Whether a column holds the time or id of the run that wrote it, which no other run can repeat.
IsStamp = Callable[[TableName, str], bool]


def calibrate(plan: Plan, real: MatillionRun, is_stamp: IsStamp, work: Path) -> RunRecord:
    started, timer, clock = datetime.now(UTC), time.monotonic(), real.started or plan.clock
    environment = plan.configuration.environment_name
    record = RunRecord(
        plan.name, new_id(started), started, 0, Judgement(), environment, clock, kind="calibration"
    )
    try:
        with run_original(plan, plan.data, plan.variables, clock, work, _Past(plan, real).prepare) as side:
            judgement, ours = _Judge(plan, real, is_stamp, side, work).judgement(), side_record(side)
        theirs = SideRecord(_BUILT, "files" if real.built else ours.engine, ours.live and not real.built)
        record = replace(record, judgement=judgement, source=ours, target=theirs)
    except Problem as problem:
        record = replace(record, judgement=Judgement((Reason(Verdict.INCONCLUSIVE, str(problem)),)))
    seconds = round(time.monotonic() - timer, 2)
    return fit_to_keep(replace(record, variables=plan.reading.parameters, seconds=seconds), plan)


@dataclass(frozen=True)
class _Past:
    plan: Plan
    real: MatillionRun

    def prepare(self, side: Side) -> None:
        """Inputs are as Matillion found them, and the tables that it loads are as it left them."""
        side.remember_starting_rows()
        if not side.production and not self.real.built:
            raise CannotRun("the source is embedded, so it has no table that Matillion built. Give --built")
        if side.production and (started := self.real.started):
            session, latest = side.session, side.production.instant_of
            loaded = {session.in_full(session.identify(one)) for one in self.plan.reading.originals.landed}
            side.production.instant_of = lambda t: (self.real.ended or latest(t)) if t in loaded else started


@dataclass(frozen=True)
class _Judge:
    plan: Plan
    real: MatillionRun
    is_stamp: IsStamp
    side: Side
    work: Path

    def judgement(self) -> Judgement:
        trace, session = self.side.trace, self.side.session
        if trace.gaps or trace.status is Status.FAILURE:
            why = f"The compiled original did not finish: {(trace.gaps or trace.failures[-1:])[0]}"
            return Judgement((Reason(Verdict.INCONCLUSIVE, why),), source=trace)
        made = {
            table: self.side.table(table) for table in session.written() if not session.is_as_given(table)
        }
        outputs = tuple(self._output(table, rows) for table, rows in made.items() if rows)
        if any(output.changed or output.verdict is not Verdict.EQUIVALENT for output in outputs):
            return Judgement((), outputs, source=trace)
        nothing = Reason(
            Verdict.INCONCLUSIVE, "The compiled original changed no row, so nothing was verified."
        )
        return Judgement((nothing,), outputs, source=trace)

    def _output(self, table: TableName, rows: Rows) -> OutputResult:
        result, session = OutputResult(str(table), str(table), Verdict.INCONCLUSIVE), self.side.session
        if not (theirs := self._built(table)):
            return replace(result, note="There is no such table among those that Matillion built.")
        rules, columns = self.plan.rules_for(table), self.side.warehouse.columns(session.place(table)) or ()
        stamps = (Selector(column.name) for column in columns if self.is_stamp(table, column.name))
        rules = replace(rules, ignore=(*rules.ignore, *stamps), renamed={})
        comparison = compare_rows(rows, theirs, rules, self.side.warehouse.settings["timezone"])
        count, is_rebuilt = comparison.rows.source, starts_afresh(table, self.side.trace)
        changed = count > 0 if is_rebuilt else was_changed(self.side, table, rows, count)
        result = replace(result, comparison=comparison, changed=changed)
        unsure = [name for name in session.pinned if not self._is_as_matillion_found_it(name)]
        if table in unsure:
            return replace(result, note=f"It adds to its own rows, and {self._why_unsure()}.")
        if unsure and not comparison.matches:
            return replace(
                result, note=f"{unsure[0]} may have changed since Matillion ran: {self._why_unsure()}."
            )
        return replace(result, verdict=VERDICTS[comparison.verdict])

    def _built(self, table: TableName) -> Rows | None:
        if folder := self.real.built:
            schema = self.side.session.defaults.schema_in(self.plan.dialect)
            seeds = find_seeds([folder], self.plan.dialect)
            found = SeededInputs(seeds, [folder], self.work, lambda _, name: name, schema).find(table, True)
            return found.seed.file if found else None
        assert self.side.production
        warehouse, name = self.side.production.warehouse, self.side.session.in_full(table)
        past = warehouse.as_of(name, self.real.ended) if self.real.ended else None
        return WarehouseTable(warehouse, name, past or "") if warehouse.lookup(name) else None

    def _is_as_matillion_found_it(self, table: TableName) -> bool:
        session = self.side.session
        given = session.pinned[table]
        is_discarded = starts_afresh(table, self.side.trace) and not session.is_landed(table)
        return (
            not isinstance(given, ProductionInput) or is_discarded or bool(given.past and self.real.started)
        )

    def _why_unsure(self) -> str:
        if self.real.started:
            return "the warehouse keeps no rows from the time of that run"
        return "only --started can give the rows of that time"
