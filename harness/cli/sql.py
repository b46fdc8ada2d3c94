"""harness sql: the SQL that Matillion transformations stand for."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from harness.cli import options
from harness.config.assignments import parse_assignments
from harness.config.overrides import SqlOverride
from harness.matillion.job import Job
from harness.matillion.listing import Listing, listing
from harness.matillion.project import Project, load_project
from harness.matillion.registry import DIALECTS, JobKind
from harness.model.problems import Location, Problem, shown
from harness.model.secrets import redact


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a folder, file or archive of Matillion exports")
    parser.add_argument(
        "--job", metavar="NAME", help="one transformation's name, or its file relative to the path"
    )
    options.add_dialect(parser, DIALECTS)
    options.add_variables(parser)
    parser.add_argument(
        "--replace",
        action="append",
        default=[],
        metavar="COMPONENT=FILE",
        help="use a SQL file in place of a component of --job",
    )


def run(arguments: Namespace) -> int:
    project = load_project(arguments.path, arguments.dialect)
    values, files = parse_assignments(arguments.var), parse_assignments(arguments.replace, "--replace")
    if files and not arguments.job:
        raise Problem("--replace needs --job.")
    listings = [
        listing(
            job,
            values,
            [SqlOverride(job.name, Path(file), name) for name, file in files.items()],
        )
        for job in _chosen(project, arguments.job)
    ]
    errors = [] if arguments.job else project.errors
    if arguments.json:
        broken = [{"path": error.at.file if error.at else "", "message": error.cause} for error in errors]
        print(json.dumps({"jobs": list(map(_as_json, listings)), "errors": broken}, indent=2))
    else:
        for one in listings:
            print(_as_text(one))
        for error in errors:
            print(f"harness: {error}", file=sys.stderr)
        counts = Counter(one.status for one in listings)
        print(
            "--",
            ", ".join(f"{count} {status}" for status, count in counts.most_common()) or "no transformations",
        )
    return int(bool(errors) or any(one.status in ("invalid", "unsupported") for one in listings))


def _chosen(project: Project, reference: str | None) -> list[Job]:
    jobs = project.matching(reference) if reference else project.jobs
    if reference and not jobs:
        raise project.not_found(reference)
    if not jobs:
        raise (
            project.errors[0]
            if project.errors
            else Problem("There are no Matillion jobs here.", Location(shown(project.path)))
        )
    transformations = [job for job in jobs if job.kind is JobKind.TRANSFORMATION]
    if reference and not transformations:
        raise Problem(
            f"'{reference}' is an orchestration, and only transformations compile to SQL. Try harness run."
        )
    return transformations


def _reason(problem: Problem) -> str:
    component = problem.at.component if problem.at else ""
    return redact(f"'{component}': {problem.cause}" if component else problem.cause)


def _as_json(one: Listing) -> dict[str, object]:
    return {
        "name": one.job.name,
        "file": one.job.file,
        "dialect": one.job.dialect,
        "status": one.status,
        "statements": [redact(sql) for output in one.outputs for sql in output.statements],
        "reason": _reason(one.problem) if one.problem else None,
        "left_out": list(map(_reason, one.left_out)),
    }


def _as_text(one: Listing) -> str:
    job = one.job
    lines = _comment(
        f"{job.name} ({job.dialect}{', assumed' * job.dialect_assumed}): {one.status}\n{job.file}"
    )
    lines += _comment(_reason(one.problem)) if one.problem else []
    for problem in one.left_out:
        lines += _comment(f"Left out, as no run needs it: {_reason(problem)}")
    for output in one.outputs:
        assert output.action
        lines += [
            "",
            *_comment(f"{output.component.name}: {output.action.how}"),
            *(f"{redact(sql)};" for sql in output.statements),
        ]
    return "\n".join([*lines, ""])


def _comment(text: str) -> list[str]:
    return [f"-- {line}" for line in text.splitlines()]
