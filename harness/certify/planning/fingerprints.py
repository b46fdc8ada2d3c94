"""Hashes of the code that a pipeline reaches, and of its settings."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from harness.certify.planning.plan import MovedJob, Plan
from harness.matillion.flow.outline import outline
from harness.matillion.job import Job
from harness.matillion.transform.overrides import applies_to
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.provenance import Fingerprint

_LARGE_FILE = 1_000_000


def fingerprint(plan: Plan) -> Fingerprint:
    """Jobs are hashed by what they do, so neither moving a box nor editing a neighbour in the file counts."""
    settings, project = plan.settings, plan.configuration.settings
    jobs = plan.reading.jobs
    original = [*map(job_content, jobs), *map(file_digest, override_files(plan))]
    conversion = [
        *map(job_content, moved_jobs(plan)),
        *((file.name, file_digest(file)) for file in conversion_files(plan)),
    ]
    rules = [
        _given(project.compare),
        _given(project.nightly, "timezone", "day_starts"),
        _given(settings, "outputs", "tables", "observe"),
        *_schemas_of_outputs(plan),
    ]
    return Fingerprint(
        _digest(original) if jobs else "",
        _digest([conversion, _given(settings, "bundle", "parameters")]) if conversion else "",
        _digest(rules),
    )


def _schemas_of_outputs(plan: Plan) -> list[tuple[str, str]]:
    """The entries of `schemas` that say where this pipeline's outputs are. Others restart no streak."""
    observed = plan.settings.observe.tables if plan.settings.observe else ()
    default = plan.source_defaults.schema_in(plan.dialect)
    tables = (*plan.reading.outputs, *map(TableName.parse, observed))
    homes = {(table.schema or default).strip('"').casefold() for table in tables}
    entries = ((old.casefold(), new.casefold()) for old, new in plan.configuration.settings.schemas.items())
    return sorted((old, new) for old, new in entries if old.rpartition(".")[2] in homes)


def configuration_digest(plan: Plan) -> str:
    """Without the sign-off's own settings, which no run reads."""
    project = plan.configuration.settings.model_dump(
        exclude={"signoff"}, exclude_defaults=True, warnings=False
    )
    return _digest([project, _given(plan.settings), plan.configuration.environment_name, plan.variables])


def override_files(plan: Plan) -> list[Path]:
    return [one.sql for one in plan.overrides if any(applies_to(one, job) for job in plan.reading.jobs)]


def conversion_files(plan: Plan) -> list[Path]:
    return [
        file
        for one in (*plan.converted_setup, *plan.conversions)
        if not isinstance(one, MovedJob)
        for file in one.files
    ]


def moved_jobs(plan: Plan) -> list[Job]:
    moved = (one for one in (*plan.converted_setup, *plan.conversions) if isinstance(one, MovedJob))
    return [job for one in moved for job in outline(one.project, one.job, plan.variables, plan.clock).jobs]


def job_content(job: Job) -> object:
    def name(identity: str) -> str:
        return job.components[identity].name if identity in job.components else ""

    components = [
        (one.name, one.type_key, one.raw, one.disabled, one.exports, one.grid_exports)
        for one in job.components.values()
    ]
    return (
        job.name,
        sorted(components, key=lambda component: component[0]),
        sorted((name(link.source), name(link.target), str(link.kind)) for link in job.links),
        {one.name: (one.type, one.shared, one.public, one.default) for one in job.variables.values()},
        {one.name: (one.columns, one.types, one.rows, one.shared, one.public) for one in job.grids.values()},
    )


def file_digest(file: Path) -> str:
    """A job inside an archive has the archive's. What is not a file has none."""
    on_disk = next(path for path in (file, *file.parents) if path.exists())
    try:
        if not on_disk.is_file():
            return ""
        found = on_disk.stat()
        if found.st_size < _LARGE_FILE:
            return hashlib.sha256(on_disk.read_bytes()).hexdigest()
        return _large_digest(on_disk.absolute(), (found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}") from None


@cache
def _large_digest(file: Path, _version: object) -> str:
    """One export can hold the jobs of every pipeline."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _given(settings: BaseModel, *keys: str) -> object:
    """Defaults are left out, so that a release with a new setting restarts no streak."""
    return settings.model_dump(include=set(keys) or None, exclude_defaults=True, warnings=False)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(_ordered(value), default=str).encode()).hexdigest()


def _ordered(value: object) -> object:
    if isinstance(value, Mapping):
        # Of the tolerances that suit a column the last one counts, so their order is part of the rules.
        return {
            str(key): list(value[key].items()) if _is_in_order(key, value[key]) else _ordered(value[key])
            for key in sorted(value, key=str)
        }
    return list(map(_ordered, value)) if isinstance(value, list | tuple) else value


def _is_in_order(key: object, value: object) -> bool:
    return key == "tolerance" and isinstance(value, Mapping)
