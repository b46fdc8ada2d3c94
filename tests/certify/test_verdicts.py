import pytest

from tests.matillion.builders import orchestration, step
from tests.projects import script_job

pytestmark = pytest.mark.spark

COPY = "CREATE OR REPLACE TABLE totals AS SELECT id, amount FROM sales"
STAGED = """
    CREATE OR REPLACE TABLE staged AS SELECT id, amount FROM sales;
    CREATE OR REPLACE TABLE totals AS SELECT id, amount FROM staged
"""


@pytest.fixture(autouse=True)
def sales(project):
    project.write("data/sales.csv", "id,amount\n1,10.50\n2,\n3,7.25\n")


def test_a_conversion_that_creates_a_table_which_is_already_there_does_not_pass(project):
    project.write("data/totals.csv", "id,amount\n9,1.00\n")
    project.pipeline(COPY, COPY.replace(" OR REPLACE", ""))
    ran = project.pytest()
    assert (ran.verdict, "which exists when the run starts" in ran.why) == ("inconclusive", True)


def test_a_table_that_only_the_conversion_writes_is_a_difference_that_the_verdict_shows(project):
    project.pipeline(COPY, f"{COPY}; CREATE TABLE audit AS SELECT 1 AS runs")

    ran = project.pytest()

    assert ran.outcomes == {"p::output[TOTALS]": "passed", "p::verdict": "failed"}
    assert ran.verdict == "different"
    assert "audit: different: The conversion writes this table, and the original does not" in ran.why


def test_a_table_that_the_conversion_forgets_is_a_difference(project):
    project.pipeline(f"{COPY}; CREATE TABLE big AS SELECT * FROM sales WHERE amount > 9", COPY)

    ran = project.pytest()

    assert ran.verdict == "different"
    assert "the conversion does not" in ran.failures["p::output[BIG]"]


def test_one_sides_staging_is_listed_and_is_no_difference(project):
    project.pipeline(STAGED, COPY)

    ran = project.pytest()

    assert (ran.code, ran.verdict) == (0, "equivalent")
    assert "one side's own staging: STAGED" in ran.out


def test_staging_that_another_job_reads_is_a_difference(project):
    project.pipeline(STAGED, COPY)
    project.jobs(script_job("finance", "CREATE TABLE ledger AS SELECT * FROM staged"))

    ran = project.pytest()

    assert ran.verdict == "different"
    assert "the job 'finance' reads it" in ran.why


def test_a_table_that_keeps_rows_between_runs_is_never_staging(project):
    project.write("data/history.csv", "id,amount\n0,1.00\n")
    project.pipeline(
        "INSERT INTO history SELECT * FROM sales; CREATE TABLE totals AS SELECT * FROM history",
        "CREATE TABLE totals AS SELECT * FROM history UNION ALL SELECT * FROM sales",
    )

    ran = project.pytest()

    assert ran.outcomes["p::output[TOTALS]"] == "passed"
    assert ran.verdict == "different"


def test_tables_that_are_dropped_again_are_not_outputs(project):
    project.pipeline(f"{STAGED}; DROP TABLE staged", f"CREATE TABLE t AS SELECT 1 AS n; DROP TABLE t; {COPY}")

    assert project.pytest().outcomes == {"p::output[TOTALS]": "passed", "p::verdict": "passed"}


def test_dropping_an_input_on_one_side_only_is_a_difference(project):
    project.pipeline(COPY, f"{COPY}; DROP TABLE sales")

    assert "Only the conversion drops this table" in project.pytest().why


@pytest.mark.parametrize(
    "sql",
    [
        f"{COPY} WHERE id > 9",
        "UPDATE sales SET amount = amount",
        "INSERT INTO sales SELECT * FROM sales WHERE id > 9",
        "SELECT COUNT(*) FROM sales",
    ],
)
def test_an_original_that_changes_no_row_proves_nothing(project, sql):
    project.pipeline(sql, sql)

    ran = project.pytest()

    assert (ran.code, ran.verdict) == (1, "inconclusive"), ran.out


def test_two_sides_that_both_fail_prove_nothing(project):
    failing = f"{COPY}; CREATE TABLE ratio AS SELECT id / (id - 1) AS r FROM sales"
    project.pipeline(failing, failing)

    ran = project.pytest()

    assert ran.verdict == "inconclusive"
    assert "Both sides fail" in ran.why


