"""The distributed path."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import harness

pytestmark = pytest.mark.spark


def test_what_sparks_own_hash_cannot_tell_apart(spark):
    def frame(*rows):
        return spark.sql(f"SELECT * FROM VALUES {', '.join(rows)} t(id, a, b, lists)")

    source = frame("(1, NULL, 7, NULL)", "(2, 0, 0, array(array(1), array(2)))", "(3, 0, 0, array())")
    target = frame("(1, 7, NULL, NULL)", "(2, 0, 0, array(array(1, 2)))", "(3, 0, 0, NULL)")
    assert harness.compare(source, target, key="id").columns == {"a": 1, "b": 1, "lists": 2}


def test_the_last_of_38_digits_and_the_differing_rows(spark, tmp_path):
    def frame(last):
        return spark.sql(f"SELECT 1 AS id, CAST('1.00000000000000000{last}' AS DECIMAL(38, 18)) AS `a.b`")

    file = tmp_path / "all.parquet"
    result = harness.compare(frame(1), frame(3), key="id", tolerance={"a.b": "1e-18"}, differences=file)
    assert result.largest_gaps == {"a.b": "0.000000000000000002"}
    assert pq.read_table(file)["changed_columns"].to_pylist() == ["a.b"]
    assert not [table for table in spark.catalog.listTables() if table.name.startswith("harness_")]


def test_a_spark_frame_against_another_kind_of_table(spark):
    result = harness.compare(pa.table({"id": [0, 1, 5]}), spark.range(3))
    assert (result.method, result.rows.missing, result.rows.extra) == ("pushed down", 1, 1)


def test_on_a_cluster_with_two_executors(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARK_CONNECT")}
    script = Path(__file__).with_name("cluster.py")
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        check=True,
        timeout=600,
    )
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["rows"] == {"source": 20000, "target": 19998, "missing": 3, "extra": 1, "changed": 19997}
    assert found["columns"] == {"amount": 19997, "name": 1}
    assert found["executors"] == 2
    assert found["largest_result"] < 200


def test_frames_of_a_session_that_is_not_the_active_one(spark, spark_server):
    second = type(spark).builder.remote(spark_server.url).create()
    second.client.disable_reattachable_execute()
    try:
        for session in (spark, second):
            assert harness.compare(session.range(3), session.range(4), key="id").rows.extra == 1
    finally:
        second.stop()
