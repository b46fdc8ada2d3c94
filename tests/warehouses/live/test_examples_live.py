"""The example estate, through the vendors' client libraries."""

import pytest

from harness.certify.planning.planner import Planner
from harness.certify.running.pair import run_pair
from harness.config.project import Configuration
from harness.model.record import Verdict
from harness.model.trace import Status
from tests.warehouses.live.estate import configure, example_production_on

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def productions(running_snowflake, running_redshift, running_databricks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    with (
        example_production_on(running_snowflake, folder) as snowflake,
        example_production_on(running_redshift, folder) as redshift,
        example_production_on(running_databricks, folder) as databricks,
    ):
        yield {one: one.contents() for one in (snowflake, redshift, databricks)}


@pytest.fixture
def live(example, productions, snowflake_server, redshift_server, databricks_server):
    configure(example, snowflake_server, databricks_server, "snowflake")
    configure(example, redshift_server, databricks_server, "redshift")
    configure(example, snowflake_server, name="rehearsal")  # a declarative pipeline is no job to submit
    yield example
    for production, before in productions.items():
        assert production.contents() == before
        assert production.scratch() == []


def test_orders_certifies_end_to_end(live, snowflake_server, databricks_server):
    live.replace("configs/pipelines/orders.yaml", "original:", "probes: none\noriginal:")
    ran = live.pytest("--pipeline=orders", "--env=snowflake")
    assert (ran.code, ran.verdict, ran.record.live) == (0, Verdict.EQUIVALENT, True), ran.out
    compared = {one.name: one.comparison for one in ran.record.judgement.outputs}
    assert compared["MART.FACT_ORDERS"].rows.source > 16_663  # production's rows, and the new ones
    assert {one.method for one in compared.values()} == {"pushed down"}
    assert not any("fetched" in notice for one in compared.values() for notice in one.notices)
    assert "in production, as of" in ran.record.source.inputs["RAW.ORDER_EVENTS"]
    assert snowflake_server.sent('CLONE "DB"."MART"."FACT_ORDERS" AT')
    assert databricks_server.sent("SHALLOW CLONE `shop_dev`.`mart`.`fact_orders` VERSION AS OF")
    assert ran.record.id in str(snowflake_server.logins[-1]["SESSION_PARAMETERS"])
    assert [task["task_key"] for task in databricks_server.jobs.submitted[0]["tasks"]] == [
        "stage_orders",
        "build_marts",
    ]


def test_production_is_unchanged_after_every_example_pipeline(live, tmp_path, monkeypatch):
    """The `live` fixture compares every production table with what it was."""
    # Comparing the inputs only reads, takes most of the time, and is part of the test above.
    monkeypatch.setattr("harness.certify.running.same_inputs.InputComparison._difference", lambda *_: "")
    unfinished = {}
    for name in set(Configuration(live.root).select([])) - {"orders"}:  # that one has the test above
        plan = Planner(Configuration(live.root)).plan(name)
        is_declared = any(getattr(one, "form", "") == "declarative pipeline" for one in plan.conversions)
        plan = Planner(Configuration(live.root, "rehearsal" if is_declared else plan.dialect)).plan(name)
        with run_pair(plan, plan.data, plan.variables, plan.clock, tmp_path) as pair:
            for side in pair.sides:
                if side.trace.gaps or side.trace.status is Status.FAILURE or not side.session.written():
                    unfinished[name] = f"{name}: {[*map(str, (*side.trace.gaps, *side.trace.failures))]}"
    assert not unfinished, "\n".join(unfinished.values())
