"""Two live sides each have their own inputs. Where those differ, the outputs prove nothing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.certify.planning.pairing import pair_tables
from harness.certify.planning.plan import MovedJob, Plan
from harness.certify.planning.reading import Reading, uses_in
from harness.certify.running.copied_inputs import CopiedInput
from harness.certify.running.side import Rows, Side, in_production
from harness.certify.running.staging import starts_afresh
from harness.matillion.flow.outlined import When
from harness.matillion.lineage import UNKNOWN
from harness.model.comparison import Comparison
from harness.model.names import TableName
from harness.model.problems import Location
from harness.model.trace import Gap, Remark
from harness.reconcile import reconcile
from harness.sandbox.inputs import Input
from harness.sandbox.production import NotPinned, ProductionInput
from harness.sql.tables import Access

INPUTS_DIFFER = "The two sides' inputs differ"
_OFFER = "To run the conversion on a copy of the original's inputs, set `copy_inputs: true` on the target."


@dataclass(frozen=True)
class InputsDiffer(Gap):
    """It casts on the outputs the same doubt as a step that did not run."""


def known_inputs(reading: Reading) -> list[TableName]:
    """The tables whose rows a run is known to start from, as its statements name them."""
    steps = [step for step in reading.originals.steps if step.when <= When.SOMETIMES]
    first: dict[TableName, Access] = {}
    for use, _ in uses_in((sql for step in steps for sql in step.statements), reading.dialect):
        if use.access is not Access.ENSURE:
            first.setdefault(use.name, use.access)
    used = [table for table, access in first.items() if access in (Access.READ, Access.MODIFY)]
    named = dict.fromkeys([*used, *(table for step in steps for table in step.lands)])
    return [table for table in named if UNKNOWN not in str(table)]


def named_by_conversions(plan: Plan) -> dict[TableName, TableName]:
    """The tables whose schema the conversion's text shows, each with the catalog that `schemas` gives it."""
    outlines = [one.outline for one in plan.conversions if not isinstance(one, MovedJob)]
    named = {table for outline in outlines for table in (*outline.reads, *outline.writes) if table.schema}
    mapped = [TableName.parse(f"{new.lower()}.") for new in plan.configuration.settings.schemas.values()]
    catalogs = {schema.schema: schema.catalog for schema in mapped}
    return {table: replace(table, catalog=catalogs.get(table.schema, "")) for table in sorted(named)}


def pin_ahead(side: Side, reading: Reading) -> None:
    """Together, so that an engine without time travel gives them all from one moment."""
    assert side.production
    with side.production.warehouse.snapshot(writing=True):
        for table in map(side.session.identify, known_inputs(reading)):
            with suppress(NotPinned):  # the step that needs it will say so
                side.session.pin(table, required=False)


class InputComparison:
    def __init__(self, plan: Plan, source: Side, target: Side, found: dict[TableName, Comparison]) -> None:
        self._plan, self._source, self._target, self._differences = plan, source, target, found
        self._equal: set[tuple[Input, Input]] = set()

    def before_running(self) -> bool:
        """Those that both sides' code names. False where they differ, so that nothing should run."""
        production = self._target.production
        for table, twin in self._named_by_both() if production else ():
            ours, theirs = self._source.session.holds(table), production and production.table(twin)
            rows = self._source.given(table)
            if not (isinstance(ours, ProductionInput) and theirs and rows):
                continue
            if difference := self._difference(table, rows, in_production(theirs)):
                self._say(f", so nothing was run: {ours.stored.name} and {twin} {difference}", twin)
            elif theirs.past:
                self._equal.add((ours, theirs))
        return not self._target.trace.gaps

    def after_running(self) -> None:
        """The rest, whose names showed only as the jobs ran."""
        sides = self._source, self._target
        used = ([*dict.fromkeys([*side.session.pinned, *side.session.written()])] for side in sides)
        for table, twin in pair_tables(next(used), next(used), self._plan.renames):
            if table and twin and (difference := self._found_out(table, twin)):
                self._say(f": {table} and {twin} {difference}", twin)

    def _say(self, how: str, twin: TableName) -> None:
        self._target.trace.gaps.append(InputsDiffer(Location(), f"{INPUTS_DIFFER}{how}. {_OFFER}", (twin,)))

    def _named_by_both(self) -> Iterator[tuple[TableName, TableName]]:
        named, catalog = named_by_conversions(self._plan), self._target.session.current.catalog
        for table, twin in pair_tables(list(self._source.session.pinned), list(named), self._plan.renames):
            if table and twin:
                yield table, replace(named[twin], catalog=named[twin].catalog or catalog)

    def _found_out(self, table: TableName, twin: TableName) -> str:
        sides = (self._source, table), (self._target, twin)
        ours, theirs = (side.session.holds(name) for side, name in sides)
        is_copy = isinstance(theirs, CopiedInput)
        if is_copy or not any(isinstance(given, ProductionInput) for given in (ours, theirs)):
            return ""
        if ours and theirs:
            if (ours, theirs) in self._equal or not all(_starts_from(*side) for side in sides):
                return ""
            rows, others = (side.given(name) for side, name in sides)
            return self._difference(table, rows, others) if rows and others else "could not be compared"
        (side, name), (other, absent) = sides if ours else sides[::-1]
        given = ours or theirs
        assert isinstance(given, ProductionInput)
        is_there = other.session.has_input(absent) or absent in other.session.pinned
        if is_there or not _starts_from(side, name):
            return ""
        count = given.production.warehouse.count(given.relation)
        return f"start unlike: {side.role} has {count:,} rows, and {other.role} no table" if count else ""

    def _difference(self, table: TableName, ours: Rows, theirs: Rows) -> str:
        """In words, or nothing. A column that one side lacks is no matter until the code needs it."""
        zone = self._target.warehouse.settings["timezone"]
        comparison = reconcile(ours, theirs, self._plan.rules_for(table), timezone=zone)
        self._target.trace.notices += (Remark(Location(), f"{table}: {one}") for one in comparison.schema)
        if not (comparison.rows.differing or comparison.reason):
            return ""
        self._differences[table] = comparison
        if comparison.reason:
            return f"could not be compared: {comparison.reason}"
        counts = {kind: getattr(comparison.rows, kind) for kind in ("missing", "extra", "changed")}
        return "have " + " and ".join(f"{count:,} rows {kind}" for kind, count in counts.items() if count)


def _starts_from(side: Side, table: TableName) -> bool:
    """Whether the rows that a table was given count, and are not simply discarded."""
    return side.session.is_landed(table) or not starts_afresh(table, side.trace)
