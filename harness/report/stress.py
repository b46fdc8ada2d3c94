"""What generated input showed, in words."""

from collections.abc import Iterator
from itertools import groupby

from harness.model.phrases import counted, listed
from harness.model.record import RunRecord
from harness.model.stress import Finding, GivenRow, Stress
from harness.report import comparison, coverage


def headline(stress: Stress) -> str:
    if not stress.runs:
        return f"did not run, since {stress.note}"
    found = counted(len(stress.findings), "difference") if stress.findings else "no difference"
    text = f"{found} in {counted(stress.cases, 'generated case')} (seed {stress.seed})"
    return f"{text}. It was not complete: {stress.note}" if stress.note else text


def summary(stress: Stress | None) -> Iterator[str]:
    if not stress:
        return
    yield f"Stress: {headline(stress)}"
    if stress.coverage and stress.coverage.points:
        yield f"Stress reached {coverage.shares(stress.coverage)}"
    for why in dict.fromkeys(one.why for one in stress.set_aside):
        names = [one.what for one in stress.set_aside if one.why == why]
        yield f"Stress left out, as {why}: {listed(names, most=2)}"


def finding_for(scenario: str, record: RunRecord) -> Finding | None:
    findings = record.stress.findings if record.stress else ()
    return next((one for one in findings if one.scenario == scenario), None)


def finding_text(finding: Finding) -> str:
    """The input. How the sides differ on it is the text of its scenario."""
    lines = [f"On generated input: {finding.title}"]
    for heading, header, rows in tables_of(finding):
        lines += ["", f"  {heading}", *comparison.table([header, *rows])]
    return "\n".join([*lines, "", *(f"  {line}" for line in remarks(finding))])


def tables_of(finding: Finding) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each with a heading, its columns' names, and its rows' cells."""
    for heading, grouped in groupby(sorted(finding.rows, key=_heading), _heading):
        rows = list(grouped)
        cells = [
            [comparison.show(value, row.kinds[name]) for name, value in row.cells.items()] for row in rows
        ]
        yield heading, list(rows[0].cells), cells


def remarks(finding: Finding) -> Iterator[str]:
    if more := finding.count - len(finding.rows):
        yield f"And {counted(more, 'more row')}."
    if finding.padding:
        yield f"With {counted(finding.padding, 'ordinary row')}, to pass the job's row count."
    if finding.folder:
        yield f"Saved as {finding.folder}, which every later run replays."
    yield "If such rows cannot occur, delete it and declare the constraint under `stress:` in configs/."


def _heading(row: GivenRow) -> str:
    return row.table + (f", on day {' and '.join(map(str, row.days))}" if row.days else "")
