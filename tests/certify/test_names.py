"""Tables that are in the wrong place, and namesakes that must not be taken for each other."""

import pytest
import yaml

from tests.projects import script_job

pytestmark = pytest.mark.spark


def copy(table, source="sales"):
    return f"CREATE OR REPLACE TABLE {table} AS SELECT id, amount FROM {source};"


def settle(project, **settings):
    project.replace("configs/harness.yaml", "data: data\n", f"data: data\n{yaml.safe_dump(settings)}")


@pytest.fixture(autouse=True)
def sales(project):
    project.write("data/sales.csv", "id,amount\n1,10.50\n2,\n3,7.25\n")


GOLD = {"schemas": {"MART": "gold"}}
IN_PROD = {"schemas": {"MART": "prod.gold"}}
FROM_MART = {"source": {"default_schema": "MART"}}
TWO_DATABASES = {"schemas": {"EU.MART": "eu", "US.MART": "us"}}


@pytest.mark.parametrize(
    ("settings", "original", "converted", "verdict"),
    [
        (GOLD, "mart.a", "a", "different"),
        (GOLD, "mart.a", "default.a", "different"),
        (GOLD | {"target": {"default_schema": "gold"}}, "mart.a", "a", "equivalent"),
        (GOLD | FROM_MART, "mart.a", "silver.a", "different"),
        (GOLD | FROM_MART, "a", "gold.a", "equivalent"),
        (FROM_MART, "mart.a", "silver.a", "different"),
        (FROM_MART, "a", "mart.a", "equivalent"),
        ({"target": {"default_schema": "silver"}}, "mart.a", "silver.a", "different"),
        (IN_PROD, "mart.a", "dev.gold.a", "different"),
        (IN_PROD, "mart.a", "prod.gold.a", "equivalent"),
        (TWO_DATABASES, "us.mart.a", "eu.a", "different"),
        (TWO_DATABASES, "us.mart.a", "us.a", "equivalent"),
        ({}, "mart.a mart.b", "mart.a b", "different"),
        ({}, "mart.a mart.b", "prod.mart.a dev.mart.b", "different"),
        ({}, "mart.a mart.b", "a b", "equivalent"),
        ({}, "a b", "silver.a gold.b", "equivalent"),
    ],
)
def test_an_output_pairs_only_in_its_own_place(project, settings, original, converted, verdict):
    sides = (original.split(), converted.split())
    project.pipeline(*("".join(copy(table, "raw.sales") for table in tables) for tables in sides))
    if settings:
        settle(project, **settings)

    ran = project.pytest()

    assert ran.verdict == verdict, ran.out


def test_overwriting_an_input_is_not_writing_its_namesake(project):
    project.pipeline(
        copy("mart.sales") + "DELETE FROM mart.sales WHERE id = 1", "DELETE FROM sales WHERE id = 1"
    )

    assert project.pytest().verdict == "different"


@pytest.mark.parametrize(
    ("schemas", "tables", "read"),
    [({"RAW": "bronze"}, {}, "raw.orders"), ({}, {"raw.orders": "raw.orders_v2"}, "raw.orders")],
)
def test_an_input_that_is_read_from_another_place_than_configured_proves_nothing(
    project, schemas, tables, read
):
    project.write("data/raw/orders.csv", "id,amount\n1,2\n")
    project.pipeline(copy("a", "raw.orders"), copy("a", read), tables=tables)
    settle(project, schemas=schemas)

    ran = project.pytest()

    assert ran.verdict == "inconclusive"
    assert "The conversion reads raw.orders" in ran.why


class TestTwoSchemasInOne:
    @pytest.fixture(autouse=True)
    def merged(self, project):
        settle(project, schemas={"RAW": "lake", "REF": "lake"})
        project.write("data/raw/orders.csv", "id,amount\n1,2\n2,3\n")

    def test_each_input_is_found(self, project):
        project.write("data/ref/rates.csv", "rate\n2\n")
        project.pipeline(copy("a", "raw.orders, ref.rates"), copy("a", "lake.orders, lake.rates"))

        ran = project.pytest()

        assert ran.verdict == "equivalent", ran.out

    def test_the_starting_rows_of_an_output_are_found(self, project):
        project.write("data/ref/history.csv", "id,amount\n0,1\n")
        project.pipeline(
            copy("ref.history", "raw.orders"),
            "CREATE TABLE IF NOT EXISTS lake.history (id INT, amount INT);"
            "INSERT INTO lake.history SELECT * FROM lake.orders",
        )

        assert project.pytest().verdict == "different"

    def test_an_output_may_not_take_the_place_of_an_input(self, project):
        project.pipeline(
            copy("ref.orders", "raw.orders WHERE id = 2"), "DELETE FROM lake.orders WHERE id = 1"
        )

        ran = project.pytest()

        assert ran.verdict == "different"
        assert "RAW.ORDERS" in ran.why

    def test_staging_may_not_overwrite_what_another_job_reads(self, project):
        project.pipeline(copy("a"), copy("lake.rates") + copy("a", "lake.rates"))
        project.jobs(script_job("finance", copy("ledger", "ref.rates")))

        assert "the job 'finance' reads it" in project.pytest().why


@pytest.mark.parametrize("waived", ["mart.a", "a"])
def test_a_waiver_is_not_for_a_namesake(project, waived):
    wrong = "sales WHERE id > 1"
    project.pipeline(copy("a") + copy("mart.a"), copy("a", wrong) + copy("mart.a", wrong))
    terms = {"missing": 1, "reason": "Known.", "owner": "finance", "expires": "2999-01-01"}
    project.write(
        "configs/waivers.yaml", yaml.safe_dump({"waivers": [{"pipeline": "p", "table": waived} | terms]})
    )

    ran = project.pytest()

    assert [one.name.lower() for one in ran.record.judgement.outputs if one.waived] == [waived]
    assert ran.verdict == "different"


def test_the_rules_of_one_output_are_not_for_a_namesake(project):
    project.pipeline(
        copy("a") + copy("mart.a"),
        copy("a", "(SELECT id, 0 AS amount FROM sales)") + copy("mart.a"),
        outputs={"mart.a": {"ignore": "amount"}},
    )

    assert project.pytest().verdict == "different"
