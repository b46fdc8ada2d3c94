"""harness checks: write the checks that jobs embed as a Great Expectations project."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.certify.planning.planner import Planner
from harness.certify.planning.suites import for_databricks
from harness.checks import find_checks
from harness.checks.gx_project import Written, write_project
from harness.checks.suites import PROJECT_FOLDER
from harness.cli import options
from harness.config.assignments import parse_assignments
from harness.config.project import Configuration, find_root
from harness.matillion.flow.outline import exported_defaults, outline
from harness.matillion.project import load_project
from harness.matillion.registry import DIALECTS
from harness.model.checks import Check, Findings
from harness.model.problems import Problem, explain, shown
from harness.model.secrets import redact
from harness.report.checks import as_json, as_text

Read = Callable[[], tuple[Findings, list[Check], set[str]]]


@dataclass
class _Found:
    findings: dict[str, Findings] = field(default_factory=dict)
    to_write: dict[str, list[Check]] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, nargs="?", help="Matillion exports (default: the pipelines of configs/)"
    )
    options.add_pipelines(parser)
    parser.add_argument(
        "--job",
        action="append",
        default=[],
        metavar="NAME",
        help="a job of the path; repeats (default: all that no other job calls)",
    )
    options.add_variables(parser)
    options.add_environment(parser)
    options.add_dialect(parser, DIALECTS)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder to hold gx/ (default: the project's)"
    )


def run(arguments: Namespace) -> int:
    root, found = find_root(Path.cwd()), _Found()
    for name, read in _jobs(arguments) if arguments.path else _pipelines(arguments, root):
        try:
            found.findings[name], checks, secrets = read()
        except Exception as error:  # One broken pipeline never stops the others.
            found.errors[name] = explain(error)
            continue
        found.secrets |= secrets
        found.to_write[name] = [one for one in checks if redact(one.sentence, secrets) == one.sentence]
    out = arguments.out or root or Path()
    suites: list[Written] = write_project(out, found.to_write) if found.findings else []
    parts = (shown(out / PROJECT_FOLDER), found.findings, suites, found.errors)
    print(redact(json.dumps(as_json(*parts), indent=2) if arguments.json else as_text(*parts), found.secrets))
    return 1 if found.errors else 0


def _pipelines(arguments: Namespace, root: Path | None) -> Iterator[tuple[str, Read]]:
    if not root or arguments.job:
        raise Problem("name the Matillion exports, or run this in a project with configs/ and without --job")
    planner = Planner(Configuration(root, arguments.env), parse_assignments(arguments.var))

    def read(name: str) -> tuple[Findings, list[Check], set[str]]:
        plan = planner.plan(name)
        return plan.reading.findings, for_databricks(plan), plan.reading.secrets

    return ((name, partial(read, name)) for name in planner.configuration.select(arguments.pipeline))


def _jobs(arguments: Namespace) -> Iterator[tuple[str, Read]]:
    if arguments.pipeline:
        raise Problem("--pipeline is for configs/. With a path, choose jobs with --job")
    project, variables = load_project(arguments.path, arguments.dialect), parse_assignments(arguments.var)
    if not project.jobs:
        raise (
            project.errors[0] if project.errors else Problem(f"there is no Matillion job in {arguments.path}")
        )
    jobs = [project.find(name) for name in arguments.job]
    if not jobs:
        called = {
            step.calls for job in project.jobs for step in outline(project, job, follow_calls=False).steps
        }
        jobs = [job for job in project.jobs if job not in called]

    def read(index: int) -> tuple[Findings, list[Check], set[str]]:
        defaults = exported_defaults(jobs[index], variables)
        planned = outline(project, jobs[index], variables, defaults=defaults)
        findings = find_checks(planned, defaults)
        return findings, list(findings.carried), planned.secrets

    names = [job.name for job in jobs]
    for index, name in enumerate(names):
        earlier = names[:index].count(name)
        yield f"{name}-{earlier + 1}" if earlier else name, partial(read, index)
    for error in project.errors if not arguments.job else ():
        yield error.at.file if error.at else str(arguments.path), partial(_raise, error)


def _raise(problem: Problem) -> tuple[Findings, list[Check], set[str]]:
    raise problem
