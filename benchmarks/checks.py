"""A table's suite beside one hand-written query for the same figures: python benchmarks/checks.py [--rows N]

Each pair runs on one engine, in turn, after a first round that is not timed. Importing Great Expectations is
left out: a run does that once, while Spark starts.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import duckdb

from harness.checks import Subject, validate
from harness.model.checks import Action, Check, CheckKind, Threshold
from harness.model.names import TableName
from harness.model.problems import Location
from harness.warehouses.embedded import open_embedded

ROWS = """SELECT hash(i) // 2 AS id, hash(i, 1) % 50000 AS customer,
    (i % 99999 / 100)::DECIMAL(12, 2) AS amount,
    ['NEW', 'PAID', 'SENT'][1 + i % 3] AS status FROM range({}) AS numbers(i)"""
SUITE = [
    Check(kind, Location(), Action.DROPS, "", columns, threshold)
    for kind, columns, threshold in (
        (CheckKind.ROW_COUNT, (), Threshold(minimum=1000)),
        (CheckKind.NOT_NULL, ("id",), None),
        (CheckKind.NOT_NULL, ("customer",), None),
        (CheckKind.UNIQUE, ("id",), None),
        (CheckKind.RULE, ("amount",), Threshold(0, 1000)),
        (CheckKind.RULE, ("status",), Threshold(allowed=("NEW", "PAID", "SENT"))),
    )
]
BY_HAND = """SELECT count(*) AS n, count(id) AS ids, count(customer) AS customers, count(DISTINCT id) AS keys,
    count_if(amount NOT BETWEEN 0 AND 1000) AS amounts,
    count_if(status NOT IN ('NEW', 'PAID', 'SENT')) AS states FROM {}"""


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(engine, subject, by_hand):
    def suite():
        assert all(result.passed for result in validate(SUITE, subject))

    rounds = [(seconds(suite), seconds(by_hand)) for _ in range(4)]
    ours, theirs = map(median, zip(*rounds[1:], strict=True))
    print(f"| {engine} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} | at most 2 |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    rows = ROWS.format(parser.parse_args().rows)
    table = TableName("orders", "bench_checks")
    print("| engine | suite of six | by hand | ratio | target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, closing(open_embedded("databricks")) as spark:
        file = Path(folder, "orders.parquet")
        signed = "id::BIGINT AS id, customer::BIGINT AS customer"
        duckdb.sql(f"COPY (SELECT * REPLACE ({signed}) FROM ({rows})) TO '{file}'")
        query = BY_HAND.format(f"'{file}'")
        compare(
            "Parquet, as in a rehearsal", Subject(spark, table, file), lambda: duckdb.sql(query).fetchall()
        )
        spark.create_schema(table.schema)
        try:
            spark.load(table, file)
            compare("Spark", Subject(spark, table), lambda: spark.query(BY_HAND.format(table)).read_all())
        finally:
            spark.drop_schema(table.schema)


if __name__ == "__main__":
    main()
