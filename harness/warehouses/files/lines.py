"""What DuckDB's reader of text files needs to be told about lines, or would get wrong in silence."""

import gzip
import re
from itertools import count
from pathlib import Path
from typing import IO, Any

from harness.model.phrases import counted
from harness.model.problems import Location, Problem

_LONGEST_LINE = 32 * 2**20
NOT_UTF8 = "the text is not UTF-8. Save the file as 'CSV UTF-8'."
_TOO_LONG = f"a row is longer than {_LONGEST_LINE // 2**20} MB"
LINE_OPTIONS = f"max_line_size = {_LONGEST_LINE}, buffer_size = {_LONGEST_LINE}"


def open_file(file: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    return opener(file, mode, **options)  # type: ignore[no-any-return]


def require_short_lines(file: Path, label: str) -> None:
    """DuckDB drops a line that fills a whole buffer."""
    try:
        with open_file(file, "rb") as stream:
            for start in count(0, _LONGEST_LINE):
                stream.seek(start)
                if not (line := stream.readline(_LONGEST_LINE)):
                    return
                if len(line) == _LONGEST_LINE and b"\r" not in line:
                    raise Problem(f"{_TOO_LONG}.", Location(label))
    except EOFError:
        raise Problem("the compressed file is cut short.", Location(label)) from None


def tidy_lines(file: Path, separator: str, header_rows: int, width: int, copy: Path) -> Path:
    """A copy with one row for the header, one kind of line ending, and no white space for a row."""
    quoted = re.compile(rf'(?:^|(?<={re.escape(separator)}))"(?:[^"]|"")*+("?)')
    blank = " \t\r\n\x1a" if width > 1 else ""  # In a lone column, white space is a value.
    with (
        open_file(file, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as lines,
        copy.open("w", encoding="utf-8", errors="surrogateescape", newline="") as tidied,
    ):
        tidied.write("header\n")
        in_cell, rows = False, 0
        for line in lines:
            is_blank = not in_cell and not line.strip(blank)
            in_cell = "" in quoted.findall('"' * in_cell + line) if '"' in line else in_cell
            if rows >= header_rows:
                tidied.write(line if in_cell else "\n" if is_blank else line.rstrip("\r\n") + "\n")
            rows += not in_cell
    return copy


def unreadable_line(error: Exception, label: str, lines_left_out: int = 0) -> Problem:
    line = re.search(r"on Line: (\d+)", str(error))
    return Problem(_cause(str(error)), Location(label, int(line[1]) + lines_left_out if line else None))


def _cause(error: str) -> str:
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", error):
        return f"the row has {counted(int(widths[2]), 'cell')} where the table has {widths[1]} columns."
    if "unicode" in error:
        return NOT_UTF8
    if "Maximum line size" in error:
        return f"{_TOO_LONG}, or a quote is never closed."
    if "unterminated quote" in error:
        return 'a quote is not closed. A quote inside a quoted cell is written twice ("").'
    return "the file has a stray quote."
