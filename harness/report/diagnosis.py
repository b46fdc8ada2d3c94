"""A diagnosis in words: as terminal text, and the sentences that the HTML report shares with it."""

import textwrap
from collections.abc import Iterator, Mapping

from harness.model.comparison import Comparison
from harness.model.diagnosis import (
    Cause,
    Chance,
    Checkpoint,
    Diagnosis,
    Example,
    Excerpt,
    Fix,
    InputRows,
    Origin,
    Unrepeatable,
)
from harness.model.phrases import counted, listed, printable
from harness.model.problems import Location
from harness.report.comparison import show, side_by_side, table

_WIDTH = 108
_LABEL = 12
_CHANCES = {
    Chance.RANDOM: "is drawn at random",
    Chance.SEQUENCE: "takes numbers in the order in which rows arrive",
    Chance.TIES: "has rows that tie, and any of them may come first",
    Chance.UNORDERED: "takes its rows in no fixed order",
}
_REMEDIES = {
    Chance.RANDOM: "List the column under `ignore:`, or under `surrogate:` if it is a key.",
    Chance.SEQUENCE: "List the column under `surrogate:` with its natural key, or under `ignore:`.",
    Chance.TIES: "Add a column that breaks the ties to the ordering, on both sides.",
    Chance.UNORDERED: "Give it an ordering on both sides.",
}


def render(diagnosis: Diagnosis, comparison: Comparison | None = None) -> str:
    kinds = comparison.compared if comparison is not None else {}
    blocks = [[f"Why: {headline(diagnosis)}"]] if headline(diagnosis) else []
    for number, origin in enumerate(diagnosis.origins, 1):
        lead = f"{number}. " if len(diagnosis.origins) > 1 else ""
        blocks.append(
            [
                f"  {lead}{heading(origin)}",
                *("  " + " " * len(lead) + line for line in _origin(origin, kinds)),
            ]
        )
    blocks += [["  " + line for line in _cause(cause)] for cause in diagnosis.causes if not diagnosis.origins]
    for one in diagnosis.unrepeatable:
        lines = [
            *_code("original", one.original),
            *_field("because", because(one)),
            *_field("so", remedy(one)),
        ]
        blocks.append([unrepeatable_heading(one), *("  " + line for line in lines)])
    return "\n\n".join(
        "\n".join(lines) for lines in (*blocks, *([[diagnosis.note]] if diagnosis.note else []))
    )


def cause_names(diagnosis: Diagnosis) -> list[str]:
    return list(dict.fromkeys(cause.name for cause in diagnosis.causes))


def headline(diagnosis: Diagnosis) -> str:
    names, rows = cause_names(diagnosis), diagnosis.rows
    earlier = list(
        dict.fromkeys(origin.inherited_from for origin in diagnosis.origins if origin.inherited_from)
    )
    found = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    if earlier:
        inherited = f"it is built from {listed(earlier)}, which differs. Fix that first."
        return f"{found}, and {inherited}" if found else inherited
    if not rows:
        return found and f"{found}."
    if not names:
        return f"unknown. No known cause fits the {counted(rows, 'differing row')}."
    verb = "explains" if len(names) == 1 else "explain"
    if not diagnosis.unexplained:
        return f"{found} {verb} {'the one differing row' if rows == 1 else f'all {rows:,} differing rows'}."
    left = diagnosis.unexplained
    return f"{found} {verb} {rows - left:,} of {rows:,} differing rows; {left:,} unexplained."


def heading(origin: Origin) -> str:
    what = [listed(origin.columns)] * bool(origin.columns) + ["missing or extra rows"] * origin.whole_rows
    rows = f" ({counted(origin.rows, 'row')})" if origin.rows else ""
    through = f", and arrives through {origin.inherited_from}" if origin.inherited_from else ""
    subject = " and ".join(what) if origin.columns else "Missing or extra rows" if what else "The error"
    return f"{subject}{rows}: starts at '{origin.original.at.component}'{through}"


def place(at: Location) -> str:
    return f"{at.file}:{at.line}" if at.line else at.file


def _checkpoint(checkpoint: Checkpoint) -> str:
    result = (
        f"{counted(checkpoint.differing, 'row')} differ"
        if checkpoint.differing
        else "equal in the columns compared"
    )
    theirs = checkpoint.name or "the result"
    return f"'{checkpoint.original.component}' against {theirs} at {place(checkpoint.converted)}: {result}"


