"""Conversions that run as Databricks jobs. The server's jobs run with no sandbox of their own."""

import signal
import textwrap
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest

from harness.certify.running.engines import open_warehouse
from harness.config.settings import Environment
from harness.converted import load_conversion, run_conversion
from harness.model.names import TableName
from harness.model.problems import Location, StepFailed
from harness.model.trace import Status
from harness.sandbox import Session
from harness.sandbox.production import ProductionInputs
from tests.sandbox.conftest import CLOCK
from tests.warehouses.live.estate import production_on

pytestmark = pytest.mark.spark
NOTEBOOK = "# Databricks notebook source\n"
SKIPPED = {"life_cycle_state": "SKIPPED", "state_message": "Too many runs."}
SUCCEEDED = {"life_cycle_state": "TERMINATED", "result_state": "SUCCESS"}
BUNDLE = """
bundle: {name: shop}
resources:
  jobs:
    load:
      email_notifications: {on_failure: [on-call@example.com]}
      parameters: [{name: catalog, default: shop_dev}, {name: day, default: "{{job.start_time.iso_date}}"}]
      job_clusters:
        - job_cluster_key: small
          new_cluster:
            node_type_id: m5
            aws_attributes: {instance_profile_arn: writer}
            spark_conf:
              spark.sql.ansi.enabled: "false"
              spark.sql.catalog.erp.user: writer
              spark.sql.key: "{{secrets/writer/key}}"
      tasks:
        - task_key: first
          max_retries: 3
          job_cluster_key: small
          notebook_task: {notebook_path: n.py, base_parameters: {output_schema: reports}}
        - task_key: second
          depends_on: [{task_key: first}]
          spark_python_task: {python_file: p.py, parameters: [--table=shop_dev.stock.items, --schema, stock]}
"""


@pytest.fixture(scope="module")
def stock(running_databricks):
    with production_on(running_databricks, ["stock", "reports"]) as production:
        production.run(
            "CREATE TABLE stock.items AS SELECT 1 AS id", "CREATE TABLE reports.log AS SELECT 0 AS id"
        )
        before = production.contents()
        yield
        assert (production.contents(), production.scratch()) == (before, [])


@pytest.fixture
def run(stock, databricks_server, tmp_path):
    """Run the first of some files, and give the session."""
    side = Environment(target=databricks_server.side | {"scratch_catalog": "harness_scratch"}).target
    databricks_server.grants = [("CREATE SCHEMA", "harness_scratch", "", "")]
    with closing(open_warehouse(side, "")) as warehouse, Session(warehouse) as session:

        def run_files(files):
            for name, text in files.items():
                (tmp_path / name).write_text(textwrap.dedent(text))
            session.next_run(ProductionInputs(warehouse, session.in_full), CLOCK)
            run_conversion(load_conversion(next(iter(files)), tmp_path), session, {})
            return session

        yield run_files


@pytest.fixture
def submit(run, databricks_server):
    """The same, for a run whose tasks end in a given state without running."""

    def submit_files(files=None, state=SUCCEEDED):
        databricks_server.jobs.ends_as = state
        return run(files or {"databricks.yml": BUNDLE, "n.py": NOTEBOOK + "x = 1", "p.py": "x = 1"}).trace

    return submit_files


def test_names_and_clocks_lead_to_scratch_however_they_are_written(run):
    notebook = """\
        # Databricks notebook source
        # MAGIC %run ./shared

        # COMMAND ----------

        from pyspark.sql import functions as F
        items = spark.table(f"{SOURCE_SCHEMA}.items").withColumn("seen", F.current_date())
        items.write.saveAsTable("main.reports.seen")

        # COMMAND ----------

        # MAGIC %sql
        # MAGIC INSERT INTO `reports`.`log` SELECT year(current_date()) FROM stock.items;
        # MAGIC CREATE TABLE bare AS SELECT 1 AS id
        """
    session = run({"n.py": notebook, "shared.py": NOTEBOOK + "SOURCE_SCHEMA = 'stock'"})
    assert (session.trace.gaps, session.trace.failures) == ([], [])
    assert set(map(str, session.written())) == {"reports.seen", "reports.log", "bare"}
    assert session.peek("SELECT seen FROM reports.seen")[0].to_pylist() == [CLOCK.date()]
    assert sorted(session.peek("SELECT id FROM reports.log")[0].to_pylist()) == [0, 2026]
    assert session.is_as_given(TableName("items", "stock"))
    assert (
        session.place(TableName("", "stock")).schema in session.trace.statements[1].sql
    )  # the recorded copy


