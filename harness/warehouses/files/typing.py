"""Give written columns the types that hold every one of their values exactly."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.model.columns import ColumnType, Kind
from harness.model.problems import Location, Problem
from harness.warehouses.files.database import Database, Table, literal, quote
from harness.warehouses.files.delimited import is_empty_row
from harness.warehouses.files.spellings import NULL_WORDS, SPELLINGS, ZONE, Spelling
from harness.warehouses.files.types import SINGLE, family

_HEAD_ROWS = 200
_NO_ROOM = ColumnType(Kind.DECIMAL)
_IN_WORDS = {Kind.DECIMAL: "an exact number", Kind.TIMESTAMP: "a date or timestamp", Kind.JSON: "JSON"}


@dataclass(frozen=True)
class Typed:
    table: Table
    unreadable: Mapping[str, Problem]  # columns left as text, since a value is not of the wanted type
    ambiguous: Mapping[str, Problem]  # columns left as text, since they can be read in two ways
    plain: Mapping[str, str]  # the SQL of those in their type's standard spelling


@dataclass(frozen=True)
class _Attempt:
    """One column, read in one spelling."""

    name: str
    spelling: Spelling
    wanted: ColumnType | None
    guessed: bool
    codes_are_text: bool

    @property
    def text(self) -> str:
        trimmed = f"trim({quote(self.name)})"
        return f"(CASE WHEN lower({trimmed}) NOT IN {_NULL_WORDS} THEN {trimmed} END)"

    @property
    def patterns(self) -> list[str]:
        patterns = [self.spelling.pattern, *([self.spelling.evident or ""] if self.guessed else [])]
        if self.codes_are_text and self.spelling.kind is Kind.DECIMAL:
            patterns.append(r"[+-]?([^0+-].*|0|0\D.*)")
        return patterns

    @property
    def standard(self) -> str:
        return self.spelling.standard(self.text)

    @property
    def misfit(self) -> str:
        tests = [f"regexp_full_match({self.text}, {literal(pattern)}, 'i')" for pattern in self.patterns]
        value = self.standard
        valid = f"try_cast({value} AS TIMESTAMP)" if self.spelling.kind is Kind.TIMESTAMP else value
        return f"{self.text} IS NOT NULL AND NOT ({' AND '.join(tests)} AND {valid} IS NOT NULL)"

    def suits(self, values: list[str]) -> bool:
        return all(re.fullmatch(pattern, value) for pattern in self.patterns for value in values)


_NULL_WORDS = f"({', '.join(map(literal, NULL_WORDS))})"


def with_types(
    database: Database,
    table: Table,
    wanted: Mapping[str, ColumnType],
    *,
    codes_are_text: bool = True,
    known: Mapping[str, str] | None = None,
) -> Typed:
    """Where the text has more digits than the type in `wanted`, it keeps them: nothing is rounded.

    `known` has the SQL of columns that an earlier call typed.
    """
    if not table.written:
        return Typed(table, {}, {}, {})
    values, unreadable, ambiguous, plain = dict(known or {}), {}, {}, dict[str, str]()
    names = [name for name in table.written if name not in values]
    attempts = {name: list(_attempts(table, name, wanted.get(name), codes_are_text)) for name in names}
    fitting = _fitting(database, table, attempts) if attempts else {}
    for name, tried in attempts.items():
        if doubt := _ambiguity(database, table, list(fitting[name])):
            ambiguous[name] = doubt
        elif fitting[name]:
            best, values[name] = next(iter(fitting[name].items()))
            plain |= {name: values[name]} if _is_final(best, fitting[name]) else {}
        elif tried and not tried[0].guessed:
            unreadable[name] = _unreadable(database, table, tried)
    every = (f"{values.get(c.name, quote(c.name))} AS {quote(c.name)}" for c in table.columns)
    sql = f"(SELECT {', '.join(every)} FROM {table.sql})"
    return Typed(replace(table, sql=sql, columns=database.describe(sql)), unreadable, ambiguous, plain)


def without_empty_rows(table: Table) -> Table:
    if not table.empty_rows:
        return table
    sql = f"(FROM {table.sql} WHERE NOT {is_empty_row([quote(column.name) for column in table.columns])})"
    notice = f"{table.label}: empty rows were skipped ({table.empty_rows:,})."
    return replace(table, sql=sql, empty_rows=0, notices=(*table.notices, notice))


def _attempts(table: Table, name: str, wanted: ColumnType | None, codes_are_text: bool) -> Iterator[_Attempt]:
    own = table.written[name]
    if own not in (Kind.UNKNOWN, Kind.TEXT) and (codes_are_text or not wanted):
        wanted = wanted if wanted and family(wanted.kind) is own else ColumnType(own)
    for spelling in SPELLINGS:
        if wanted and wanted.kind is not Kind.UNKNOWN:
            if spelling.kind is family(wanted.kind):
                yield _Attempt(name, spelling, wanted, False, codes_are_text)
        elif spelling.evident and (own is Kind.UNKNOWN or spelling.kind is Kind.TIMESTAMP):
            yield _Attempt(name, spelling, None, True, codes_are_text)


def _fitting(
    database: Database, table: Table, attempts: Mapping[str, list[_Attempt]]
) -> dict[str, dict[_Attempt, str]]:
    """For each column, the attempts that read all its values, with the SQL of the typed value."""
    head = database.rows(f"SELECT {', '.join(map(quote, attempts))} FROM {table.sql} LIMIT {_HEAD_ROWS}")
    likely = []
    for at, tried in enumerate(attempts.values()):
        values = list({(row[at] or "").strip().lower() for row in head}.difference(NULL_WORDS))
        likely.append([attempt for attempt in tried if attempt.suits(values)])
    # The standard spelling nearly always fits, and then the others need no scan.
    first = _scan(database, table, [tried[0] for tried in likely if tried])
    rest = [attempt for tried in likely if tried and not _is_final(tried[0], first) for attempt in tried[1:]]
    fitting: dict[str, dict[_Attempt, str]] = {name: {} for name in attempts}
    for attempt, value in (first | _scan(database, table, rest)).items():
        fitting[attempt.name][attempt] = value
    return fitting


def _is_final(attempt: _Attempt, fitting: Mapping[_Attempt, str]) -> bool:
    return attempt in fitting and attempt.spelling is next(
        s for s in SPELLINGS if s.kind is attempt.spelling.kind
    )


def _scan(database: Database, table: Table, attempts: list[_Attempt]) -> dict[_Attempt, str]:
    found: dict[_Attempt, Sequence[Any]] = {}
    alike: dict[tuple[str, ...], list[_Attempt]] = {}
    for attempt in attempts:
        cell = replace(attempt, name="cell")
        alike.setdefault((cell.misfit, cell.standard, *_measures(cell, "text")), []).append(attempt)
    # Columns are stacked, since planning their SQL side by side takes the square of their number.
    for (misfit, standard, *measures), group in alike.items():
        cells = ", ".join(quote(attempt.name) for attempt in group)
        places = f"unnest(range({len(group)})) AS place"
        stacked = f"SELECT DISTINCT {places}, unnest([{cells}]) AS cell FROM {table.sql}"
        largest = "".join(f", max(({measure})::INT)" for measure in measures)
        for place, *figures in database.rows(
            f"SELECT place, count(text), count_if(misfit){largest} "
            f"FROM (SELECT place, {misfit} AS misfit, {standard} AS text FROM ({stacked})) GROUP BY place"
        ):
            found[group[place]] = figures
    fitting: dict[_Attempt, str] = {}
    for attempt in attempts:
        values, misfits, *sizes = found.get(attempt) or [0, 0, *(0 for _ in _measures(attempt, ""))]
        if not misfits and (values or not attempt.guessed):
            typed = _TYPED[attempt.spelling.kind](attempt, *(size or 0 for size in sizes))
            fitting |= {attempt: typed} if typed else {}
    return fitting


def _measures(attempt: _Attempt, text: str) -> list[str]:
    """The arguments of the family's entry in `_TYPED`, each to be taken at its largest."""
    fraction = rf"len(regexp_extract({text}, '\.(\d*)', 1))"
    if attempt.spelling.kind is Kind.DECIMAL:
        exponent = f"coalesce(try_cast(split_part(lower({text}), 'e', 2) AS INT), 0)"
        whole = rf"len(regexp_extract({text}, '^[+-]?0*(\d*)', 1))"
        special = f"contains(lower({text}), 'n')"
        return [f"{whole} + {exponent}", f"{fraction} - {exponent}", special, _rounds(text, _float(attempt))]
    if attempt.spelling.kind is Kind.TIMESTAMP:
        fraction = rf"len(rtrim(regexp_extract({text}, '\.(\d*)', 1), '0'))"
        return [f"contains({text}, ':')", f"regexp_matches({text}, ':.*{ZONE}$', 'i')", fraction]
    return [fraction] if attempt.spelling.kind is Kind.TIME else []


