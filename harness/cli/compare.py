"""`harness compare SOURCE TARGET`"""

import json
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.cli import options
from harness.model.interrupts import time_limit
from harness.model.problems import Problem
from harness.reconcile import WarehouseTable
from harness.reconcile.call import compare, split_names
from harness.report.comparison import render

_NORMALISATIONS = {
    "--trim": "ignore white space around text",
    "--ignore-case": "ignore letter case",
    "--empty-as-null": "take empty text for NULL",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", help="a file, a folder, or source:SCHEMA.TABLE")
    parser.add_argument("target", help="a file, a folder, or target:SCHEMA.TABLE")
    listed = partial(parser.add_argument, action="extend", type=split_names, default=[])
    listed("--key", metavar="A,B", help="the columns that pair rows, to show which cells changed")
    listed(
        "--tolerance", metavar="COL=0.01", help="also COL=0.5%%, COL=2s, '*_at=1ms', 'decimal->float=0.01'"
    )
    listed("--ignore", metavar="COL", help="columns to leave out, by name or pattern")
    listed("--rename", metavar="OLD=NEW", help="a source column, and its name in the target")
    parser.add_argument("--where", default="", metavar="SQL", help="compare only the rows that meet this")
    for option, summary in _NORMALISATIONS.items():
        listed(option, nargs="?", const=["*"], metavar="COL", help=f"{summary}, in all columns or in these")
    parser.add_argument("--timezone", metavar="ZONE", help="where an instant is read as a wall clock")
    options.add_environment(parser, "the environment of source: and target: tables")
    options.add_time_limit(parser, "cancel the queries after this long, and exit 2")
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--differences", type=Path, metavar="FILE", help="write all differing rows (.parquet, .csv)"
    )
    output.add_argument(
        "--datacompy", action="store_true", help="add datacompy's report on the differing rows"
    )


def run(arguments: Namespace) -> int:
    with time_limit(arguments.time_limit), ExitStack() as stack:
        differences = arguments.differences
        if arguments.datacompy:
            differences = Path(stack.enter_context(TemporaryDirectory())) / "differences.parquet"
        result = compare(
            _side(arguments.source, arguments.env, stack),
            _side(arguments.target, arguments.env, stack),
            key=arguments.key,
            tolerance=arguments.tolerance,
            ignore=arguments.ignore,
            rename=dict(map(_renaming, arguments.rename)),
            where=arguments.where,
            trim=arguments.trim,
            ignore_case=arguments.ignore_case,
            empty_as_null=arguments.empty_as_null,
            timezone=arguments.timezone,
            differences=differences,
        )
        more = {}
        if arguments.datacompy and result.rows.differing:
            from harness.reconcile.datacompy_report import datacompy_report

            more["datacompy"] = datacompy_report(result, differences)
    if arguments.json:
        print(json.dumps(result.to_json() | more, indent=2))
    else:
        print(render(result), *more.values(), sep="\n\n")
    return 0 if result.matches else 1


def _side(text: str, environment: str | None, stack: ExitStack) -> object:
    side, colon, name = text.partition(":")
    if not colon or side not in ("source", "target"):
        return Path(text)
    from harness.certify.running.engines import open_table

    return WarehouseTable(*stack.enter_context(open_table(side, name, environment)))


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise Problem(f"--rename takes SOURCE_NAME=TARGET_NAME, not '{text}'.")
    return old, new
