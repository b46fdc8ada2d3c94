"""What a diagnosis costs: python benchmarks/diagnosis.py [--rounds N] [--rows N ...] [--cold]

A pipeline is certified in this process, on a Spark that is already warm, which is the hardest case for the
ratio: nothing of Spark's start is counted. The time inside `diagnosed` is set against the rest of the same
run, and so is the time spent on asking whether the original can repeat itself.
--cold adds a whole pytest process.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path
from statistics import median

import duckdb

from harness.certify import certify as certifying
from harness.certify.judging import judge as judging
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration

ROOT = Path(__file__).parents[1]
SPENT = Counter()
EDITS = {
    "customer_tiers": None,
    "carriers": ("carriers/01_deliveries.sql", "WHERE delivered_at IS NOT NULL", ""),
    "product_demand": ("product_demand.py", ".distinct()", ""),
}


def timed(module, name):
    function = getattr(module, name)

    def wrapper(*arguments):
        started = time.perf_counter()
        result = function(*arguments)
        SPENT[name] += time.perf_counter() - started
        return result

    setattr(module, name, wrapper)


def measure(pipeline, rounds):
    """The median run without the diagnosis, the diagnosis, and the question of repeatability."""
    taken = []
    for _ in range(rounds + 1):
        SPENT.clear()
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as work:
            plan = Planner(Configuration(Path.cwd())).plan(pipeline)
            verdict = certifying.certify(plan, Path(work), keep_rows=False).record.verdict
        rest = time.perf_counter() - started - SPENT["diagnosed"]
        taken.append((rest, SPENT["diagnosed"], SPENT["in_view_of_chance"]))
    return verdict, *map(median, zip(*taken[1:], strict=True))


def row(title, verdict, rest, diagnosis, chance):
    ratio = (rest + diagnosis) / rest
    print(
        f"| {title} | {verdict} | {rest:.2f} s | {diagnosis:.2f} s | {ratio:.2f} | {chance:.2f} s |",
        flush=True,
    )


def grow(customers):
    Path("examples/data/raw/customers.csv").unlink(missing_ok=True)
    day = "DATE '2023-01-01' + (hash(n) % 1000)::INT"
    duckdb.execute(
        f"COPY (SELECT n AS CUSTOMER_ID, {day} AS JOINED_ON FROM range({customers}) t(n)) "
        "TO 'examples/data/raw/customers.parquet';"
        "COPY (SELECT n // 2 AS CUSTOMER_ID, 'tier ' || n % 3 AS TIER, "
        f"if(n % 100 = 0, NULL, DATE '2023-01-01' + (n % 1000)::INT) AS CHANGED_ON "
        f"FROM range({2 * customers}) t(n)) "
        "TO 'examples/data/raw/tier_changes.parquet'"
    )


def cold():
    """In a process of its own, which reports its time in `diagnosed` as it ends."""
    environment = {name: value for name, value in os.environ.items() if name != "HARNESS_SPARK_URL"}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, __file__, "--pytest"], env=environment, capture_output=True, text=True
    )
    diagnosis, chance = map(float, done.stdout.split()[-2:])
    row(
        "`pytest --pipeline=customer_tiers`, cold",
        "different",
        time.perf_counter() - started - diagnosis,
        diagnosis,
        chance,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--pytest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    timed(certifying, "diagnosed")
    timed(judging, "in_view_of_chance")
    if options.pytest:
        import pytest

        pytest.main(["suites", "--pipeline=customer_tiers"])
        return print(SPENT["diagnosed"], SPENT["in_view_of_chance"])
    print(
        "| run | verdict | without diagnosis | diagnosis | ratio | of the run, repeatability |"
        "\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in ("configs", "examples", "suites"):
            shutil.copytree(ROOT / part, part)
        shutil.copy(ROOT / "conftest.py", ".")
        if options.cold:
            cold()
        row("`carriers`, correct", *measure("carriers", options.rounds))
        for pipeline, edit in EDITS.items():
            if edit:
                file = Path("examples/databricks", edit[0])
                file.write_text(file.read_text("utf-8").replace(*edit[1:]), "utf-8")
            row(f"`{pipeline}`, faulty", *measure(pipeline, options.rounds))
        for customers in options.rows:
            grow(customers)
            row(f"`customer_tiers`, {customers:,} rows", *measure("customer_tiers", 1))
    return None


if __name__ == "__main__":
    main()
