"""Which of the conversion's tables answers to which of the original's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from harness.model.names import TableName, folded

_EVER_LOOSER: tuple[Callable[[TableName, TableName], bool], ...] = (
    lambda a, b: a == b,
    lambda a, b: (a.name, a.schema) == (b.name, b.schema),
    lambda a, b: a.name == b.name and not (a.schema and b.schema),
)


def could_be_same(one: TableName, other: TableName) -> bool:
    """Whether two names agree in every part that both give."""
    one, other = folded(one), folded(other)
    parts = ((one.schema, other.schema), (one.catalog, other.catalog))
    return one.name == other.name and all(a == b or not (a and b) for a, b in parts)


def closest(wanted: TableName, candidates: Sequence[TableName]) -> TableName | None:
    """The candidate of just that name or, failing that, the only one that could be it."""
    for fits in (
        lambda table: folded(table) == folded(wanted),
        lambda table: could_be_same(table, wanted) and folded(table).schema == folded(wanted).schema,
        lambda table: could_be_same(table, wanted),
    ):
        if found := list(filter(fits, candidates)):
            return wanted if wanted in found else found[0] if len(found) == 1 else None
    return None


def is_meant(typed: TableName, table: TableName, tables: Sequence[TableName]) -> bool:
    """Whether a name in configs/ stands for this one of the tables, and for none of its namesakes."""
    own = closest(table, tables)
    return could_be_same(typed, table) and (
        closest(typed, tables) == own if own else closest(typed, [*tables, table]) == table
    )


class Renames:
    """The configured differences between the two sides' names, which hold in any letter case."""

    def __init__(self, schemas: Mapping[str, str], tables: Mapping[str, str]) -> None:
        self._schemas = [(_schema(old), _schema(new)) for old, new in schemas.items()]
        self._tables = [(TableName.parse(old), TableName.parse(new)) for old, new in tables.items()]

    def originals(self, table: TableName) -> list[TableName]:
        """Each name that the original could give a conversion's table: several schemas may map onto one."""
        homes = [
            replace(old, name=table.name)
            for old, new in self._schemas
            if table.schema and could_be_same(replace(table, name=""), new)
        ] or [table]
        for old, new in self._tables:
            if could_be_same(table, new):
                return [old] if old.schema else [replace(old, schema=home.schema) for home in homes]
        return homes

    def to_original(self, table: TableName, known: Iterable[TableName] = ()) -> TableName:
        """Of those, the one that comes first among the original's `known` tables."""
        names = self.originals(table)
        if names != [table] and self.to_converted(table) == table:
            names.append(table)  # A schema that is not mapped keeps its name, and may take in others.
        found = (name for one in known if one.schema for name in names if could_be_same(name, one))
        return next(found, names[0])

    def to_converted(self, table: TableName) -> TableName:
        """An original's table, under the name that the conversion would give it."""
        inverse = copy(self)
        inverse._schemas = [(new, old) for old, new in self._schemas]
        inverse._tables = [(new, old) for old, new in self._tables]
        return inverse.originals(table)[0]

    def places_singly(self, table: TableName) -> bool:
        """Whether `tables` gives the conversion's schema for an original's table."""
        return any(new.schema and could_be_same(table, old) for old, new in self._tables)

    def gives_schema(self, table: TableName) -> bool:
        """Whether `tables` or `schemas` does."""
        home = replace(table, name="")
        is_mapped = bool(table.schema) and any(could_be_same(home, old) for old, _ in self._schemas)
        return is_mapped or self.places_singly(table)


def _schema(dotted: str) -> TableName:
    return TableName.parse(f"{dotted}.")


def pair_tables(
    source: Sequence[TableName], target: Sequence[TableName], renames: Renames
) -> list[tuple[TableName | None, TableName | None]]:
    """Every table once. Exact names pair first; one without its schema pairs only where that is clear."""
    wanted = {table: folded(renames.to_converted(table)) for table in source}
    partner: dict[TableName, TableName] = {}
    for fits in _EVER_LOOSER:
        free = [table for table in target if table not in partner.values()]
        options = {s: [t for t in free if fits(wanted[s], folded(t))] for s in source if s not in partner}
        for table, found in options.items():
            if len(found) == 1 and sum(found[0] in others for others in options.values()) == 1:
                partner[table] = found[0]
    alone = [table for table in target if table not in partner.values()]
    return [*((table, partner.get(table)) for table in source), *((None, table) for table in alone)]
