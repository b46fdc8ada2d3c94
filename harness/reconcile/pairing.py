"""Which columns are compared with which, and what the rules allow each pair."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.model.columns import Column, ColumnType, Kind
from harness.model.problems import Problem, Unsupported, did_you_mean
from harness.model.rules import Normalisation, Rules, Selector, Tolerance
from harness.warehouses.files.database import require_distinct
from harness.warehouses.files.types import MOMENTS, NESTED, NOTHING, NUMBERS, family, fields_of

_LISTS = frozenset({Kind.ARRAY, Kind.MAP})
_DEEPEST, _DEEPEST_LISTS = 24, 10  # Each level of arrays doubles the time that DuckDB takes to plan.


@dataclass(frozen=True)
class Pair:
    source: Column
    target: Column
    tolerance: Tolerance | None = None
    normalise: frozenset[Normalisation] = frozenset()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def sides(self) -> tuple[Column, Column]:
        return self.source, self.target


@dataclass(frozen=True)
class Pairing:
    pairs: tuple[Pair, ...]
    key: tuple[str, ...]
    schema: tuple[str, ...]  # differences
    notices: tuple[str, ...]


def source_names(target: Iterable[Column], rules: Rules) -> dict[str, str]:
    """What each of the target's columns is called in the source."""
    original = {new.casefold(): old for old, new in rules.renamed.items()}
    return {column.name: original.get(column.name.casefold(), column.name) for column in target}


def pair_columns(source: Sequence[Column], target: Sequence[Column], rules: Rules) -> Pairing:
    names = source_names(target, rules)
    require_distinct([column.name for column in source], "the source")
    require_distinct(list(names.values()), "the target")
    unpaired = {names[column.name].casefold(): column for column in target}
    pairs, schema = [], []
    notices: list[str] = []
    for column in source:
        other = unpaired.pop(column.name.casefold(), None)
        if _selected(rules.ignore, column, other):
            continue
        if other is None:
            schema.append(f"{column.name} is in the source only.")
        elif not comparable(column.type, other.type):
            schema.append(f"{_types(column, other)}.")
        elif _depth(column.type, NESTED) > _DEEPEST or _depth(column.type, _LISTS) > _DEEPEST_LISTS:
            limits = f"{_DEEPEST} levels, or {_DEEPEST_LISTS} of arrays and maps"
            raise Unsupported(f"{column.name} is nested deeper than {limits}. Compare it as JSON text.")
        else:
            pairs.append(_pair(column, other, rules))
            notices.extend(_notices(pairs[-1], rules))
    schema += [
        f"{c.name} is in the target only." for c in unpaired.values() if not _selected(rules.ignore, c)
    ]
    key = _key(rules.key, pairs, [*(column.name for column in source), *names.values()], notices)
    return Pairing(tuple(pairs), key, tuple(schema), tuple(notices))


def require_named_columns(source: Sequence[Column], target: Sequence[Column], rules: Rules) -> None:
    """Catch a misspelt name in rules that were written for these two tables alone."""
    known = [column.name for column in (*source, *target)]
    selectors = [
        *rules.ignore,
        *(tolerance.columns for tolerance in rules.tolerances),
        *(selector for selectors in rules.normalise.values() for selector in selectors),
    ]
    named = [selector.name for selector in selectors if not selector.is_pattern]
    for name in (*named, *rules.renamed, *rules.renamed.values()):
        _require_known(name, known, "column")


def comparable(source: ColumnType, target: ColumnType) -> bool:
    kinds = {source.kind, target.kind}
    if NOTHING in (source, target) or kinds in ({Kind.JSON, Kind.TEXT}, {Kind.TIME, Kind.TEXT}):
        return True
    if len(kinds) == 1 and source.kind in NESTED:
        parts = paired_fields(source, target)
        whole = len(parts) == len(fields_of(source)) == len(fields_of(target))
        return whole and all(comparable(one.type, other.type) for one, other in parts)
    if kinds == {Kind.UNKNOWN}:
        return source.sql == target.sql
    return family(source.kind) is family(target.kind)


def paired_fields(source: ColumnType, target: ColumnType) -> list[tuple[Column, Column]]:
    ours, theirs = fields_of(source), fields_of(target)
    if source.kind is not Kind.STRUCT:
        return list(zip(ours, theirs, strict=False))
    by_name = {field.name.casefold(): field for field in theirs}
    return [(field, by_name.pop(field.name.casefold())) for field in ours if field.name.casefold() in by_name]


def _depth(type_: ColumnType, kinds: frozenset[Kind]) -> int:
    return (type_.kind in kinds) + max((_depth(field.type, kinds) for field in fields_of(type_)), default=0)


def _selected(selectors: Iterable[Selector], column: Column, other: Column | None = None) -> bool:
    kinds = column.type.kind, other.type.kind if other else Kind.UNKNOWN
    return any(selector.selects(column.name, *kinds) for selector in selectors)


def _pair(source: Column, target: Column, rules: Rules) -> Pair:
    suitable = [
        t for t in rules.tolerances if _selected([t.columns], source, target) and _suits(t, source, target)
    ]
    normalise = {how for how, where in rules.normalise.items() if _selected(where, source, target)}
    return Pair(source, target, suitable[-1] if suitable else None, frozenset(normalise))


def _suits(tolerance: Tolerance, source: Column, target: Column) -> bool:
    kinds = {source.type.kind, target.type.kind}
    if kinds & {*MOMENTS, Kind.TIME}:
        return not (tolerance.absolute or tolerance.relative) or bool(tolerance.seconds)
    if kinds <= NUMBERS:
        return bool(tolerance.absolute or tolerance.relative) or not tolerance.seconds
    return len(kinds) == 1 and kinds <= NESTED


def _notices(pair: Pair, rules: Rules) -> Iterator[str]:
    source, target = pair.source.type, pair.target.type
    swapped = source.kind is not target.kind or (source.kind is not Kind.TEXT and source.sql != target.sql)
    if swapped and source.sql and target.sql and NOTHING not in (source, target):
        yield f"{_types(pair.source, pair.target)}, and was compared by value."
    named = [tolerance.columns for tolerance in rules.tolerances if not tolerance.columns.is_pattern]
    if pair.tolerance is None and _selected(named, pair.source, pair.target):
        yield (
            f"The tolerance of {pair.name} was not used, since its type is {source.kind}. "
            "Numbers take 0.01 or 0.5%, and dates and times take a unit, as in 2s."
        )


def _types(source: Column, target: Column) -> str:
    ours, theirs = (column.type.sql or column.type.kind for column in (source, target))
    return f"{source.name} is {ours} in the source and {theirs} in the target"


def _key(key: Sequence[str], pairs: Sequence[Pair], known: list[str], notices: list[str]) -> tuple[str, ...]:
    compared = {pair.name.casefold(): pair.name for pair in pairs}
    compared |= {pair.target.name.casefold(): pair.name for pair in pairs} | compared
    for name in key:
        if name.casefold() not in compared:
            _require_known(name, known, "key column")
            notices.append(f"{name} was left out of the key, since it is not compared.")
    return tuple(dict.fromkeys(compared[name.casefold()] for name in key if name.casefold() in compared))


def _require_known(name: str, known: list[str], what: str) -> None:
    if name.casefold() not in map(str.casefold, known):
        listed = ", ".join(list(dict.fromkeys(known))[:20])
        hint = did_you_mean(name, known) or f" The columns include {listed}."
        raise Problem(f"The {what} '{name}' is on neither side.{hint}")
