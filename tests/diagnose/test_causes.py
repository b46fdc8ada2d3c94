"""Each table of one pipeline holds one fault, so that they share a run."""

import json

import pytest

from tests.diagnose.helpers import causes, outputs, tables

SALES = """\
id,shop,note,amount,sold_at
1,north,Big ,10.456,2025-03-01 00:00:00
2,north,,20.125,2025-03-01 00:00:00
3,south,small,7.777,2025-03-01 00:00:00
4,,Odd,3.339,2025-03-02 09:00:00
5,south, mid,,2025-03-03 11:30:00
6,east,last,1.118,2025-03-04 23:15:00
"""
SHOPS = "shop,year,owner\nnorth,2024,a\nnorth,2025,b\nsouth,2025,c\n"
JOINED = "SELECT s.id, h.owner FROM sales s {} JOIN shops h ON h.shop = s.shop {}"
PICKED = "SELECT shop, id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY id {}) = 1"


def value(original, converted=None):
    return tuple(f"SELECT id, {sql} AS v FROM sales" for sql in (original, converted or original))


def rows(original, converted):
    return tuple(f"SELECT id, shop, sold_at FROM sales {sql}" for sql in (original, converted))


# The original, the conversion, and the causes with the rows that each explains.
FAULTS = {
    "shifted": (*value("sold_at", "sold_at + INTERVAL 3 DAYS"), {"time-shift": 6}),
    "zoned": (*value("sold_at", "sold_at - INTERVAL 5 HOURS"), {"time-zone": 6}),
    "rounded": (*value("ROUND(amount, 1)", "amount"), {"rounding": 5}),
    "rounded_anew": (*value("amount * id", "round(amount * id, 1)"), {"rounding": 5}),
    "scaled": (*value("amount * 100", "amount"), {"decimal-scale": 5}),
    "cut": (*value("amount", "floor(amount, 1)"), {"cast-truncation": 5}),
    "emptied": (*value("NVL(note, '')", "note"), {"empty-vs-null": 1}),
    "zeroed": (*value("NVL(amount, 0)", "amount"), {"null-vs-zero": 1}),
    "two_causes": (*value("NVL(TRIM(note), '')", "note"), {"trailing-blanks": 2, "empty-vs-null": 1}),
    "summed": (*value("id::DOUBLE / 7", "id / 7D * (1 + 1e-11)"), {"float-order": 6}),
    "wrapped": (
        *value("IFF(DAYOFWEEK(sold_at) = 0, 'rest', 'work')", "if(dayofweek(sold_at) = 0, 'rest', 'work')"),
        {"day-of-week": 1},
    ),
    "fanned_out": (JOINED.format("", "AND h.year = 2025"), JOINED.format("", ""), {"fan-out-join": 2}),
    "nulls_lost": (*rows("WHERE NVL(shop, '') <> 'x'", "WHERE shop <> 'x'"), {"lost-null-keys": 1}),
    "boundary": (
        *rows("WHERE sold_at >= '2025-03-01'", "WHERE sold_at > '2025-03-01'"),
        {"date-boundary": 3},
    ),
    "orphans_lost": (JOINED.format("LEFT", ""), JOINED.format("", ""), {"join-type": 2}),
    "other_winner": (PICKED.format("DESC"), PICKED.format(""), {"dedup-winner": 2}),
    "just_wrong": (*value("id * 3", "id * 3 + 17"), {}),
    "wrong_beside_a_trap": (
        *value(
            "DATEDIFF(day, sold_at::DATE, '2025-06-01'::DATE)", "datediff(DATE '2025-06-01', sold_at) + 1"
        ),
        {},
    ),
    "wrong_in_a_format": (*value("TO_CHAR(sold_at::DATE, 'DD')", "date_format(sold_at::DATE + 9, 'dd')"), {}),
    "half_known": (*value("UPPER(note)", "if(id > 4, 'x', note)"), {"case-folding": 3}),
}


@pytest.fixture
def sales(project):
    project.write("data/sales.csv", SALES)
    project.write("data/shops.csv", SHOPS)
    return project


