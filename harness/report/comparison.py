"""A comparison as terminal text, for `harness compare` and for pytest's failures."""

from collections.abc import Iterator, Sequence

from harness.model.columns import Kind
from harness.model.comparison import Comparison, Difference, Outcome, SampleRow, shared_start
from harness.model.phrases import counted, printable

_WIDEST_CELL = 40
_WIDEST_TABLE = 110
_HEADINGS = {
    Difference.CHANGED: "Changed rows",
    Difference.MISSING: "Missing rows, in the source only",
    Difference.EXTRA: "Extra rows, in the target only",
}


def render(comparison: Comparison, rows: int = 5, why: str = "") -> str:
    """The headline, then the columns, up to `rows` rows of each kind, and what was allowed."""
    sections = [
        [headline(comparison)],
        _bullets("Columns that do not pair", comparison.schema),
        _columns(comparison),
        why.splitlines(),
        *(_sample(comparison, difference, rows) for difference in Difference),
        _bullets("Rules", comparison.rules),
        _bullets("Notes", list(notes(comparison))),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def headline(comparison: Comparison) -> str:
    rows = comparison.rows
    if comparison.verdict is Outcome.INCONCLUSIVE:
        return f"inconclusive: {comparison.reason}"
    if comparison.matches:
        return f"match: {counted(rows.source, 'row')}, {counted(len(comparison.compared), 'column')}"
    counts = f"{rows.missing:,} missing, {rows.extra:,} extra, {rows.changed:,} changed"
    found = counts if rows.differing else "the columns differ"
    return f"mismatch: {found} (source {counted(rows.source, 'row')}, target {rows.target:,})"


def notes(comparison: Comparison) -> Iterator[str]:
    yield from comparison.notices
    for name, cells in comparison.tolerated.items():
        yield f"{name}: {counted(cells, 'cell')} passed only within the tolerance."
    if comparison.suggested_key:
        names = ", ".join(comparison.suggested_key)
        yield f"{names} is unique on both sides. Make it the key to see which cells changed."


def show(value: str | None, kind: str, skip: int = 0) -> str:
    """One cell. Text is quoted and escaped, so that NULL, '', ' ' and 'NULL' all look different."""
    if value is None:
        return "NULL"
    part = value[skip : skip + _WIDEST_CELL]
    shown = repr(part) if kind == Kind.TEXT else printable(part)
    return ("…" if skip else "") + shown + ("…" if len(value) > skip + _WIDEST_CELL else "")


def _bullets(heading: str, items: Sequence[str]) -> list[str]:
    return [heading, *(f"  - {printable(item)}" for item in items)] if items else []


def _columns(comparison: Comparison) -> list[str]:
    if not comparison.columns:
        return []
    gaps = comparison.largest_gaps
    cells = [[name, f"{count:,}", gaps.get(name, "")] for name, count in comparison.columns.items()]
    return table([["column", "changed cells", "largest gap" if gaps else ""], *cells])


def _sample(comparison: Comparison, difference: Difference, limit: int) -> list[str]:
    rows = [row for row in comparison.sample if row.difference is difference][:limit]
    if not rows:
        return []
    total = getattr(comparison.rows, difference)
    heading = _HEADINGS[difference] + (f" ({len(rows)} of {total:,})" if total > len(rows) else "")
    lay_out = _changed if difference is Difference.CHANGED else _whole
    return [heading, *lay_out(comparison, rows)]


def _changed(comparison: Comparison, rows: Sequence[SampleRow]) -> list[str]:
    lines = [[*comparison.key, "column", "source", "target"]]
    for row in rows:
        key = [show(row.source[name], comparison.compared[name]) for name in comparison.key]
        for name in row.changed:
            pair = side_by_side(row.source[name], row.target[name], comparison.compared[name])
            lines.append([*key, name, *pair])
            key = [""] * len(key)
    return table(lines)


def side_by_side(source: str | None, target: str | None, kind: str) -> list[str]:
    """Long values are cut around the place where they first differ."""
    same = shared_start(source, target)
    skip = same - 10 if same >= _WIDEST_CELL else 0
    return [show(source, kind, skip), show(target, kind, skip)]


def _whole(comparison: Comparison, rows: Sequence[SampleRow]) -> list[str]:
    names = list(dict.fromkeys([*comparison.key, *comparison.compared]))
    columns: list[list[str]] = []
    width = 0
    for name in names:
        cells = [name, *(show((row.source or row.target)[name], comparison.compared[name]) for row in rows)]
        width += max(map(len, cells)) + 2
        if width > _WIDEST_TABLE and len(columns) >= max(len(comparison.key), 1):
            columns.append([f"+{len(names) - len(columns)} more", *[""] * len(rows)])
            break
        columns.append(cells)
    return table(list(zip(*columns, strict=True)))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
