"""What can be compared, and how each kind of thing becomes a table in the local DuckDB."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.model.columns import Column, ColumnType, Kind
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.rules import Rules
from harness.reconcile.pairing import source_names
from harness.warehouses.files.database import Database, Table, quote, require_distinct
from harness.warehouses.files.delimited import is_empty_row
from harness.warehouses.files.formats import read
from harness.warehouses.files.types import family
from harness.warehouses.files.typing import Typed, with_types, without_empty_rows
from harness.warehouses.protocol import Warehouse

_TEXT = ColumnType(Kind.TEXT)


@dataclass(frozen=True)
class WarehouseTable:
    warehouse: Warehouse
    name: TableName
    relation: str = ""  # what follows FROM in place of the name, such as the table at a point in time

    def columns(self) -> list[Column]:
        if self.relation:
            return self.warehouse.describe(f"SELECT * FROM {self.relation}")
        columns = self.warehouse.columns(self.name)
        if columns is None:
            raise Problem(f"{self.warehouse.description} has no table or view called {self.name}.")
        return columns


def library_of(side: object) -> set[str]:
    """Tells frames apart without importing their libraries."""
    return {kind.__module__.partition(".")[0] for kind in type(side).__mro__}


def load(database: Database, side: Any, label: str) -> Table:
    if isinstance(side, WarehouseTable):
        side.columns()
        folder = database.new_file("")
        side.warehouse.export(side.name, folder)
        return replace(read(database, folder), label=str(side.name))
    if isinstance(side, str | os.PathLike):
        return read(database, Path(side).expanduser())
    name = database.keep_arrow(_as_arrow(side, label))
    return Table(name, database.describe(name), label)


def _as_arrow(frame: Any, label: str) -> Any:
    import pyarrow as pa

    try:
        if "pandas" in library_of(frame) and hasattr(frame, "columns"):
            frame = pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
        elif "polars" in library_of(frame) and hasattr(frame, "collect"):
            frame = frame.collect()
        reader = pa.RecordBatchReader.from_stream(frame)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        if hasattr(frame, "__arrow_c_stream__"):
            raise Problem(f"{label} cannot be read as Arrow data: {error}") from None
        raise Problem(f"{label} is a {type(frame).__name__}, not a path, a table or a data frame.") from None
    require_distinct(reader.schema.names, label)
    return reader


def with_shared_types(database: Database, tables: Sequence[Table], rules: Rules) -> list[Table]:
    """Type the columns that a text file left as written, from the other side where it has types."""
    if not any(table.written for table in tables):
        return list(tables)
    tables = [_without_stray_rows(database, table, other) for table, other in (tables, reversed(tables))]
    theirs = {name.casefold(): own for own, name in source_names(tables[1].columns, rules).items()}
    pairs = [(c.name, theirs[c.name.casefold()]) for c in tables[0].columns if c.name.casefold() in theirs]
    ignored = {n for n, _ in pairs if any(s.selects(n, Kind.UNKNOWN, Kind.UNKNOWN) for s in rules.ignore)}
    pairs = [pair for pair in pairs if pair[0] not in ignored]
    both = [pair for pair in pairs if pair[0] in tables[0].written and pair[1] in tables[1].written]
    guesses = [with_types(database, table, {}) for table in tables if both]
    wanted = _agreed(tables, guesses, both)
    typed = []
    for side, table in enumerate(tables):
        others = _types(tables[1 - side])
        given = {pair[side]: others[pair[1 - side]] for pair in pairs if pair not in both}
        known = _rightly_guessed(guesses[side], wanted[side]) if both else {}
        types = dict.fromkeys(table.written, _TEXT) | given | wanted[side]
        typed.append(_with_notices(with_types(database, table, types, known=known)))
    return typed


def _without_stray_rows(database: Database, table: Table, other: Table) -> Table:
    """An empty row and a row of NULLs look alike. They are data if the other side has such rows."""
    if table.empty_rows and other.sql and not other.empty_rows:
        empty = is_empty_row([quote(column.name) for column in other.columns])
        if database.rows(f"SELECT 1 FROM {other.sql} WHERE {empty} LIMIT 1"):
            return table
    return without_empty_rows(table)


def _agreed(
    tables: Sequence[Table], guesses: Sequence[Typed], pairs: list[tuple[str, str]]
) -> list[dict[str, ColumnType]]:
    """Where both sides are text files: the type that both show, and otherwise text."""
    seen = [_types(guess.table) for guess in guesses]
    wanted: list[dict[str, ColumnType]] = [{}, {}]
    for pair in pairs:
        shown = [family(seen[side][name].kind) for side, name in enumerate(pair)]
        stated = [tables[side].written[name] for side, name in enumerate(pair)]
        for side, name in enumerate(pair):
            theirs = shown[1 - side]
            is_stated = stated[side] is Kind.UNKNOWN and stated[1 - side] is theirs
            follows = shown[side] is theirs or is_stated or name in guesses[side].ambiguous
            wanted[side][name] = ColumnType(theirs) if follows else _TEXT
    return wanted


def _rightly_guessed(guess: Typed, wanted: Mapping[str, ColumnType]) -> dict[str, str]:
    shown = _types(guess.table)
    kept = (name for name in guess.plain if name in wanted and wanted[name].kind is family(shown[name].kind))
    return {name: guess.plain[name] for name in kept}


def _with_notices(typed: Typed) -> Table:
    for problem in typed.ambiguous.values():
        raise problem
    notices = (f"{problem} The column was read as text." for problem in typed.unreadable.values())
    return replace(typed.table, notices=(*typed.table.notices, *notices))


def _types(table: Table) -> dict[str, ColumnType]:
    return {column.name: column.type for column in table.columns}
