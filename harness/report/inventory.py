"""The inventory as a terminal table, JSON, CSV and a page."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from typing import Any

from harness.estate.complexity import Complexity
from harness.estate.inventory import Entry, Inventory
from harness.model.phrases import counted, listed
from harness.report.comparison import table
from harness.report.drawing import Arrow, Box, draw_each_group

_DIMENSIONS = [dimension.name for dimension in fields(Complexity)]
_WIDEST_NAME = 44


def headline(inventory: Inventory) -> str:
    entries = inventory.entries
    counts = Counter(entry.job.kind for entry in entries)
    kinds = ", ".join(counted(count, kind) for kind, count in sorted(counts.items()))
    return (
        f"{counted(len(entries), 'job')} ({kinds}): "
        f"{counted(sum(entry.is_entry_point for entry in entries), 'entry point')}, "
        f"{sum(entry.is_shared for entry in entries)} shared, "
        f"{sum(bool(entry.survey.cannot_verify) for entry in entries)} that cannot be verified yet"
    )


def as_text(inventory: Inventory) -> str:
    rows = [["wave", "job", "role", "score", "reads", "writes", "checks", "risks"]]
    for entry in sorted(inventory.entries, key=lambda entry: (entry.wave, _role(entry) == "called")):
        survey, name = entry.survey, entry.job.name
        counts = [entry.complexity.total, len(survey.reads), len(survey.writes), len(survey.checks)]
        name = name if len(name) <= _WIDEST_NAME else f"{name[:20]}…{name[-23:]}"
        risks = ", ".join(dict.fromkeys(risk.kind for risk in entry.risks))
        rows.append([str(entry.wave), name, _role(entry), *map(str, counts), risks])
    lists = {
        "Schedules": [
            f"{one.job}: {one.when}{'' if one.enabled else ' (disabled)'}" for one in inventory.schedules
        ],
        "Tables that link pipelines": [
            f"{link.table}: {_names(link.written_by)} -> {_names(link.read_by)}" for link in inventory.links
        ],
        "Cannot be verified yet": [
            f"{entry.job.name}: "
            + " ".join(f"'{one.at.component}': {one.text}" for one in entry.survey.cannot_verify[:1])
            for entry in inventory.entries
            if entry.survey.cannot_verify
        ],
        "Broken exports": list(map(str, inventory.errors)),
    }
    sections = [[heading, *table([[item] for item in items])] for heading, items in lists.items() if items]
    return "\n\n".join("\n".join(lines) for lines in (table(rows), *sections, [headline(inventory)]))


def _role(entry: Entry) -> str:
    return "shared" if entry.is_shared else "entry" if entry.is_entry_point else "called"


def _names(entries: Iterable[Entry]) -> str:
    return listed([entry.job.name for entry in entries], most=3)


def _ids(entries: Iterable[Entry]) -> list[str]:
    return [entry.id for entry in entries]


def as_json(inventory: Inventory) -> dict[str, Any]:
    return {
        "jobs": list(map(_job_as_json, inventory.entries)),
        "entry_points": _ids(entry for entry in inventory.entries if entry.is_entry_point),
        "shared_jobs": _ids(entry for entry in inventory.entries if entry.is_shared),
        "schedules": list(map(asdict, inventory.schedules)),
        "linking_tables": [
            {"table": link.table, "written_by": _ids(link.written_by), "read_by": _ids(link.read_by)}
            for link in inventory.links
        ],
        "migration_order": list(map(_ids, inventory.waves)),
        "errors": [
            {"path": error.at.file if error.at else "", "message": error.cause} for error in inventory.errors
        ],
    }


def _job_as_json(entry: Entry) -> dict[str, Any]:
    job, survey = entry.job, entry.survey
    return {
        "name": job.name,
        "id": entry.id,
        "kind": job.kind,
        "file": job.file,
        "dialect": job.dialect,
        "role": _role(entry),
        "wave": entry.wave,
        "complexity": entry.complexity.total,
        "dimensions": vars(entry.complexity),
        "calls": _ids(entry.calls),
        "called_by": _ids(entry.callers),
        "reads": survey.reads,
        "writes": survey.writes,
        "lineage": {name: vars(lineage) for name, lineage in survey.lineage.items()},
        "checks": [
            {"kind": one.kind, "component": one.origin.component, "action": one.action, "says": one.sentence}
            for one in survey.checks
        ],
        "risks": list(map(vars, entry.risks)),
        "unsupported": survey.unsupported,
        "cannot_verify": [
            {"component": one.at.component, "reason": one.text} for one in survey.cannot_verify
        ],
        "needs_variables": survey.needs_variables,
    }


def as_csv(inventory: Inventory) -> str:
    text = io.StringIO()
    rows = list(map(_job_as_row, inventory.entries))
    writer = csv.DictWriter(text, list(rows[0]) if rows else [])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _job_as_row(entry: Entry) -> dict[str, object]:
    job = _job_as_json(entry)
    row = {key: job[key] for key in ("name", "kind", "file", "dialect", "role", "wave", "complexity")}
    lists = {
        key: job[key] for key in ("calls", "called_by", "reads", "writes", "unsupported", "needs_variables")
    } | {
        "checks": [check["kind"] for check in job["checks"]],
        "risks": [f"{risk['kind']} ({risk['what']})" for risk in job["risks"]],
        "cannot_verify": [one["reason"] for one in job["cannot_verify"]],
    }
    row |= job["dimensions"] | {key: "; ".join(dict.fromkeys(items)) for key, items in lists.items()}
    return {key: as_text_cell(value) if isinstance(value, str) else value for key, value in row.items()}


def as_text_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def as_html(inventory: Inventory) -> str:
    from harness.report.html import templates

    anchors = {entry: f"job{number}" for number, entry in enumerate(inventory.entries)}
    drawings = draw_each_group(_arrows(inventory, anchors))
    page = templates().get_template("inventory.html")
    return page.render(
        inventory=inventory,
        headline=headline(inventory),
        anchors=anchors,
        drawings=drawings,
        dimensions=_DIMENSIONS,
    )


def _arrows(inventory: Inventory, anchors: dict[Entry, str]) -> Iterator[Arrow]:
    boxes = {
        entry: Box(entry.job.name, entry.job.kind + " entry" * entry.is_entry_point, anchor)
        for entry, anchor in anchors.items()
    }
    for entry, box in boxes.items():
        yield from (Arrow(box, boxes[called]) for called in entry.calls if called is not entry)
    for link in inventory.links:
        between = Box(link.table, "table")
        yield from (Arrow(boxes[writer], between, "data") for writer in link.written_by)
        yield from (Arrow(between, boxes[reader], "data") for reader in link.read_by)
