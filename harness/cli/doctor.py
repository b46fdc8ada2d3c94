"""harness doctor"""

import json
import textwrap
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from harness.certify.doctor import Finding, State, examine
from harness.certify.planning.plan import Plan
from harness.certify.planning.planner import Planner
from harness.cli import options
from harness.config.project import Configuration, find_root
from harness.config.settings import Environment
from harness.model.problems import Problem, explain


def add_arguments(parser: ArgumentParser) -> None:
    options.add_environment(parser)
    options.add_pipelines(parser, "check only its inputs; repeats, and takes globs")
    parser.add_argument("--sql", action="store_true", help="print the SQL for a safe identity in any case")


def run(arguments: Namespace) -> int:
    environment, plans, findings = Environment(), list[Plan](), list[Finding]()
    if root := find_root(Path.cwd()):
        configuration = Configuration(root, arguments.env)
        environment, planner = configuration.environment, Planner(configuration)
        for name in configuration.select(arguments.pipeline) if configuration.pipeline_files else ():
            try:
                plans.append(planner.plan(name))
            except Exception as error:  # One broken pipeline never stops the others.
                findings.append(Finding(f"pipeline {name}", State.FAILED, explain(error)))
    elif arguments.env:
        raise Problem("there is no configs/ folder here or above. `harness init` writes one")
    findings += examine(environment, plans)
    is_ready = all(finding.state is not State.FAILED for finding in findings)
    if arguments.json:
        print(json.dumps({"ready": is_ready, "checks": list(map(asdict, findings))}, indent=2))
    else:
        print(*(_text(finding, arguments.sql) for finding in findings), sep="\n")
        print("\nReady." if is_ready else "\nNot ready.")
    return 0 if is_ready else 1


def _text(finding: Finding, with_sql: bool) -> str:
    lines = [f"{finding.state:<8} {f'{finding.side} {finding.check}'.strip()}: {finding.detail}"]
    below = [finding.fix]
    if finding.sql and (with_sql or finding.state is not State.OK):
        below += ["This makes an identity that reads the inputs and writes only scratch:"]
        below += [textwrap.indent(finding.sql, "  ")]
    return "\n".join(lines + [textwrap.indent(text, " " * 9) for text in below if text])
