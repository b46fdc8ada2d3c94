"""harness nightly"""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from harness.cli import options
from harness.config.project import Configuration, find_root
from harness.evidence.store import DEFAULT_FOLDER, write_whole
from harness.model.durations import duration_option
from harness.model.morning import Entry
from harness.model.problems import Problem, shown
from harness.nightly.batch import Choices, work_through
from harness.nightly.messages import Batch
from harness.report.morning import FORMS, as_json, as_text

_MOST_WORKERS = 128


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_pipelines(parser)
    options.add_environment(parser)
    add("--date", type=_date, metavar="YYYY-MM-DD", help="the business date (default: the present one)")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--observe", dest="kind", action="store_const", const="observation", help="observe every pipeline")
    kind("--run", dest="kind", action="store_const", const="run", help="run every pipeline that can run")
    add("-n", dest="workers", type=_count, default=1, metavar="N", help="worker processes, or `auto`")
    options.add_time_limit(parser, "for each pipeline (default: 1h)")
    add(
        "--wait", type=duration_option, default=timedelta(), metavar="2h", help="for sides that are not ready"
    )
    add("--resume", action="store_true", help="keep the verdicts that this date already has")
    options.add_evidence(parser)
    add("--summary", type=Path, metavar="DIR", help="where the summary goes (default: under the evidence)")


def run(arguments: Namespace) -> int:
    root = find_root(Path.cwd())
    if not root:
        raise Problem("there is no configs/ folder here or above. `harness init` writes one")
    configuration = Configuration(root, arguments.env)
    configuration.environment  # noqa: B018  An unknown one is refused before any worker starts.
    calendar = configuration.settings.nightly
    today = calendar.business_date(datetime.now(UTC))
    if arguments.date and arguments.date > today:
        raise Problem(f"The night of {arguments.date} has not begun. The business date is now {today}.")
    evidence = (arguments.evidence or root / DEFAULT_FOLDER).absolute()
    batch = Batch(root, arguments.env, evidence, calendar.night(arguments.date or today), arguments.resume)
    folder = arguments.summary or batch.folder / str(batch.night.date)
    choices = Choices(
        arguments.pipeline, arguments.kind, arguments.workers, arguments.time_limit, arguments.wait
    )
    try:
        for name in FORMS:  # An earlier summary must not pass for that of a batch which dies.
            (folder / name).unlink(missing_ok=True)
        morning = work_through(batch, choices, _progress)
    except OSError as error:
        raise Problem(f"{error.filename or 'a file'} cannot be used: {error.strerror}") from None
    for name, form in FORMS.items():
        write_whole(folder / name, form(morning).encode())
    print(as_json(morning) if arguments.json else f"{as_text(morning)}\nSummary: {shown(folder)}")
    return 0 if morning.passed else 1


def _progress(entry: Entry, done: int, of: int) -> None:
    took = "kept" if entry.resumed else f"{entry.seconds:.1f} s"
    print(f"[{done}/{of}] {entry.name}: {entry.state} ({took})", file=sys.stderr)


def _date(typed: str) -> date:
    try:
        if (day := date.fromisoformat(typed.strip())).year > 1970:
            return day
    except ValueError:
        pass
    raise ArgumentTypeError(f"'{typed}' is not a date, such as 2026-03-01")


def _count(typed: str) -> int:
    if typed == "auto":
        return os.cpu_count() or 1
    if not typed.isdecimal() or not 1 <= int(typed) <= _MOST_WORKERS:
        raise ArgumentTypeError(f"give a number from 1 to {_MOST_WORKERS}, or `auto`")
    return int(typed)
