"""What the commands that read records share: the folder, its pipelines, and the project around them."""

from argparse import Namespace
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from harness.config.project import Configuration, find_root
from harness.config.waivers import read_waivers
from harness.evidence.audit import Audit, audit, no_records
from harness.evidence.policy import matches
from harness.evidence.runs import Pipeline, read_pipelines
from harness.evidence.scope import Scope
from harness.evidence.store import DEFAULT_FOLDER
from harness.model.problems import Problem, did_you_mean


def evidence_folder(arguments: Namespace) -> Path:
    folder: Path = arguments.evidence or (find_root(Path.cwd()) or Path()) / DEFAULT_FOLDER
    return folder


def chosen(names: list[str], patterns: list[str]) -> set[str]:
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in names):
            raise Problem(f"There is no pipeline '{pattern}'.{did_you_mean(pattern, names)}")
    return {name for name in names if matches(name, patterns or "*")}


@dataclass(frozen=True)
class Evidence:
    audit: Audit
    pipelines: dict[str, Pipeline]
    unreadable: list[str]
    scope: Scope


def read_evidence(folder: Path, with_inventory: bool = False) -> Evidence:
    """A pack is read as of the day on which it was made."""
    found = audit(folder)
    pipelines, unreadable = read_pipelines(found.records(), folder)
    if not (pipelines or unreadable or found.faults or found.digest):
        raise no_records(folder)
    scope = Scope(datetime.now(UTC).date())
    root = find_root(Path.cwd()) or find_root(folder.absolute())
    if root and (configuration := Configuration(root)).file.exists():
        scope = _scope(configuration, pipelines, with_inventory)
    if "as_of" in found.statement:
        scope = replace(scope, today=date.fromisoformat(found.statement["as_of"]))
    return Evidence(found, pipelines, unreadable, scope)


def _scope(configuration: Configuration, recorded: dict[str, Pipeline], with_inventory: bool) -> Scope:
    from harness.certify.planning.present import Present

    settings, present = configuration.settings, Present(configuration)
    today = settings.nightly.business_date(datetime.now(UTC))
    scope = Scope(today, settings.signoff, present.pipelines(recorded), read_waivers(configuration.root))
    if not (with_inventory and settings.matillion):
        return scope

    from harness.estate.inventory import take_inventory

    try:
        inventory = take_inventory(present.planner.project)
    except Problem as problem:
        return replace(scope, broken_exports=[str(problem)])
    return replace(
        scope,
        entry_jobs={entry.id: entry.wave for entry in inventory.entries if entry.is_entry_point},
        broken_exports=[error.at.file if error.at else error.cause for error in inventory.errors],
    )
