"""`harness query`: run SQL on an embedded engine and show the last result."""

from __future__ import annotations

import json
import math
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from datetime import datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from harness.model.problems import Problem
from harness.sql.types.model import Dialect
from harness.warehouses.embedded import open_embedded

if TYPE_CHECKING:
    import pyarrow as pa


Rows = list[list[str | None]]
_GIVES_ROWS = {"SELECT", "WITH", "VALUES", "FROM", "TABLE", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "("}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "side", choices=["source", "target"], help="the stand-in for the source, or local Spark"
    )
    parser.add_argument(
        "sql", metavar="SQL", help="statements separated by semicolons, or - to read them from standard input"
    )
    parser.add_argument(
        "--dialect",
        type=str.lower,
        choices=[dialect.value for dialect in Dialect],
        default=Dialect.SNOWFLAKE.value,
        help="the source warehouse (default: snowflake)",
    )


def run(arguments: Namespace) -> int:
    from harness.sql.parse import split, tokenize, word

    dialect = arguments.dialect if arguments.side == "source" else "databricks"
    pieces = split(sys.stdin.read() if arguments.sql == "-" else arguments.sql, dialect)
    if not pieces:
        raise Problem("there is no SQL to run")
    *earlier, last = (piece.sql for piece in pieces)
    with closing(open_embedded(dialect)) as warehouse:
        for sql in earlier:
            warehouse.execute(sql)
        if word(tokenize(last, dialect)[0]) in _GIVES_ROWS:
            table = warehouse.query(last).read_all()
            columns, rows = (
                table.column_names,
                [list(row) for row in zip(*map(_texts, table.columns), strict=True)],
            )
        else:
            columns, rows = ["rows affected"], [[_text(warehouse.execute(last).rows)]]
    print(json.dumps({"columns": columns, "rows": rows}) if arguments.json else _as_table(columns, rows))
    return 0


def _texts(column: pa.ChunkedArray) -> list[str | None]:
    import pyarrow as pa

    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        # Arrow's own text keeps nanoseconds, and years that Python's dates lack. An instant is shown in UTC.
        plain = column.cast(pa.timestamp(column.type.unit)) if pa.types.is_timestamp(column.type) else column
        return [text and _trimmed(text) for text in plain.cast(pa.string()).to_pylist()]
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    return [_text(value) for value in column.to_pylist()]


def _trimmed(moment: str) -> str:
    return moment.rstrip("0").rstrip(".") if "." in moment else moment


def _text(value: Any) -> str | None:
    match value:
        case None | str():
            return value
        case float() if math.isfinite(value):
            return repr(value).removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case bytes():
            return value.hex().upper()
        case time() | datetime():
            return _trimmed(str(value))
        case bool() | float() | list() | dict():
            return json.dumps(value, default=_text, ensure_ascii=False, separators=(",", ":"))
    return str(value)


def _as_table(columns: list[str], rows: Rows) -> str:
    cells: Rows = [list(columns), *rows]
    shown = [["NULL" if c is None else c if c.isprintable() else repr(c) for c in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    shown.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]
    return "\n".join([*lines, f"({len(rows)} {'row' if len(rows) == 1 else 'rows'})"])
