"""Excel workbooks: the one sheet that holds data is read as a CSV file would be."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any
from warnings import catch_warnings
from zipfile import BadZipFile

from harness.model.problems import Location, Problem
from harness.warehouses.files.database import Database, Table, quote
from harness.warehouses.files.delimited import read_delimited


def read_excel(database: Database, file: Path) -> Table:
    try:
        with catch_warnings(action="ignore"):  # openpyxl warns of every style and extension that it skips.
            rows = _only_table(file)
    except (BadZipFile, KeyError, SyntaxError, ValueError):
        raise Problem("not a whole Excel workbook, or one with a password.", Location(str(file))) from None
    copy, width = database.new_file(".csv"), max(cells for _, cells in rows)
    with copy.open("w", encoding="utf-8", newline="") as stream:
        stream.write("sep=,\n")
        stream.writelines(f"{line}{',' * (width - max(cells, 1))}\n" for line, cells in rows)
    return read_delimited(database, copy, str(file))


def _only_table(file: Path) -> list[tuple[str, int]]:
    """Each row as a line of CSV, with its number of cells."""
    sheets: dict[str, list[tuple[str, int]]] = {}
    blanks: set[tuple[str, int, int]] = set()
    for title, row in _rows(file, saved_results=True):
        values = [cell.value for cell in row]
        blanks.update((title, c.row, c.column) for c in row if _may_lack_result(c))
        while values and values[-1] is None:
            values.pop()
        sheets.setdefault(title, []).append((",".join(map(_field, values)), len(values)))
    if blanks:
        _require_saved_results(file, blanks)
    filled = [title for title, rows in sheets.items() if any(cells for _, cells in rows)]
    if len(filled) != 1:
        cause = f"it has data on several sheets ({', '.join(filled)})" if filled else "it is empty"
        raise Problem(f"{cause}. Save the one table as a workbook of its own.", Location(str(file)))
    return sheets[filled[0]]


def _rows(file: Path, saved_results: bool) -> Iterator[tuple[str, Sequence[Any]]]:
    from openpyxl import load_workbook

    with closing(load_workbook(file, read_only=True, data_only=saved_results)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some writers state them wrongly, which would cut the table short.
                yield from ((sheet.title, row) for row in sheet.iter_rows())


def _may_lack_result(cell: Any) -> bool:
    """A cell that the file does not hold at all has no row."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _require_saved_results(file: Path, blanks: set[tuple[str, int, int]]) -> None:
    for title, row in _rows(file, saved_results=False):
        for cell in row:
            if cell.data_type == "f" and (title, cell.row, cell.column) in blanks:
                cause = f"the formula in {cell.coordinate} has no saved result."
                raise Problem(f"{cause} Open the workbook and save it again.", Location(str(file)))


def _field(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    return "" if value is None else quote(str(value))
