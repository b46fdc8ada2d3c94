"""Every feature through each of its interfaces: python benchmarks/interfaces.py [PART ...]

Each figure is one whole process, on a small input, a usual one and ten times that, and its exit code and
output are checked. Memory is the peak of the process and its children. Spark is already running, as in a
second run with HARNESS_SPARK_URL, and its memory is not counted; pipeline.py measures its start.
"""

import os
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from estates import ORDERS, name_of, write_estate, write_snapshots
from measuring import measured

from harness.warehouses.embedded.target.server import URL_VARIABLE, shared_server
from tests.evidence.records import save_estate

HARNESS, PYTEST = ("-m", "harness"), ("-m", "pytest", "suites", "-q")
CALL = "import harness, {0}; print(harness.compare({1}, 'b.parquet', key='order_id').rows)"
TABLE = f"SELECT *, md5(order_id::TEXT) AS note FROM ({ORDERS})"


def table(title, sizes, prepare, features):
    """`features` have a name, an interface, their words, their exit code, and text that they must print."""
    results = {feature[:2]: [] for feature in features}
    for size in sizes:
        with TemporaryDirectory() as folder:
            prepare(Path(folder), size)
            for name, interface, words, code, text in features:
                done = measured(words, folder)
                assert (done.code, text in done.printed) == (code, True), (name, size, done)
                results[name, interface].append(done)
    print(f"\n| {title} | Through | {' | '.join(f'{size:,}' for size in sizes)} | Last step |")
    print("|---" * (len(sizes) + 3) + "|")
    for (name, interface), runs in results.items():
        cells = " | ".join(f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB" for run in runs)
        print(f"| {name} | {interface} | {cells} | {runs[-1].seconds / runs[-2].seconds:.1f}x |", flush=True)


def files():
    def prepare(folder, rows):
        query = TABLE.format(rows=rows)
        for suffix in ("parquet", "csv", "jsonl"):
            duckdb.execute(f"COPY ({query}) TO '{folder}/a.{suffix}'")
        changed = f"SELECT * REPLACE (quantity + (order_id % 1000 = 7)::INT AS quantity) FROM ({query})"
        for suffix in ("parquet", "csv"):
            duckdb.execute(f"COPY ({changed} ORDER BY note) TO '{folder}/b.{suffix}'")

    def command(name, *words):
        return name, "Command", (*HARNESS, "compare", *words, "--key=order_id"), 1, "0 missing, 0 extra"

    def call(name, library, side):
        return name, "Python call", ("-c", CALL.format(library, side)), 0, "missing=0, extra=0"

    features = [
        command("Parquet", "a.parquet", "b.parquet"),
        call("Parquet", "os", "'a.parquet'"),
        command("With a tolerance", "a.parquet", "b.parquet", "--tolerance=unit_price=0.01"),
        command("With `--differences`", "a.parquet", "b.parquet", "--differences=out.csv"),
        command("CSV against Parquet", "a.csv", "b.parquet"),
        command("CSV against CSV", "a.csv", "b.csv"),
        command("JSON Lines", "a.jsonl", "b.parquet"),
        call("An Arrow table", "pyarrow.parquet", "pyarrow.parquet.read_table('a.parquet')"),
        call("A Polars frame", "polars", "polars.read_parquet('a.parquet')"),
        call("A pandas frame", "pandas", "pandas.read_parquet('a.parquet')"),
    ]
    table("Comparing; rows", (100, 200_000, 2_000_000), prepare, features)


def excel():
    def prepare(folder, rows):
        found = duckdb.sql(TABLE.format(rows=rows))
        found.write_parquet(str(folder / "b.parquet"))
        found.df().to_excel(folder / "a.xlsx", index=False)

    words = (*HARNESS, "compare", "a.xlsx", "b.parquet")
    table("Comparing; rows", (100, 20_000, 200_000), prepare, [("Excel", "Command", words, 0, "match")])


def pipeline():
    def prepare(folder, rows):
        write_estate(folder, 2, rows)
        write_snapshots(folder, 2, rows)
        faulty = folder / "databricks" / f"{name_of(1)}.sql"
        faulty.write_text(
            faulty.read_text().replace("o.quantity * o.unit_price", "round(o.quantity * o.unit_price)")
        )

    one, passes = f"--pipeline={name_of(0)}", "equivalent (rehearsal)"
    built = ("calibrate", one, "--built=snapshots/source")
    features = [
        ("A pass", "pytest", (*PYTEST, one), 0, passes),
        ("A pass", "`nightly --run`", (*HARNESS, "nightly", "--run", one), 0, "1 equivalent"),
        ("A failure, diagnosed", "pytest", (*PYTEST, f"--pipeline={name_of(1)}"), 1, "Why:"),
        ("`--probe`", "pytest", (*PYTEST, one, "--probe"), 0, passes),
        ("`--data-docs`", "pytest", (*PYTEST, one, "--data-docs"), 0, passes),
        (
            "The original alone",
            "`run`",
            (*HARNESS, "run", "exports", "--job=load_0000", "--data=data"),
            0,
            "success",
        ),
        ("Calibration", "`calibrate`", (*HARNESS, *built), 0, "equivalent"),
        ("`--stress`, which finds a fault", "pytest", (*PYTEST, one, "--stress"), 1, "On generated input"),
    ]
    _start_spark()
    table("One pipeline; rows", (100, 100_000, 1_000_000), prepare, features)


def pipelines():
    features = [
        ("Running all", "pytest", PYTEST, 0, "passed"),
        ("Running all", "pytest `-n 2`", (*PYTEST, "-n", "2"), 0, "passed"),
        ("Running all", "`nightly --run`", (*HARNESS, "nightly", "--run"), 0, "equivalent"),
    ]
    _start_spark()
    table("Pipelines of 1,000 rows", (1, 5, 50), write_estate, features)


def estate():
    def prepare(folder, count):
        write_estate(folder, count)
        write_snapshots(folder, count, 1_000, one_different_in=1)

    def command(name, text, *words):
        return name, f"`{words[0]}`", (*HARNESS, *words), 0, text

    start = "import os, sys; from harness.cli import main; os.mkdir('new'); os.chdir('new'); sys.exit(main())"
    init = ("-c", start, "init", "--matillion=../exports", "--converted=../databricks")
    features = [
        command("The inventory", "load_0000", "inventory", "exports"),
        command("SQL", "compiled", "sql", "exports"),
        command("Suites", "gx", "checks"),
        ("Setting up", "`init`", init, 0, "pipeline"),
        ("Collecting", "pytest", (*PYTEST, "--collect-only"), 0, "tests collected"),
        ("Collecting again", "pytest", (*PYTEST, "--collect-only"), 0, "tests collected"),
        command("Observing", "equivalent", "nightly", "--observe"),
    ]
    table("An estate; pipelines", (3, 30, 300), prepare, features)


def evidence():
    def command(name, code, text):
        return f"`{name}`", "Command", (*HARNESS, name, "--evidence=evidence"), code, text

    def prepare(folder, count):
        save_estate(folder / "evidence", count, 30)

    features = [command("report", 1, "Report"), command("history", 0, ""), command("verify", 0, "records")]
    table("30 nights of records; pipelines", (10, 30, 300), prepare, [*features, command("signoff", 1, "")])


def _start_spark():
    server = shared_server()
    server.wait()
    os.environ[URL_VARIABLE] = server.url
    with TemporaryDirectory() as folder:
        assert not measured(PYTEST, write_estate(Path(folder), 3)).code  # Its first queries are slow.


PARTS = {part.__name__: part for part in (files, excel, estate, evidence, pipeline, pipelines)}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    for chosen in parser.parse_args().parts or PARTS:
        PARTS[chosen]()