def test_conditions_loops_and_wheels_run_from_the_copy(run, tmp_path):
    bundle = """
        bundle: {name: shop}
        resources:
          jobs:
            load:
              parameters: [{name: mode, default: full}]
              tasks:
                - task_key: choose
                  condition_task: {left: "{{job.parameters.mode}}", op: EQUAL_TO, right: full}
                - task_key: each
                  depends_on: [{task_key: choose, outcome: "true"}]
                  for_each_task:
                    inputs: "[5, 6]"
                    task: {task_key: add, sql_task: {file: {path: add.sql}, parameters: {id: "{{input}}"}}}
                - task_key: count
                  depends_on: [{task_key: each}]
                  python_wheel_task: {package_name: counting, entry_point: main}
        """
    package = """
        from pyspark.sql import SparkSession
        def main():
            SparkSession.getActiveSession().sql("CREATE TABLE reports.n AS SELECT SUM(id) n FROM reports.log")
        """
    (tmp_path / "src/counting").mkdir(parents=True)
    add = "INSERT INTO reports.log SELECT CAST(:id AS INT)"
    session = run({"databricks.yml": bundle, "add.sql": add, "src/counting/__init__.py": package})
    assert (session.trace.gaps, session.trace.failures) == ([], [])
    assert session.peek("SELECT n FROM reports.n")[0].to_pylist() == [11]


def test_a_job_can_overwrite_a_table_that_was_pinned_as_a_clone(run, databricks_server):
    session = run({"p.py": "spark.table('stock.items').write.mode('overwrite').saveAsTable('reports.log')"})
    assert (session.trace.gaps, session.trace.failures) == ([], [])
    assert session.peek("SELECT id FROM reports.log")[0].to_pylist() == [1]
    (copied,) = databricks_server.sent("DEEP CLONE")
    assert copied.endswith("`log`")


def test_a_clone_that_is_too_large_to_copy_is_no_failure_of_the_conversion(run, monkeypatch):
    monkeypatch.setattr("harness.sandbox.production._GIGABYTE", 1e-9)
    trace = run({"p.py": "spark.sql('CREATE OR REPLACE TABLE reports.log AS SELECT 1 AS id')"}).trace
    assert (trace.failures, "UPDATE_TABLE_TYPE" in trace.gaps[0].text) == ([], True)


@pytest.mark.parametrize("send", ["execute", "query"])
def test_sql_can_replace_a_clone_that_it_reads_and_a_failure_leaves_it(run, send):
    session = run({"q.sql": "SELECT * FROM reports.log"})
    replace = "/* again */ CREATE OR REPLACE TABLE reports.log AS SELECT {} AS id FROM reports.log"
    with pytest.raises(StepFailed):
        getattr(session, send)(replace.format("absent"), Location())
    getattr(session, send)(replace.format("id + 5"), Location())
    assert session.peek("SELECT id FROM reports.log")[0].to_pylist() == [5]
    assert session.tables("reports", "", Location()) == ["log"]


def test_a_driver_that_dies_is_no_failure_of_the_conversion(submit, databricks_server):
    databricks_server.jobs.fails_with = ("DRIVER_ERROR", "Could not reach driver")
    trace = submit(state=SUCCEEDED | {"result_state": "FAILED"})
    assert (trace.failures, "reach driver" in trace.gaps[0].text) == ([], True)


def test_a_failed_task_shows_its_error_and_link(run, databricks_server):
    trace = run({"p.py": "raise ValueError('too few rows')"}).trace
    assert (trace.status, trace.gaps) == (Status.FAILURE, [])
    assert "too few rows" in trace.failures[0].text
    assert f"{databricks_server.url}/runs/1" in trace.failures[0].text


def test_a_table_that_the_copy_did_not_find_is_no_failure_of_the_conversion(run):
    trace = run({"p.py": "spark.table('sto' + 'ck.it' + 'em').count()"}).trace
    assert (trace.status, trace.failures) == (Status.SUCCESS, [])
    assert "TABLE_OR_VIEW_NOT_FOUND" in trace.gaps[0].text


