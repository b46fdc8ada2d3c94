"""Judges a table that only one side leaves behind: a difference, unless it is that side's staging."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.certify.judging.twins import TablePair, Twins
from harness.certify.planning.pairing import closest, is_meant
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.same_inputs import known_inputs
from harness.certify.running.side import Side
from harness.certify.running.staging import is_working_table
from harness.model.names import TableName
from harness.model.record import OutputResult, Verdict
from harness.model.trace import Status
from harness.sandbox.production import ProductionInput

_SAY_SO = "is the same table, say so under `schemas:` or `tables:` in configs/."


def is_declared(plan: Plan, table: TableName) -> bool:
    """Whether the pipeline's settings name a table of the original, which shows that it matters."""
    settings = plan.settings
    names = (*settings.outputs, *settings.tables, *(settings.observe.tables if settings.observe else ()))
    tables = [*plan.reading.outputs, *(known_inputs(plan.reading) if names else ())]
    return any(is_meant(TableName.parse(name), table, [*dict.fromkeys(tables)]) for name in names)


@dataclass(frozen=True)
class Unpaired:
    plan: Plan
    pair: Pair
    twins: Twins
    outputs: Sequence[TablePair]
    known_staging: Collection[str]

    def judged(self, tables: TablePair, result: OutputResult) -> OutputResult | None:
        """None for a table that the run made and dropped again."""
        touched = [(side, table) for side, table in zip(self.pair.sides, tables, strict=True) if table]
        left = [(side, table) for side, table in touched if side.table(table)]
        side, table = (left or touched)[0]
        other = self._opposite(side)
        if not left:
            if len(touched) == 2 or not side.session.has_input(table, required=True):
                return None
            return replace(result, verdict=Verdict.DIFFERENT, note=f"Only {side.role} drops this table.")
        if len(touched) == 1 and self._is_the_others_input(side, table):
            note = (
                f"{side.role.capitalize()} loads this table, and {other.role} takes the same rows as input."
            )
            return replace(result, verdict=Verdict.EQUIVALENT, staging=True, note=note)
        is_known = result.name in self.known_staging
        is_own = side is self.pair.target and table not in side.session.pinned
        if is_known or is_working_table(table, side.session, self._compared(side), is_own):
            return self._as_staging(side, table, result, is_known)
        if len(touched) == 2:
            return replace(
                result, verdict=Verdict.DIFFERENT, note=f"{other.role.capitalize()} drops this table."
            )
        return replace(result, verdict=Verdict.DIFFERENT, note=self._why_absent(side, table))

    def _as_staging(self, side: Side, table: TableName, result: OutputResult, is_known: bool) -> OutputResult:
        only = f"Only {side.role} leaves this table behind"
        if need := self._need_of(side, table):
            return replace(result, verdict=Verdict.DIFFERENT, note=f"{only}, and {need}.")
        if side is self.pair.source and not is_known:
            if namesake := self._lookalike(table):
                return replace(result, note=f"{only}, so it was not compared. If {namesake} {_SAY_SO}")
            if self._is_only_counted(table):
                note = (
                    f"{only}, and only its number of rows reaches a compared table, so it may be an output."
                )
                return replace(result, note=note)
        note = f"Staging: only {side.role} writes it, reads it again, and no other job reads it."
        return replace(result, verdict=Verdict.EQUIVALENT, staging=True, note=note)

    def _need_of(self, side: Side, table: TableName) -> str:
        """Why the table matters beyond this side's run."""
        plan, other, is_ours = self.plan, self._opposite(side), side is self.pair.source
        names = [table] if is_ours else plan.renames.originals(table)
        if reader := next(filter(None, map(plan.other_reader_of, names)), ""):
            return f"{reader} reads it"
        twin = self.twins.other(side, table)
        is_input = twin in other.session.pinned and twin not in other.session.written()
        if is_input and not side.session.is_landed(table):
            return f"{other.role} takes it as input"
        return "configs/ names it" if is_ours and not is_input and is_declared(plan, table) else ""

    def _lookalike(self, table: TableName) -> TableName | None:
        """The conversion's table of this name and these columns, in a schema that does not pair."""

        def columns(side: Side, name: TableName) -> set[str]:
            return {one.name.casefold() for one in side.warehouse.columns(side.session.place(name)) or ()}

        source, target = self.pair.sides
        alone = (theirs for ours, theirs in self.outputs if theirs and not ours)
        namesakes = (one for one in alone if one.name.casefold() == table.name.casefold())
        return next((one for one in namesakes if columns(target, one) == columns(source, table)), None)

    def _is_only_counted(self, table: TableName) -> bool:
        """As for a log of the run."""
        source = self.pair.source
        if not any(step.writes and "COUNT" in step.sql.upper() for step in source.trace.statements):
            return False
        from harness.certify.judging.programs import original_of
        from harness.diagnose.trail import Trail
        from harness.sql.lineage import Version

        program = original_of(self.plan, source)
        versions = map(program.lineage.table, self._compared(source))
        reached, used = False, set()
        for trail in (Trail(program, one) for one in versions if isinstance(one, Version)):
            reached |= any(isinstance(one, Version) and one.table == table for one in trail.relations)
            deciding = (field for step in trail.on_rows for field in step.inputs)
            used |= {field.relation for field in trail.behind([*trail.output.listed.values(), *deciding])}
        return reached and not any(isinstance(one, Version) and one.table == table for one in used)

    def _is_the_others_input(self, side: Side, table: TableName) -> bool:
        theirs = self._opposite(side).session.pinned
        given = side.session.pinned.get(table) if side.session.is_as_given(table) else None
        if isinstance(given, ProductionInput):  # each side has its own, and those were compared
            return self.twins.other(side, table) in theirs
        return given is not None and given.origin in {rows.origin for rows in theirs.values()}

    def _why_absent(self, writer: Side, table: TableName) -> str:
        other = self._opposite(writer)
        note = f"{writer.role.capitalize()} writes this table, and {other.role} does not"
        if other.trace.status is Status.FAILURE and other.trace.failures:
            return f"{note}. It failed: {other.trace.failures[-1]}"
        if writer is self.pair.source and (rival := self.twins.merged_with(table)):
            return f"configs/ makes one table of this and {rival}. Give one another name under `tables:`."
        if namesake := closest(TableName(table.name), other.session.written()):
            return f"{note}. If {namesake} {_SAY_SO}"
        return f"{note}."

    def _compared(self, side: Side) -> list[TableName]:
        source, target = self.pair.sides
        return [
            ours if side is source else theirs
            for ours, theirs in self.outputs
            if ours and theirs and ours in source.session.present and theirs in target.session.present
        ]

    def _opposite(self, side: Side) -> Side:
        return self.pair.target if side is self.pair.source else self.pair.source
