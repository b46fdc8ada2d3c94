"""What "equal" means, for every pair of types that `pairing.comparable` accepts."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from harness.model.columns import Column, ColumnType, Kind
from harness.model.rules import SECONDS, Normalisation
from harness.reconcile.domain import TEXT, Domain, Unary, unchanged
from harness.reconcile.engine import Engine
from harness.reconcile.numbers import decimal, exact_domain, number_domain
from harness.reconcile.pairing import Pair, paired_fields
from harness.warehouses.files.types import NOTHING, NestedType, family

_NORMALISED = {
    Normalisation.TRIM: "trim(BOTH ' \t\r\n' FROM {})",
    Normalisation.CASE: "lower({})",
    Normalisation.EMPTY_AS_NULL: "nullif({}, '')",
}


@dataclass(frozen=True)
class Equality:
    """The domains of one pair of columns and of whatever is nested in them."""

    engine: Engine
    pair: Pair
    zone: str
    parse_json: bool = True  # a fingerprint does not need to: identical text is equal JSON

    def domain(self, source: ColumnType, target: ColumnType) -> Domain:
        if NOTHING in (source, target):
            return self._against_nothing(source, target)
        kinds = {source.kind, target.kind}
        kind = source.kind if len(kinds) == 1 else family(min(kinds - {Kind.TEXT}))
        return _DOMAINS[kind](self, source, target)

    def _against_nothing(self, source: ColumnType, target: ColumnType) -> Domain:
        def filled(value: str) -> str:
            return f"CASE WHEN {value} IS NOT NULL THEN true END"

        if Kind.TEXT in (source.kind, target.kind):
            return self._text(source, target)
        return Domain(ColumnType(Kind.BOOLEAN), (filled, filled))

    def _native(self, source: ColumnType, target: ColumnType) -> Domain:
        return Domain(source)

    def _text(self, source: ColumnType, target: ColumnType) -> Domain:
        def form(type_: ColumnType, value: str) -> str:
            if type_.sql not in ("VARCHAR", "STRING"):
                value = f"CAST({value} AS STRING)"  # which also drops a collation
            for how in Normalisation:
                value = _NORMALISED[how].format(value) if how in self.pair.normalise else value
            return value

        return Domain(TEXT, (partial(form, source), partial(form, target)))

    def _number(self, source: ColumnType, target: ColumnType) -> Domain:
        return number_domain(self.engine, source, target, self.pair.tolerance)

    def _moment(self, source: ColumnType, target: ColumnType) -> Domain:
        zone = "UTC" if source.kind is target.kind else self.zone
        ours, theirs = (partial(self.engine.nanoseconds, type_=side, zone=zone) for side in (source, target))
        allowed = self.pair.tolerance.seconds / SECONDS["ns"] if self.pair.tolerance else Decimal(0)
        counted = exact_domain(self.engine, decimal(30, 0), (ours, theirs), allowed, Decimal(0))
        if source != target or allowed:
            return replace(counted, show_gap=_show_time)
        return Domain(source, gap=lambda one, other: f"abs({ours(one)} - {ours(other)})", show_gap=_show_time)

    def _interval(self, source: ColumnType, target: ColumnType) -> Domain:
        ours, theirs = (partial(self.engine.interval, type_=side) for side in (source, target))
        return Domain(TEXT, (ours, theirs))

    def _json(self, source: ColumnType, target: ColumnType) -> Domain:
        def form(type_: ColumnType) -> Unary:
            parse = self.engine.canonical_json if self.parse_json else unchanged
            return lambda value: parse(self.engine.json_text(value, type_))

        return Domain(TEXT, (form(source), form(target)))

    def _struct(self, source: ColumnType, target: ColumnType) -> Domain:
        fields = paired_fields(source, target)
        parts = [self.domain(ours.type, theirs.type) for ours, theirs in fields]
        if source == target and all(part.is_as_stored for part in parts):
            return Domain(source)

        def form(side: int, value: str) -> str:
            names = (f"({value}).{self.engine.quote(pair[side].name)}" for pair in fields)
            values = [part.forms[side](name) for part, name in zip(parts, names, strict=True)]
            return f"CASE WHEN {value} IS NOT NULL THEN {self.engine.struct(values)} END"

        def close(one: str, other: str) -> str:
            tests = (part.equal(f"({one}).f{at}", f"({other}).f{at}") for at, part in enumerate(parts))
            return f"({one} IS NOT NULL AND {other} IS NOT NULL AND {' AND '.join(tests)})"

        common = NestedType(Kind.STRUCT, fields=tuple(Column(f"f{at}", p.type) for at, p in enumerate(parts)))
        loose = any(part.close for part in parts)
        return Domain(common, (partial(form, 0), partial(form, 1)), close if loose else None)

    def _array(self, source: ColumnType, target: ColumnType) -> Domain:
        [(ours, theirs)] = paired_fields(source, target)
        item = self.domain(ours.type, theirs.type)
        if source == target and item.is_as_stored:
            return Domain(source)
        return Domain(
            NestedType(Kind.ARRAY, fields=(Column("item", item.type),)),
            (
                partial(self.engine.transform, item=item.forms[0]),
                partial(self.engine.transform, item=item.forms[1]),
            ),
            partial(self.engine.pairwise, test=item.equal) if item.close else None,
        )

    def _map(self, source: ColumnType, target: ColumnType) -> Domain:
        """As the array of its entries, in order."""

        def as_entries(type_: ColumnType) -> ColumnType:
            return NestedType(Kind.ARRAY, fields=(Column("item", replace(type_, kind=Kind.STRUCT)),))

        def form(side: int, value: str) -> str:
            return f"array_sort({entries.forms[side](f'map_entries({value})')})"

        entries = self._array(as_entries(source), as_entries(target))
        return replace(entries, forms=(partial(form, 0), partial(form, 1)))


_DOMAINS = {
    **dict.fromkeys((Kind.BOOLEAN, Kind.BINARY), Equality._native),
    **dict.fromkeys((Kind.TEXT, Kind.UNKNOWN), Equality._text),
    **dict.fromkeys((Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT), Equality._number),
    **dict.fromkeys((Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.INSTANT), Equality._moment),
    Kind.INTERVAL: Equality._interval,
    Kind.JSON: Equality._json,
    Kind.STRUCT: Equality._struct,
    Kind.ARRAY: Equality._array,
    Kind.MAP: Equality._map,
}


def _show_time(nanoseconds: Decimal | float) -> str:
    """In the largest unit that keeps it short."""
    seconds = Decimal(nanoseconds) * SECONDS["ns"]
    unit = next(
        (u for u, size in SECONDS.items() if seconds >= size and (size <= 1 or not seconds % size)), "ns"
    )
    return f"{(seconds / SECONDS[unit]).normalize():f} {unit}"