def test_tasks_run_once_with_parameters_that_point_at_scratch(submit, databricks_server):
    assert submit().gaps == []
    (job,) = databricks_server.jobs.submitted
    first, second = job["tasks"]
    assert (first["max_retries"], first["disable_auto_optimization"]) == (0, True)
    given = first["notebook_task"]["base_parameters"]
    assert (given["catalog"], given["day"]) == ("harness_scratch", "2026-03-01")
    assert given["output_schema"].startswith("harness_2")
    table, _, schema = second["spark_python_task"]["parameters"]
    assert table == f"--table=harness_scratch.{schema}.items"
    assert "writer" not in str(job)
    assert first["new_cluster"]["spark_conf"] == {"spark.sql.ansi.enabled": "false"}
    assert "example.com" not in str(job)
    assert not list(databricks_server.files.glob("Workspace/Users/tester/.migration-harness/*"))


def test_a_lost_reply_starts_no_second_run_and_each_run_has_its_own_token(submit, databricks_server):
    databricks_server.inject("drop", "runs/submit")
    databricks_server.inject("throttle", "runs/get")
    assert submit().gaps == []
    assert len(databricks_server.jobs.submitted) == 1
    submit()
    assert len({job["idempotency_token"] for job in databricks_server.jobs.submitted}) == 2


@pytest.mark.parametrize(
    "state",
    [
        SKIPPED,
        {"life_cycle_state": "TERMINATED", "result_state": "TIMEDOUT"},
        {"life_cycle_state": "TERMINATED", "result_state": "A_STATE_OF_THE_FUTURE"},
        {"life_cycle_state": "INTERNAL_ERROR", "result_state": "FAILED", "state_message": "No cluster."},
    ],
    ids=lambda state: state.get("result_state", "SKIPPED"),
)
def test_a_run_that_did_not_succeed_is_never_taken_for_one_that_did(submit, state):
    trace = submit(state=state)
    assert (bool(trace.gaps), trace.failures) == (True, [])


def test_a_lost_page_of_tasks_or_an_expired_token_is_a_gap(submit, databricks_server):
    databricks_server.inject("short", "runs/get", times=100)
    assert "did not say how the task ended" in submit().gaps[0].text
    databricks_server.inject("expire", "runs/get", times=100)
    assert "expired" in submit().gaps[0].text
    assert databricks_server.cancelled.is_set()


@pytest.mark.parametrize(
    "grant",
    [
        ("MODIFY", "main", "stock", "items"),
        ("OWNER", "harness_scratch", "", ""),
        ("CREATE SCHEMA", "main", "", ""),
        ("WRITE_FILES", "lake", "", "", "credential_privileges"),
    ],
)
def test_nothing_is_submitted_as_an_identity_that_can_write_elsewhere(submit, databricks_server, grant):
    databricks_server.grants.append(grant)
    assert f"it has {grant[0]} on {grant[1]}" in submit().gaps[0].text
    assert (databricks_server.jobs.submitted, databricks_server.jobs.uploaded) == ([], {})


def test_a_list_of_grants_that_cannot_be_whole_proves_nothing(submit, databricks_server):
    databricks_server.grants = []
    assert "shows no grant" in submit().gaps[0].text


def test_an_interrupt_cancels_the_run(submit, databricks_server):
    databricks_server.inject("hang", "runs/submit")
    main, asked = threading.get_ident(), threading.Event()
    get = databricks_server.jobs.jobs_runs_get
    databricks_server.jobs.jobs_runs_get = lambda **given: asked.set() or get(**given)
    threading.Thread(target=lambda: asked.wait(20) and signal.pthread_kill(main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        submit()
    assert databricks_server.cancelled.is_set()


def test_a_deployed_jobs_runs_and_a_tables_last_change_are_read(bench_on):
    bench = bench_on("databricks")
    ran = {"job_id": 7, "name": "orders", "end_time": 0}
    bench.server.jobs.history = [
        ran | {"start_time": 1_000, "end_time": 2_000, "state": SUCCEEDED},
        ran | {"start_time": 3_000, "state": {"life_cycle_state": "RUNNING"}},
    ]
    runs = bench.warehouse.job_runs("orders", datetime.fromtimestamp(0, UTC))
    assert [(one.succeeded, bool(one.ended)) for one in runs] == [(False, False), (True, True)]
    bench.run("CREATE TABLE $s.t (id INT)")
    written = bench.warehouse.last_change(bench.table("t"))
    bench.server.engine.commit(bench.table("t"), "OPTIMIZE")
    assert bench.warehouse.last_change(bench.table("t")) == written <= datetime.now(UTC)
