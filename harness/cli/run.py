"""harness run: a Matillion job alone, on the embedded source."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.certify.running.engines import open_session
from harness.cli import options
from harness.config.assignments import parse_assignments
from harness.config.flow import FlowSettings
from harness.config.overrides import SqlOverride
from harness.config.source import SourceSettings
from harness.matillion.flow.outline import exported_defaults, outline
from harness.matillion.flow.outlined import ONLY_LOADS, Outline, When
from harness.matillion.flow.run import run_job
from harness.matillion.flow.scope import Given
from harness.matillion.job import Job
from harness.matillion.project import load_project
from harness.matillion.registry import DIALECTS
from harness.model.problems import Problem
from harness.model.trace import Remark
from harness.report.original import as_json, as_text, succeeded
from harness.sandbox import Defaults


@dataclass
class _Configured:
    variables: Given = field(default_factory=dict)
    settings: FlowSettings = field(default_factory=FlowSettings)
    overrides: tuple[SqlOverride, ...] = ()
    data: list[Path] = field(default_factory=list)
    dialect: str | None = None
    clock: datetime | None = None
    defaults: Defaults = field(default_factory=Defaults)
    source: SourceSettings | None = None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a folder, file or archive of Matillion exports")
    parser.add_argument(
        "--job", required=True, metavar="NAME", help="a job's name, or its file relative to the path"
    )
    options.add_variables(parser, "set a variable; a grid takes a JSON list of rows")
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        type=Path,
        metavar="FOLDER",
        help="a folder of input files, one for each table",
    )
    options.add_environment(parser, "take variables from this environment of configs/harness.yaml")
    options.add_dialect(parser, DIALECTS)
    parser.add_argument(
        "--clock",
        metavar="TIME",
        type=datetime.fromisoformat,
        help="pin the time, in UTC unless it has an offset",
    )
    parser.add_argument("--allow-scripts", action="store_true", help="run Python and Bash scripts")


def run(arguments: Namespace) -> int:
    configured = _configured(arguments.path, arguments.env)
    project = load_project(arguments.path, arguments.dialect or configured.dialect)
    job = project.find(arguments.job)
    variables = {**configured.variables, **_typed_values(job, arguments.var)}
    settings = (
        replace(configured.settings, allow_scripts=True) if arguments.allow_scripts else configured.settings
    )
    clock = arguments.clock or configured.clock or datetime.now(UTC)
    clock, exported = clock.replace(tzinfo=clock.tzinfo or UTC), exported_defaults(job, variables)
    named = configured.defaults
    defaults = Defaults(named.catalog or exported.catalog, named.schema or exported.schema)
    planned = outline(project, job, variables, clock, settings, defaults, overrides=configured.overrides)
    _require_variables(planned)
    data = arguments.data or configured.data
    with open_session(job.dialect, data, clock, defaults, planned.statements, configured.source) as session:
        run_job(project, job, session, variables, settings, configured.overrides)
        trace, written = session.trace, session.written()
    trace.notices += [Remark(job.at, ONLY_LOADS)] if planned.only_loads else []
    print(
        json.dumps(as_json(job.name, trace, written), indent=2)
        if arguments.json
        else as_text(job.name, trace, written)
    )
    return 0 if succeeded(trace) else 1


def _configured(path: Path, environment: str) -> _Configured:
    """The settings in configs/, where they are about these exports."""
    if (
        not any((folder / "configs").is_dir() for folder in (Path.cwd(), *Path.cwd().parents))
        and not environment
    ):
        return _Configured()
    from harness.config.connections import Embedded
    from harness.config.project import Configuration, find_root

    configuration = Configuration(find_root(Path.cwd()) or Path.cwd(), environment)
    if not environment and not configuration.file.exists():
        return _Configured()
    project, place = configuration.settings, configuration.path
    if not environment and not path.resolve().is_relative_to(place(project.matillion).resolve()):
        return _Configured()
    mapping, source = project.orchestration.migration_mapping, configuration.environment.source
    return _Configured(
        configuration.environment.variables,
        replace(project.orchestration, migration_mapping=mapping and place(str(mapping))),
        tuple(replace(one, sql=place(str(one.sql))) for one in project.overrides),
        list(map(place, configuration.environment.data)),
        project.dialect,
        project.clock,
        Defaults(source.default_catalog, source.default_schema),
        source.settings if isinstance(source, Embedded) else None,
    )


def _typed_values(job: Job, assignments: list[str]) -> Given:
    values = parse_assignments(assignments)
    return {name: _grid_rows(name, text) if name in job.grids else text for name, text in values.items()}


def _grid_rows(name: str, text: str) -> list[list[str | None]]:
    try:
        listed = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list):
        raise Problem(
            f"""'{name}' is a grid, so give its rows as JSON: --var '{name}=[["a", 1], ["b", 2]]'."""
        )
    rows = (row if isinstance(row, list) else [row] for row in listed)
    return [[cell if isinstance(cell, str | None) else json.dumps(cell) for cell in row] for row in rows]


def _require_variables(planned: Outline) -> None:
    """One that only some runs use stops the run when it gets there."""
    first_uses = {one.name: one.problem for one in reversed(planned.unset) if one.when is When.ALWAYS}
    if first_uses:
        raise Problem("\n".join(map(str, reversed(first_uses.values()))))
