"""What one side ran, as a lineage graph, and queries for any of its intermediate results."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from harness.converted.frames import frames_of
from harness.diagnose.code import Code, Piece
from harness.model.names import TableName
from harness.model.problems import CannotRun, Location, Problem
from harness.model.trace import Statement, Status
from harness.sandbox import Session
from harness.sql.lineage import Lineage, Relation, Version, Write
from harness.sql.lineage.graph import SetOperation
from harness.sql.lineage.select import Select
from harness.sql.lineage.statements import Occasion
from harness.sql.parse import Edit, quote, quote_table
from harness.sql.tables import Access, is_temporary, table_uses

if TYPE_CHECKING:
    import pyarrow as pa

MOST_ROWS = 2_000_000  # of an intermediate result, which is fetched whole
Places = Callable[[Location], Mapping[str, Location]]
_COMPONENT = re.compile(r"(.*) #\d+")
_VIEWS = "temporary views"  # a schema that no statement names


class Unavailable(CannotRun):
    """Rows that cannot be had again, now that the run is over."""


class Patch(NamedTuple):
    piece: Piece
    text: str


class Program:
    """`places` gives the components behind a statement's CTEs, and `label` a table's name in the original."""

    def __init__(
        self,
        session: Session,
        places: Places = lambda at: {},
        label: Callable[[TableName], TableName] = lambda table: table,
    ) -> None:
        self.session, self.dialect, self._label = session, session.dialect, label
        self.lineage = Lineage(self.dialect, self._identify)
        self._codes: dict[Relation, Code] = {}
        self._by_tree: dict[int, Code] = {}
        self._reads: dict[Code, dict[int, Relation]] = {}  # by the offset of the table's name
        self._views: set[str] = set()
        self._named: Sequence[TableName] = ()
        statements = session.trace.statements
        # A job that fails may go on to log that.
        last = statements if session.trace.status is Status.FAILURE else statements[-1:]
        self.failure = next((one for one in reversed(last) if one.error), None)
        self._declare_inputs(statements)
        for statement, code in self._in_order(statements):
            self._named = (*statement.reads, *statement.writes)
            try:
                self._follow(code, places(code.at))
            except (Problem, RecursionError):
                for table in statement.writes:
                    self.lineage.forget(Occasion(code.at), table)
        self._named = self.lineage.tables()
        self.position = {relation: index for index, relation in enumerate(self.lineage.relations)}

    def label(self, table: TableName) -> str:
        return self._label(table).name.casefold()

    def written(self, label: str) -> Version | None:
        """The table of that label, as the run left it or as its last statement was to make it."""
        versions = (one for one in reversed(self.lineage.relations) if isinstance(one, Version))
        return next((one for one in versions if self.label(one.table) == label and one in self._codes), None)

    def code_of(self, relation: Relation) -> Code | None:
        # A view is followed again after its table changes, in the midst of another statement.
        own = self._by_tree.get(id(relation.node.root())) if isinstance(relation, Select) else None
        return own or self._codes.get(relation)

    def fetch(self, sql: str, most: int = MOST_ROWS) -> pa.Table:
        rows = self.session.peek(sql, most + 1)
        if len(rows) > most:
            raise Unavailable(f"it has more than {most:,} rows")
        return rows

    def rows_of(self, relation: Relation, also: Sequence[str] = ()) -> str:
        """A query for a table, CTE or subquery. `also` holds more items for its select list."""
        if isinstance(relation, Version):
            return f"SELECT * FROM {self._source(relation, ()) or self._name(relation.table)} AS stage"
        code = self.code_of(relation)
        query = code.query(relation.node) if code and isinstance(relation, Select) else None
        if not (code and query and isinstance(relation, Select) and isinstance(relation.node, exp.Select)):
            raise Unavailable("it is not a query of its own")
        at = code.before_items(query)
        edits = [Edit(at, at, f"{', '.join(also)}, ")] if also else []
        return self._text(code, relation.node, (), edits)

    def rows_written(self, version: Version, patches: Sequence[Patch] = ()) -> str:
        """A query for the rows that a version was made from, with some of its text replaced."""
        code = self.code_of(version)
        tree = code.tree if code else None
        query = tree and (tree.args.get("using") if isinstance(tree, exp.Merge) else tree.expression)
        if code and isinstance(query, exp.Table):
            read = self._reads[code][query.parts[0].meta["start"]]
            return (
                f"SELECT * FROM {self._source(read, patches) or query.parts[-1].sql(self.dialect)} AS stage"
            )
        if not (code and isinstance(query, exp.Query)):
            raise Unavailable("no query wrote it")
        return self._text(code, query, patches)

    def _text(self, code: Code, node: exp.Expr, patches: Sequence[Patch], more: Sequence[Edit] = ()) -> str:
        def text(piece: Piece | None) -> str:
            if not piece:
                raise Unavailable("its text was not found")
            own = (Edit(old.start, old.end, new) for old, new in patches if old.code is code)
            return piece.edited([*own, *more, *self._tables(piece, patches)])

        sql = text(code.query(node))
        for ctes in _visible_ctes(node):
            listed = ", ".join(text(code.cte(cte)) for cte in ctes)
            sql = f"WITH {listed} SELECT * FROM ({sql}) AS stage"
        return sql

    def _tables(self, piece: Piece, patches: Sequence[Patch]) -> Iterator[Edit]:
        code = piece.code
        for node in code.tree.find_all(exp.Table):
            start = node.parts[0].meta.get("start") if node.parts else None
            if start in self._reads[code] and piece.start <= start < piece.end:
                read, end = self._reads[code][start], node.parts[-1].meta["end"] + 1
                if query := self._source(read, patches):
                    yield Edit(
                        start,
                        end,
                        query if node.alias else f"{query} AS {code.sql[node.this.meta['start'] : end]}",
                    )
                elif isinstance(read, Version):
                    yield Edit(start, end, self._name(read.table))

    def _source(self, read: Relation, patches: Sequence[Patch]) -> str:
        """The query behind a table that is gone, has changed or is patched. Empty if the table will do."""
        if not isinstance(read, Version):
            raise Unavailable("the table's history is not known")
        if read.table.schema != _VIEWS and self.lineage.is_last(read) and not self._is_patched(read, patches):
            return ""
        if read.write is not Write.REPLACE:
            raise Unavailable(f"{read.table} has changed since it was read")
        return f"({self.rows_written(read, patches)})"

    def _is_patched(self, version: Relation, patches: Sequence[Patch]) -> bool:
        code = self.code_of(version)
        if not (code and patches and isinstance(version, Version) and version.write is Write.REPLACE):
            return False
        reads = self._reads.get(code, {}).values()
        return any(old.code is code for old, _ in patches) or any(
            self._is_patched(one, patches) for one in reads
        )

    def _name(self, table: TableName) -> str:
        """In full where a USE statement has changed what a short name means."""
        if self.session.identify(table) != table:
            table = replace(table, schema=table.schema or self.session.defaults.schema_in(self.dialect))
        return quote_table(table, self.dialect)

    def _identify(self, name: TableName) -> TableName:
        if len(name.parts) == 1 and name.name in self._views:
            return TableName(name.name, _VIEWS)
        if name in self._named or name.schema == _VIEWS:
            return name
        full = self.session.identify(name)
        namesakes = (one for one in self._named if one.name == name.name and name.schema in ("", one.schema))
        return full if full in self._named else next(namesakes, full)

    def _declare_inputs(self, statements: Sequence[Statement]) -> None:
        """With their columns known, a bare name in a join belongs to one table."""
        renewed = {table for statement in statements for table in statement.renews}
        self._named = list(dict.fromkeys(table for one in statements for table in (*one.reads, *one.writes)))
        for table in self._named:
            with suppress(Problem):
                if table not in renewed and (columns := self.session.columns(table, Location())):
                    listed = ", ".join(f"{quote(column.name, self.dialect)} INT" for column in columns)
                    sql = f"CREATE TABLE IF NOT EXISTS {quote_table(table, self.dialect)} ({listed})"
                    self.lineage.add(Code(sql, Location(), self.dialect).tree, Occasion(Location()))

    def _in_order(self, statements: Sequence[Statement]) -> Iterator[tuple[Statement, Code]]:
        frames = frames_of(self.session)[::-1]
        for position, statement in enumerate(statements):
            while frames and frames[-1].position <= position:
                from harness.converted.frame_sql import as_view

                frame = frames.pop()
                with suppress(Problem):
                    sql = as_view(frame, self.session, self._columns_of)
                    yield (
                        Statement(frame.at, sql, tuple(self.lineage.tables())),
                        Code(sql, frame.at, self.dialect, True),
                    )
            if statement is self.failure or not statement.error:
                yield statement, Code(statement.sql, statement.at, self.dialect)

    def _columns_of(self, query: str) -> list[str] | None:
        (rows,) = self.lineage.add(
            Code(query, Location(), self.dialect).tree, Occasion(Location(), runs=False)
        )
        return None if rows.is_open else list(rows.listed)

    def _follow(self, code: Code, places: Mapping[str, Location]) -> None:
        uses = table_uses(code.tree, self.dialect)
        if not any(use.access.writes for use in uses):
            return
        self._reads[code] = {
            use.start: self.lineage.table(use.name) for use in uses if use.access is Access.READ
        }
        if self.dialect == "databricks" and code.tree.args.get("kind") == "VIEW" and is_temporary(code.tree):
            self._views.update(use.name.name for use in uses if use.access.writes)
        self._by_tree[id(code.tree)] = code
        before = len(self.lineage.relations)
        self.lineage.add(code.tree, Occasion(code.at))
        made = self.lineage.relations[before:]
        for relation in made:
            relation.at = _component_of(relation, places) or relation.at
        self._codes |= {
            one: code for one in made if not (isinstance(one, Version) and one.write is Write.NONE)
        }


def _visible_ctes(node: exp.Expr) -> Iterable[list[exp.CTE]]:
    """The CTEs that a query may name, for each WITH around it, the nearest first."""
    inside = None
    while parent := node.parent:
        inside = node if isinstance(node, exp.CTE) else inside
        if with_ := parent.args.get("with_"):
            end = inside.index if node is with_ and inside else None
            if ctes := with_.expressions[:end]:
                yield ctes
        node = parent


def _component_of(relation: Relation, places: Mapping[str, Location]) -> Location | None:
    """Each component of a transformation is a CTE, named after it."""
    if not isinstance(relation, Select):
        return (
            relation.inputs[-1].at
            if isinstance(relation, SetOperation) and relation.inputs[-1].at.file
            else None
        )
    node: exp.Expr | None = relation.node
    while node := node and node.find_ancestor(exp.CTE):
        if named := _COMPONENT.fullmatch(node.alias):
            return places.get(node.alias) or replace(relation.at, component=named[1])
    return None
