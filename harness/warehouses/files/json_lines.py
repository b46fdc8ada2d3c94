"""JSON Lines. DuckDB parses fractions as floats, so numbers are wrapped in strings until they are typed."""

from pathlib import Path

from harness.model.columns import Kind
from harness.model.problems import Location, Problem
from harness.warehouses.files.database import Database, Table, literal, path_literal, quote, require_distinct
from harness.warehouses.files.lines import LINE_OPTIONS, require_short_lines, unreadable_line

_STRING_OR_NUMBER = r'("(?:[^"\\]|\\.)*")|(-?\d[\d.eE+-]*)'
_MARK = "\ufdd0number:"  # a noncharacter, which Unicode sets aside for such use


def read_json_lines(database: Database, file: Path) -> Table:
    import duckdb

    label = str(file)
    require_short_lines(file, label)
    try:
        lines = database.keep(
            "SELECT row_number() OVER () AS number, concat_ws(chr(1), line, rest) AS line "
            f"FROM read_csv({path_literal(file)}, auto_detect = false, header = false, "
            "columns = {line: 'VARCHAR', rest: 'VARCHAR'}, delim = e'\\x01', quote = '', escape = '', "
            f"null_padding = true, hive_partitioning = false, strict_mode = false, {LINE_OPTIONS})"
        )
    except duckdb.InvalidInputException as error:
        raise unreadable_line(error, label) from None
    lines = f"(FROM {lines} WHERE regexp_matches(line, '\\S'))"
    [(broken,)] = database.rows(
        f"SELECT min(number) FROM {lines} WHERE NOT (json_valid(line) AND regexp_matches(line, '^\\s*\\{{'))"
    )
    if broken:
        raise Problem("JSON Lines needs one whole JSON object on each line.", Location(label, broken))
    names = _names(database, lines, label)
    paths = ", ".join(literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    values = ", ".join(f"nullif(cells[{at}]::VARCHAR, 'null') AS c{at}" for at in range(1, len(names) + 1))
    cells = database.keep(
        f"SELECT {values} "
        f"FROM (SELECT json_extract({_wrap_numbers('line')}, [{paths}]) AS cells FROM {lines})"
    )
    held = ", ".join(f"list(DISTINCT {_kind(f'c{at}')})" for at in range(1, len(names) + 1))
    kinds = [_common(found) for found in database.rows(f"SELECT {held} FROM {cells}")[0]]
    written = dict(zip(names, kinds, strict=True))
    texts = (
        f"{_text(f'c{at}', kind)} AS {quote(name)}" for at, (name, kind) in enumerate(written.items(), 1)
    )
    sql = database.keep(f"SELECT {', '.join(texts)} FROM {cells}")
    return Table(sql, database.describe(sql), label, written)


def _names(database: Database, lines: str, label: str) -> list[str]:
    layouts = database.rows(
        f"SELECT json_keys(line) AS keys, min(number) AS first FROM {lines} GROUP BY keys ORDER BY first"
    )
    for keys, number in layouts:
        require_distinct(keys, f"{label}:{number}")
    names = list(dict.fromkeys(name for keys, _ in layouts for name in keys))
    if not names:
        raise Problem("the file is empty: no line has a key.", Location(label))
    require_distinct(names, label)
    return names


def _wrap_numbers(line: str) -> str:
    # Valid JSON holds no raw control characters. Strings come out followed by an empty pair of them.
    fenced = f"regexp_replace({line}, '{_STRING_OR_NUMBER}', '\\1' || chr(1) || '\\2' || chr(2), 'g')"
    return f"""replace(replace(replace({fenced}, chr(1) || chr(2), ''), chr(1), '"{_MARK}'), chr(2), '"')"""


def _kind(cell: str) -> str:
    return (
        f"""CASE WHEN starts_with({cell}, '"{_MARK}') THEN 'decimal' WHEN {cell}[1] = '"' THEN 'text' """
        f"WHEN {cell} IN ('true', 'false') THEN 'boolean' WHEN {cell}[1] IN ('[', '{{') THEN 'json' "
        f"WHEN {cell} IS NOT NULL THEN 'decimal' END"  # NaN and Infinity
    )


def _common(found: list[str | None] | None) -> Kind:
    kinds = {Kind(kind) for kind in found or () if kind}
    return Kind.JSON if len(kinds) > 1 else next(iter(kinds), Kind.UNKNOWN)


def _text(cell: str, kind: Kind) -> str:
    if kind is Kind.TEXT:
        return f"json_extract_string({cell}, '$')"
    return f"""regexp_replace({cell}, '"{_MARK}([^"]*)"', '\\1', 'g')"""
