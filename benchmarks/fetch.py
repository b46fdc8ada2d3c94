"""What fetching rows costs, beside each client library's own fastest way.

    python benchmarks/fetch.py [--rows N] [ENGINE ...]

The servers are the tests' own, on loopback, in this process. Each fetch runs in a process of its own, and
the best of three counts. The servers are slow, which flatters any ratio of elapsed times, so the client's
CPU time is given too. Times are for the larger size. Memory is the client process's peak, on Linux.
"""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.update(LOOPBACK_SECRET="dummy", DATABRICKS_CONFIG_FILE=os.devnull)

ENGINES = ("snowflake", "redshift", "databricks", "spark")
SLOWER = {"redshift": 10}  # its client makes Python values of every cell
COLUMNS = (
    "CAST(i AS BIGINT) AS id, CAST(i / 7.0 AS DECIMAL(12, 2)) AS amount, CAST(i AS DOUBLE) / 3 AS ratio, "
    "MD5(CAST(i AS VARCHAR(20))) AS name, DATE '2026-01-01' AS born, TIMESTAMP '2026-01-01 02:03:04' AS seen"
)


def own_ways(engine: str, warehouse: Any, sql: str) -> dict[str, Callable[[], int]]:
    """Each gives the number of rows. They use the harness's own connection, so with the same options."""
    if engine == "spark":
        return {"toArrow": lambda: len(warehouse._spark.sql(sql).toArrow())}

    def ran() -> Any:
        (cursor := warehouse._connection.cursor()).execute(sql)
        return cursor

    def in_pages(cursor: Any) -> int:
        return sum(iter(lambda: len(cursor.fetchmany_arrow(100_000)), 0))

    return {
        "snowflake": {
            "fetch_arrow_batches": lambda: sum(map(len, ran().fetch_arrow_batches())),
            "fetch_arrow_all": lambda: len(ran().fetch_arrow_all()),
        },
        "redshift": {"fetchall": lambda: len(ran().fetchall())},
        "databricks": {
            "fetchall_arrow": lambda: len(ran().fetchall_arrow()),
            "fetchmany_arrow": lambda: in_pages(ran()),
        },
    }[engine]


def measure(side: dict[str, Any], sql: str, rows: int, compare: bool) -> dict[str, Any]:
    from harness.certify.running.engines import open_warehouse
    from harness.config.settings import Environment

    role = "target" if side["type"] == "spark" else "source"
    warehouse: Any = open_warehouse(getattr(Environment(**{role: side}), role), "")

    def timed(fetch: Callable[[], int]) -> tuple[float, float]:
        elapsed, cpu = time.perf_counter(), time.process_time()
        assert fetch() == rows
        return time.perf_counter() - elapsed, time.process_time() - cpu

    ways = {"harness": lambda: sum(map(len, warehouse.read(sql)))}
    timed(ways["harness"])
    # getrusage would give the peak of the process that started this one.
    megabytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    ways |= own_ways(side["type"], warehouse, sql)
    rounds = [{name: timed(fetch) for name, fetch in ways.items()} for _ in range(3 * compare)]
    warehouse.close()
    best = {name: [min(one[name][at] for one in rounds) for at in (0, 1)] for name in ways if rounds}
    return {"megabytes": megabytes, "best": best}


def serve(engine: str, sizes: list[int], stack: ExitStack) -> Iterator[tuple[dict[str, Any], str]]:
    """For each size, a side's settings and the query."""
    import duckdb

    from harness.warehouses.embedded.target.server import URL_VARIABLE, shared_server
    from tests.postgres_fixtures import running_postgres
    from tests.warehouses.live import databricks_server, estate, redshift_server, snowflake_server

    if engine == "spark":
        shared_server().wait()
        os.environ[URL_VARIABLE] = shared_server().url
        side = {"type": "spark", "url": f"${{{URL_VARIABLE}}}"}
        columns = COLUMNS.replace("VARCHAR(20)", "STRING")
        yield from ((side, f"SELECT {columns} FROM range({size}) AS t (i)") for size in sizes)
        return
    server = stack.enter_context(
        redshift_server.RedshiftServer(stack.enter_context(running_postgres()))
        if engine == "redshift"
        else snowflake_server.SnowflakeServer()
        if engine == "snowflake"
        else databricks_server.DatabricksServer(shared_server())
    )
    server.page_rows = 50_000
    production = (
        None if engine == "databricks" else stack.enter_context(estate.production_on(server, ["bench"]))
    )
    for size in sizes:
        query = f"SELECT {COLUMNS} FROM generate_series(1, {size}) AS t (i)"
        if engine == "redshift":
            production.run(f"CREATE TABLE bench.t{size} AS {query.replace('DOUBLE', 'FLOAT8')}")
        elif engine == "snowflake":
            production.run(f"CREATE TABLE bench.t{size} AS {query.replace('generate_series(1, ', 'range(')}")
        else:
            server.prepared[f"SELECT * FROM bench.t{size}"] = duckdb.sql(query).to_arrow_table()
        yield server.side, f"SELECT * FROM bench.t{size}"


def in_a_process(*given: object) -> dict[str, Any]:
    command = [sys.executable, __file__, "--measure", json.dumps(given)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=ENGINES)
    parser.add_argument("--rows", type=int, default=1_000_000, help="Redshift takes a tenth of them")
    parser.add_argument("--measure", help="used by the benchmark itself")
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(*json.loads(arguments.measure))))
        return
    print("| Engine | Rows | The client's fastest | Elapsed | Client CPU | Memory at a tenth | Memory |")
    print("|---|---:|---|---:|---:|---:|---:|")
    for engine in arguments.engines:
        sizes = [arguments.rows // SLOWER.get(engine, 1) // part for part in (10, 1)]
        with ExitStack() as stack:
            served = zip(serve(engine, sizes, stack), sizes, strict=True)
            small, large = (in_a_process(*given, size, size == sizes[1]) for given, size in served)
        ours = large["best"].pop("harness")
        name, theirs = min(large["best"].items(), key=lambda way: way[1][0])
        least_cpu = min(cpu for _, cpu in large["best"].values())
        print(
            f"| {engine} | {sizes[1]:,} | `{name}`, {theirs[0]:.2f} s | {ours[0] / theirs[0]:.2f}x | "
            f"{ours[1] / least_cpu:.2f}x | {small['megabytes']:.0f} MB | {large['megabytes']:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
