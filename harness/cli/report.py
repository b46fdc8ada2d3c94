"""harness report"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from harness.cli import options
from harness.cli.evidence import chosen, evidence_folder
from harness.evidence.audit import no_records, verify
from harness.evidence.store import latest
from harness.model.coverage import Aspect
from harness.model.problems import Location, Problem, shown
from harness.model.record import RunRecord, Verdict
from harness.report.html import save_report
from harness.report.terminal import causes_of, summary
from harness.report.wording import in_brief, not_verified


def add_arguments(parser: ArgumentParser) -> None:
    options.add_pipelines(parser)
    options.add_evidence(parser, "the folder of records, or a pack")


def run(arguments: Namespace) -> int:
    evidence = evidence_folder(arguments)
    records = latest(evidence)
    if not records:
        raise no_records(evidence)
    if fault := next(iter(verify(evidence).faults), None):
        raise Problem(
            f"{fault}, so no report can be trusted. See `harness verify`.", Location(shown(evidence))
        )
    names = chosen([record.pipeline for record in records], arguments.pipeline)
    records = [record for record in records if record.pipeline in names]
    report = shown(save_report(records, evidence))
    if arguments.json:
        print(json.dumps({"pipelines": list(map(_as_json, records)), "report": report}, indent=2))
    else:
        print(*(line for line, _ in summary(records)), f"Report: {report}", sep="\n")
    return 0 if all(record.verdict is Verdict.EQUIVALENT for record in records) else 1


def _as_json(record: RunRecord) -> dict[str, Any]:
    coverage = record.coverage
    runs = [("", record.judgement), *((one.name, one.judgement) for one in record.scenarios)]
    return {
        "name": record.pipeline,
        "verdict": record.verdict,
        "live": record.live,
        "causes": causes_of(record),
        "summary": in_brief(record),
        "limits": list(not_verified(record)),
        "outputs": [
            {
                "name": output.name,
                "scenario": scenario,
                "verdict": output.verdict,
                "rows": None if output.comparison is None else asdict(output.comparison.rows),
                "diagnosis": output.diagnosis and asdict(output.diagnosis),
            }
            for scenario, judgement in runs
            for output in judgement.outputs
        ],
        "coverage": coverage
        and {**{aspect: coverage.share(aspect) for aspect in Aspect}, "null_columns": coverage.null_columns},
    }
