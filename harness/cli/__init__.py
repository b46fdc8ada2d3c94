"""The `harness` command. Each subcommand is a module that parses, calls and prints."""

import atexit
import gc
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from harness.model.interrupts import terminated_like_ctrl_c
from harness.model.problems import explain

# A module of this name has `add_arguments(parser)` and `run(arguments) -> exit code`. Only the one
# that is asked for is imported.
COMMANDS = {
    "compare": "compare two tables or files, row by row",
    "sql": "print the SQL that Matillion transformations stand for",
    "query": "run one query on the source or the target engine",
    "run": "run a Matillion job alone, on the embedded source",
    "inventory": "map the jobs of a Matillion estate",
    "checks": "write the checks that jobs embed as a Great Expectations project",
    "init": "write configs/, suites/ and conftest.py in the current folder",
    "report": "show each pipeline's latest run",
    "doctor": "check the connections, grants, Java and the settings that change results",
    "calibrate": "compare the compiled original with the tables that Matillion built",
    "capture": "fetch the SQL that Matillion really ran from the query history",
    "clean": "drop the scratch schemas that killed runs left",
    "nightly": "observe or run a whole estate, and sum it up",
    "history": "show each pipeline's streak of scheduled runs",
    "signoff": "decide go or no-go, and write the sign-off pack",
    "verify": "check that no record was changed, removed or added",
    "schema": "print the JSON Schema of a file in configs/, for editors",
}
COULD_NOT_DO_THE_JOB = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # The process is ours, and most of what it makes lives until it ends.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Data holds what a terminal's encoding may not.
    arguments = _parser(chosen=words[0] if words else "").parse_args(words)
    try:
        with terminated_like_ctrl_c():
            return int(arguments.run(arguments))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to write once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_DO_THE_JOB
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print(f"harness: {explain(error)}", file=sys.stderr)
        return COULD_NOT_DO_THE_JOB
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser(chosen: str) -> ArgumentParser:
    parser = ArgumentParser(
        prog="harness",
        description="Proves that a Matillion pipeline and its Databricks conversion do the same.",
        epilog="To certify a pipeline: pytest suites/ --pipeline=NAME",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"harness.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON document")
            command.set_defaults(run=module.run)
    return parser
