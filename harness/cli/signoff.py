"""harness signoff"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.cli import options
from harness.cli.evidence import evidence_folder, read_evidence
from harness.evidence.audit import PACKS, STATEMENT
from harness.evidence.decision import SignOff, decide
from harness.evidence.ledger import sha256
from harness.evidence.pack import APPROVALS, REPORT, WORKBOOK, write_pack
from harness.model.problems import shown
from harness.report import signoff as views
from harness.report.signoff_page import as_html
from harness.report.signoff_workbook import as_workbook


def add_arguments(parser: ArgumentParser) -> None:
    options.add_evidence(parser, "the folder of records, or a pack")
    parser.add_argument("--wave", default="", metavar="NAME", help="decide on this migration wave alone")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="make the pack's folder in here (default: evidence/packs)"
    )


def run(arguments: Namespace) -> int:
    folder = evidence_folder(arguments)
    evidence = read_evidence(folder, with_inventory=True)
    audit = evidence.audit
    wave = arguments.wave or str(audit.statement.get("wave", ""))
    decision = decide(evidence.pipelines, evidence.scope, audit.faults, evidence.unreadable, wave)
    names = {standing.name for standing in decision.pipelines}
    records = {path: digest for path, digest in audit.read.items() if not wave or path.split("/")[1] in names}
    statement = views.statement(decision, records)
    signoff = SignOff(decision, sha256(statement))
    files = {
        STATEMENT: statement,
        APPROVALS: json.dumps(views.approvals(signoff), indent=1).encode(),
        REPORT: as_html(signoff).encode(),
        WORKBOOK: as_workbook(signoff, records),
    }
    beside = folder.resolve().parent if audit.digest else folder / PACKS
    pack = (arguments.out or beside) / f"{decision.scope.today}-{signoff.digest[:12]}"
    places = {"pack": shown(pack), "report": shown(pack / REPORT), "workbook": shown(pack / WORKBOOK)}
    write_pack(pack, files, records, audit)
    print(
        json.dumps(views.as_json(signoff) | places, indent=2)
        if arguments.json
        else views.as_text(signoff, places)
    )
    return int(not signoff.go)
