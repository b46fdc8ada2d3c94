"""harness calibrate"""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.certify.calibration import MatillionRun, calibrate
from harness.certify.planning.plan import Plan
from harness.certify.planning.planner import Planner
from harness.certify.running.engines import configuration_here
from harness.cli import options
from harness.config.assignments import parse_assignments
from harness.config.nightly import TableSettings
from harness.evidence import store
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import RunRecord, Verdict
from harness.nightly.stamps import Stamps
from harness.report.comparison import render


def add_run_arguments(parser: ArgumentParser, needs_times: bool) -> None:
    """Those that name one run of Matillion's."""
    parser.add_argument("--pipeline", required=True, metavar="NAME")
    options.add_environment(parser)
    options.add_variables(parser)
    for end in ("started", "ended"):
        summary = f"when Matillion's run {end}, such as '2026-03-01 02:00'; in UTC unless it has an offset"
        parser.add_argument(f"--{end}", type=_instant, required=needs_times, metavar="TIME", help=summary)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser, needs_times=False)
    parser.add_argument(
        "--built", type=Path, metavar="DIR", help="files of its tables, in place of production's"
    )
    options.add_evidence(parser)


def plans_for(arguments: Namespace) -> list[Plan]:
    if arguments.started and arguments.started >= (arguments.ended or datetime.now(UTC)):
        raise Problem(f"--started must lie before {'--ended' if arguments.ended else 'now'}")
    planner = Planner(configuration_here(arguments.env), parse_assignments(arguments.var))
    plans = list(map(planner.plan, planner.configuration.select([arguments.pipeline])))
    planner.refuse_unused_variables(plans)
    return plans


def run(arguments: Namespace) -> int:
    real, records = MatillionRun(arguments.started, arguments.ended, arguments.built), []
    for plan in plans_for(arguments):
        records.append(record := _calibrated(plan, real))
        store.save(record, arguments.evidence or plan.configuration.root / store.DEFAULT_FOLDER)
        if not arguments.json:
            print(*_lines(record), sep="\n")
    if arguments.json:
        print(json.dumps({"pipelines": list(map(_document, records))}, indent=2))
    return 0 if all(record.verdict is Verdict.EQUIVALENT for record in records) else 1


def _calibrated(plan: Plan, real: MatillionRun) -> RunRecord:
    stamps = Stamps(plan, {})

    def is_stamp(table: TableName, column: str) -> bool:
        stamp = stamps.of(table, column, TableSettings())
        return stamp is not None and not (stamp.only_the_date and real.started)

    with TemporaryDirectory(prefix="harness-") as work:
        return calibrate(plan, real, is_stamp, Path(work))


def _lines(record: RunRecord) -> Iterator[str]:
    yield from (reason.text for reason in record.judgement.reasons)
    for output in record.judgement.outputs:
        rows = f", {output.comparison.rows.source:,} rows" if output.comparison is not None else ""
        yield f"{output.name}: {output.verdict}{rows}. {output.note}".strip()
        if output.comparison is not None and not output.comparison.matches:
            yield "The source is the compiled job, and the target is Matillion's."
            yield f"{render(output.comparison)}\n"
    meaning = {
        Verdict.EQUIVALENT: "the compiled job builds what Matillion built.",
        Verdict.DIFFERENT: "the compiled job does not build what Matillion built. See `harness capture`.",
    }
    yield f"{record.pipeline}: {record.verdict}: {meaning.get(record.verdict, 'nothing is proved.')}"


def _document(record: RunRecord) -> dict[str, object]:
    outputs = [
        {
            "name": one.name,
            "verdict": one.verdict,
            "note": one.note,
            "comparison": None if one.comparison is None else one.comparison.to_json(),
        }
        for one in record.judgement.outputs
    ]
    reasons = [reason.text for reason in record.judgement.reasons]
    return {"name": record.pipeline, "verdict": record.verdict, "reasons": reasons, "outputs": outputs}


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is no time of the form 2026-03-01 02:00") from None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)
