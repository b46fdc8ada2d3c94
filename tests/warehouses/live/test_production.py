"""A live sandbox takes its inputs from production, and leaves production as it was."""

from contextlib import ExitStack, closing

import pytest

from harness.certify.running.engines import open_warehouse
from harness.config.settings import Environment
from harness.model.names import TableName
from harness.model.problems import CannotRun, Location, MissingInput, StepFailed
from harness.sandbox import Session
from harness.sandbox.production import ProductionInputs
from tests.sandbox.conftest import CLOCK, Job

ORDERS = "CREATE TABLE sales.orders AS SELECT 1 AS id, 'new' AS status UNION ALL SELECT 2, 'paid'"
VIEW = "CREATE VIEW sales.paid AS SELECT id FROM sales.orders WHERE status = 'paid'"
SOURCES = pytest.mark.parametrize("engine", ["snowflake", "redshift"])
A_STREAM = {"^SHOW STREAMS LIKE 'CHANGES'.*": "SELECT 'CHANGES' AS name"}


@pytest.fixture
def job_on():
    with ExitStack() as stack:

        def start(production, **settings):
            side = Environment(source=production.server.side | settings).source
            warehouse = stack.enter_context(closing(open_warehouse(side, "")))
            session = stack.enter_context(Session(warehouse))
            session.next_run(ProductionInputs(warehouse, session.in_full), CLOCK)
            return Job(session)

        yield start


@SOURCES
def test_every_kind_of_write_stays_in_scratch(production, job_on, engine):
    real = production(engine, ORDERS)
    before, job = real.contents(), job_on(real)
    job.run("""
        INSERT INTO sales.orders VALUES (3, 'new');
        UPDATE sales.orders SET status = 'x' WHERE id = 1;
        DELETE FROM sales.orders WHERE id = 2;
        CREATE TABLE totals.copy AS SELECT * FROM sales.orders;
        TRUNCATE TABLE sales.orders;
        DROP SCHEMA sales""")
    assert job.rows("SELECT * FROM totals.copy") == [(1, "x"), (3, "new")]
    assert real.contents() == before


@SOURCES
def test_an_input_stays_as_it_was_pinned(production, job_on, engine):
    real = production(engine, ORDERS, VIEW)
    job = job_on(real)
    assert job.rows("SELECT id FROM sales.paid") == [(2,)]
    real.run("UPDATE sales.orders SET status = 'paid'")
    assert job.rows("SELECT id FROM sales.paid") == [(2,)]


def test_a_view_of_a_table_that_the_run_wrote_is_not_read_stale(production, job_on):
    job = job_on(production("redshift", ORDERS, VIEW, "CREATE VIEW totals.top AS SELECT * FROM sales.paid"))
    job.run("UPDATE sales.orders SET status = 'paid'")
    with pytest.raises(CannotRun, match=r"reads redshift\.sales\.orders, which the run has written"):
        job.rows("SELECT id FROM totals.top")


@pytest.mark.parametrize("read", ["sales.changes", "sales.recent"])
def test_productions_stream_is_never_consumed(production, job_on, read):
    real = production("snowflake", ORDERS)
    view = "SELECT 'RECENT' AS name, 'create view recent as select * from changes' AS text"
    real.server.answers = A_STREAM | {"^SHOW VIEWS LIKE 'RECENT'.*": view}
    with pytest.raises(CannotRun, match="CHANGES is a stream"):
        job_on(real).run(f"INSERT INTO sales.orders SELECT * FROM {read}")
    assert not real.server.sent('FROM .*"(CHANGES|RECENT)"')


def test_a_view_that_hides_its_text_is_copied_from_a_stored_result(production, job_on):
    real = production("snowflake", ORDERS, VIEW)
    real.server.answers = {"^SHOW VIEWS LIKE 'PAID'.*": "SELECT 'PAID' AS name, '' AS text"}
    assert job_on(real).rows("SELECT id FROM sales.paid") == [(2,)]
    assert "RESULT_SCAN" in real.server.sent('^CREATE TABLE "HARNESS')[0]


