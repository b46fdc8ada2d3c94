"""CSV and its relatives: find the separator and the header, then read every cell as text."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness.model.columns import Kind
from harness.model.problems import Location, Problem
from harness.warehouses.files.database import Database, Table, literal, path_literal, quote, require_distinct
from harness.warehouses.files.lines import (
    LINE_OPTIONS,
    NOT_UTF8,
    open_file,
    require_short_lines,
    tidy_lines,
    unreadable_line,
)

_SEPARATORS = ",\t;|"
_HEAD_CHARACTERS = 1_000_000
_HEAD_RECORDS = 100
_ALL_QUOTED = re.compile(r'(?:(?:"[^"]*+")++[,\t;|]?)++')


@dataclass(frozen=True)
class _Head:
    """The first records of a file, as one separator splits them."""

    separator: str
    records: list[list[str]]

    @property
    def widths(self) -> Counter[int]:
        return Counter(len(record) for record in self.records if _filled(record))

    @property
    def width(self) -> int:
        widths = self.widths
        return max(widths, key=lambda width: (widths[width], width), default=0)

    def fit(self) -> tuple[bool, int, int]:
        """How well the separator explains the file."""
        return self.width > 1, self.widths[self.width], self.width

    def header_at(self) -> int:
        """Above the header may be empty rows, one-cell titles, and a narrow block that an empty row ends."""
        filled = [_filled(record) for record in self.records]
        full = next(at for at, cells in enumerate(filled) if cells * 2 > max(filled))
        start = max((at for at in range(full) if not filled[at]), default=0)
        if filled[full] == 1:
            return full
        return next(at for at in range(start, full + 1) if filled[at] > 1 or self._lacks_first_name(at))

    def has_spaced_rows(self, header_at: int) -> bool:
        """Whether a space follows the separator below the header."""
        return any(cell.startswith(" ") for record in self.records[header_at + 1 :] for cell in record[1:])

    def _lacks_first_name(self, at: int) -> bool:
        """As when pandas writes its index beside one column."""
        return [bool(cell) for cell in self.records[at]] == [False, True]


def read_delimited(database: Database, file: Path, label: str = "") -> Table:
    label = label or str(file)
    require_short_lines(file, label)
    text = _first_text(file, label)
    declared = re.match(r"sep=(.)\r?\n", text)
    heads = (_Head(mark, _records(text, mark)) for mark in (declared[1] if declared else _SEPARATORS))
    head = max(heads, key=_Head.fit)
    if not head.width:
        raise Problem("the file is empty: it needs at least a header row.", Location(label))
    at = max(head.header_at(), 1 if declared else 0)
    header = head.records[at]
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    if spaced and f'{head.separator}"' in text and f'{head.separator} "' not in text:
        raise Problem("a space follows some separators, but not those before a quote.", Location(label))
    names = [cell.strip() for cell in header] + [""] * (head.width - len(header))
    require_distinct(list(filter(None, names)), label)
    separator = head.separator + " " * (spaced and head.has_spaced_rows(at))
    cells = _load(database, file, text, separator, at + 1, len(names), label)
    titles = sum(bool(_filled(record)) for record in head.records[bool(declared) : at])
    notices = [f"{label}: the header is on row {at + 1}, and the text above it was skipped."] * bool(titles)
    lines = text.splitlines()[at:_HEAD_RECORDS]
    if any(f'{head.separator}""' in line for line in lines) and all(map(_ALL_QUOTED.fullmatch, lines[:-1])):
        notices.append(f'{label}: every cell is quoted, so "" is empty text. --empty-as-null makes it NULL.')
    return _named(database, cells, names, label, tuple(notices))


def _filled(record: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _first_text(file: Path, label: str) -> str:
    try:
        with open_file(file, "rt", encoding="utf-8-sig", newline="") as stream:
            return str(stream.read(_HEAD_CHARACTERS))
    except UnicodeError:
        raise Problem(NOT_UTF8, Location(label)) from None


def _records(text: str, separator: str) -> list[list[str]]:
    records = []
    with suppress(csv.Error):  # a cell too long for the csv module ends the head
        for record in islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), _HEAD_RECORDS):
            records.append(record)
    return records


def _load(
    database: Database, file: Path, text: str, separator: str, skip: int, width: int, label: str
) -> str:
    import duckdb

    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width))
    options = (
        f"auto_detect = false, header = false, columns = {{{columns}}}, delim = {literal(separator)}, "
        f"quote = '\"', escape = '\"', allow_quoted_nulls = false, hive_partitioning = false, {LINE_OPTIONS}"
    )
    # DuckDB takes the first line break for the only kind, and may then skip every row as a header.
    if len(set(re.findall(r"\r\n?|\n", text))) <= 1:
        with suppress(duckdb.InvalidInputException):
            return database.keep(f"FROM read_csv({path_literal(file)}, skip = {skip}, {options})")
    tidied = tidy_lines(file, separator, skip, width, database.new_file(".csv"))
    try:
        return database.keep(f"FROM read_csv({path_literal(tidied)}, skip = 1, {options})")
    except duckdb.InvalidInputException as error:
        raise unreadable_line(error, label, skip - 1) from None


def _named(database: Database, cells: str, names: list[str], label: str, notices: tuple[str, ...]) -> Table:
    """A column with no name is dropped where it is empty, and otherwise called by its position."""
    every = [f"c{at}" for at in range(len(names))]
    used = ", ".join(f"bool_or({cell} <> '')" for cell in every)
    [(empty_rows, *in_use)] = database.rows(f"SELECT count_if({is_empty_row(every)}), {used} FROM {cells}")
    kept = {every[at]: name or f"column{at + 1}" for at, name in enumerate(names) if name or in_use[at]}
    require_distinct(list(kept.values()), label)
    sql = f"(SELECT {', '.join(f'{cell} AS {quote(name)}' for cell, name in kept.items())} FROM {cells})"
    written = dict.fromkeys(kept.values(), Kind.UNKNOWN)
    return Table(sql, database.describe(sql), label, written, empty_rows or 0, notices)


def is_empty_row(columns: list[str]) -> str:
    return f"true NOT IN ({', '.join(f'{column} IS NOT NULL' for column in columns)})"
