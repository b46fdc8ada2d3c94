"""Whatever the service does, the harness gets all the rows or says that it did not."""

import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.certify.running.engines import open_warehouse
from harness.config.settings import Environment
from harness.model.problems import CannotRun
from harness.sql.parse import fold

DATABRICKS = pytest.param("databricks", marks=pytest.mark.spark)
ENGINES = ["snowflake", "redshift", DATABRICKS]
ROWS = 250


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("harness.warehouses.live.base.PAUSES", (0, 0))


@pytest.fixture
def filled(bench_on, tmp_path):
    def fill(engine):
        bench = bench_on(engine)
        pq.write_table(pa.table({fold("id", engine): range(ROWS)}), tmp_path / "t.parquet")
        bench.warehouse.load(bench.table("t"), tmp_path / "t.parquet")
        return bench

    return fill


def fetching(engine):
    return "^FETCH" if engine == "redshift" else r"SELECT (\*|`id`) FROM [`\"]"


@pytest.mark.parametrize(
    ("engine", "fault"),
    [
        ("snowflake", "drop"),
        ("snowflake", "expire"),
        ("snowflake", "throttle"),
        ("redshift", "drop"),
        *(
            pytest.param("databricks", fault, marks=pytest.mark.spark)
            for fault in ("drop", "expire", "throttle")
        ),
    ],
)
def test_a_read_outlasts_a_passing_fault(filled, engine, fault, tmp_path):
    bench = filled(engine)
    injected = bench.server.inject(fault, "COUNT" if engine == "databricks" else fetching(engine))
    bench.warehouse.export(bench.table("t"), tmp_path / "out")
    assert (injected.times, len(pq.read_table(tmp_path / "out"))) == (0, ROWS)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_reply_that_ends_early_is_no_smaller_table(filled, engine, tmp_path):
    bench = filled(engine)
    bench.server.inject("short", fetching(engine))
    with pytest.raises(CannotRun, match=r"sent 2(00|49) of"):
        bench.warehouse.export(bench.table("t"), tmp_path / "out")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_write_whose_reply_is_lost_is_never_applied_twice(bench_on, engine):
    bench = bench_on(engine)
    bench.run("CREATE TABLE $s.t (id INT)")
    bench.server.inject("drop", "INSERT INTO")
    if engine == "snowflake":  # its client asks again under the same request id
        bench.run("INSERT INTO $s.t VALUES (1)")
    else:
        with pytest.raises(CannotRun, match="connection"):
            bench.run("INSERT INTO $s.t VALUES (1)")
    assert bench.rows("SELECT id FROM $s.t") == [(1,)]


def test_a_job_does_not_go_on_without_its_transaction(bench_on):
    bench = bench_on("redshift")
    bench.run("CREATE TABLE $s.t (id INT)", "BEGIN", "INSERT INTO $s.t VALUES (1)")
    bench.server.inject("drop", "UPDATE")
    with pytest.raises(CannotRun):
        bench.run("UPDATE $s.t SET id = 2")
    with pytest.raises(CannotRun, match="session on Redshift was lost"):
        bench.run("COMMIT")


def test_reading_inside_a_transaction_does_not_end_it(bench_on):
    bench = bench_on("redshift")
    bench.run("CREATE TABLE $s.t (id INT)", "BEGIN", "INSERT INTO $s.t VALUES (1)")
    assert bench.warehouse.columns(bench.table("absent")) is None
    assert bench.rows("SELECT id FROM $s.t") == [(1,)]
    bench.run("ROLLBACK")
    assert bench.rows("SELECT id FROM $s.t") == []


@pytest.mark.parametrize("engine", ENGINES)
def test_cancelling_stops_the_statement_and_scratch_can_still_be_dropped(bench_on, engine):
    bench = bench_on(engine)
    bench.server.inject("hang", "slow")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(bench.run, "SELECT 1 AS slow")
        assert bench.server.hanging.wait(10)
        bench.warehouse.cancel()
        assert isinstance(running.exception(), CannotRun)
    assert bench.server.cancelled.is_set()
    with pytest.raises(CannotRun, match="interrupted"):
        bench.run("SELECT 1")
    bench.warehouse.drop_schema(bench.schema)
    assert bench.server.sent("^DROP SCHEMA")


@pytest.mark.parametrize("value", ["DATE '12345-01-01'", "DATE '0044-03-15 BC'", "TIMESTAMP 'infinity'"])
def test_a_date_that_cannot_be_held_is_not_taken_for_the_nearest(bench_on, value):
    with pytest.raises(CannotRun, match="cannot hold exactly"):
        bench_on("redshift").rows(f"SELECT {value} AS born")


def test_snowflakes_nanoseconds_are_kept_where_a_column_uses_them(bench_on):
    bench = bench_on("snowflake")
    query = "SELECT TIMESTAMP '2026-01-01' AS coarse, TIMESTAMP '2026-01-01' AS fine"
    bench.server.answers = {r"^SELECT COUNT_IF.*": "SELECT 0 AS c0, 1 AS c1"}  # fakesnow has no nanoseconds
    assert [field.type.unit for field in bench.warehouse.read(query).schema] == ["us", "ns"]


def test_a_time_limit_is_not_the_jobs_failure(bench_on):
    with pytest.raises(CannotRun, match="timeout"):
        bench_on("redshift", timeout_seconds=1).run("SELECT pg_sleep(20)")


@pytest.mark.parametrize("engine", ENGINES)
def test_queries_carry_the_tag_and_the_time_limit(bench_on, engine):
    server = bench_on(engine, timeout_seconds=77).server
    told = {
        "snowflake": lambda: server.logins[-1]["SESSION_PARAMETERS"],
        "redshift": lambda: server.sent("^SET"),
        "databricks": lambda: server.sessions[-1],
    }[engine]()
    assert "migration-harness contract" in str(told)
    assert "77" in str(told)


