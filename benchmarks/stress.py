"""How many planted faults --stress catches: python benchmarks/stress.py [--only GLOB] [--resume FILE]

Each fault of faults.yaml goes into its own copy of the example estate. One that the plain run passes is
hidden. The right component is the one that faults.yaml gives, named first by the diagnosis of the first
output that differs. Each correct conversion runs with several seeds, and must pass with all.
"""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import yaml

from harness.certify.certify import certify
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration

ROOT = Path(__file__).parents[1]
# The example has two faults on purpose.
REPAIRS = [
    ("customer_tiers.sql", "changed_on DESC)", "changed_on DESC NULLS FIRST)"),
    (
        "customer_tiers.sql",
        "datediff(MONTH, c.joined_on, CAST(:as_of AS DATE))",
        "(year(CAST(:as_of AS DATE)) - year(c.joined_on)) * 12"
        " + month(CAST(:as_of AS DATE)) - month(c.joined_on)",
    ),
]


def faults():
    for pipeline, files in yaml.safe_load((ROOT / "benchmarks/faults.yaml").read_bytes()).items():
        for file, planted in files.items():
            for name, (component, right, wrong) in planted.items():
                yield f"{pipeline}: {name}", pipeline, component, [(file, right, wrong)], 0


def correct_conversions(seeds):
    for pipeline in Configuration(ROOT).pipeline_files:
        yield from ((f"{pipeline}: correct, seed {seed}", pipeline, "", [], seed) for seed in range(seeds))


def run(pipeline, edits, seed):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in ("configs", "examples"):
            shutil.copytree(ROOT / part, part)
        for name, right, wrong in [*REPAIRS, *edits]:
            file = Path("examples/databricks", name)
            text = file.read_text("utf-8")
            if right not in text:
                sys.exit(f"{file} no longer holds: {right}")
            file.write_text(text.replace(right, wrong, 1), "utf-8")
        plan = Planner(Configuration(Path.cwd())).plan(pipeline)
        changes = {"scenarios": {}, "stress": plan.settings.stress.model_copy(update={"seed": seed})}
        Path("work").mkdir()
        plan = replace(plan, stress=True, settings=plan.settings.model_copy(update=changes))
        return certify(plan, Path("work").absolute(), keep_rows=False).record


def result_of(record):
    judgements = [record.judgement, *(one.judgement for one in record.scenarios)]
    differing = [output for one in judgements for output in one.outputs if output.verdict == "different"]
    named = differing and differing[0].diagnosis and differing[0].diagnosis.component
    stress = record.stress
    findings = stress.findings if stress else ()
    return {
        "verdict": record.verdict,
        "hidden": replace(record, scenarios=()).verdict == "equivalent",
        "named": named.component if named else "",
        "rows": findings[0].count if findings else None,
        "findings": [finding.title for finding in findings],
        "runs": stress.runs if stress else 0,
        "note": stress.note if stress else record.judgement.reasons[0].text,
    }


def share(results, counts):
    done = sum(map(counts, results))
    return f"{done} of {len(results)} ({done / len(results):.0%})" if results else ""


def report(results):
    planted = [one for one in results if one["component"]]
    hidden = [one for one in planted if one["hidden"]]
    print("| faults | caught | right component, of those |\n|---|---|---|")
    visible = [one for one in planted if not one["hidden"]]
    for title, part in (("visible on the example data", visible), ("hidden", hidden), ("all", planted)):
        caught = [one for one in part if one["verdict"] == "different"]
        named = share(caught, lambda one: one["named"] == one["component"])
        print(f"| {title} | {share(part, lambda one: one['verdict'] == 'different')} | {named} |")
    correct = [one for one in results if not one["component"]]
    print(f"\nCorrect conversions failed: {share(correct, lambda one: one['verdict'] != 'equivalent')}")
    if shrunk := [one for one in hidden if one["rows"]]:
        rows, runs = (sorted(one[key] for one in shrunk) for key in ("rows", "runs"))
        print(f"Rows of a finding, without padding: median {rows[len(rows) // 2]}, most {rows[-1]}")
        print(f"Runs of both sides to find and shrink it: median {runs[len(runs) // 2]}, most {runs[-1]}")
    for one in results:
        if one["verdict"] != ("different" if one["component"] else "equivalent"):
            print(f"- {one['name']}: {one['verdict']} {one['findings'] or one['note']}")
        elif one["named"] != one["component"]:
            print(f"- {one['name']}: named '{one['named']}', not '{one['component']}'")
        elif one["note"] and not one["component"]:
            print(f"- {one['name']}: {one['note']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", help="a glob, such as 'orders:*' or '*correct*'; repeats")
    parser.add_argument("--seeds", type=int, default=2, help="for each correct conversion")
    parser.add_argument("--resume", type=Path, help="add results to this file, and skip those that it has")
    options = parser.parse_args()
    kept = options.resume.read_text().splitlines() if options.resume and options.resume.exists() else []
    known = {one["name"]: one for one in map(json.loads, kept)}
    results = []
    for name, pipeline, component, edits, seed in [*faults(), *correct_conversions(options.seeds)]:
        if not any(fnmatch(name, pattern) for pattern in options.only or ["*"]):
            continue
        if name not in known:
            known[name] = {"name": name, "component": component, **result_of(run(pipeline, edits, seed))}
            print(f"{name}: {known[name]['verdict']}", file=sys.stderr)
            if options.resume:
                with options.resume.open("a") as file:
                    print(json.dumps(known[name]), file=file)
        results.append(known[name])
    report(results)


if __name__ == "__main__":
    main()
