"""A private DuckDB that spills to a temporary folder, and the tables in it."""

from __future__ import annotations

import glob
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from harness.model.columns import Column, Kind
from harness.model.interrupts import stoppable
from harness.model.problems import Location, Problem
from harness.warehouses.files.types import from_duckdb

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_MEGABYTES_PER_THREAD = 300
_MOST_THREADS = 16
_MOST_COLUMNS = 10_000
_WIDE = 100  # columns
_UNHELPFUL = "late_materialization"  # It reads a file twice for a LIMIT.


@dataclass(frozen=True)
class Table:
    sql: str  # what may follow FROM
    columns: tuple[Column, ...]
    label: str = ""
    # Columns that are still text as it was written, with what the format says of them, or UNKNOWN.
    written: Mapping[str, Kind] = field(default_factory=dict)
    empty_rows: int = 0
    notices: tuple[str, ...] = ()


class Database:
    def __init__(self, connection: DuckDBPyConnection, folder: Path, numbers: Iterator[int]) -> None:
        self.connection = connection
        self._folder = folder
        self._numbers = numbers
        self.functions: set[str] = set()  # the Python ones that are defined

    @contextmanager
    def for_thread(self) -> Iterator[Database]:
        """The same tables, through a connection of its own."""
        with self.connection.cursor() as cursor:
            yield Database(cursor, self._folder, self._numbers)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        import duckdb

        def fetch(script: str) -> list[tuple[Any, ...]]:
            return stoppable(lambda: self.connection.execute(script).fetchall(), self.connection.interrupt)

        try:
            return fetch(sql)
        except duckdb.OutOfMemoryException:
            # Very wide rows need more than the usual allowance before anything can spill.
            return fetch(f"RESET memory_limit; {sql}")

    def arrow(self, sql: str) -> pa.Table:
        return stoppable(lambda: self.connection.sql(sql).to_arrow_table(), self.connection.interrupt)

    def keep(self, sql: str) -> str:
        """Store a query's rows, and return the name of their table."""
        name = f"kept_{next(self._numbers)}"
        self.rows(f"CREATE TABLE {name} AS {sql}")
        return name

    def keep_arrow(self, data: object) -> str:
        name = f"kept_{next(self._numbers)}"
        self.connection.from_arrow(data).create(name)
        return name

    def describe(self, relation: str) -> tuple[Column, ...]:
        found = self.connection.sql(f"FROM {relation}")
        if len(found.columns) > _WIDE:  # The search for common subexpressions takes the square of the width.
            self.rows(f"SET disabled_optimizers = '{_UNHELPFUL}, common_subexpressions'")
        return tuple(map(Column, found.columns, map(from_duckdb, found.types)))

    def new_file(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"

    def configure(self) -> None:
        threads = min(self.rows("SELECT current_setting('threads')")[0][0], _MOST_THREADS)
        self.connection.execute(
            f"SET threads = {threads}; SET memory_limit = '{max(threads, 2) * _MEGABYTES_PER_THREAD}MB';"
            "SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false;"
            "SET disable_parquet_prefetching = true;"  # It is for remote files, and slows local ones.
            f"SET disabled_optimizers = '{_UNHELPFUL}'"
        )

    def clear(self) -> None:
        """Make it as good as new, in a fraction of the time that opening another takes."""
        drops = (
            f"DROP TABLE {quote(name)};" for (name,) in self.rows("FROM duckdb_tables() SELECT table_name")
        )
        self.rows("".join(drops) + "SET enable_external_file_cache = false; RESET enable_external_file_cache")
        self.configure()
        for path in self._folder.glob("[0-9]*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def open_database() -> Iterator[Database]:
    import duckdb

    with TemporaryDirectory(prefix="harness-") as folder, explained():
        options: dict[str, Any] = {"temp_directory": folder, "autoinstall_known_extensions": False}
        with duckdb.connect(config=options) as connection:
            database = Database(connection, Path(folder), count())
            database.configure()
            yield database


@contextmanager
def explained(file: Path | None = None, lead: str = "") -> Iterator[None]:
    """Turn the errors of DuckDB and of the file system into one sentence."""
    import duckdb

    at = Location(str(file)) if file else None
    try:
        yield
    except duckdb.Error as error:
        cause = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0])
        raise Problem(f"{lead}{cause}", at) from None
    except OSError as error:
        at = Location(str(error.filename)) if error.filename else at
        raise Problem(f"{lead}{error.strerror or error}", at) from None


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB's readers take every path for a glob."""
    return literal(glob.escape(str(path.absolute())))


def require_distinct(names: list[str], label: str) -> None:
    if len(names) > _MOST_COLUMNS:
        raise Problem(f"a table has up to {_MOST_COLUMNS:,} columns, not {len(names):,}.", Location(label))
    seen: set[str] = set()
    for name in names:
        if name.casefold() in seen:
            raise Problem(
                f"two columns are called '{name}', in any letter case. Rename one.", Location(label)
            )
        seen.add(name.casefold())
