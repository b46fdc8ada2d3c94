"""harness history"""

import json
from argparse import ArgumentParser, Namespace

from harness.cli import options
from harness.cli.evidence import chosen, evidence_folder, read_evidence
from harness.evidence.policy import weigh
from harness.report import history as views


def add_arguments(parser: ArgumentParser) -> None:
    options.add_evidence(parser, "the folder of records, or a pack")
    options.add_pipelines(parser, "list each of its runs; repeats, and takes globs")


def run(arguments: Namespace) -> int:
    evidence = read_evidence(evidence_folder(arguments))
    pipelines = sorted(evidence.scope.with_unrun(evidence.pipelines), key=lambda one: not one.runs)
    names = chosen([pipeline.name for pipeline in pipelines], arguments.pipeline)
    standings = [weigh(one, evidence.scope) for one in pipelines if one.name in names]
    damage = [*map(str, evidence.audit.faults), *evidence.unreadable]
    if arguments.json:
        print(json.dumps({"pipelines": list(map(views.as_json, standings)), "problems": damage}, indent=2))
    else:
        print(views.as_text(standings, damage, each_run=bool(arguments.pipeline)))
    return int(bool(damage))
