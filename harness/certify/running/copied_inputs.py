"""Gives the conversion the rows that a live original started from. They pass through this machine."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.certify.running.side import Side, in_production
from harness.model.names import TableName
from harness.model.problems import CannotRun
from harness.model.trace import Effect
from harness.reconcile import WarehouseTable, reconcile
from harness.sandbox.inputs import Input, Inputs
from harness.sandbox.production import ProductionInput
from harness.sandbox.seeds import SeededInput
from harness.sql.parse import fold, quote_table
from harness.warehouses.protocol import Warehouse


@dataclass(eq=False)
class CopiedInput:
    original: ProductionInput
    rows: WarehouseTable
    own: Input | None  # the target's own table, which gives the copy its types
    work: Path

    @property
    def origin(self) -> str:
        return self.original.origin

    def put(self, warehouse: Warehouse, scratch: TableName) -> Effect:
        table, name = WarehouseTable(warehouse, scratch), quote_table(scratch, warehouse.dialect)
        is_new = warehouse.columns(scratch) is None
        if self.own and is_new:
            effect = self.own.put(warehouse, scratch)
            if reconcile(self.rows, table).matches:
                return effect
            ours, theirs = (
                {column.name.casefold() for column in one.columns()} for one in (self.rows, table)
            )
            warehouse.execute(f"{'TRUNCATE' if ours <= theirs else 'DROP'} TABLE {name}")
        fetched = self._fetched()
        effect = warehouse.load(scratch, fetched)
        if (
            is_new
            and (lost := reconcile(fetched, table, timezone=warehouse.settings["timezone"])).rows.differing
        ):
            columns = f", in {', '.join(lost.columns)}" if lost.columns else ""
            raise CannotRun(
                f"the target cannot hold the rows of {self.original.stored.name} exactly{columns}"
            )
        return effect

    def _fetched(self) -> Path:
        production, rows = self.original.production, self.rows
        production.allow_copy(
            self.original.stored.name, rows.relation or production.warehouse.quoted(rows.name)
        )
        folder = Path(tempfile.mkdtemp(dir=self.work)) / "rows"
        production.warehouse.export(rows.name, folder, rows.relation)
        return folder / "rows.parquet"


class CopiedInputs:
    """The original must have finished, since both sides then use its connection."""

    def __init__(self, plan: Plan, source: Side, work: Path) -> None:
        self._plan, self._source, self._work = plan, source, work
        self.own: Inputs  # what the target would have had otherwise
        self._found: dict[TableName, CopiedInput | None] = {}

    def find(self, table: TableName, required: bool) -> Input | None:
        own = self.own.find(table, required)
        if isinstance(own, SeededInput):
            return own
        if table not in self._found:
            self._found[table] = self._copy_of(table, own)
        return self._found[table] or own

    def tables(self, schema: str) -> list[str]:
        return self.own.tables(schema)

    def advice(self, table: TableName) -> str:
        assert self._source.production
        return self._source.production.advice(self._in_source(table))

    def _copy_of(self, table: TableName, own: Input | None) -> CopiedInput | None:
        source, name = self._source, self._in_source(table)
        assert source.production
        given = source.production.find(name, required=False)
        if not isinstance(given, ProductionInput):
            return None
        source.production.refuse_side_effects(given.stored)
        pinned = source.given(name) if source.session.holds(name) else None
        rows = pinned if isinstance(pinned, WarehouseTable) else in_production(given)
        return CopiedInput(given, rows, own, self._work)

    def _in_source(self, table: TableName) -> TableName:
        session = self._source.session
        used = [*dict.fromkeys([*session.pinned, *session.written()])]
        wanted = self._plan.renames.to_original(table, used)
        if wanted.catalog == table.catalog:  # the target's catalog says nothing about the source
            wanted = replace(wanted, catalog="")
        parts = (fold(part, session.dialect) for part in (wanted.name, wanted.schema, wanted.catalog))
        return closest(wanted, used) or session.identify(TableName(*parts))
