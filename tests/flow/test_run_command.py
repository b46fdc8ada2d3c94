import csv
import gzip

import pytest

from tests.conftest import SHARED
from tests.flow.jobs import chain, fail, job, python, sql
from tests.matillion.builders import step

LISTING = SHARED / "corpus" / "asserts.tsv"
REGRESSION_JOBS = (
    list(csv.DictReader(LISTING.read_text().splitlines(), delimiter="\t")) if LISTING.exists() else []
)


def counted(rows):
    return step("assert-table", "check", tableName="ORDERS", rowCountValue=rows)


def test_a_success_with_input_files_and_variables(harness, export, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "orders.csv").write_text("ID\n1\n2\n")
    main = chain(
        sql("copy", "CREATE TABLE ${g.name[0]} AS SELECT * FROM ORDERS"),
        counted("${n}"),
        grids={"g": (["name"], [])},
    )
    done = harness(
        "run",
        export(main),
        "--job",
        "main",
        "--data",
        tmp_path / "data",
        "--var",
        "n=2",
        "--var",
        'g=[["KEPT"]]',
        "--json",
    )
    assert (done.code, done.json["status"], done.json["written"]) == (0, "success", ["KEPT"])
    assert done.json["asserts"] == {"passed": 1, "failed": 0, "expected_to_fail": 0}


@pytest.mark.parametrize(("name", "said"), [("orders.csv.gz", "1 passed"), ("orders.xls", "ends in none of")])
def test_starting_rows_are_never_passed_over(harness, export, tmp_path, name, said):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).write_bytes(gzip.compress(b"ID\n1\n2\n"))
    main = chain(sql("make", "CREATE TABLE IF NOT EXISTS ORDERS (ID INT)"), counted(2))
    assert said in harness("run", export(main), "--job", "main", "--data", tmp_path / "data").out


def test_a_failed_assert_exits_1_even_where_the_job_handles_it(harness, export):
    check = counted(5)
    check.links = {"failure": ["fine"]}
    main = job(
        sql("make", "CREATE TABLE ORDERS (ID INT)", success="check"), check, step("end-success", "fine")
    )
    done = harness("run", export(main), "--job", "main")
    assert done.code == 1
    assert "asserts: 0 passed, 1 failed" in done.out


def test_a_failure_names_the_step(harness, export):
    done = harness("run", export(job(fail("Broken"))), "--job", "main", "--json")
    assert (done.code, done.json["status"], done.json["inconclusive"]) == (1, "failure", False)
    assert done.json["failures"][0]["component"] == "Broken"


def test_a_gap_is_never_a_success(harness, export):
    folder = export(job(python("script", "import json; json.dumps(1)")))
    done = harness("run", folder, "--job", "main", "--json")
    assert (done.code, done.json["status"], done.json["inconclusive"]) == (1, "failure", True)
    assert "status: inconclusive" in harness("run", folder, "--job", "main").out
    assert harness("run", folder, "--job", "main", "--allow-scripts").code == 0


def test_a_job_that_only_loads_says_so(harness, export):
    main = chain(sql("make", "CREATE TABLE ORDERS (ID INT)"), step("s3-load", "load", targetTable="ORDERS"))
    assert "left to nightly observation" in harness("run", export(main), "--job", "main").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--job", "mian"], "Did you mean 'main'?"),
        (["--job", "main"], "'use': The variable 'region' is not set."),
        (["--job", "main", "--var", "region"], "NAME=VALUE"),
        (["--job", "main", "--var", "region=1", "--var", "n=many"], "'n' must be a number"),
        (["--job", "main", "--var", "g=a,b"], "give its rows as JSON"),
        (["--job", "main", "--var", "region=1", "--data", "nowhere"], "no such folder"),
    ],
)
def test_bad_input_exits_2_before_anything_runs(harness, export, words, message):
    done = harness(
        "run",
        export(job(sql("use", "SELECT ${region}"), variables={"n": 0}, grids={"g": (["v"], [])})),
        *words,
    )
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_configs_give_the_sources_settings_and_default_schema(harness, export, tmp_path, monkeypatch):
    script = "CREATE TABLE MART.ORDERS AS SELECT 1 AS ID WHERE HOUR(TO_TIMESTAMP_LTZ(0)) = 9"
    folder = export(chain(sql("make", script), counted(1)))
    (tmp_path / "configs").mkdir()
    source = "{default_schema: MART, settings: {timezone: Asia/Tokyo}}"
    (tmp_path / "configs" / "harness.yaml").write_text(f"matillion: {folder.name}\nsource: {source}")
    monkeypatch.chdir(tmp_path)
    assert harness("run", folder, "--job", "main", "--json").json["asserts"]["passed"] == 1


def test_configs_give_each_environments_variables(harness, export, tmp_path, monkeypatch):
    folder = export(job(sql("make", "CREATE TABLE ${table} (ID INT)")))
    (tmp_path / "configs").mkdir()
    settings = f"matillion: {folder.name}\n"
    settings += "variables: {table: DEV}\nenvironments: {qa: {variables: {table: QA}}}"
    (tmp_path / "configs" / "harness.yaml").write_text(settings)
    monkeypatch.chdir(tmp_path)
    choices = ([], ["--env", "qa"], ["--env", "qa", "--var", "table=MINE"])
    written = [harness("run", folder, "--job", "main", "--json", *words).json["written"] for words in choices]
    assert written == [["DEV"], ["QA"], ["MINE"]]


@pytest.mark.parametrize(
    "listed",
    [
        pytest.param(row, id=row["job"], marks=[pytest.mark.spark] * (row["warehouse"] == "databricks"))
        for row in REGRESSION_JOBS
    ],
)
def test_matillions_own_regression_jobs_pass(harness, shared, listed, request):
    if listed["warehouse"] == "databricks":
        request.getfixturevalue("spark_server")
    folder, _, file = listed["path"].partition("/")
    schema = ["--var", "environment_default_schema=integrationtest"] * ("integrationtest" in listed["notes"])
    done = harness("run", shared / "corpus" / folder, "--job", file, "--json", *schema)
    assert done.code == 0, done.out + done.err
    assert done.json["asserts"]["passed"] >= int(listed["assert_views"]) - int(
        listed["asserts_expected_to_fail"]
    )


@pytest.mark.parametrize(
    ("name", "asserts"), [("Assert view reg", 2), ("Rank test", 4), ("Transpose Columns reg", 2)]
)
def test_the_asserts_of_a_branch_that_needs_no_input_are_still_judged(harness, shared, name, asserts):
    folder = shared / "corpus" / "regression-jobs"
    done = harness("run", next(folder.rglob(f"{name}.TRANSFORMATION")), "--job", name, "--json").json
    assert (done["inconclusive"], done["asserts"]["passed"], done["asserts"]["failed"]) == (True, asserts, 0)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT " + " + ".join(["A"] * 4000) + " AS B FROM (SELECT 1.5::FLOAT AS A)", "too long a chain"),
        (
            "WITH C0 AS (SELECT 1 AS A)"
            + "".join(f", C{at + 1} AS (SELECT A + 1 AS A FROM C{at})" for at in range(2500))
            + " SELECT * FROM C2500",
            "up to 1,500 components or CTEs",
        ),
    ],
    ids=["operators", "CTEs"],
)
def test_a_chain_that_would_crash_the_engine_is_refused(harness, export, query, cause):
    done = harness("run", export(chain(sql("long", f"CREATE TABLE T AS {query}"))), "--job", "main")
    assert (done.code, cause in done.out, "inconclusive" in done.out) == (1, True, True)
