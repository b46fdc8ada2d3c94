"""Pairs the tables that one run's two sides used, knowing where each short name really is."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from harness.certify.running.pair import Pair
from harness.certify.running.side import Side
from harness.model.names import TableName, folded
from harness.sandbox.seeds import SeededInput

TablePair = tuple[TableName | None, TableName | None]


class Fit(IntEnum):
    """The best first."""

    IN_FULL = 0
    AS_NAMED = 1
    SCHEMA = 2  # but another catalog
    NAME = 3  # one is in a default schema that nobody has named


class Twins:
    """Inputs take part, so that an output never pairs with the namesake that the other side only reads."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._renames = pair, pair.plan.renames
        self._ours, theirs = (_used(side) for side in pair.sides)
        self._wanted = {table: self._place(table) for table in self._ours}
        self._fits = {
            (ours, other): fit
            for ours in self._ours
            for other in theirs
            if (fit := self._fit(ours, other)) is not None
        }
        self.partner: dict[TableName, TableName] = {}
        for level in Fit:
            self._pair_up(level)
        self._part_strays()

    def other(self, side: Side, table: TableName) -> TableName | None:
        if side is self._pair.source:
            return self.partner.get(table)
        return next((ours for ours, theirs in self.partner.items() if theirs == table), None)

    def merged_with(self, table: TableName) -> TableName | None:
        """Another table of the original to which the settings give the same place."""
        same = (one for one in self._ours if one != table and self._wanted[one] == self._wanted[table])
        return next(same, None) if self._wanted[table][0].schema else None

    def misplaced_inputs(self) -> Iterator[str]:
        """A file answers to more names than a warehouse would, so the conversion's are checked here."""
        source, target = (side.session.pinned for side in self._pair.sides)
        files = {given.origin: table for table, given in source.items() if isinstance(given, SeededInput)}
        for theirs, given in target.items():
            ours = files.get(given.origin)
            if ours is None or (ours, theirs) in self._fits or theirs in self._pair.target.session.written():
                continue
            wanted, is_placed = self._wanted[ours]
            if is_placed or wanted.name != folded(theirs).name:
                yield (
                    f"The conversion reads {theirs} for {ours}, which configs/ says is {wanted}. "
                    "Correct the conversion, or `schemas:`, `tables:` or the target's `default_schema`."
                )

    def _place(self, table: TableName) -> tuple[TableName, bool]:
        """The conversion's name for a table, and whether the settings give its schema."""
        session, renames = self._pair.source.session, self._renames
        full = session.in_full(table)
        # The default database differs by environment, so there the settings may name another.
        names = [full, table] if full.catalog == session.current.catalog else [full]
        for name in names:
            if renames.gives_schema(name):
                return folded(renames.to_converted(name)), True
        return folded(replace(table, name=renames.to_converted(table).name)), False

    def _fit(self, ours: TableName, theirs: TableName) -> Fit | None:
        (wanted, is_placed), (source, target) = self._wanted[ours], self._pair.sides
        if wanted.name != theirs.name.casefold():
            return None
        short, full = folded(theirs), folded(target.session.in_full(theirs))
        if is_placed:
            allowed = ("", wanted.catalog, target.session.defaults.catalog.casefold())
            if full.schema != wanted.schema or (wanted.catalog and full.catalog not in allowed):
                return None
            return Fit.IN_FULL if wanted.catalog in (full.catalog, short.catalog) else Fit.SCHEMA
        own = replace(folded(source.session.in_full(ours)), name=wanted.name)
        if own == full and own.catalog:
            return Fit.IN_FULL
        if wanted.schema == short.schema or own.schema == full.schema:
            return Fit.AS_NAMED if wanted.catalog == short.catalog else Fit.SCHEMA
        environment = self._pair.plan.configuration.environment
        is_known = (
            wanted.schema or environment.source.default_schema,
            short.schema or environment.target.default_schema,
        )
        return None if all(is_known) or (wanted.schema and short.schema) else Fit.NAME

    def _pair_up(self, level: Fit) -> None:
        taken = set(self.partner.values())
        free = [
            (ours, theirs)
            for (ours, theirs), fit in self._fits.items()
            if fit <= level and ours not in self.partner and theirs not in taken
        ]
        for ours, theirs in free:
            if sum(one == ours or other == theirs for one, other in free) == 1:
                self.partner[ours] = theirs

    def _part_strays(self) -> None:
        """Once one output shows where its schema went, another that went elsewhere is no twin."""
        source, target = (side.session.written() for side in self._pair.sides)
        outputs = [
            (self._fits[ours, theirs], ours, theirs)
            for ours, theirs in self.partner.items()
            if ours in source and theirs in target and not self._renames.places_singly(ours)
        ]
        homes: dict[TableName, TableName] = {}
        for fit, ours, theirs in sorted(outputs):
            home, went_to = replace(ours, name=""), replace(theirs, name="")
            if fit is not Fit.NAME:
                homes.setdefault(home, went_to)
            if homes.get(home, went_to) != went_to:
                del self.partner[ours]


def _used(side: Side) -> list[TableName]:
    return [*dict.fromkeys([*side.session.written(), *side.session.pinned])]