def cause_heading(cause: Cause) -> str:
    return f"{cause.name}, in {counted(cause.rows, 'row')}" if cause.rows else cause.name


def evidence(origin: Origin) -> list[str]:
    return list(filter(None, [origin.basis, *map(_checkpoint, origin.checkpoints)]))


def fix_status(fix: Fix) -> str:
    return "tried: these rows then match" if fix.confirmed else "not confirmed by a run"


def inputs_heading(given: InputRows) -> str:
    which = "these rows" if len(given.rows) > 1 else "this row"
    return f"from {which} of {given.name}{', and more' * given.more}:"


def input_cells(given: InputRows) -> list[list[str]]:
    return [[show(value, given.kinds.get(name, "")) for name, value in row.items()] for row in given.rows]


def example_text(example: Example, kinds: Mapping[str, str]) -> str:
    def cells(row: Mapping[str, str | None] | None) -> str:
        return ", ".join(f"{name} {show(value, kinds.get(name, ''))}" for name, value in (row or {}).items())

    key = cells(example.key)
    if example.source is None or example.target is None:
        side = "the conversion" if example.source is None else "the original"
        row = ", ".join(filter(None, [key, cells(example.source or example.target)]))
        return f"{row}: only {side} has this row"
    changes = (
        "{} is {} in the original, {} in the conversion".format(
            name, *side_by_side(value, example.target.get(name), kinds.get(name, ""))
        )
        for name, value in example.source.items()
        if value != example.target.get(name) or len(example.source) == 1
    )
    return f"{key}{': ' * bool(key)}{'; '.join(changes)}"


def unrepeatable_heading(one: Unrepeatable) -> str:
    what = listed(one.columns) or "The choice of rows"
    return f"{what} cannot be repeated by the original itself, at '{one.original.at.component}'"


def because(one: Unrepeatable) -> str:
    again = f"Run again on the same input in another order, it changed {counted(one.rows, 'row')}."
    return f"This {_CHANCES[one.chance]}. {again if one.rows else ''}".strip()


def remedy(one: Unrepeatable) -> str:
    if one.compared_through:
        return f"It was compared through {listed(one.compared_through)}, the natural key that it stands for."
    return (
        f"That is no fault of the conversion, and it was left out of the comparison. {_REMEDIES[one.chance]}"
    )


def _origin(origin: Origin, kinds: Mapping[str, str]) -> Iterator[str]:
    if origin.inherited_from:
        return
    yield from _code("original", origin.original)
    yield from _code("conversion", origin.converted)
    yield from _field("evidence", "\n".join(evidence(origin)))
    for cause in origin.causes:
        yield from _cause(cause, origin.converted.text)
    if origin.rows and not origin.causes:
        yield from _field("cause", "unknown")
    if example := origin.example:
        yield from _field("example", example_text(example, kinds))
        for given in example.inputs:
            lines = [inputs_heading(given), *table([list(given.rows[0]), *input_cells(given)])]
            yield from (" " * _LABEL + line for line in lines)


def _cause(cause: Cause, shown: str = "") -> Iterator[str]:
    yield from _field("cause", f"{cause_heading(cause)}. {cause.why}")
    if cause.fix:
        yield "fix".ljust(_LABEL) + printable(cause.fix.new)
        instead = "" if cause.fix.old.text in ("", shown) else f"in place of {cause.fix.old.text}; "
        yield " " * _LABEL + printable(f"({instead}{fix_status(cause.fix)})")
    yield from _field("" if cause.fix else "fix", cause.advice)


def _code(label: str, excerpt: Excerpt) -> Iterator[str]:
    """Code is never wrapped, so that it can be copied."""
    yield label.ljust(_LABEL) + printable(excerpt.text or "(no such step)")
    if excerpt.at.file:
        yield " " * _LABEL + place(excerpt.at)


def _field(label: str, text: str) -> Iterator[str]:
    lines = (
        line
        for part in text.splitlines()
        for line in textwrap.wrap(part, _WIDTH - _LABEL - 5, break_long_words=False, break_on_hyphens=False)
    )
    for index, line in enumerate(lines):
        yield ("" if index else label).ljust(_LABEL) + printable(line)