def test_a_sequence_goes_on_in_scratch_from_where_productions_stands(production, job_on):
    real = production("snowflake", "CREATE SEQUENCE sales.ids START WITH 41")
    real.server.answers = {"^SHOW SEQUENCES.*": "SELECT 'IDS' AS name, 41 AS next_value, 1 AS \"interval\""}
    assert job_on(real).rows("SELECT sales.ids.NEXTVAL") == [(41,)]
    (drawn,) = real.server.sent("NEXTVAL")
    assert drawn.startswith('SELECT "HARNESS_')


def test_a_redshift_copy_keeps_defaults_and_identity(production, job_on):
    real = production(
        "redshift",
        "CREATE TABLE sales.orders (id SERIAL, status VARCHAR(9) DEFAULT 'new' NOT NULL, note VARCHAR(9))",
        "INSERT INTO sales.orders (note) VALUES ('first')",
    )
    job = job_on(real)
    job.run("INSERT INTO sales.orders (note) VALUES ('second')")
    assert job.rows("SELECT * FROM sales.orders") == [(1, "new", "first"), (2, "new", "second")]
    assert real.rows("SELECT last_value FROM sales.orders_id_seq") == [(1,)]


def test_copies_are_sized_first_against_one_cap_for_the_run(production, job_on):
    wide = "CREATE TABLE sales.{} AS SELECT repeat('x', 1000) AS words FROM generate_series(1, 600)"
    real = production("redshift", wide.format("a"), wide.format("b"))
    job = job_on(real, copy_limit_gb=0.001)
    job.rows("SELECT COUNT(*) FROM sales.a")
    with pytest.raises(CannotRun, match=r"600 rows, about 0\.0006 GB.*copy_limit_gb"):
        job.rows("SELECT COUNT(*) FROM sales.b")
    assert not real.server.sent('INSERT .*"b"')


@pytest.mark.parametrize("step", ["^CREATE SCHEMA .harness", "relname = 'orders'", "^INSERT INTO"])
def test_an_error_while_pinning_is_not_the_jobs_failure(production, job_on, step):
    real = production("redshift", ORDERS)
    job = job_on(real)
    real.server.answers = {f"^(?=.*?{step.lstrip('^')}).*": "SELECT 1 / 0"}
    with pytest.raises(CannotRun, match="division by zero"):
        job.rows("SELECT * FROM sales.orders")
    real.server.answers = {}


def test_a_missing_table_is_named_in_full_with_the_nearest(production, job_on):
    with pytest.raises(MissingInput, match=r"no redshift\.sales\.order,.*Did you mean 'orders'"):
        job_on(production("redshift", ORDERS)).rows('SELECT * FROM sales."order"')


def test_a_load_inside_a_transaction_outlives_the_pinning_of_another_table(production, job_on):
    job = job_on(production("redshift", ORDERS, "CREATE TABLE sales.rates AS SELECT 1 AS id"))
    job.run("BEGIN; DELETE FROM sales.orders; COPY sales.orders FROM 's3://bucket/x' IAM_ROLE default")
    assert job.rows("SELECT COUNT(*) FROM sales.orders, sales.rates") == [(2,)]


def test_the_same_name_in_two_databases_is_two_tables(production, job_on):
    real = production("snowflake", ORDERS, "CREATE DATABASE IF NOT EXISTS other", "CREATE SCHEMA other.sales")
    real.run("CREATE TABLE other.sales.orders AS SELECT 9 AS id", "USE DATABASE db")
    job = job_on(real)
    assert job.rows("SELECT id FROM other.sales.orders") == [(9,)]
    assert job.rows("SELECT id FROM sales.orders") == [(1,), (2,)]


