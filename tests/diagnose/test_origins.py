"""Where a difference starts."""

import html

from tests.diagnose.helpers import causes, outputs
from tests.matillion.builders import step, transformation

TIERS = "examples/databricks/customer_tiers.sql"
MARTS = "examples/databricks/orders/src/build_marts.py"
LINES = "id,shop,units\n" + "".join(f"{n},s{n % 3},{n * 7 % 11}\n" for n in range(30))
TOTALS = transformation(
    "totals",
    step("table-input", "Lines", targetTable="LINES", columnNames=["ID", "SHOP", "UNITS"]),
    step(
        "filter",
        "Sold",
        ["Lines"],
        filterConditions=[["UNITS", "Is", "Greater than", "0"]],
        combineCondition="AND",
    ),
    step(
        "filter",
        "Recent",
        ["Sold"],
        filterConditions=[["ID", "Is", "Greater than", "9"]],
        combineCondition="AND",
    ),
    step("rewrite-table", "Write", ["Recent"], targetTable="RESULT"),
)


def starts(output):
    assert not output.diagnosis.note
    return [(origin.original.at.component, origin.columns) for origin in output.diagnosis.origins]


def test_the_faulty_example_is_explained_and_its_fixes_mend_it(example):
    ran = example.pytest("--pipeline=customer_tiers")
    (output,) = ran.record.judgement.outputs
    assert starts(output) == [("Rank changes", ("TIER",)), ("Months with us", ("MONTHS_WITH_US",))]
    assert causes(output) == {"null-ordering": 32, "datediff-boundaries": 168}
    tier, months = output.diagnosis.origins
    assert [row["CHANGED_ON"] for row in tier.example.inputs[0].rows].count(None) == 1
    assert months.converted.text == "datediff(MONTH, c.joined_on, CAST(:as_of AS DATE))"
    (page,) = (example.root / "evidence/reports").glob("*.html")
    for shown in (ran.out, html.unescape(page.read_text("utf-8"))):
        assert "null-ordering and datediff-boundaries explain all 198 differing rows." in shown
        assert 'ROW_NUMBER() OVER (PARTITION BY "CUSTOMER_ID" ORDER BY "CHANGED_ON" DESC)' in shown
        assert all(
            place in shown for place in (f"{TIERS}:7", f"{TIERS}:12", "build_customer_tiers.tran.yaml:13")
        )
    for cause in output.diagnosis.causes:
        assert cause.fix.confirmed
        example.replace(TIERS, cause.fix.old.text, cause.fix.new)
    mended = example.pytest("--pipeline=customer_tiers").record
    assert (mended.verdict, mended.judgement.outputs[0].diagnosis) == ("equivalent", None)


def test_dataframe_code_is_followed_to_its_line_and_later_tables_point_back(example):
    example.replace(MARTS, 'F.lit("Unknown")', 'F.lit("unknown")')
    example.replace(MARTS, "F.countDistinct(", "F.count(")
    example.replace(
        MARTS,
        '.groupBy("order_date", "region")',
        '.groupBy("order_date", F.initcap("region").alias("region"))',
    )
    found = outputs(example.pytest("--pipeline=orders").record)
    (origin,) = found["mart.fact_orders"].diagnosis.origins
    assert (origin.original.at.job, origin.original.at.component) == ("merge_orders", "Name unknown regions")
    lines = (example.root / MARTS).read_text("utf-8").splitlines()
    assert lines[origin.converted.at.line - 1].strip() == origin.converted.text
    assert 'F.lit("unknown")' in origin.converted.text
    assert ("staging.orders", 0) in [(one.name, one.differing) for one in origin.checkpoints]
    assert causes(found["mart.fact_orders"]).keys() == {"case-folding"}
    assert found["mart.daily_sales"].diagnosis.origins[0].inherited_from == "MART.FACT_ORDERS"


def test_intermediate_results_tell_a_harmless_rewording_from_the_fault(project):
    project.write("data/lines.csv", LINES)
    conversion = (
        "CREATE TABLE result AS\nWITH {0} AS (SELECT * FROM lines WHERE {1})\nSELECT * FROM {0} WHERE {2}"
    )
    project.pipeline(TOTALS, conversion.format("sold", "units >= 1", "id >= 12"), name="by_name")
    project.pipeline(TOTALS, conversion.format("x", "units >= 1", "id >= 12"), name="by_content")
    project.pipeline(TOTALS, conversion.format("x", "units >= 3", "id >= 10"), name="early")
    found = {name: record.judgement.outputs[0] for name, record in project.pytest().records.items()}
    assert {name: starts(one) for name, one in found.items()} == {
        "by_name": [("Recent", ())],
        "by_content": [("Recent", ())],
        "early": [("Sold", ())],
    }
    compared = {name: one.diagnosis.origins[0].checkpoints for name, one in found.items()}
    assert [
        (one.original.component, one.name, one.converted.line, one.differing) for one in compared["by_name"]
    ] == [("Sold", "sold", 2, 0)]
    assert [one.differing for one in compared["early"]] == [5]
    assert found["early"].diagnosis.origins[0].example.inputs[0].rows == ({"ID": "16", "UNITS": "2"},)


def test_a_diagnosis_that_breaks_leaves_the_verdict_and_a_pass_starts_none(project, monkeypatch):
    def broken(*_):
        raise ValueError("no luck")

    monkeypatch.setattr("harness.certify.judging.inquiry.original_of", broken)
    project.pipeline("CREATE TABLE t AS SELECT 1 AS n", "CREATE TABLE t AS SELECT 2 AS n", name="wrong")
    project.pipeline("CREATE TABLE t AS SELECT 1 AS n", "CREATE TABLE t AS SELECT 1 AS n", name="right")
    records = project.pytest().records
    assert (records["wrong"].verdict, records["right"].verdict) == ("different", "equivalent")
    assert "No cause was looked for" in records["wrong"].judgement.outputs[0].diagnosis.note
    assert records["right"].judgement.outputs[0].diagnosis is None


def test_with_no_result_in_common_the_originals_wording_is_tried_in_each_place(project):
    project.write("data/lines.csv", LINES)
    project.pipeline(TOTALS, "CREATE TABLE result AS SELECT * FROM lines WHERE units >= 1 AND id >= 12")
    (output,) = project.pytest().record.judgement.outputs
    assert starts(output) == [("Recent", ())]
    assert output.diagnosis.origins[0].basis.startswith("With the original's expression in this place")