def test_each_pattern_is_named_with_the_rows_that_it_explains(sales, harness):
    sales.write("data/doubled.csv", "id\n1\n2\n3\n4\n5\n6\n")
    original, converted = (tables(**{name: fault[side] for name, fault in FAULTS.items()}) for side in (0, 1))
    load = "INSERT INTO doubled SELECT id FROM sales;"
    sales.pipeline(f"{original} TRUNCATE TABLE doubled; {load}", f"{converted} {load}")
    ran = sales.pytest()
    found = outputs(ran.record)
    expected = {name: fault[2] for name, fault in FAULTS.items()} | {"doubled": {"doubled-load": 6}}
    assert {name: causes(output) for name, output in found.items()} == expected
    assert all(output.verdict == "different" for output in found.values())
    unexplained = {
        name: one.diagnosis.unexplained for name, one in found.items() if one.diagnosis.unexplained
    }
    assert unexplained == {"just_wrong": 6, "wrong_beside_a_trap": 6, "wrong_in_a_format": 6, "half_known": 2}
    fixes = {
        name: found[name].diagnosis.causes[0].fix
        for name in ("rounded", "boundary", "orphans_lost", "wrapped")
    }
    assert found["summed"].diagnosis.causes[0].advice.endswith("tolerance: {V: 1e-08%}")
    assert (fixes["boundary"].new, fixes["boundary"].confirmed) == ("sold_at >= '2025-03-01'", True)
    assert (fixes["orphans_lost"].new, fixes["orphans_lost"].confirmed) == ("LEFT JOIN", True)
    assert (fixes["wrapped"].new, fixes["wrapped"].confirmed) == ("(dayofweek(sold_at) - 1)", True)
    assert fixes["rounded"].new == "round(amount, 1)"
    assert "unknown. No known cause fits the 6 differing rows." in ran.out
    assert "case-folding explains 3 of 5 differing rows; 2 unexplained." in ran.out
    (reported,) = harness("report", "--json").json["pipelines"]
    assert set(reported["causes"]) == {name for named in expected.values() for name in named}


def test_an_error_that_only_the_conversion_has_is_explained(sales):
    sales.pipeline(*(tables(ratio=sql) for sql in value("DIV0(id, id - 1)", "id / (id - 1)")))
    (output,) = outputs(sales.pytest().record).values()
    (cause,) = output.diagnosis.causes
    assert (output.verdict, cause.name) == ("different", "divide-by-zero")
    assert cause.fix.new == "if((id - 1) = 0, 0, id / (id - 1))"


@pytest.mark.parametrize(
    ("original", "converted", "step"),
    [
        (*(tables(a=sql) for sql in value("id / (id - 1)", "try_divide(id, id - 1)")), "id / (id - 1)"),
        (*(tables(a=sql) for sql in rows("WHERE note::INT > 1", "")), "note::INT > 1"),
        (
            tables(staged="SELECT id + 1 AS id, 1 / (id - 1) AS v FROM sales", a="SELECT id FROM staged"),
            tables(a="SELECT id + 1 AS id FROM sales"),
            "1 / (id - 1)",
        ),
    ],
)
def test_an_error_that_only_the_original_has_is_placed(sales, original, converted, step):
    sales.pipeline(original, converted)
    (output,) = outputs(sales.pytest().record).values()
    (origin,) = output.diagnosis.origins
    assert (origin.original.text, origin.original.at.component) == (step, "Script")
    assert not any(cause.fix for cause in output.diagnosis.causes)


def test_a_float_that_is_computed_from_other_decimals_is_not_put_down_to_its_order(sales):
    sales.write("data/rates.csv", "id,rate\n1,0.5\n2,0.25\n")
    sales.write("data/rates.sql", "CREATE TABLE rates (id INT, rate FLOAT)")
    beside = "SELECT id, q, SQRT(q) AS v FROM (SELECT id, amount + {} AS q FROM sales)"
    cases = {
        "divided": value("((id * 100000 + 1) / 7)::DOUBLE * 3"),
        "summed": ["SELECT SUM(((id * 100000 + 1) / 7)::DOUBLE) AS v FROM sales WHERE id < 3"] * 2,
        "rounded": value("SQRT(ROUND(amount + 100000000, 1))", "SQRT(amount + 100000000)"),
        "beside": [beside.format(number) for number in ("100000000", "100000000.01")],
        "floats": [f"SELECT AVG(rate / 7){slip} AS v FROM rates" for slip in ("", " * (1 + 1e-11)")],
    }
    sales.pipeline(*(tables(**{name: case[side] for name, case in cases.items()}) for side in (0, 1)))
    found = outputs(sales.pytest().record)
    named = {name: set(causes(found[name])) - {"decimal-scale", "rounding"} for name in cases}
    assert {name: own for name, own in named.items() if own} == {"floats": {"float-order"}}


@pytest.mark.parametrize("dialect", ["snowflake", "redshift", "bigquery"])
def test_a_case_of_each_family_gets_its_cause(project, shared, dialect):
    """benchmarks/causes.py runs all the cases, and their correct conversions."""
    lines = (shared / "cases/dialects.jsonl").read_text("utf-8").splitlines()
    differing = [
        one for one in map(json.loads, lines) if one.get("naive_rows", "") not in ("", one.get("source_rows"))
    ]
    cases = [one for one in {one["cause"]: one for one in differing}.values() if one["dialect"] == dialect]
    by_table = {one["cause"].replace("-", "_"): one for one in cases}
    project.write("configs/harness.yaml", f"matillion: exports\ndialect: {dialect}\n")
    project.pipeline(
        *(
            tables(**{name: one[side] for name, one in by_table.items()})
            for side in ("source_sql", "naive_sql")
        )
    )
    found = outputs(project.pytest().record)
    assert {name: list(causes(one)) for name, one in found.items()} == {
        n: [c["cause"]] for n, c in by_table.items()
    }