def test_a_redshift_snapshot_sees_one_state_and_writes_nothing(production):
    real = production("redshift", ORDERS)
    with closing(open_warehouse(real.warehouse.side, "")) as reader, reader.snapshot():
        assert reader.count("sales.orders") == 2
        real.run("DELETE FROM sales.orders")
        assert len(reader.read("SELECT * FROM sales.orders").read_all()) == 2
        with pytest.raises(StepFailed, match="read-only"):
            reader.execute("DELETE FROM sales.orders")


def test_two_runs_at_once_never_meet(production, job_on):
    real = production("redshift", ORDERS)
    one, other = job_on(real), job_on(real)
    one.run("DELETE FROM sales.orders")
    assert other.rows("SELECT COUNT(*) FROM sales.orders") == [(2,)]
    table = TableName("orders", "sales")
    assert one.session.place(table) != other.session.place(table)
    assert one.session.query("SELECT * FROM sales.orders", Location()).num_rows == 0


@pytest.mark.parametrize(("steps", "rows", "ids"), [("100,5", 0, [100]), ("-1,-1", 2, [0, 1, 2])])
def test_a_redshift_identity_keeps_its_seed_and_direction(production, job_on, steps, rows, ids):
    real = production(
        "redshift",
        "CREATE TABLE sales.orders (id BIGINT, note VARCHAR(9))",
        f"INSERT INTO sales.orders SELECT generate_series(1, {rows})",
    )
    default = f"""CASE WHEN column_name = 'id' THEN '"identity"(7, 0, ''{steps}''::text)' END"""
    real.server.answers = {"^SELECT column_default": f"SELECT {default} AS column_default"}
    job = job_on(real)
    job.run("INSERT INTO sales.orders (note) VALUES ('next')")
    assert job.rows("SELECT id FROM sales.orders") == [(id_,) for id_ in ids]


def test_a_redshift_view_of_the_public_schema_is_not_taken_for_one_of_its_own(production, job_on):
    real = production("redshift", ORDERS, "CREATE TABLE public.orders AS SELECT 7 AS id")
    try:
        real.run("CREATE VIEW sales.paid AS SELECT id FROM public.orders")
        with closing(open_warehouse(real.warehouse.side, "")) as fresh:
            inputs = ProductionInputs(fresh, lambda name: name)
            view = inputs.table(TableName("paid", "sales", "redshift")).stored
            assert inputs.sources_of(view) == {TableName("orders", "public", "redshift")}
    finally:
        real.run("DROP TABLE public.orders CASCADE")


@pytest.mark.parametrize("default", ["DB.SALES.UNSEEN.NEXTVAL", "ABS(DB.SALES.IDS.NEXTVAL)"])
def test_a_clone_that_would_draw_on_productions_sequence_is_never_written(production, job_on, default):
    real = production("snowflake", ORDERS)
    real.server.answers = {
        "^DESCRIBE TABLE.*": f"SELECT 'ID' AS name, '{default}' AS \"default\"",
        "^SHOW SEQUENCES.*": "SELECT 'IDS' AS name",
    }
    job = job_on(real)
    for _ in range(2):
        with pytest.raises(CannotRun, match="sequence"):
            job.run("INSERT INTO sales.orders (status) VALUES ('new')")
    assert not real.server.sent("^INSERT")


@pytest.mark.spark
def test_a_databricks_views_names_are_read_where_it_was_made(production):
    real = production("databricks", ORDERS, "CREATE TABLE totals.orders AS SELECT 7 AS id")
    details = "('Type', 'VIEW'), ('View Text', 'SELECT * FROM orders'), ('View Catalog and Namespace', '{}')"
    described = f"SELECT * FROM VALUES {details.format('main.sales')} AS t (col_name, data_type)"
    real.server.answers = {"^DESCRIBE TABLE EXTENDED .*`top`": described}
    inputs = ProductionInputs(real.warehouse, lambda name: name)
    view = inputs.table(TableName("top", "totals", "main")).stored
    assert inputs.sources_of(view) == {TableName("orders", "sales", "main")}