def test_a_step_that_cannot_run_hides_a_mismatch_that_it_could_have_mended(project):
    job = orchestration(
        "load",
        step("start", "Start", links={"unconditional": ["Copy"]}),
        step("sql-executor", "Copy", sqlScript=COPY, links={"success": ["Tidy up"]}),
        step("some-future-component", "Tidy up"),
    )
    project.pipeline(job, f"{COPY} WHERE amount IS NOT NULL")

    ran = project.pytest()

    assert ran.verdict == "inconclusive"
    assert set(ran.outcomes.values()) == {"failed"}
    assert all(part in ran.why for part in ("load.orch.yaml", "Tidy up", "some-future-component"))


def test_other_schemas_pair_only_when_configured(project):
    project.pipeline(COPY.replace("totals", "mart.totals"), COPY.replace("totals", "main.gold.totals"))
    assert "under `schemas:` or `tables:`" in project.pytest().why

    project.replace("configs/harness.yaml", "data: data", "data: data\nschemas: {MART: gold}")
    assert project.pytest().verdict == "equivalent"


def test_renamed_tables_and_columns_and_tolerances_apply_and_are_shown(project):
    project.pipeline(
        COPY,
        "CREATE TABLE sums AS SELECT id, amount + 0.01 AS value FROM revenue",
        tables={"totals": "sums", "sales": "revenue"},
        outputs={"totals": {"key": "id", "rename": {"amount": "value"}, "tolerance": {"amount": 0.01}}},
    )

    ran = project.pytest()

    assert ran.verdict == "equivalent", ran.out
    assert "amount may differ by 0.01" in ran.out


def test_both_sides_read_one_clock(project):
    project.pipeline(
        "CREATE TABLE stamp AS SELECT SYSDATE() AS utc, CURRENT_TIMESTAMP AS instant",
        "CREATE TABLE stamp AS SELECT localtimestamp() AS utc, now() AS instant",
    )

    assert project.pytest().verdict == "equivalent"


def test_lists_of_jobs_and_conversions_run_in_order_after_the_set_up(project):
    project.jobs(
        script_job("make", "CREATE TABLE rates (rate NUMBER(3,1)); INSERT INTO rates VALUES (1.5)"),
        script_job("first", "CREATE TABLE priced AS SELECT id, amount * rate AS amount FROM sales, rates"),
        script_job("second", "DELETE FROM priced WHERE amount IS NULL"),
    )
    project.write("a.sql", "CREATE TABLE priced AS SELECT id, amount FROM sales WHERE amount IS NOT NULL")
    project.write(
        "b.sql", "CREATE OR REPLACE TABLE priced AS SELECT id, amount * rate AS amount FROM priced, rates"
    )
    project.configure("p", setup="make", original=["first", "second"], converted=["a.sql", "b.sql"])

    ran = project.pytest()

    assert ran.verdict == "equivalent", ran.out
    assert [output.name for output in ran.record.judgement.outputs] == ["PRICED"]


def test_the_input_files_are_never_changed(project):
    before = (project.root / "data/sales.csv").read_bytes()
    project.pipeline("DELETE FROM sales WHERE id = 1", "DELETE FROM sales WHERE id = 1")

    assert project.pytest().verdict == "equivalent"
    assert (project.root / "data/sales.csv").read_bytes() == before


def test_secrets_reach_neither_the_terminal_nor_the_evidence(project):
    job = script_job(
        "load", f"{COPY} WHERE '${{db_password}}' <> ''", variables={"db_password": "correct-horse-battery"}
    )
    project.pipeline(job, "SELECT raise_error(:db_password)")

    ran = project.pytest()

    kept = [path.read_text(encoding="utf-8") for path in project.root.glob("evidence/**/*.*")]
    assert ran.verdict == "different"
    assert len(kept) >= 2
    assert not any("correct-horse" in text.lower() for text in [ran.out, *kept])


def test_text_from_the_data_stays_text_in_the_report(project):
    project.pipeline(
        "CREATE TABLE t AS SELECT '<script>x</script>' AS s", "CREATE TABLE t AS SELECT 'y' AS s"
    )

    project.pytest()

    page = next(project.root.glob("evidence/reports/*.html")).read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page


