"""Observation through the vendors' client libraries, on loopback servers."""

import re
import secrets
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

from harness.certify.running.engines import open_warehouse
from harness.config.settings import Environment
from harness.model.names import TableName
from tests.nightly.conftest import Estate, midday_zone

CUSTOMER = "a-customer-nobody-may-see"
# What a connection may send: queries, and the settings of its own session.
READS = (
    r"(?is)\s*(SELECT|SHOW|DESCRIBE|SET \w+|USE|ALTER SESSION|BEGIN [\w ]+ READ ONLY|ROLLBACK|BEGIN$"
    r"|DECLARE \w+ CURSOR FOR SELECT|FETCH|CLOSE)"
)


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def rows(stamp, wrong_in=0):
    values = f"(1, 'a'), (2, '{CUSTOMER}'), (3, 'c')"
    return (
        f"SELECT id, name, id + CASE WHEN id = {wrong_in} THEN 1 ELSE 0 END AS amount, CURRENT_DATE AS day, "
        f"CAST('{stamp:%Y-%m-%d %H:%M:%S}' AS TIMESTAMP) AS loaded_at FROM (VALUES {values}) AS t (id, name)"
    )


def fill(server, schema, **tables):
    with closing(open_warehouse(Environment(source=server.side).source, "")) as warehouse:
        warehouse.create_schema(schema.upper() if warehouse.dialect == "snowflake" else schema)
        for name, query in tables.items():
            warehouse.execute(f"CREATE TABLE {schema}.{name} AS {query}")
            server.changed[f"{schema}.{name}"] = ago(hours=1)


def run_of(job, name, started, state="SUCCESS"):
    ended = {"end_time": int(started.timestamp() + 600) * 1000} if state else {}
    states = (
        {"life_cycle_state": "TERMINATED", "result_state": state}
        if state
        else {"life_cycle_state": "RUNNING"}
    )
    return {
        "job_id": job,
        "name": name,
        "start_time": int(started.timestamp()) * 1000,
        "state": states,
    } | ended


@pytest.fixture
def schema():
    return f"mart_{secrets.token_hex(4)}"


@pytest.mark.spark
def test_snowflake_and_databricks_are_only_read(tmp_path, schema, snowflake_server, databricks_server):
    old, new = snowflake_server, databricks_server
    sides = {"source": old.side, "target": new.side}
    estate = Estate(
        tmp_path, yaml.safe_dump({"environments": {"qa": sides}, "nightly": {"timezone": midday_zone()}})
    )
    same, log = (
        rows(ago(hours=2)),
        f"SELECT CAST('{ago(minutes=50):%Y-%m-%d %H:%M:%S}' AS TIMESTAMP) AS ended",
    )
    fill(old, schema, same=same, wrong=same, stale=same, loading=same, slow=same, log=log)
    later, wrong = rows(ago(hours=1)), rows(ago(hours=1), wrong_in=2)
    fill(new, schema, same=later, wrong=wrong, stale=wrong, loading=wrong, slow=later)
    new.changed |= {f"{schema}.stale": ago(days=2), f"{schema}.loading": ago(seconds=1)}
    new.jobs.history = [
        run_of(1, "done", ago(hours=1)),
        run_of(2, "running", ago(hours=1), None),
        run_of(3, "failed", ago(hours=1), "FAILED"),
        run_of(4, "yesterday", ago(days=1)),
    ]

    def observe(name, table, ready=None, **settings):
        given = {"clock": "loaded_at", "window": {"column": "day", "days": 30}}
        observed = {"tables": {f"{schema}.{table}": given}, "ready": ready or {}}
        estate.configure(name, observe=observed, outputs={table: {"ignore": "day"}}, **settings)

    for table in ("same", "wrong", "stale", "loading"):
        observe(table, table)
    watermark = {"watermark": f"SELECT MAX(ended) FROM {schema}.log"}
    observe("job_done", "same", {"source": watermark, "target": {"job": "done"}})
    for job in ("running", "failed", "yesterday"):
        observe(f"job_{job}", "wrong", {"target": {"job": job}})
    observe("slow", "slow", time_limit="3s", after="wrong")
    old.inject("hang", r'(?s)MD5.*"SLOW"')
    old.statements, new.statements = [], []

    night = estate.nightly("--env", "qa")

    assert {entry["name"]: entry["state"] for entry in night.json["pipelines"]} == {
        **dict.fromkeys(["same", "job_done"], "equivalent"),
        "wrong": "different",
        **dict.fromkeys(["stale", "loading", "job_running", "job_failed", "job_yesterday"], "not ready"),
        "slow": "inconclusive",
    }, night.out
    assert night.record("same").live
    assert night.record("same").observation.tables[0].held_by == ("time travel", "time travel")
    assert all(" AT (TIMESTAMP => " in sql for sql in old.sent("MD5"))
    assert all(" VERSION AS OF " in sql for sql in new.sent("MD5"))
    assert old.sent("MD5")
    assert new.sent("MD5")
    assert "may still be loading" in night.details("loading")
    assert old.cancelled.is_set()
    assert [sql for sql in (*old.statements, *new.statements) if not re.match(READS, sql)] == []
    kept = [file.read_bytes() for file in (tmp_path / "evidence").rglob("*") if file.is_file()]
    assert not any(CUSTOMER.encode() in content for content in kept)


