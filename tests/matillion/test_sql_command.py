import json
import os
import subprocess
import sys

import pytest
import sqlglot
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from harness.matillion.registry import DIALECTS
from tests.matillion.builders import grid, step, transformation, write_dpc, write_metl

READ = step("Table Input", "In", targetTable="ORDERS", columnNames=["ID", "TOTAL"])
STAR = step("SQL", "In", query="SELECT * FROM ORDERS")


def then(kind, source=READ, **parameters):
    return (
        source,
        step(kind, "Step", ["In"], **parameters),
        step("Rewrite Table", "Out", ["Step"], targetTable="OUT"),
    )


@pytest.fixture
def listed(harness, tmp_path):
    def run(*steps, options=(), write=write_metl, **declared):
        finished = harness(
            "sql", write(tmp_path, transformation("job", *steps, **declared)), "--json", *options
        )
        [job] = finished.json["jobs"]
        assert finished.code == (job["status"] in ("invalid", "unsupported"))
        for statement in job["statements"]:
            sqlglot.parse_one(statement, job["dialect"])
        return job

    return run


def test_the_sql_has_one_named_cte_per_component(harness, tmp_path):
    write_metl(
        tmp_path,
        transformation("big", *then("Filter", filterConditions=[["TOTAL", "Is", "Greater than", 9]])),
    )
    assert harness("sql", tmp_path).out.splitlines()[2:] == [
        "",
        "-- Out: replace",
        'CREATE OR REPLACE TABLE "OUT" AS',
        'WITH "In #1" AS (',
        '  SELECT "ID", "TOTAL"',
        '  FROM "ORDERS"',
        "),",
        '"Step #2" AS (',
        "  SELECT *",
        '  FROM "In #1"',
        '  WHERE "TOTAL" > 9',
        ")",
        "SELECT *",
        'FROM "Step #2";',
        "",
        "-- 1 compiled",
    ]


@pytest.mark.parametrize(
    ("steps", "status", "reason"),
    [
        (then("Calculator", STAR, calculations=[['"A" + 1', "A"]]), "compiled", None),
        (then("Distinct", STAR, columns=["A"]), "compiled", None),
        ((READ,), "compiled", None),
        (
            then(
                "Unpivot", STAR, columnsToNarrow=["A"], outputNamesColumnName="n", outputValuesColumnName="v"
            ),
            "needs-schema",
            "columns of 'In'",
        ),
        (then("Distinct", columns=grid("empty", "name")), "needs-schema", "grid 'empty'"),
        ((), "invalid", "no components"),
        (then("Filter"), "invalid", "'Step': Filter Conditions is not set"),
        (then("Distinct", columns=["TOTL"]), "invalid", "Did you mean 'TOTAL'"),
        (then("Calculator", calculations=[["1) FROM x --", "A"]]), "invalid", "unmatched )"),
        (then("SQL", query="SELECT 1; DROP TABLE x"), "invalid", "more than one statement"),
        (then("SQL", query="DELETE FROM x"), "invalid", "not a query"),
        ((step("Replicate", "A", ["B"]), step("Replicate", "B", ["A"])), "invalid", "loop"),
        (then(424242), "unsupported", "424242"),
        (then("Aggregate", aggregations=[["ID", "Kurtosis"]]), "unsupported", "'Kurtosis'"),
        (then("Replicate", **{"9": "surprise"}), "unsupported", "parameter '9'"),
        (then("Calculator", calculations=[["1 +", "A"]]), "unsupported", "'Step': the SQL cannot be read"),
    ],
)
def test_statuses(listed, steps, status, reason):
    job = listed(*steps, grids={"empty": (["name"], [])})
    assert (job["status"], bool(job["statements"])) == (status, status == "compiled")
    assert reason in job["reason"] if reason else job["reason"] is None


def test_a_parameter_that_we_do_not_know_is_never_ignored(listed):
    job = listed(*then("distinct", columns=["ID"], keepFirst="Yes"), write=write_dpc)
    assert (job["status"], "'Keep First'" in job["reason"]) == ("unsupported", True)


def test_the_columns_of_a_query_are_read_from_its_text(listed):
    query = step("SQL", "Query", ["In"], query='SELECT *, total * 2 AS twice, 1 "one" FROM $T{In}')
    unite = step("Unite", "Both", ["Query", "In"], method="All Columns")
    assert 'NULL AS "TWICE", NULL AS "one"' in listed(READ, query, unite)["statements"][0]