def test_a_wrong_user_gets_one_message_without_the_password(redshift_server):
    side = Environment(source=redshift_server.side | {"user": "nobody_here"}).source
    with pytest.raises(CannotRun, match="nobody_here") as refusal:
        open_warehouse(side, "redshift")
    assert "dummy-secret" not in str(refusal.value)


def test_a_job_for_another_warehouse_is_not_sent(redshift_server):
    with pytest.raises(CannotRun, match="written for Snowflake"):
        open_warehouse(Environment(source=redshift_server.side).source, "snowflake")


def test_snowflake_takes_the_settings_of_matillions_user(snowflake_server):
    snowflake_server.answers = {"^SHOW PARAMETERS IN USER.*": "SELECT 'WEEK_START' AS key, '7' AS value"}
    own = {"matillion_user": "etl", "settings": {"timezone": "Europe/Paris"}}
    warehouse = open_warehouse(Environment(source=snowflake_server.side | own).source, "snowflake")
    assert warehouse.settings == {"timezone": "Europe/Paris", "week_start": "7"}
    warehouse.execute("ALTER SESSION SET TIMEZONE = 'Asia/Tokyo'")
    assert warehouse.settings["timezone"] == "Asia/Tokyo"
    warehouse.close()


def test_redshifts_bytes_are_not_read_as_text(bench_on):
    query = "SELECT FROM_HEX('6162') AS letters, FROM_HEX('ff00') AS other, FROM_HEX('') AS none"
    assert bench_on("redshift").rows(query) == [(b"ab", b"\xff\x00", b"")]


@pytest.mark.parametrize("first", ["BEGIN", "SELECT 1"])
def test_a_single_redshift_node_is_read_in_small_pages_even_in_a_transaction(bench_on, first):
    bench = bench_on("redshift")
    bench.server.single_node = True
    bench.run(first)
    assert len(bench.rows("SELECT generate_series(1, 2500)")) == 2500
    bench.run("COMMIT")


def test_snowflakes_credit_limit_is_not_the_jobs_failure(bench_on):
    bench = bench_on("snowflake")
    bench.server.inject("quota", "costly")
    with pytest.raises(CannotRun, match="quota"):
        bench.run("SELECT 1 AS costly")


def test_snowflakes_input_formats_stop_neither_a_load_nor_time_travel(bench_on, tmp_path):
    formats = {"date_input_format": "DD/MM/YYYY", "timestamp_input_format": "DD/MM/YYYY HH24:MI"}
    bench, row = bench_on("snowflake", settings=formats), (date(2026, 3, 1), datetime(2026, 3, 1, 2))
    pq.write_table(pa.table({"BORN": row[:1], "SEEN": row[1:]}), tmp_path / "t.parquet")
    bench.warehouse.load(bench.table("t"), tmp_path / "t.parquet")
    assert bench.rows("SELECT * FROM $s.t") == [row]
    assert bench.warehouse.as_of(bench.table("t"), datetime.now(UTC))


@pytest.mark.spark
def test_a_databricks_write_that_ran_out_of_time_is_not_taken_for_done(bench_on):
    bench = bench_on("databricks")
    bench.server.inject("timeout", "INSERT")
    with pytest.raises(CannotRun, match="did not finish"):
        bench.run("INSERT INTO $s.t VALUES (1)")


@pytest.mark.spark
def test_a_statement_that_databricks_hides_is_known_to_be_missing(bench_on):
    bench, now = bench_on("databricks"), datetime.now(UTC)
    bench.server.answers = {"^SELECT statement_text.*": "SELECT '<REDACTED>' statement_text, 's' session_id"}
    assert [one.is_cut for one in bench.warehouse.history("etl", now, now)] == [True]


@pytest.mark.parametrize("url", ["sc://127.0.0.1:{}/;token=${{KEY}}", "sc://127.0.0.1:{}/token=${{KEY}}"])
def test_a_spark_token_is_in_no_message(url, monkeypatch):
    monkeypatch.setenv("KEY", "c2VjcmV0==")
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        side = Environment(target={"type": "spark", "url": url.format(unserved.getsockname()[1])}).target
        with pytest.raises(CannotRun, match="connection" if ";" in url else "not of the form") as refusal:
            open_warehouse(side, "")
    assert "c2VjcmV0" not in str(refusal.value)


def test_options_tell_a_secret_from_a_switch():
    side = Environment(source={"type": "snowflake", "options": {"client_request_mfa_token": "false"}}).source
    assert side.client_options() == {"client_request_mfa_token": False}
    with pytest.raises(ValueError, match="is a secret"):
        Environment(source={"type": "snowflake", "options": {"private_key_passphrase": "written out"}})


def test_a_snowflake_accounts_cap_on_results_makes_no_smaller_table(filled, tmp_path):
    bench = filled("snowflake")
    bench.server.rows_per_resultset = 10
    bench.warehouse.export(bench.table("t"), tmp_path / "out")
    assert len(pq.read_table(tmp_path / "out")) == ROWS


@pytest.mark.parametrize("engine", ["snowflake", "redshift"])
def test_no_session_starts_without_the_settings_of_matillions_user(request, engine):
    server = request.getfixturevalue(f"{engine}_server")
    server.answers = {"^SHOW PARAMETERS IN USER.*": "SELECT * FROM db.public.mistyped"}
    with pytest.raises(CannotRun, match=r"(?i)mistyped"):
        open_warehouse(Environment(source=server.side | {"matillion_user": "mistyped"}).source, engine)
