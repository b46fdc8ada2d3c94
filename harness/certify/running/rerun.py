"""The original once more, in a sandbox of its own, with the rows of each input in another order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from harness.certify.planning.plan import Plan
from harness.certify.running.jobs import run_originals
from harness.certify.running.pair import Pair, open_source
from harness.certify.running.side import Side
from harness.model.names import TableName
from harness.model.problems import CannotRun
from harness.model.trace import Effect
from harness.sandbox.inputs import Input, Inputs
from harness.sql.parse import fold, quote, quote_table
from harness.warehouses.protocol import Warehouse

# Backwards; and every second row first, for a tie whose first and last rows are alike.
ORDERS = ("harness_place DESC", "MOD(harness_place, 2), harness_place")


@contextmanager
def rerun(plan: Plan, pair: Pair, order: str) -> Iterator[Side]:
    """Every run that the pair has had is repeated, since each starts from what the one before it left."""
    with open_source(plan, pair.source.session.clock, pair.work) as source:
        for jobs, inputs, variables, clock in pair.source_runs:
            source.session.next_run(_Reordered(inputs, order), clock)
            run_originals(plan, jobs, source.session, variables)
        if stop := source.trace.gaps or (
            source.trace.status is not pair.source.trace.status and source.trace.failures
        ):
            raise CannotRun(stop[-1].text, stop[-1].at)
        yield source


class _Reordered:
    def __init__(self, inputs: Inputs, order: str) -> None:
        self._inputs, self._order = inputs, order

    def find(self, table: TableName, required: bool) -> Input | None:
        rows = self._inputs.find(table, required)
        return rows and _ReorderedInput(rows, self._order)

    def tables(self, schema: str) -> list[str]:
        return self._inputs.tables(schema)

    def advice(self, table: TableName) -> str:
        return self._inputs.advice(table)

    def __getattr__(self, name: str) -> Any:
        """Production's inputs have more to them."""
        return getattr(self._inputs, name)


@dataclass(frozen=True)
class _ReorderedInput:
    rows: Input
    order: str

    @property
    def origin(self) -> str:
        return self.rows.origin

    def put(self, warehouse: Warehouse, scratch: TableName) -> Effect:
        """The table stays, with its types and defaults."""
        effect, dialect = self.rows.put(warehouse, scratch), warehouse.dialect
        if effect.rows is not None and effect.rows < 2:
            return effect
        table = quote_table(scratch, dialect)
        aside = quote_table(replace(scratch, name=fold("harness_reordered", dialect)), dialect)
        columns = ", ".join(quote(column.name, dialect) for column in warehouse.columns(scratch) or ())
        place = f"ROW_NUMBER() OVER ({'' if dialect in ('redshift', 'bigquery') else 'ORDER BY NULL'})"
        for sql in (
            f"CREATE TABLE {aside} AS SELECT {columns}, {place} AS harness_place FROM {table}",
            f"DELETE FROM {table} WHERE 1 = 1",
            f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {aside} ORDER BY {self.order}",
            f"DROP TABLE {aside}",
        ):
            warehouse.execute(sql)
        return effect