def test_a_job_of_thousands_of_components_compiles(listed):
    queries = [step("SQL", str(n + 1), [str(n)], query=f"SELECT * FROM $T{{{n}}}") for n in range(1200)]
    first = step("Table Input", "0", targetTable="T", columnNames=["A"])
    assert listed(first, *queries, step("Distinct", "End", ["1200"], columns=["B"]))["status"] == "invalid"


def test_an_unfinished_dead_end_is_left_out(listed):
    job = listed(*then("Replicate"), step("Filter", "Draft", ["In"]))
    assert (job["status"], job["left_out"]) == ("compiled", ["'Draft': Filter Conditions is not set."])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_variables_with_no_value_stay_visible_and_the_sql_parses(listed, dialect):
    query = "SELECT ${columns} FROM s.${table}_v WHERE d = '${day.format('yyyy')}' AND n > ${floor}"
    steps = (
        step("sql", "Names", query=query),
        step("sql", "Clause", query="SELECT 1 AS a FROM t WHERE a = 1 ${more}"),
        step(
            "generate-sequence", "Days", startValue=1, incrementValue=1, endValue="${days}", outputColumn="n"
        ),
        step("create-view", "View", ["Days"], schema="${schema}", targetTable="${empty}"),
    )
    job = listed(*steps, write=write_dpc, options=["--dialect", dialect], variables={"floor": 7, "empty": ""})
    text = "\n".join(job["statements"])
    assert (job["status"], "n > 7" in text) == ("compiled", True)
    assert all(
        f"${{{name}" in text for name in ("columns", "table", "day.", "more", "days", "schema", "empty")
    )


def test_var_sets_a_variable_and_secrets_are_never_printed(listed):
    calculations = [
        ["'${place}'", "A"],
        ["DECRYPT(\"ID\", '${db_password}')", "B"],
        ["f(password => 'typed in')", "C"],
    ]
    job = listed(
        *then("Calculator", calculations=calculations),
        options=["--var", "place=Oslo"],
        variables={"db_password": "hunter22"},
    )
    assert [word in job["statements"][0] for word in ("Oslo", "${db_password}", "hunter22", "typed in")] == [
        True,
        True,
        False,
        False,
    ]


def test_replace_shows_a_sql_file_in_place(listed, tmp_path):
    (tmp_path / "mine.sql").write_text("SELECT 1 AS mine FROM $T{In}")
    job = listed(*then(424242), options=["--job", "job", "--replace", f"Step={tmp_path / 'mine.sql'}"])
    assert 'SELECT 1 AS mine FROM "In #1"' in job["statements"][0]


def test_what_it_cannot_do_gets_one_message(harness, tmp_path):
    assert harness("sql", tmp_path / "nowhere").code == harness("sql", tmp_path).code == 2
    write_metl(tmp_path, transformation("orders", READ))
    misspelt = harness("sql", tmp_path, "--job", "ordres", "--json")
    assert (misspelt.code, misspelt.out, "Did you mean 'orders'?" in misspelt.err) == (2, "", True)
    (tmp_path / "cut.json").write_text("{")
    finished = harness("sql", tmp_path, "--json")
    assert (finished.code, len(finished.json["jobs"]), len(finished.json["errors"])) == (1, 1, 1)