@pytest.mark.parametrize("renamed", [{"schemas": {"MART": "gold"}}, {"tables": {"mart.totals": "mart.sums"}}])
def test_a_name_that_is_mapped_to_another_no_longer_pairs(project, renamed):
    sql = "CREATE OR REPLACE TABLE mart.totals AS SELECT id FROM sales"
    project.pipeline(sql, sql, tables=renamed.get("tables", {}))
    project.replace(
        "configs/harness.yaml", "data: data", f"data: data\nschemas: {renamed.get('schemas', {})}"
    )

    assert project.pytest().verdict == "different"


def test_a_failure_that_the_job_handles_is_shown(project):
    job = orchestration(
        "load",
        step("start", "Start", links={"unconditional": ["Risky"]}),
        step("sql-executor", "Risky", links={"failure": ["Copy"]}, sqlScript="SELECT 1 / 0"),
        step("sql-executor", "Copy", links={"success": ["Done"]}, sqlScript=COPY),
        step("end-success", "Done"),
    )
    project.pipeline(job, COPY)

    assert "Steps that failed, after which their job went on: Risky" in project.pytest().out


def test_a_failure_that_inferred_types_could_cause_says_so(project):
    project.write("data/sales.csv", "id,amount\n1,2026-01-05\n")
    project.pipeline(COPY, f"{COPY} WHERE amount <> ''")
    assert "The types of data/sales.csv were inferred" in project.pytest().why

    project.write("data/tables.sql", "CREATE TABLE sales (id INT, amount VARCHAR)")
    assert project.pytest().verdict == "equivalent"


@pytest.mark.parametrize(
    ("rules", "verdict"),
    [({"where": "id > 5"}, "inconclusive"), ({"ignore": "amount"}, "inconclusive"), ({}, "different")],
)
def test_a_change_that_the_rules_hide_proves_nothing(project, rules, verdict):
    project.pipeline(*(f"UPDATE sales SET amount = {n}" for n in (1, 2)), outputs={"sales": rules})

    assert project.pytest().verdict == verdict


ENSURE = "CREATE TABLE IF NOT EXISTS totals (id INT, amount DECIMAL(9, 2));"
APPEND = f"{ENSURE} INSERT INTO totals SELECT id, amount FROM sales"


@pytest.mark.parametrize(
    ("original", "converted", "alone", "run_twice"),
    [
        (COPY, APPEND, "inconclusive", "different"),
        (APPEND, COPY, "inconclusive", "different"),
        (COPY, COPY.replace("OR REPLACE TABLE", "TABLE IF NOT EXISTS"), "inconclusive", "different"),
        (APPEND, APPEND, "equivalent", "equivalent"),
        (COPY, APPEND.replace("INSERT", "DELETE FROM totals WHERE true; INSERT"), "equivalent", "equivalent"),
    ],
)
def test_adding_rows_is_not_replacing_them(project, original, converted, alone, run_twice):
    project.pipeline(original, converted)
    assert project.pytest().verdict == alone

    project.write("tuesday/sales.csv", "id,amount\n4,1.25\n")
    project.pipeline(original, converted, scenarios={"two days": {"runs": [{}, {"data": "tuesday"}]}})
    assert project.pytest().verdict == run_twice


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("n.py", "spark.table('sales').write.mode('append').saveAsTable('totals')"),
        (
            "n.py",
            "mode = 'append' if spark.catalog.tableExists('totals') else 'overwrite'\n"
            "spark.table('sales').write.mode(mode).saveAsTable('totals')",
        ),
        (
            "n.sql",
            "CREATE OR REFRESH STREAMING TABLE totals AS SELECT * FROM STREAM(sales)",
        ),
    ],
)
def test_code_that_makes_a_table_only_where_it_is_missing_does_not_replace_it(project, file, code):
    project.pipeline(APPEND, APPEND)
    project.write(file, code)
    project.configure("p", original="p_job", converted=file)

    ran = project.pytest()

    assert ran.verdict == "equivalent", ran.out


def test_a_dataframes_append_is_not_a_replacement(project):
    project.pipeline(COPY, COPY)
    project.write("n.py", "spark.table('sales').write.mode('append').saveAsTable('totals')")
    project.configure("p", original="p_job", converted="n.py")

    assert project.pytest().verdict == "inconclusive"