def _float(attempt: _Attempt) -> str:
    return (
        "FLOAT"
        if attempt.wanted and attempt.wanted.precision == SINGLE and _wants_float(attempt)
        else "DOUBLE"
    )


def _wants_float(attempt: _Attempt) -> bool:
    return attempt.wanted is not None and attempt.wanted.kind is Kind.FLOAT


def _rounds(text: str, float_type: str) -> str:
    """Whether the nearest float prints with other digits than the text has."""

    def digits(number: str) -> str:
        return f"trim(regexp_replace({number}, '[eE].*|\\D', '', 'g'), '0')"

    printed = digits(f"try_cast({text} AS {float_type})::VARCHAR")
    short = f"len({text}) <= {6 if float_type == 'FLOAT' else 15} AND NOT contains(lower({text}), 'e')"
    return (
        f"CASE WHEN {text} IS NULL OR {short} THEN false ELSE {digits(text)} IS DISTINCT FROM {printed} END"
    )


def _number(attempt: _Attempt, whole: int, scale: int, special: int, rounds: int) -> str | None:
    scale = max(scale, 0)
    digits = max(whole, 0) + scale
    inexact = special or digits > 38
    # A float column that is being seeded takes the nearest float, as a warehouse would.
    if (inexact or _wants_float(attempt)) and not (
        rounds and (attempt.codes_are_text or not _wants_float(attempt))
    ):
        return f"CAST({attempt.standard} AS {_float(attempt)})"
    if inexact:
        return None
    to = attempt.wanted if attempt.wanted and attempt.wanted.kind is Kind.DECIMAL else _NO_ROOM
    if scale <= (places := to.scale or 0) and max(whole, 0) + places <= (to.precision or -1) <= 38:
        return f"CAST({attempt.standard} AS DECIMAL({to.precision}, {places}))"
    decimal = f"CAST({attempt.standard} AS DECIMAL({18 if digits <= 18 else 38}, {scale}))"
    return f"CAST({decimal} AS BIGINT)" if digits <= 18 and not scale else decimal


