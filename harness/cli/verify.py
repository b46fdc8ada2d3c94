"""harness verify"""

import json
from argparse import ArgumentParser, Namespace

from harness.cli import options
from harness.cli.evidence import evidence_folder
from harness.evidence.audit import verify
from harness.model.phrases import counted
from harness.model.problems import Location, Problem, shown
from harness.report.comparison import table

_MOST_SHOWN = 50


def add_arguments(parser: ArgumentParser) -> None:
    options.add_evidence(parser, "the folder of records, or a pack")
    parser.add_argument(
        "--digest", default="", help="the digest that the pack must have, as an approval quotes it"
    )


def run(arguments: Namespace) -> int:
    folder = evidence_folder(arguments)
    found = verify(folder)
    quoted = arguments.digest.strip().lower().removeprefix("sha256:")
    if quoted and not (found.digest or found.packs or found.faults):
        raise Problem("--digest is for a pack, and there is none here", Location(shown(folder)))
    problems = [{"path": fault.path, "kind": fault.kind, "message": str(fault)} for fault in found.faults]
    if quoted and quoted not in (found.digest, *found.packs.values()):
        problems.append({"path": "", "kind": "digest", "message": f"no pack here has the digest {quoted}"})
    if arguments.json:
        document = {"intact": not problems, "records": found.records, "problems": problems}
        print(json.dumps(document | {"digest": found.digest or None, "packs": found.packs}, indent=2))
    elif problems:
        print(*table([[problem["message"]] for problem in problems[:_MOST_SHOWN]]), sep="\n")
        print(f"NOT INTACT: {counted(len(problems), 'problem')} in {shown(folder)}.")
    else:
        packs = f" and {counted(len(found.packs), 'pack')}" if found.packs else ""
        print(f"Intact: {counted(found.records, 'record')}{packs} in {shown(folder)}.")
        print(f"Digest: {found.digest}\n" if found.digest else "", end="")
    return int(bool(problems))