@pytest.mark.spark
def test_an_earlier_date_is_read_as_it_was_then(tmp_path, schema, snowflake_server, databricks_server):
    old, new = snowflake_server, databricks_server
    settings = {"source": old.side, "target": new.side, "nightly": {"timezone": midday_zone()}}
    estate = Estate(tmp_path, yaml.safe_dump(settings))
    then = ago(days=1).astimezone(ZoneInfo(midday_zone())).date()
    marks = {"log": f"SELECT DATE '{then}' + 1 AS day", "log_then": f"SELECT DATE '{then}' AS day"}
    fill(old, schema, t="SELECT 1 AS id", **marks)
    fill(new, schema, t="SELECT 1 AS id")
    old.answers = {r'"LOG" AT ': '"LOG_THEN" AT '}
    new.changed = {}
    commits = [(ago(days=2), "WRITE"), (ago(days=1), "WRITE"), (ago(hours=1), "WRITE")]
    new.engine.history[TableName("t", schema)] = commits
    ready = {"source": {"watermark": f"SELECT MAX(day) FROM {schema}.log"}}
    estate.configure("travels", observe={"tables": f"{schema}.t", "ready": ready})
    estate.configure("cannot_tell", observe={"tables": f"{schema}.t"})

    night = estate.nightly("--date", then)

    assert [night[name]["state"] for name in ("travels", "cannot_tell")] == ["equivalent", "not ready"], (
        night.out
    )
    assert (
        night.record("travels").observation.source.read_at.astimezone(ZoneInfo(midday_zone())).date() == then
    )
    assert {re.search(r"VERSION AS OF \d+", sql)[0] for sql in new.sent("MD5")} == {"VERSION AS OF 1"}


def test_redshift_is_read_in_one_transaction_and_moving_files_are_not_ready(
    tmp_path, schema, redshift_server
):
    settings = {
        "source": redshift_server.side,
        "snapshots": {"target": "new"},
        "nightly": {"timezone": midday_zone()},
    }
    estate = Estate(tmp_path, yaml.safe_dump(settings))
    log = f"SELECT CAST('{ago(minutes=50):%Y-%m-%d %H:%M:%S}' AS TIMESTAMP) AS ended"
    one = "SELECT 1 AS id"
    fill(redshift_server, schema, first=one, second=one, log=log)
    ready = {"source": {"watermark": f"SELECT MAX(ended) FROM {schema}.log"}}
    for name in ("first", "second"):
        estate.file(f"new/{schema}/{name}.parquet", one)
    estate.configure("a_held", observe={"tables": [f"{schema}.first", f"{schema}.second"], "ready": ready})
    estate.configure("b_moves", observe={"tables": f"{schema}.first", "ready": ready})
    estate.configure("c_cannot_tell", observe={"tables": f"{schema}.first"})
    meddling = [
        lambda: (
            redshift_server.administrator()
            .execute(f"INSERT INTO {schema}.second VALUES (2)")
            .connection.close()
        ),
        lambda: estate.file(f"new/{schema}/first.parquet", one),
    ]

    class Meddling(list):
        def append(self, sql):
            super().append(sql)
            if re.search(r'(?s)^DECLARE.*MD5.*"first"', sql):
                meddling.pop(0)()

    redshift_server.statements = Meddling()

    night = estate.nightly()

    assert [entry["state"] for entry in night.json["pipelines"]] == [
        "equivalent",
        "not ready",
        "not ready",
    ], night.out
    assert night.record("a_held").observation.tables[0].held_by[0] == "one read-only transaction"
    assert not night["a_held"]["live"]
    assert "changed while it was being read" in night.details("b_moves")
    assert "give it a `watermark`" in night.details("c_cannot_tell")
    assert [sql for sql in redshift_server.statements if not re.match(READS, sql)] == []