def _moment(attempt: _Attempt, clock: int, zoned: int, fraction: int) -> str:
    name = "TIMESTAMPTZ" if zoned else "TIMESTAMP" if clock else "DATE"
    return f"CAST({attempt.standard} AS {name}{'_NS' * (fraction > 6)})"


_TYPED: dict[Kind, Callable[..., str | None]] = {
    Kind.DECIMAL: _number,
    Kind.TIMESTAMP: _moment,
    Kind.TIME: lambda attempt, fraction: f"CAST({attempt.standard} AS TIME{'_NS' * (fraction > 6)})",
    Kind.BOOLEAN: lambda attempt: f"CAST({attempt.standard} AS BOOLEAN)",
    Kind.BINARY: lambda attempt: f"unhex({attempt.standard})",
    Kind.JSON: lambda attempt: f"CAST({attempt.standard} AS JSON)",
}


def first_where(database: Database, table: Table, name: str, condition: str) -> tuple[Any, ...] | None:
    """The number and the value of the first row that meets a condition."""
    numbered = (
        f"SELECT row_number() OVER () AS number, {quote(name)} AS value, {condition} AS met FROM {table.sql}"
    )
    found = database.rows(f"SELECT number, value::VARCHAR FROM ({numbered}) WHERE met LIMIT 1")
    return found[0] if found else None


def fault(table: Table, name: str, cell: tuple[Any, ...], cause: str) -> Problem:
    return Problem(
        f"{cell[1][:60]!r} in column '{name}', data row {cell[0]:,}, {cause}", Location(table.label)
    )


def _ambiguity(database: Database, table: Table, fitting: list[_Attempt]) -> Problem | None:
    if len(fitting) < 2:
        return None
    one, other = fitting[:2]
    cell = first_where(database, table, one.name, f"{one.standard} <> {other.standard}")
    if cell is None:
        return None
    example = "1234.5" if one.spelling.kind is Kind.DECIMAL else "2025-12-31"
    readings = f"with {one.spelling.name} or with {other.spelling.name}"
    return fault(table, one.name, cell, f"can be read {readings}. Write the column like {example}.")


def _unreadable(database: Database, table: Table, tried: list[_Attempt]) -> Problem:
    """Blame the value that stops the spelling which gets furthest."""
    name, kind = tried[0].name, tried[0].spelling.kind
    cells = [first_where(database, table, name, attempt.misfit) for attempt in tried]
    if None in cells:
        return Problem(f"the numbers in column '{name}' need more than 38 digits.", Location(table.label))
    cell = max(cell for cell in cells if cell)
    padded = kind is Kind.DECIMAL and re.fullmatch(r"[+-]?0\d[\d.]*", cell[1].strip())
    cause = "has a leading zero." if padded else f"is not {_IN_WORDS.get(kind, f'of the type {kind}')}."
    return fault(table, name, cell, cause)
