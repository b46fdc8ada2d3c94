"""A project for a team's own exports and conversions."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from harness.certify.planning.pairing import could_be_same
from harness.certify.planning.reading import uses_in
from harness.converted import find_conversions
from harness.matillion.flow.outline import outline
from harness.matillion.flow.outlined import Outline, When
from harness.matillion.job import Job
from harness.matillion.lineage import with_placeholders
from harness.matillion.project import Project, load_project
from harness.model.names import TableName
from harness.model.problems import Location, Problem
from harness.scaffold.files import Scaffold
from harness.scaffold.matching import Candidate, match
from harness.sql.tables import Access

_VARIABLE = re.compile(r"_?\$\{\w*\}_?")
_ABOUT_DATA = b"""Input rows for rehearsals: SCHEMA/TABLE.csv (or .parquet, .tsv, .jsonl, .xlsx),
and TABLE.csv for the default schema. CREATE TABLE statements in a .sql file give tables their types.
"""


def write_project(root: Path, matillion: Path, converted: Path) -> Scaffold:
    if not converted.exists():
        raise Problem("There is no such file or folder.", Location(str(converted)))
    project = load_project(matillion)
    inside = (
        converted.resolve().is_relative_to(matillion.resolve()) and converted.resolve() != matillion.resolve()
    )
    jobs = [
        job
        for job in project.jobs
        if not (inside and Path(job.file).resolve().is_relative_to(converted.resolve()))
    ]
    if not jobs:
        raise (
            project.errors[0]
            if project.errors
            else Problem("No Matillion job is here.", Location(str(matillion)))
        )
    scaffold = Scaffold(root, to_do=[f"Repair the export {error}" for error in project.errors])
    outlines = {job: outline(project, job) for job in jobs}
    originals = {_candidate(project, job, found): job for job, found in outlines.items()}
    conversions = list(_conversions(root, converted, scaffold, others=set(map(_identity, jobs))))
    paired = match(list(originals), conversions)

    settings = {"matillion": _from(root, matillion), "data": "data"}
    if any(job.dialect_assumed for job in jobs):
        settings["dialect"] = "snowflake"
        scaffold.to_do.append("configs/harness.yaml: check `dialect`, which the exports do not give")
    scaffold.create("configs/harness.yaml", _yaml(settings))
    scaffold.create("data/README.txt", _ABOUT_DATA)
    scaffold.copy_from_example("conftest.py", "suites/test_pipelines.py")
    for original, its in sorted(paired.items(), key=lambda pair: pair[0].name):
        name = _free_name(original.name, scaffold.pipelines)
        references = [one.reference for one in its]
        lines = {"original": original.reference, "converted": references if its[1:] else references[0]}
        scaffold.create(f"configs/pipelines/{name}.yaml", _yaml(lines))
        scaffold.pipelines.append(name)
        job = originals[original]
        scaffold.to_do += (f"{name}: {task}" for task in _to_fill_in(job, outlines[job]))
        known = {variable.casefold() for variable in (*job.variables, *job.grids, *job.export.variables)}
        if unset := dict.fromkeys(need for one in its for need in one.needs if need.casefold() not in known):
            scaffold.to_do.append(
                f"{name}: the conversion reads {', '.join(unset)}: set `variables:`, or map `parameters:`"
            )

    covered = {part for one in originals for part in one.parts} | {one.reference for one in paired}
    scaffold.unpaired_originals = [one.reference for one in originals if one.reference not in covered]
    taken = {one for its in paired.values() for one in its}
    covered = {part for one in conversions for part in one.parts} | {one.reference for one in taken}
    folders = tuple(f"{one.reference}/" for one in taken)
    left = (one.reference for one in conversions)
    scaffold.unpaired_conversions = [
        ref for ref in left if ref not in covered and not ref.startswith(folders)
    ]
    return scaffold


def _conversions(
    root: Path, converted: Path, scaffold: Scaffold, others: set[tuple[Path, str]]
) -> Iterator[Candidate]:
    for found in find_conversions(converted, root):
        scaffold.to_do += [f"Repair the conversion {found.problem}"] if found.problem else []
        writes = frozenset(table.name.casefold() for table in found.writes)
        yield Candidate(found.name, found.spec, writes, needs=found.needs)
    moved = load_project(converted, "databricks")
    for job in moved.jobs:
        if job.dialect == "databricks" and _identity(job) not in others:
            found_in_job = outline(moved, job)
            references = [_file_reference(root, one) for one in found_in_job.jobs if one is not job]
            yield Candidate(
                job.name, _file_reference(root, job), _writes(job, found_in_job), tuple(references)
            )


def _identity(job: Job) -> tuple[Path, str]:
    return Path(job.file).resolve(), job.name


def _file_reference(root: Path, job: Job) -> str:
    return f"{_from(root, Path(job.file))}#{job.name}"


def _candidate(project: Project, job: Job, found: Outline) -> Candidate:
    parts = tuple(project.reference(called) for called in found.jobs if called is not job)
    return Candidate(job.name, project.reference(job), _writes(job, found), parts)


def _writes(job: Job, found: Outline) -> frozenset[str]:
    uses = uses_in(found.statements, job.dialect)
    names = (use.name.name for use, temporary in uses if use.access.writes and not temporary)
    # A variable in a name is most often a prefix or suffix that sets environments apart.
    return frozenset(_VARIABLE.sub("", with_placeholders(name)).casefold() or name for name in names)


def _to_fill_in(job: Job, found: Outline) -> Iterator[str]:
    if unset := dict.fromkeys(variable.name for variable in found.unset if variable.when <= When.SOMETIMES):
        yield f"set `variables:` {', '.join(unset)}"
    made: list[TableName] = []
    inputs = dict.fromkeys(found.landed)
    for step in found.steps:
        for use, _ in uses_in(step.statements, job.dialect):
            if use.access.needs_table and not any(could_be_same(use.name, table) for table in made):
                inputs[use.name] = None
            elif use.access in (Access.CREATE, Access.ENSURE):
                made.append(use.name)
    if inputs:
        yield f"put rows in data/ for {with_placeholders(', '.join(sorted(map(str, inputs))))}"
    for step in found.blocked:
        if step.problem and step.when <= When.SOMETIMES:
            yield f"{step.at}: {step.problem.cause.splitlines()[0]}"


def _free_name(job: str, taken: list[str]) -> str:
    stem = re.sub(r"\W+", "_", job.lower()).strip("_") or "pipeline"
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _from(root: Path, path: Path) -> str:
    return (
        path.as_posix()
        if path.is_absolute() and not path.is_relative_to(root)
        else Path(os.path.relpath(path, root)).as_posix()
    )


def _yaml(settings: Mapping[str, object]) -> bytes:
    return yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True, width=1000).encode()
