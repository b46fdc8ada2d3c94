"""The rows that a component gives to the next one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from harness.matillion.dialects import Dialect
from harness.matillion.errors import NeedsSchema
from harness.matillion.job import Component
from harness.model.columns import Column, ColumnType, Kind
from harness.model.names import TableName
from harness.model.problems import Location, Problem

UNKNOWN = ColumnType(Kind.UNKNOWN)
Columns = dict[str, ColumnType]
_LINE_WIDTH = 80


class Catalog(Protocol):
    """What the compiler asks of a warehouse. A sandbox session is one."""

    def columns(self, table: TableName, at: Location) -> list[Column] | None: ...

    def describe(self, sql: str, at: Location) -> list[Column]: ...

    def tables(self, schema: str, catalog: str, at: Location) -> list[str]: ...


class Select(NamedTuple):
    """What a component that reads or transforms compiles to."""

    sql: str
    # None where only the warehouse knows them, or a function where they cost something to find.
    columns: Columns | Callable[[], Columns | None] | None


class Item(NamedTuple):
    """One entry of a select list."""

    sql: str
    name: str
    type: ColumnType = UNKNOWN


@dataclass(eq=False)
class Relation:
    """One component's CTE."""

    name: str
    component: Component
    select: Select
    inputs: Sequence["Relation"]
    position: int  # in an order where inputs come first
    dialect: Dialect = field(repr=False)
    catalog: Catalog | None = field(repr=False)

    @property
    def sql(self) -> str:
        """The name, quoted."""
        return self.dialect.quote(self.name)

    @cached_property
    def listed(self) -> Columns | None:
        """The columns, where the export or else the warehouse gives them."""
        columns = self.select.columns
        if columns is not None and not callable(columns):
            return columns
        if self.catalog:
            return self._described
        if any("listed" not in vars(one) for one in self.inputs):
            for earlier in self.lineage()[:-1]:  # in order, or a long chain of queries would recurse
                earlier.listed  # noqa: B018
        return columns() if columns else None

    @property
    def columns(self) -> Columns:
        if self.listed is None:
            raise NeedsSchema(f"The export does not list the columns of '{self.component.name}'.")
        return self.listed

    def find(self, column: str) -> str | None:
        """A column's own spelling, or None where it is not known to exist."""
        columns = self.listed or {}
        if column in columns:
            return column
        return None if self.dialect.case_sensitive else self.in_any_case(column)

    def in_any_case(self, column: str) -> str | None:
        return self._folded.get(column.lower())

    def type_of(self, column: str) -> ColumnType:
        """Asks the warehouse where there is one and the export does not say."""
        name = self.find(column) or self.in_any_case(column)
        if name is None:
            return UNKNOWN
        if self.columns[name].kind is Kind.UNKNOWN and self.catalog:
            return self._described_folded.get(self.dialect.fold(name), UNKNOWN)
        return self.columns[name]

    def lineage(self) -> list["Relation"]:
        """This relation and all that it reads, inputs first."""
        found, pending = {self}, [self]
        while pending:
            for upstream in pending.pop().inputs:
                if upstream not in found:
                    found.add(upstream)
                    pending.append(upstream)
        return sorted(found, key=lambda relation: relation.position)

    def query(self, final: str = "") -> str:
        """A whole query: the CTEs, then `final` or else all the rows."""
        ctes = ",\n".join(f"{one.sql} AS (\n{one.select.sql}\n)" for one in self.lineage())
        return f"WITH {ctes}\n{final or f'SELECT * FROM {self.sql}'}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Move an error to the first CTE that gives it too. One that depends on the rows stays put."""
        try:
            yield
        except Problem as problem:
            suspects = self.lineage() if self.catalog else []
            while suspects:  # by halves, since each question is a query
                asked = suspects[(len(suspects) - 1) // 2]
                upstream = set(asked.lineage())
                if (own := asked._error()) and _gist(own) == _gist(problem):
                    problem.at = asked.component.at
                    suspects = [one for one in suspects if one in upstream and one is not asked]
                else:
                    suspects = [one for one in suspects if one not in upstream]
            raise

    def _error(self) -> Problem | None:
        assert self.catalog
        try:
            self.catalog.describe(self.query(), self.component.at)
        except Problem as problem:
            return problem
        return None

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {name.lower(): name for name in self.listed or ()}

    @cached_property
    def _described(self) -> Columns:
        assert self.catalog
        with self.blamed():
            return {one.name: one.type for one in self.catalog.describe(self.query(), self.component.at)}

    @cached_property
    def _described_folded(self) -> Columns:
        return {self.dialect.fold(name): found for name, found in self._described.items()}


def _gist(problem: Problem) -> str:
    """A message without the line numbers and excerpts that differ from one statement to another."""
    return re.sub(r"\d+", "", problem.cause.partition("\n")[0])


def select_sql(
    entries: Iterable[str], source: str, *clauses: str, word: str = "SELECT", margin: str = "  "
) -> str:
    """Laid out once and never re-indented, because a user's string may run over several lines."""
    listed = list(entries)
    line = ", ".join(listed)
    if len(line) > _LINE_WIDTH or "\n" in line:
        head = f"{word}\n{margin}  " + f",\n{margin}  ".join(listed)
    else:
        head = f"{word} {line}"
    return margin + f"\n{margin}".join([head, *filter(None, (source and f"FROM {source}", *clauses))])
