"""harness clean"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta

from harness.certify.running.engines import configuration_here, open_warehouse
from harness.cli import options
from harness.config.connections import Live
from harness.model.durations import duration_option
from harness.model.problems import Problem
from harness.sandbox.leftovers import A_DAY, left_over
from harness.warehouses.protocol import as_live


def add_arguments(parser: ArgumentParser) -> None:
    options.add_environment(parser)
    parser.add_argument("--dry-run", action="store_true", help="list them, and drop nothing")
    parser.add_argument(
        "--older-than",
        type=duration_option,
        default=A_DAY,
        metavar="24h",
        help="when a run on another machine counts as ended (default: 24h)",
    )


def run(arguments: Namespace) -> int:
    environment = configuration_here(arguments.env).environment
    sides = {"source": environment.source, "target": environment.target}
    live = {role: side for role, side in sides.items() if isinstance(side, Live)}
    found = []
    for role, side in live.items():
        for kind, name, remove in _leftovers(side, arguments.older_than):
            error = "" if arguments.dry_run else _error_of(remove, name)
            removed = not (arguments.dry_run or error)
            found.append({"side": role, "kind": kind, "name": name, "removed": removed, "error": error})
    if arguments.json:
        print(json.dumps({"leftovers": found}, indent=2))
    elif not found:
        print(
            "Nothing is left over." if live else "Both sides are embedded here. Name a live one with --env."
        )
    else:
        for one in found:
            verb = "Could not drop" if one["error"] else "Dropped" if one["removed"] else "Would drop"
            print(f"{verb} the {one['side']}'s {one['kind']} {one['name']}. {one['error']}".strip())
    return 1 if any(one["error"] for one in found) else 0


def _leftovers(side: Live, age: timedelta) -> Iterator[tuple[str, str, Callable[[str], None]]]:
    with closing(open_warehouse(side, "", "clean")) as opened:
        warehouse = as_live(opened)
        assert warehouse
        for kind, names, remove in warehouse.scratch_places():
            yield from ((kind, name, remove) for name in left_over(names, age))


def _error_of(remove: Callable[[str], None], name: str) -> str:
    try:
        remove(name)
    except Problem as problem:
        return str(problem)
    return ""
