"""The places that a comparison can be pushed down to: a warehouse, a Spark session, or the local DuckDB."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import Dialect as Grammar
from sqlglot import TokenType
from sqlglot.errors import TokenError

from harness.model.columns import Column, ColumnType
from harness.model.problems import Problem, Unsupported
from harness.model.rules import Rules
from harness.reconcile.pairing import Pairing, source_names
from harness.reconcile.portable import DIALECTS, Dialect
from harness.reconcile.sides import WarehouseTable
from harness.sandbox.guard import require_read_only
from harness.warehouses.files.database import Database, Table
from harness.warehouses.protocol import Warehouse, as_live


@dataclass(frozen=True)
class Place:
    dialect_name: str
    table: Table
    fetch: Callable[[Database, str], str]  # runs a query, and returns the local table that holds its rows
    connection: object  # two places that share one take turns
    is_live: bool = False
    cancel: Callable[[], object] = lambda: None

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.dialect_name]

    @property
    def columns(self) -> list[Column]:
        """Without what is nested in them, which warehouses do not tell. That is paired once it is fetched."""
        types = (column.type for column in self.table.columns)
        flat = (ColumnType(type_.kind, type_.sql, type_.precision, type_.scale) for type_ in types)
        return [Column(column.name, type_) for column, type_ in zip(self.table.columns, flat, strict=True)]

    def relation(self, side: int, pairing: Pairing, rules: Rules) -> str:
        """The compared rows and columns. The filter sees the source's names, in this engine's letter case."""
        quote = self.dialect.quote
        columns = ", ".join(
            f"{quote(pair.sides[side].name)} AS c{at}" for at, pair in enumerate(pairing.pairs)
        )
        if not rules.where:
            return f"(SELECT {columns} FROM {self.table.sql} t)"
        grammar = Grammar.get_or_raise(self.dialect_name)
        _require_one_condition(rules.where, grammar)
        if self.is_live:
            require_read_only(f"SELECT 1 WHERE (\n{rules.where}\n)", self.dialect_name)
        names = source_names(self.table.columns, rules if side else Rules())
        fold = str.upper if self.dialect_name == "snowflake" else str.lower
        aliases = "".join(
            f", {quote(own)} AS {quote(fold(name))}" for own, name in names.items() if own != name
        )
        return (
            f"(SELECT {columns} FROM (SELECT t.*{aliases} FROM {self.table.sql} t) t "
            f"WHERE (\n{rules.where}\n))"
        )


def local_place(table: Table) -> Place:
    return Place("duckdb", table, Database.keep, table)


def remote_place(side: Any, label: str, stack: ExitStack) -> Place:
    if isinstance(side, WarehouseTable):
        warehouse = side.warehouse
        if warehouse.dialect not in DIALECTS:
            raise Unsupported(
                f"Tables on {warehouse.dialect} cannot be compared in place. Export them first."
            )
        name = side.relation or ".".join(map(DIALECTS[warehouse.dialect].quote, side.name.parts))
        table = Table(name, tuple(side.columns()), str(side.name))
        return Place(warehouse.dialect, table, partial(_fetch, warehouse), warehouse, True, warehouse.cancel)
    from harness.reconcile.spark import open_spark, spark_errors

    def fetch(local: Database, sql: str) -> str:
        with spark_errors():
            return local.keep_arrow(side.sparkSession.sql(sql).toArrow())

    return Place(
        "databricks", stack.enter_context(open_spark(side.sparkSession)).table(side, label), fetch, side
    )


def _fetch(warehouse: Warehouse, local: Database, sql: str) -> str:
    """A row that is lost on its way could be the one that differs, so `read` sees that all arrive."""
    import pyarrow as pa

    live, failures = as_live(warehouse), list[Problem]()
    assert live
    reader = live.read(sql)

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except Problem as problem:  # DuckDB would bury it in an error of its own
            failures.append(problem)

    name = local.keep_arrow(pa.RecordBatchReader.from_batches(reader.schema, batches()))
    if failures:
        raise failures[0]
    return name


def _require_one_condition(where: str, grammar: Grammar) -> None:
    """It goes to a live engine as written, so it must not be able to end the query and start another."""
    try:
        kinds = [token.token_type for token in grammar.tokenize(where)]
    except TokenError:
        kinds = [TokenType.SEMICOLON]
    if TokenType.SEMICOLON in kinds:
        raise Problem(f"The row filter must be one SQL condition: {where}")
