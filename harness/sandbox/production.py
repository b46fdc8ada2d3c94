"""Inputs that are a live warehouse's own tables. Production is only ever read."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from harness.model.names import TableName
from harness.model.problems import Problem, Unsupported, did_you_mean
from harness.model.trace import Effect
from harness.sandbox.inputs import Input, Inputs, NoInputs
from harness.sql.parse import parse, quote, tokenize
from harness.sql.routines import calls
from harness.sql.tables import Access, table_uses
from harness.warehouses.live.stored import Form, Stored
from harness.warehouses.protocol import Warehouse, as_live

if TYPE_CHECKING:
    from harness.warehouses.live.base import LiveWarehouse

_GIGABYTE = 10**9


class NotPinned(Unsupported):
    """The harness will not copy this table. Nothing was written."""


@dataclass(eq=False)
class ProductionInput:
    production: ProductionInputs
    stored: Stored
    instant: datetime
    past: str | None  # reads it as it was at the instant, where the engine can

    @property
    def relation(self) -> str:
        return self.past or self.production.warehouse.quoted(self.stored.name)

    @property
    def origin(self) -> str:
        when = "as of" if self.past else "as copied in the run of"
        instant = self.instant.astimezone(UTC)
        return f"{self.stored.name} in production, {when} {instant:%Y-%m-%d %H:%M:%S.%f} UTC"

    def put(self, warehouse: Warehouse, scratch: TableName) -> Effect:
        engine, stored, relation = as_live(warehouse), self.stored, self.relation
        assert engine
        self.production.refuse_side_effects(stored)
        if self.production.sources_of(stored) is None:
            stored = replace(stored, definition="")
        columns = engine.columns(scratch)
        if columns is None and stored.can_clone and engine.clone(stored, scratch, relation):
            return Effect(rows=engine.count(engine.quoted(scratch)))
        rows = self.production.allow_copy(stored.name, relation)
        if columns is None:
            engine.create_copy(stored, scratch, relation)
            return Effect(rows=rows)
        theirs = {column.name for column in engine.columns(stored.name) or ()}
        if absent := [column.name for column in columns if column.name not in theirs]:
            raise NotPinned(f"the job gives {stored.name} the column {absent[0]}, which production's lacks")
        names = ", ".join(quote(column.name, engine.dialect) for column in columns)
        selected = f"SELECT {names} FROM ({engine.select_all(stored, relation)}) AS given"
        engine.execute(f"INSERT INTO {engine.quoted(scratch)} ({names}) {selected}")
        return Effect(rows=rows, inserted=rows)


class ProductionInputs:
    """`in_full` gives the production table behind a name of the trace. Rows in `files` lie over these."""

    def __init__(self, warehouse: LiveWarehouse, in_full: Callable[[TableName], TableName]) -> None:
        self.warehouse, self._in_full = warehouse, in_full
        self.files: Inputs = NoInputs()
        now = warehouse.now()
        self.instant_of: Callable[[TableName], datetime] = lambda table: now
        self._found: dict[TableName, ProductionInput | None] = {}
        self._sources: dict[TableName, set[TableName] | None] = {}
        self._copied: dict[TableName, int] = {}  # bytes

    def find(self, table: TableName, required: bool) -> Input | None:
        return self.files.find(table, required) or self.table(self._in_full(table))

    def table(self, name: TableName) -> ProductionInput | None:
        """By its full name."""
        if name not in self._found:
            self._found[name] = None
            if stored := self.warehouse.lookup(name):
                instant = self.instant_of(name)
                past = self.warehouse.as_of(name, instant) if stored.form is Form.TABLE else None
                self._found[name] = ProductionInput(self, stored, instant, past)
        return self._found[name]

    def tables(self, schema: str) -> list[str]:
        return [*self.warehouse.listing(self._in_full(TableName("", schema))), *self.files.tables(schema)]

    def advice(self, table: TableName) -> str:
        name = self._in_full(table)
        hint = did_you_mean(name.name, self.warehouse.listing(replace(name, name="")))
        return (
            f"{self.warehouse.label} has no {name}, or this identity may not read it. Check "
            f"`default_catalog` and `default_schema`; `harness doctor` lists the grants.{hint}"
        )

    def put_sequence(self, sequence: TableName, scratch: TableName) -> None:
        self.warehouse.copy_sequence(self._in_full(sequence), scratch)

    def check_current(self, table: TableName, written: Collection[TableName]) -> None:
        found = self.find(table, required=False) if written else None
        if not isinstance(found, ProductionInput) or found.stored.form is not Form.VIEW:
            return
        view, changed = found.stored.name, [self._in_full(one) for one in written]
        sources = self.sources_of(found.stored)
        if sources is None and any(one.catalog == view.catalog for one in changed):
            why = "this identity cannot see whether it reads a table that the run has written"
        elif stale := sorted((sources or set()).intersection(changed)):
            why = f"it reads {stale[0]}, which the run has written"
        else:
            return
        raise NotPinned(
            f"the view {view} is pinned by its rows in production, and {why}. "
            "Create the view in the pipeline's `setup`"
        )

    def refuse_side_effects(self, stored: Stored) -> None:
        """Copying some rows would itself change production."""
        beneath = (self.table(name) for name in self.sources_of(stored) or ())
        for one in (stored, *(found.stored for found in beneath if found)):
            if one.form is Form.STREAM:
                raise NotPinned(
                    f"{one.name} is a stream, which a write would consume. Make it anew in the pipeline's "
                    "`setup`, or leave the pipeline to nightly observation"
                )
            if one.definition and _draws_numbers(one.definition, self.warehouse.dialect):
                raise NotPinned(f"the view {one.name} draws on a sequence, which reading it would change")

    def allow_copy(self, table: TableName, relation: str) -> int:
        """The table's rows, if a copy of it keeps the run under its cap."""
        rows, size = self.warehouse.size(relation)
        others = sum(size for name, size in self._copied.items() if name != table)
        limit = self.warehouse.side.copy_limit_gb
        if size + others > limit * _GIGABYTE:
            raise NotPinned(
                f"{table} would have to be copied: {rows:,} rows, about {size / _GIGABYTE:.2g} GB. With the "
                f"run's other copies, that is over `copy_limit_gb` ({limit:g})"
            )
        self._copied[table] = size
        return rows

    def sources_of(self, stored: Stored) -> set[TableName] | None:
        """All that a view reads, at any depth. None where a definition, or a table in it, cannot be seen."""
        if stored.form is not Form.VIEW:
            return set()
        if stored.name not in self._sources:
            self._sources[stored.name] = sources = _read_by(stored, self.warehouse.dialect)
            for found in map(self.table, sorted(sources or ())):
                deeper = self.sources_of(found.stored) if found else None
                sources = None if sources is None or deeper is None else sources | deeper
            self._sources[stored.name] = sources
        return self._sources[stored.name]


def _read_by(view: Stored, dialect: str) -> set[TableName] | None:
    try:
        tree = parse(view.definition, dialect)
        names = [use.name for use in table_uses(tree, dialect) if use.access is Access.READ]
    except Problem:
        return None
    if tree.key == "command":
        return None
    home = view.home or view.name
    return {TableName(one.name, one.schema or home.schema, one.catalog or home.catalog) for one in names}


def _draws_numbers(definition: str, dialect: str) -> bool:
    return any(call.is_sequence for call in calls(tokenize(definition, dialect), (), dialect))
