"""Redshift against Databricks, each with inputs of its own."""

import signal
import threading

import pytest
import yaml

from harness.certify.planning.planner import Planner
from harness.certify.running.pair import run_pair
from harness.config.project import Configuration
from harness.model.record import Verdict
from tests.warehouses.live.estate import configure

pytestmark = pytest.mark.spark
ORDERS = "CREATE TABLE sales.orders AS SELECT 1 AS id, 10 AS amount UNION ALL SELECT 2, {}"
COPY = "CREATE TABLE totals.big AS SELECT id, amount FROM sales.orders WHERE amount > 5"


@pytest.fixture
def pair(project, production):
    def set_up(theirs=20, converted=COPY, original=COPY, **on_target):
        source, target = (
            production("redshift", ORDERS.format(20)),
            production("databricks", ORDERS.format(theirs)),
        )
        project.write(
            "configs/harness.yaml", "matillion: exports\ndialect: redshift\ndata: data\nprobes: none\n"
        )
        project.write("data/sales/orders.csv", "id,amount\n7,70\n")  # for rehearsals only
        project.pipeline(original, converted)
        configure(project, source.server, (target.server, on_target))
        return source, target

    return set_up


def test_inputs_that_differ_stop_the_run_and_the_copy_is_offered(project, pair):
    source, _ = pair(theirs=21)
    ran = project.pytest("--env=qa")
    assert ran.verdict is Verdict.INCONCLUSIVE
    assert "inputs differ, so nothing was run: redshift.sales.orders and main.sales.orders" in ran.why
    assert "copy_inputs: true" in ran.why
    assert not source.server.sent("big")


def test_with_copied_inputs_the_conversion_gets_the_originals_rows(project, pair):
    _, target = pair(theirs=21, copy_inputs=True)
    ran = project.pytest("--env=qa")
    assert (ran.verdict, ran.record.live) == (Verdict.EQUIVALENT, True), ran.out
    assert ran.record.judgement.outputs[0].comparison.rows.target == 2
    assert target.rows("SELECT SUM(amount) FROM sales.orders") == [(31,)]


def test_an_input_whose_name_is_computed_is_compared_afterwards(project, pair):
    pair(theirs=21, converted=COPY.replace("sales.orders", "IDENTIFIER('sal' || 'es.ord' || 'ers')"))
    ran = project.pytest("--env=qa")
    assert ran.verdict is Verdict.INCONCLUSIVE, ran.out
    assert "inputs differ: sales.orders and sales.orders" in ran.why


def test_starting_rows_on_one_side_only_are_no_fault_of_the_conversion(project, pair):
    append = "CREATE TABLE IF NOT EXISTS totals.log (id INT); INSERT INTO totals.log VALUES (1)"
    source, _ = pair(original=append, converted=append)
    source.run("CREATE TABLE totals.log AS SELECT 0 AS id")
    ran = project.pytest("--env=qa")
    assert ran.verdict is Verdict.INCONCLUSIVE, ran.out
    assert "and the conversion no table" in ran.why


def test_an_embedded_target_rehearses_on_a_live_sources_rows(project, pair):
    source, _ = pair(converted=COPY.replace("> 5", "> 10"))
    configure(project, source.server)
    ran = project.pytest("--env=qa")
    assert (ran.verdict, ran.record.live) == (Verdict.DIFFERENT, False), ran.out
    rows = ran.record.judgement.outputs[0].comparison.rows
    assert (rows.source, rows.missing) == (2, 1)


def test_a_notebook_runs_on_any_spark_connect_server(project, production, bench_on):
    source, target = production("redshift", ORDERS.format(20)), bench_on("spark")
    target.run(ORDERS.format(20).replace("sales", "$s"))
    target_side = {"type": "spark", "url": "${HARNESS_SPARK_URL}"}
    settings = {
        "matillion": "exports",
        "dialect": "redshift",
        "source": source.server.side,
        "target": target_side,
    }
    project.write(
        "configs/harness.yaml",
        yaml.safe_dump(settings | {"schemas": {"sales": target.schema}, "probes": "none"}),
    )
    project.pipeline(COPY, "")
    project.write(
        "p.py", f"spark.table('{target.schema}.orders').where('amount > 5').write.saveAsTable('totals.big')"
    )
    project.configure("p", original="p_job", converted="p.py")
    ran = project.pytest()
    assert (ran.verdict, ran.record.live) == (Verdict.EQUIVALENT, True), ran.out
    assert target.warehouse.tables(target.schema) == ["orders"]


@pytest.mark.parametrize("fault", ["short", "drop"])
def test_no_broken_reply_hides_the_row_that_the_conversion_lost(project, pair, fault):
    source, _ = pair(original="CREATE TABLE totals.big AS SELECT 1 AS id", converted="")
    project.write("p.sql", "CREATE TABLE totals.big AS SELECT 1 AS id WHERE FALSE")
    injected = source.server.inject(fault, "^FETCH.* AS c0", times=1000)
    ran = project.pytest("--env=qa")
    assert injected.times < 1000
    assert ran.verdict is Verdict.INCONCLUSIVE
    assert "Redshift" in ran.record.judgement.outputs[0].note


@pytest.mark.parametrize("keep", [False, True])
def test_an_interrupt_cancels_the_original_and_drops_scratch_unless_it_is_kept(project, production, keep):
    source = production("redshift", ORDERS.format(20))
    project.write("configs/harness.yaml", "matillion: exports\ndialect: redshift\n")
    project.pipeline(f"{COPY}; SELECT 1 AS slow", COPY)
    configure(project, (source.server, {"keep_scratch": keep}))
    source.server.inject("hang", "slow")
    plan = Planner(Configuration(project.root, "qa")).plan("p")
    main = threading.get_ident()
    threading.Thread(
        target=lambda: source.server.hanging.wait(20) and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt), run_pair(plan, [], {}, plan.clock, project.root):
        pass
    assert source.server.cancelled.is_set()
    left = source.scratch()
    assert bool(left) == keep
    for schema in left:
        source.warehouse.drop_schema(schema)
