from itertools import count

import duckdb
import psycopg
import pyarrow.parquet as pq
import pytest

from harness.reconcile import duck, pushdown, remote, settle, survey


@pytest.fixture(scope="session")
def parquet(tmp_path_factory):
    """Write a DuckDB query's rows, or an Arrow table, as a new Parquet file."""
    folder, numbers, connection = tmp_path_factory.mktemp("tables"), count(), duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")

    def write(rows):
        path = folder / f"{next(numbers)}.parquet"
        if isinstance(rows, str):
            connection.execute(f"COPY ({rows}) TO '{path}'")
        else:
            pq.write_table(rows, path)
        return path

    return write


@pytest.fixture(scope="session")
def postgres(postgres_port):
    address = f"host=127.0.0.1 port={postgres_port} user=postgres options='-c jit=off'"
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("CREATE DATABASE reconcile")
    with psycopg.connect(address, dbname="reconcile", autocommit=True) as connection:
        connection.adapters.register_loader("json", psycopg.types.string.TextLoader)
        yield connection


@pytest.fixture(scope="module")
def spark(spark_server):
    """Made anew for each module, since another may have stopped the session that was the active one."""
    from pyspark.sql import SparkSession

    session = SparkSession.builder.remote(spark_server.url).create()
    session.client.disable_reattachable_execute()  # its thread pool can deadlock when a session is collected
    yield session
    session.stop()


@pytest.fixture
def as_if_large(monkeypatch):
    """Send a handful of rows through the steps that are otherwise kept for millions."""
    monkeypatch.setattr(duck.Duck, "few_rows", 0)
    monkeypatch.setattr(survey, "_ROWS_PER_BUCKET", 1)
    monkeypatch.setattr(survey, "_WORTH_PROBING", 0)
    monkeypatch.setattr(settle, "SAMPLE_ROWS", 1)
    monkeypatch.setattr(pushdown, "_FEW_ROWS", 0)
    monkeypatch.setattr(remote, "_ROWS_PER_BUCKET", 1)
