"""How little leaves an engine."""

from datetime import timedelta

import pytest
import sqlglot

import harness
from harness.model.interrupts import time_limit
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.reconcile import WarehouseTable
from tests.reconcile.engines import DuckWarehouse, PostgresWarehouse, SparkWarehouse

ROWS = 20_000
TABLE = (
    "SELECT i AS id, ((i - 50) / 100)::DECIMAL(12, 2) AS amount, nullif('é|' || i % 9, 'é|0') AS name, "
    "i % 2 = 0 AS flag, DATE '0001-01-01' + (i * 180)::INT AS day, encode(i::TEXT) AS bytes, "
    "TIMESTAMP '1969-12-31 23:59:59.99' + to_microseconds(i) AS clock, clock::TIMESTAMPTZ AS instant "
    f"FROM range({ROWS}) t(i)"
)


@pytest.fixture(scope="module")
def whole(parquet):
    return parquet(TABLE)


@pytest.fixture(params=["postgres", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    warehouse = {"postgres": PostgresWarehouse, "spark": SparkWarehouse}[request.param]
    return warehouse(request.getfixturevalue(request.param))


def counts(result):
    return result.rows.missing, result.rows.extra, result.rows.changed


def test_each_engine_gives_the_same_fingerprints(engine, whole, parquet):
    table = engine.table(whole)
    assert harness.compare(whole, table, key="id").matches
    assert engine.queries == 1

    engine.queries = engine.rows_sent = 0
    duck = DuckWarehouse()
    changed = duck.table(parquet(f"SELECT * REPLACE (flag <> (id = 7) AS flag) FROM ({TABLE}) WHERE id <> 9"))
    result = harness.compare(table, changed, key="id")
    assert (counts(result), result.columns, result.rows.source) == ((1, 0, 1), {"flag": 1}, ROWS)
    assert max(engine.queries, duck.queries) <= 3
    assert max(engine.rows_sent, duck.rows_sent) < ROWS * 0.02


@pytest.mark.spark
def test_spark_and_postgres_agree(spark, postgres, parquet):
    file = parquet(f"{TABLE} LIMIT 600")
    engines = SparkWarehouse(spark), PostgresWarehouse(postgres)
    assert harness.compare(*(engine.table(file) for engine in engines)).matches
    assert [engine.rows_sent for engine in engines] == [2, 2]


def test_only_the_column_that_differs_everywhere_travels(whole, parquet):
    duck = DuckWarehouse()
    target = parquet(
        f"SELECT * REPLACE (amount + 0.01 AS amount, flag <> (id = 7) AS flag) FROM ({TABLE}) WHERE id > 0"
    )
    result = harness.compare(duck.table(whole), target, key="id")
    assert (counts(result), result.columns) == ((1, 0, ROWS - 1), {"amount": ROWS - 1, "flag": 1})
    assert (result.key, duck.queries) == (("id",), 3)
    assert duck.cells_sent < ROWS * 3.5  # the key, the column, and one hash for the other six


def test_when_everything_differs_it_streams_at_once(whole, parquet):
    duck = DuckWarehouse()
    result = harness.compare(
        duck.table(whole), parquet(f"SELECT * REPLACE (id + {ROWS} AS id) FROM ({TABLE})")
    )
    assert (counts(result), duck.queries) == ((ROWS, ROWS, 0), 2)


def test_a_streamed_column_stays_with_its_row(parquet):
    query = "SELECT i // 2 AS id, i AS exact, xor(i, {})::DOUBLE AS float FROM range(2000) t(i)"
    source = DuckWarehouse().table(parquet(query.format(0)))
    assert harness.compare(source, parquet(query.format(1)), key="id").columns == {"float": 2000}


def test_a_key_is_suggested_only_if_it_is_unique_in_the_whole_table(parquet):
    query = "SELECT i % 4000 AS customer_id, i AS n FROM range({}) t(i)"
    duck = DuckWarehouse()
    result = harness.compare(duck.table(parquet(query.format(5000))), parquet(query.format(4999)))
    assert (result.suggested_key, duck.queries) == (("n",), 3)


def test_a_fingerprint_that_fails_falls_back_on_the_rows(parquet):
    source = DuckWarehouse().table(parquet("SELECT 1e37::DECIMAL(38, 0) AS v"))
    result = harness.compare(source, parquet("SELECT 1::DECIMAL(38, 10) AS v"))
    assert counts(result) == (1, 1, 0)
    assert any("a fingerprint failed" in notice for notice in result.notices)


def test_rules_reach_the_engine(postgres, parquet, tmp_path):
    (tmp_path / "extract.csv").write_text("id,old,gone\n1,5,x\n2,6,x\n3,0,x\n")
    table = PostgresWarehouse(postgres).table(parquet("FROM (VALUES (1, 5), (2, 7), (3, 1)) t(id, new)"))
    rules = {"key": "id", "rename": {"old": "new"}, "where": "old > 4"}
    result = harness.compare(tmp_path / "extract.csv", table, **rules)
    assert (result.columns, result.rows.target, result.schema) == (
        {"old": 1},
        2,
        ("gone is in the source only.",),
    )


def test_a_time_limit_cancels_the_warehouses_query(whole):
    class Endless(DuckWarehouse):
        def run(self, sql):
            self.cancelled.wait(30)
            raise Problem("cancelled")

    warehouse = Endless()
    with pytest.raises(Problem, match="time limit"), time_limit(timedelta(seconds=1)):
        harness.compare(warehouse.table(whole), whole, key="id")
    assert warehouse.cancelled.is_set()


def test_bad_requests_send_nothing(whole):
    duck = DuckWarehouse()
    with pytest.raises(Problem, match="one SQL condition"):
        harness.compare(duck.table(whole), whole, where="id > 1; id < 5")
    with pytest.raises(Problem, match="no table or view called absent"):
        harness.compare(WarehouseTable(duck, TableName("absent")), whole)
    assert duck.queries == 0


@pytest.mark.parametrize("dialect", ["snowflake", "redshift"])
def test_the_sql_for_cloud_engines_parses(dialect, whole):
    """No account can be reached from here, so their queries are only parsed."""

    class Parsing(DuckWarehouse):
        def run(self, sql):
            parsed.append(sqlglot.parse_one(sql, dialect=dialect))
            raise Problem("not run")

    parsed, warehouse = [], Parsing()
    warehouse.dialect = dialect
    with pytest.raises(Problem, match="not run"):
        harness.compare(warehouse.table(whole), whole, key="id")
    assert [query.key for query in parsed] == ["select", "select"]
    assert parsed[0].find(sqlglot.exp.MD5)
