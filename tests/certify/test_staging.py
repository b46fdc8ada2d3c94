"""Tables that look like staging and are not, and views in the place of tables."""

import pytest

pytestmark = pytest.mark.spark


def copy(table, source="sales", kind="TABLE"):
    return f"CREATE OR REPLACE {kind} {table} AS SELECT id, amount FROM {source};"


@pytest.fixture(autouse=True)
def sales(project):
    project.write("data/sales.csv", "id,amount\n1,10.50\n2,\n3,7.25\n")


@pytest.mark.parametrize(
    "use",
    [
        copy("seen", "fact", "TEMPORARY TABLE"),
        copy("seen", "fact") + "DROP TABLE seen",
    ],
)
def test_a_table_that_feeds_nothing_that_is_compared_is_no_staging(project, use):
    project.pipeline(copy("totals") + copy("fact") + use, copy("totals"))

    ran = project.pytest()

    assert ran.verdict == "different"
    assert "the conversion does not" in ran.failures["p::output[FACT]"]


def test_staging_may_reach_the_output_through_tables_that_do_not_last(project):
    chain = copy("staged") + copy("t", "staged", "TEMPORARY TABLE") + copy("u", "t") + copy("totals", "u")
    project.pipeline(chain + "DROP TABLE u", copy("totals"))

    assert project.pytest().verdict == "equivalent"


def test_a_table_whose_rows_are_only_counted_for_a_log_is_no_staging(project):
    log = "CREATE TABLE log AS SELECT 'fact' AS name, COUNT(*) AS n FROM fact"
    project.pipeline(copy("fact") + log, copy("fact", kind="TEMPORARY VIEW") + log)

    ran = project.pytest()

    assert ran.verdict == "inconclusive"
    assert "only its number of rows" in ran.why


@pytest.mark.parametrize("settings", [{"outputs": {"fact": {"key": "id"}}}, {"tables": {"fact": "facts"}}])
def test_a_table_that_the_settings_name_is_no_staging(project, settings):
    project.pipeline(copy("fact") + copy("totals", "fact"), copy("totals"), **settings)

    assert project.pytest().verdict == "different"


def test_namesakes_in_two_schemas_do_not_pass_as_each_sides_staging(project):
    project.pipeline(*(copy(fact) + copy("totals", fact) for fact in ("mart.fact", "mrat.fact")))

    ran = project.pytest()

    assert ran.verdict == "inconclusive"
    assert "under `schemas:` or `tables:`" in ran.why


@pytest.mark.parametrize("source", ["sales", "archive"])
def test_the_conversion_may_not_stage_in_a_table_that_holds_input(project, source):
    project.write("data/archive.csv", "id,amount\n1,10.50\n2,\n3,7.25\n")
    project.pipeline(copy("totals", source), copy("archive") + copy("totals", "archive"))

    assert project.pytest().verdict == ("different" if source == "archive" else "equivalent")


def test_the_conversion_may_not_rely_on_the_originals_staging(project):
    project.write("data/staged.csv", "id,amount\n1,10.50\n2,\n3,7.25\n")
    project.pipeline(copy("staged") + copy("totals", "staged"), copy("totals", "staged"))

    assert "the conversion takes it as input" in project.pytest().why


@pytest.mark.parametrize(
    ("original", "converted", "verdict"),
    [
        (copy("totals"), copy("totals", kind="VIEW"), "inconclusive"),
        (copy("totals", kind="VIEW"), copy("totals"), "inconclusive"),
        (copy("totals"), copy("v", kind="VIEW") + copy("totals", "v", "VIEW"), "inconclusive"),
        (copy("totals", kind="VIEW"), copy("totals", kind="VIEW"), "equivalent"),
        (copy("a") + copy("b", "a"), copy("a") + copy("b", "a", "VIEW"), "equivalent"),
        (copy("a") + copy("b", "a"), copy("a", kind="VIEW") + copy("b", "a"), "equivalent"),
    ],
)
def test_a_view_of_an_input_is_not_a_table_of_its_rows(project, original, converted, verdict):
    project.pipeline(original, converted)

    ran = project.pytest()

    assert ran.verdict == verdict, ran.out


def test_a_view_that_is_meant_passes_and_the_report_says_so(project):
    project.pipeline(copy("totals"), copy("totals", kind="VIEW"), outputs={"totals": {"may_be_view": True}})
    ran = project.pytest()
    assert (ran.verdict, "may make a view in place of the table" in ran.out) == ("equivalent", True)
