"""The speed of `harness compare`, beside what people use instead.

    python benchmarks/compare.py [PART ...]

Every figure is a whole process, from start to exit: the best of three runs, or one run where it takes over
50 s. Each run's answer is checked. The main table is TPC-H `lineitem` from tpchgen-cli; its target is
shuffled, and is equal, lacks 0.002% of the rows and has 0.01% changed, or differs in one column of every
row. Data is made on first use, in benchmarks/data (10 GB with the `scale` part).
"""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE / "data" / "compare"
KEY = "l_orderkey,l_linenumber"
LONG_RUN = 50  # seconds

# Each has a unique `id` and a decimal `amount`.
SHAPES = {
    "wide (300,000 rows, 302 columns)": (
        300_000,
        ", ".join(f"(hash(i, {n}) % 1000)::INT c{n}" for n in range(300)),
    ),
    "text-heavy (1 million rows of 800 bytes)": (
        1_000_000,
        ", ".join(
            f"concat_ws(' ', {', '.join(f'md5((i * 99 + {n}{m})::TEXT)' for m in range(6))}) t{n}"
            for n in range(4)
        ),
    ),
    "nested (2 million rows)": (
        2_000_000,
        "range(i % 5) AS list, {'a': i % 97, 'b': 'x' || i % 1000} AS struct, "
        "MAP {'k': i % 7, 'l': 1} AS map",
    ),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    answer: dict

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*words: object) -> Run:
    runs: list[Run] = []
    while len(runs) < 3 and not any(done.seconds > LONG_RUN for done in runs):
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        runs.append(Run(time.perf_counter() - started, usage.ru_maxrss / 1024, json.loads(output)))
    return min(runs, key=lambda done: done.seconds)


def ours(source: Path, target: Path, key: str) -> Run:
    done = run("-m", "harness", "compare", source, target, "--key", key, "--json")
    return Run(done.seconds, done.megabytes, done.answer["rows"])


def peer(name: str, source: Path, target: Path, key: str) -> Run:
    return run(HERE / "compare_peers.py", name, source, target, key)


def report(work: str, mine: Run, other: Run, name: str, target: str) -> None:
    for count in ("missing", "extra", "changed"):
        assert mine.answer[count] == other.answer[count], (work, mine.answer, other.answer)
    row(work, mine, f"{name}: {other}", f"{other.seconds / mine.seconds:.2f}x", target)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def made(name: str, query: str) -> Path:
    path = DATA / f"{name}.parquet"
    if not path.exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        settings = (
            f"SET memory_limit = '6GB'; SET temp_directory = '{DATA}/spill'; SET enable_progress_bar = false"
        )
        script = "import duckdb, sys; duckdb.execute(sys.argv[1])"
        copy = f"{settings}; COPY ({query}) TO '{path}.part' (FORMAT parquet)"
        subprocess.run([sys.executable, "-c", script, copy], check=True)
        Path(f"{path}.part").rename(path)
    return path


def variant(source: Path, how: str, key: str = KEY, column: str = "l_extendedprice") -> Path:
    chance = f"hash(hash({key}))"
    changed = {"equal": "false", "few": f"{chance} % 10000 = 1", "every": "true"}[how]
    kept = f"{chance} % 50000 <> 0" if how == "few" else "true"
    value = f"({column} + CASE WHEN {changed} THEN 0.01 ELSE 0 END)::DECIMAL(15, 2) AS {column}"
    if how == "equal":
        return made(f"{source.stem}-equal", f"FROM '{source}' ORDER BY hash({chance})")
    shuffled = variant(source, "equal", key, column)
    return made(f"{source.stem}-{how}", f"SELECT * REPLACE ({value}) FROM '{shuffled}' WHERE {kept}")


def lineitem(scale: int) -> Path:
    path = DATA / f"lineitem{scale}.parquet"
    if not path.exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run(
            [generator, "parquet", f"-s{scale}", "--tables=lineitem", "--output-dir", DATA], check=True
        )
        (DATA / "lineitem.parquet").rename(path)
    return path


CHANGES = {"equal": "equal", "few": "0.01% of rows differ", "every": "one column differs in every row"}


def local() -> None:
    for how, target in (("equal", "2.5x"), ("few", "2x"), ("every", "1x")):
        sides = lineitem(1), variant(lineitem(1), how), KEY
        report(
            f"6 million rows, {CHANGES[how]}",
            ours(*sides),
            peer("duckdb_join", *sides),
            "DuckDB join",
            target,
        )


def datacompy() -> None:
    sides = lineitem(1), variant(lineitem(1), "few"), KEY
    other = peer("datacompy_polars", *sides)
    report(f"6 million rows, {CHANGES['few']}", ours(*sides), other, "datacompy on Polars", "25x")


def scale() -> None:
    for how, work in CHANGES.items():
        small, large = (ours(lineitem(size), variant(lineitem(size), how), KEY) for size in (1, 10))
        expected = {"equal": (0, 0), "few": (0.00009, 0.00011), "every": (1, 1)}[how]
        assert expected[0] <= large.answer["changed"] / large.answer["source"] <= expected[1], large.answer
        ratio = f"{large.seconds / small.seconds:.1f} times as long"
        row(f"60 million rows, {work}", large, f"6 million: {small}", ratio, "12 times at most, under 1 GB")


def shapes() -> None:
    for work, (rows, columns) in SHAPES.items():
        query = f"SELECT i AS id, (i % 9999)::DECIMAL(15, 2) AS amount, {columns} FROM range({rows}) t(i)"
        source = made(work.split()[0], query)
        sides = source, variant(source, "few", "id", "amount"), "id"
        report(f"{work}, 0.01% differ", ours(*sides), peer("duckdb_join", *sides), "DuckDB join", "")
    sides = lineitem(1), variant(lineitem(1), "few"), ""
    report(
        "6 million rows with no key, 0.01% differ",
        ours(*sides),
        peer("duckdb_except", *sides),
        "EXCEPT ALL",
        "",
    )


def small() -> None:
    source = made("hundred", f"FROM '{lineitem(1)}' LIMIT 100")
    bare = run("-c", "import duckdb; print('{}')")
    for how in ("equal", "every"):
        mine = ours(source, variant(source, how), KEY)
        more = f"{mine.seconds - bare.seconds:.2f} s more"
        row(f"100 rows, {CHANGES[how]}", mine, f"import duckdb: {bare}", more, "0.3 s more at most")


def pushdown() -> None:
    done = peer("harness_pushed_down", lineitem(1), variant(lineitem(1), "few"), KEY)
    sent = f"{done.answer['share_sent']:.2%} of rows leave, in {done.answer['queries']} queries"
    row(f"pushed down between two DuckDBs, {CHANGES['few']}", done, "", sent, "under 2%, 3 at most")


def spark(other: str = "spark_join", name: str = "Spark join", target: str = "1x") -> None:
    sides = lineitem(1), variant(lineitem(1), "few"), KEY
    report(f"on Spark, {CHANGES['few']}", peer("harness_on_spark", *sides), peer(other, *sides), name, target)


def datacompy_spark() -> None:
    spark("datacompy_spark", "datacompy on Spark", "10x")


PARTS = {
    part.__name__: part for part in (local, small, shapes, datacompy, scale, pushdown, spark, datacompy_spark)
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    chosen = [PARTS[name] for name in parser.parse_args().parts or PARTS]
    DATA.mkdir(parents=True, exist_ok=True)
    row("work", "harness", "beside", "result", "target")
    row(*["---"] * 5)
    for part in chosen:
        part()
