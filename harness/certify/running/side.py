"""One side of a run, as the judge sees it."""

import tempfile
from pathlib import Path

from harness.model.names import TableName
from harness.model.trace import Trace
from harness.reconcile import WarehouseTable
from harness.sandbox import Session
from harness.sandbox.production import ProductionInput, ProductionInputs
from harness.warehouses.protocol import Warehouse

Rows = WarehouseTable | Path  # what `reconcile` takes


class Side:
    def __init__(self, role: str, warehouse: Warehouse, session: Session, work: Path) -> None:
        self.role = role  # "the original" or "the conversion"
        self.warehouse, self.session, self._work = warehouse, session, work
        self.production: ProductionInputs | None = None  # where the run takes its inputs from there
        self._rows: dict[TableName, Path | None] = {}
        self.starting_rows: dict[TableName, Rows | None] = {}

    @property
    def trace(self) -> Trace:
        return self.session.trace

    def remember_starting_rows(self) -> None:
        """Keep each given table's rows before the job changes it, to tell later whether it did."""
        self.session.before_first_write(lambda table: self.starting_rows.update({table: self._kept(table)}))

    def table(self, table: TableName) -> Rows | None:
        """The table as the run left it, or None where the run dropped it. Live rows stay where they are."""
        if not self.warehouse.live:
            return self.rows(table)
        place = self.session.place(table)
        return None if self.warehouse.columns(place) is None else WarehouseTable(self.warehouse, place)

    def rows(self, table: TableName) -> Path | None:
        """The same as Parquet. On a live side, asking fetches the whole table."""
        if table not in self._rows:
            self._rows[table] = self._export(table)
        return self._rows[table]

    def given(self, table: TableName) -> Rows | None:
        """The rows that the run was given for a pinned table, whatever it has done to them since."""
        return self.table(table) if self.session.is_as_given(table) else self.starting_rows.get(table)

    def forget_rows(self) -> None:
        self._rows, self.starting_rows = {}, {}

    def _kept(self, table: TableName) -> Rows | None:
        if not self.warehouse.live:
            return self._export(table)
        given = self.session.holds(table)
        if isinstance(given, ProductionInput) and (given.past or self.session.is_landed(table)):
            return in_production(given)
        if self.production:
            self.production.allow_copy(table, self.production.warehouse.quoted(self.session.place(table)))
        return WarehouseTable(self.warehouse, self.session.copy_aside(table))

    def _export(self, table: TableName) -> Path | None:
        folder = Path(tempfile.mkdtemp(dir=self._work)) / "rows"
        return folder if self.session.export(table, folder) else None


def in_production(given: ProductionInput) -> WarehouseTable:
    return WarehouseTable(given.production.warehouse, given.stored.name, given.relation)
