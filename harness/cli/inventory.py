"""harness inventory"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.cli import options
from harness.estate.inventory import take_inventory
from harness.matillion.project import load_project
from harness.matillion.registry import DIALECTS
from harness.model.problems import Location, Problem, shown
from harness.report import inventory as views


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a folder, file or archive of Matillion exports")
    options.add_dialect(parser, DIALECTS)
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write a table with a row for each job")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write a page with the dependency graph"
    )


def run(arguments: Namespace) -> int:
    project = load_project(arguments.path, arguments.dialect)
    if not project.jobs and not project.errors:
        raise Problem("There are no Matillion jobs here.", Location(shown(arguments.path)))
    inventory = take_inventory(project)
    if arguments.csv:
        # The mark at the start is what tells Excel that the file is UTF-8.
        _write(arguments.csv, views.as_csv(inventory).encode("utf-8-sig"))
    if arguments.html:
        _write(arguments.html, views.as_html(inventory).encode())
    print(json.dumps(views.as_json(inventory), indent=2) if arguments.json else views.as_text(inventory))
    return int(bool(inventory.errors))


def _write(path: Path, content: bytes) -> None:
    from harness.evidence.store import write_whole

    write_whole(path, content)
