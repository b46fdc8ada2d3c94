"""How often a dialect's trap gets its right cause: python benchmarks/causes.py [CASES] [--only GLOB]

Each case becomes two pipelines. Their original is a SQL Script that makes a table of the case's query; one
has the naive conversion, and the other the correct one. CASES is ../shared/cases/dialects.jsonl unless given.
benchmarks/more_dialects.yaml holds other cases of the same families, with naive conversions only.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path

import yaml

from harness.certify.certify import certify
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration
from harness.report.diagnosis import cause_names, render

CASES = Path(__file__).parents[2] / "shared/cases/dialects.jsonl"
_AS_SPARK = {"NUMBER(": "DECIMAL(", "FLOAT64": "DOUBLE", "DOUBLE PRECISION": "DOUBLE", "INT64": "BIGINT"}


def read_cases(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    return [
        spelt_out(f"{cause}-{number}", cause, *case)
        for cause, cases in yaml.safe_load(path.read_bytes()).items()
        for number, case in enumerate(cases, 1)
    ]


def spelt_out(name, cause, dialect, columns, rows, original, naive=None):
    """A short case gives a select list and what follows FROM t, apart by a semicolon."""

    def query(text, values):
        items, _, clauses = text.partition(";")
        named = (zip(columns.split(), row.split(" ; "), strict=True) for row in values)
        selects = (
            f"SELECT {n} AS id, " + ", ".join(f"{v} AS {c}" for c, v in row) for n, row in enumerate(named, 1)
        )
        return f"WITH t AS ({' UNION ALL '.join(selects)}) SELECT {items} FROM t{clauses}"

    theirs = rows
    for old, new in (_AS_SPARK | ({"TIMESTAMP)": "TIMESTAMP_NTZ)"} if dialect != "bigquery" else {})).items():
        theirs = [row.replace(old, new) for row in theirs]
    sides = {"source_sql": query(original, rows), "naive_sql": query(naive or original, theirs)}
    return {"name": name, "cause": cause, "dialect": dialect, **sides}


def run(case, conversion):
    script = {
        "type": "sql-executor",
        "parameters": {"sqlScript": f"CREATE TABLE result AS {case['source_sql']}"},
    }
    start = {"type": "start", "transitions": {"unconditional": ["Script"]}}
    job = {
        "type": "orchestration",
        "version": "1.0",
        "pipeline": {"components": {"Start": start, "Script": script}},
    }
    files = {
        "exports/job.orch.yaml": yaml.safe_dump(job),
        "configs/harness.yaml": f"matillion: exports\ndialect: {case['dialect']}\n",
        "configs/pipelines/case.yaml": "original: job\nconverted: case.sql\n",
        "case.sql": f"CREATE TABLE result AS {case[conversion]}",
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, "utf-8")
        return certify(Planner(Configuration(Path.cwd())).plan("case"), Path(folder), keep_rows=False).record


def differs(case, record):
    """By the case's own account where it has one."""
    if "source_rows" not in case and "source_error" not in case:
        return record.verdict == "different"
    return case.get("naive_rows") != case.get("source_rows")


def measure(case, tallies, show):
    record = run(case, "naive_sql")
    outputs = [output for output in record.judgement.outputs if output.diagnosis]
    names = [name for output in outputs for name in cause_names(output.diagnosis)]
    fixes = [cause.fix for output in outputs for cause in output.diagnosis.causes]
    if differs(case, record):
        tallies["naive conversions that are `different`"].append(record.verdict == "different")
        tallies["with the right cause"].append(case["cause"] in names)
        tallies["with the right cause and no other"].append(names == [case["cause"]])
        tallies["with a fix that a run confirmed"].append(any(fix and fix.confirmed for fix in fixes))
    if not differs(case, record) or names != [case["cause"]]:
        print(f"{case['name']}: {record.verdict}, {names or 'no cause'}", file=sys.stderr)
    if show:
        for said in (
            *(one.text for one in record.judgement.reasons),
            *(render(one.diagnosis) for one in outputs),
        ):
            print(f"{case['name']}: {said}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="?", type=Path, default=CASES)
    parser.add_argument("--only", action="append", help="a glob for the names of cases; repeats")
    parser.add_argument(
        "--conversions", nargs="+", choices=["naive", "correct"], default=["naive", "correct"]
    )
    parser.add_argument("--show", action="store_true", help="print each diagnosis")
    options = parser.parse_args()
    tallies = defaultdict(list)
    for case in read_cases(options.cases):
        if not any(fnmatch(case["name"], pattern) for pattern in options.only or ["*"]):
            continue
        if "naive" in options.conversions:
            measure(case, tallies, options.show)
        # Where the original itself fails, both sides failing proves nothing.
        if "correct" in options.conversions and "correct_sql" in case and not case.get("source_error"):
            verdict = run(case, "correct_sql").verdict
            tallies["correct conversions that are `equivalent`"].append(verdict == "equivalent")
            if verdict != "equivalent":
                print(f"{case['name']}: the correct conversion is {verdict}", file=sys.stderr)
    print("| measure | cases | share |\n|---|---|---|")
    for title, results in tallies.items():
        print(f"| {title} | {sum(results)} of {len(results)} | {sum(results) / len(results):.0%} |")


if __name__ == "__main__":
    main()
