"""Where a table's figures are computed: on its Parquet files if it has them, or else in its warehouse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.model.columns import Column
from harness.model.names import TableName
from harness.model.problems import CannotRun, did_you_mean
from harness.sql.parse import quote_table
from harness.warehouses.files.database import Database, explained, literal, open_database
from harness.warehouses.files.formats import read
from harness.warehouses.protocol import Warehouse


@dataclass(frozen=True)
class Subject:
    """One side's table. With `parquet`, the warehouse is not asked for its rows."""

    warehouse: Warehouse
    table: TableName
    parquet: Path | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)  # this side's name for a column of the job


Locate = Callable[[TableName], Subject | None]


@dataclass(frozen=True)
class Rows:
    sql: str  # what may follow FROM
    columns: Sequence[Column]
    renamed: Mapping[str, str]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        names = {one.name.casefold(): one for one in self.columns}
        renamed = {
            old.casefold(): names[new.casefold()]
            for old, new in self.renamed.items()
            if new.casefold() in names
        }
        return names | renamed | {one.name: one for one in self.columns if one.name.casefold() not in renamed}

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(name.casefold())

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        raise CannotRun(
            f"the table has no column '{name}'.{did_you_mean(name, [one.name for one in self.columns])}"
        )


class InWarehouse:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse, self.dialect = warehouse, warehouse.dialect

    def rows(self, subject: Subject) -> Rows:
        columns = self._warehouse.columns(subject.table)
        if columns is None:
            raise CannotRun("the table is not there")
        return Rows(quote_table(subject.table, self.dialect), columns, subject.renamed)

    def arrow(self, sql: str) -> Any:
        return self._warehouse.query(sql).read_all()


class OnFiles:
    dialect = "duckdb"

    def __init__(self, database: Database) -> None:
        self._database = database

    def rows(self, subject: Subject) -> Rows:
        assert subject.parquet
        table = read(self._database, subject.parquet)
        return Rows(table.sql, table.columns, subject.renamed)

    def arrow(self, sql: str) -> Any:
        with explained():
            return self._database.arrow(sql)


Engine = InWarehouse | OnFiles


@contextmanager
def engine_for(subjects: Sequence[Subject]) -> Iterator[Engine]:
    warehouse = subjects[0].warehouse
    if not all(subject.parquet for subject in subjects):
        yield InWarehouse(warehouse)
        return
    with open_database() as database:
        database.rows(f"SET TimeZone = {literal(warehouse.settings['timezone'])}")
        yield OnFiles(database)
