"""harness capture"""

import json
import os
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from harness.certify.capture import captured_script
from harness.certify.running.engines import open_warehouse
from harness.cli.calibrate import add_run_arguments, plans_for
from harness.config.connections import Live
from harness.evidence.store import write_whole
from harness.model.problems import Location, Problem, shown
from harness.warehouses.protocol import as_live


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser, needs_times=True)
    parser.add_argument(
        "--user", default="", help="the one that Matillion signs in as (default: matillion_user)"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: captured/PIPELINE.sql")


def run(arguments: Namespace) -> int:
    plan, *others = plans_for(arguments)
    configuration = plan.configuration
    source, out = (
        configuration.environment.source,
        arguments.out or configuration.root / "captured" / f"{plan.name}.sql",
    )
    if others or len(plan.originals) > 1:
        raise Problem("--pipeline must name one pipeline, with one job as its original")
    if not isinstance(source, Live):
        raise Problem("the source is embedded, so it has no query history. Name a live one with --env")
    if not (user := arguments.user or source.matillion_user):
        raise Problem(
            "name the user that Matillion signs in as, with --user or the source's `matillion_user`"
        )
    if out.exists():
        raise Problem("this file is there already. Remove it, or give another --out", Location(shown(out)))
    with closing(open_warehouse(source, plan.dialect, f"{plan.name} capture")) as opened:
        warehouse = as_live(opened)
        assert warehouse
        history = warehouse.history(user, arguments.started, arguments.ended)
    if not (statements := captured_script(plan, history)):
        raise Problem(
            f"{user} ran {len(history)} statements then, and none wrote a table of {plan.name}. The history "
            "may lag by an hour, and shows other users' statements only to an identity with the grant for it"
        )
    write_whole(out, "".join(f"{sql};\n\n" for sql in statements).encode())
    override = {
        "job": plan.originals[0].name,
        "sql": Path(os.path.relpath(out, configuration.root)).as_posix(),
    }
    if arguments.json:
        print(json.dumps({"file": shown(out), "statements": len(statements), "override": override}, indent=2))
    else:
        print(
            f"Wrote {len(statements)} statements to {shown(out)}. To run them in place of the compiled job,"
        )
        print(f"add this to {shown(configuration.pipeline_files[plan.name])}:\n")
        print(f"overrides:\n  - {json.dumps(override)}")
    return 0