def test_a_plugin_registers_a_component(tmp_path):
    metadata = tmp_path / "sampler-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: sampler\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[harness.matillion.components]\nsampler = sampler\n")
    (tmp_path / "sampler.py").write_text(
        "from harness.matillion.transform import component\n"
        "@component('Sample', ids=[424242], slots={'rows': 2})\n"
        "def sample(step):\n"
        "    return step.passed_on(f'LIMIT {step.integer(\"rows\")}')\n"
    )
    write_metl(tmp_path / "jobs", transformation("job", *then(424242, **{"2": 5})))
    command = [sys.executable, "-m", "harness", "sql", tmp_path / "jobs"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert (
        "LIMIT 5"
        in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    )


GUIDE_YAML = """
pipeline:
  name: daily_totals
  type: transformation
  variables:
    - {name: floor, type: number, default: 5}
  components:
    - {id: read, type: table-input, table: sales, filter: "amount >= {{ floor }}"}
    - {id: totals, type: aggregate, groupBy: [shop], measures: [{field: amount, aggregation: SUM}]}
    - {id: save, type: %s, table: totals%s}
"""
GUIDE_JSON = [
    {"type": "Remodel", "label": "Save", "parameters": {"table": "totals"}, "inputs": ["Sum"], "outputs": []},
    {"type": "Query", "label": "Read", "parameters": {"table": "sales"}, "inputs": [], "outputs": ["link"]},
    {
        "type": "filter",
        "label": "Big",
        "parameters": {"filterExpression": "amount >= 5"},
        "inputs": ["link"],
        "outputs": ["Sum"],
    },
    {
        "type": "Custom SQL",
        "label": "Sum",
        "parameters": {"sql": "SELECT shop, SUM(amount) FROM $T{Big} GROUP BY 1"},
        "inputs": [],
    },
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("any.yaml", GUIDE_YAML % ("remodel", "")),
        ("any.yaml", GUIDE_YAML % ("table-output", ", mode: truncate")),
        ("any.yaml", GUIDE_YAML % ("merge", ", keys: [shop]")),
        ("any.json", json.dumps({"name": "daily_totals", "components": GUIDE_JSON})),
        ("daily_totals.json", json.dumps(GUIDE_JSON)),
    ],
)
def test_the_migration_guides_shapes_run(harness, snowflake, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [job] = harness("sql", tmp_path, "--job", "daily_totals", "--json").json["jobs"]
    snowflake.execute(
        "CREATE TABLE sales (shop TEXT, amount INT)",
        "INSERT INTO sales VALUES ('a', 5), ('a', 5), ('a', 1), ('a', NULL), (NULL, 9)",
        "CREATE TABLE totals (shop TEXT, sum_amount INT)",
        "INSERT INTO totals VALUES ('a', 0)",
        *job["statements"],
    )
    assert snowflake.table("TOTALS") == [("a", 10), (None, 9)]


def test_a_component_of_the_guide_on_its_own_reads_a_table(harness, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps({**GUIDE_JSON[2], "inputs": ["raw.sales"]}))
    [job] = harness("sql", tmp_path, "--json").json["jobs"]
    assert all(part in job["statements"][0] for part in ('FROM "RAW"."SALES"', "WHERE amount >= 5"))


AWKWARD = st.text("aA \"'`\\.,;-/*#(){}%é\n", min_size=1, max_size=8).filter(str.strip)


@settings(max_examples=60)
@given(st.sampled_from(DIALECTS), AWKWARD, AWKWARD, AWKWARD)
def test_names_and_values_stay_text(harness, tmp_path, dialect, component, column, value):
    assume(dialect != "bigquery" or set(column).isdisjoint("`\\\n"))  # which it allows in no column name
    source = step("Fixed Flow", component, columns=[[column, "Text"]], values=[[value], [None]])
    write_metl(
        tmp_path,
        transformation("job", source, step("Distinct", "End", [component], columns=[column])),
        dialect=dialect,
    )
    [job] = harness("sql", tmp_path, "--json").json["jobs"]
    tree = sqlglot.parse_one(job["statements"][0], dialect)
    assert [literal.name for literal in tree.find_all(sqlglot.exp.Literal)] == [value]
    assert [cte.named_selects for cte in tree.ctes] == [[column]] * 2


def test_the_guides_variables_need_no_quotes(harness, tmp_path):
    text = "pipeline:\n  components:\n    - id: read\n      type: table-input\n      table: {{ name }}\n"
    (tmp_path / "guide.yaml").write_text(text)
    [listed] = harness("sql", tmp_path, "--var", "name=raw.sales", "--json").json["jobs"]
    assert 'FROM "RAW"."SALES"' in listed["statements"][0]


def test_a_job_for_another_warehouse_is_unsupported_by_its_name(harness, tmp_path):
    read = step("table-input", "Read", targetTable="T", columnNames=["ID"])
    write_metl(tmp_path, transformation("job", read), dialect="synapse")
    [listed] = harness("sql", tmp_path, "--json").json["jobs"]
    assert (listed["status"], "'synapse'" in listed["reason"]) == ("unsupported", True)


def test_a_hundred_nested_calls_compile(listed):
    nested = "REPLACE(" * 100 + '"ID"' + ", 'a', 'b')" * 100
    job = listed(*then("Calculator", includeInputColumns="No", calculations=[[nested, "PLAIN"]]))
    assert job["status"] == "compiled"
