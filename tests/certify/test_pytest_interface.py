import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.projects import CHECKOUT, script_job

pytestmark = pytest.mark.spark

COPY = "CREATE TABLE mart.totals AS SELECT id, amount FROM sales"
HEAVY = {"duckdb", "great_expectations", "grpc", "numpy", "pandas", "pyarrow", "pyspark"}
OWN_TESTS = """
    from decimal import Decimal
    import pytest

    pytestmark = pytest.mark.pipeline("good")

    def test_pandas(source, target, record):
        assert source.pandas("totals").amount.sum() == Decimal("0.3")
        assert target.pandas("MART.TOTALS").amount.sum() == Decimal("0.3")
        assert record.verdict == "equivalent"

    def test_spark(source, target):
        assert source.spark("totals").where("amount > 0.1").count() == 1
        assert target.spark("totals").columns == ["id", "amount"]

    def test_typo(source):
        source.pandas("mart.total")
"""


@pytest.fixture
def two(project):
    project.write("data/sales.csv", "id,amount\n1,0.1\n2,0.2\n")
    project.pipeline(COPY, COPY, name="good")
    project.pipeline(COPY, f"{COPY} WHERE id > 1", name="faulty")
    return project


def command(*words, **options):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False, **options)


def test_pipelines_are_chosen_by_glob_and_repetition(two):
    assert set(two.pytest("--pipeline=g*").records) == {"good"}
    assert set(two.pytest("--pipeline=good", "--pipeline=FAULTY").records) == {"good", "faulty"}


def test_last_failed_and_exit_first(two):
    assert two.pytest("-x").outcomes == {"faulty::output[MART.TOTALS]": "failed"}
    two.pytest()
    assert set(two.pytest("--lf").outcomes) == {"faulty::output[MART.TOTALS]", "faulty::verdict"}


def test_junit_and_a_chosen_evidence_folder(two, harness):
    two.pytest("--junitxml=results.xml", "--evidence=proof")

    failures = ElementTree.parse(two.root / "results.xml").findall(".//failure")
    assert len(failures) == 2
    assert "1 missing" in failures[0].text
    report = harness("report", "--evidence", "proof", "--json")
    assert report.code == 1
    assert [(one["name"], one["verdict"], one["live"]) for one in report.json["pipelines"]] == [
        ("faulty", "different", False),
        ("good", "equivalent", False),
    ]
    assert harness("report").code == 2


def test_variables_come_from_the_job_then_configuration_then_the_command_line(project):
    job = script_job(
        "load", "CREATE TABLE t AS SELECT '${a}${b}${c}' AS v", variables=dict.fromkeys("abc", "job")
    )
    project.pipeline(job, "CREATE TABLE t AS SELECT :a || :b || :c AS v")
    project.replace("configs/harness.yaml", "data: data", "environments: {qa: {variables: {b: 007, c: no}}}")

    ran = project.pytest("--env=qa", "--var=c=x=1")

    assert ran.verdict == "equivalent"
    assert ran.record.variables == {"a": "job", "b": "007", "c": "x=1"}


def test_users_own_tests_get_both_sides_and_follow_the_selection(two):
    two.write("suites/test_own.py", OWN_TESTS)

    ran = two.pytest("--pipeline=good")

    assert (ran.outcomes["test_pandas"], ran.outcomes["test_spark"]) == ("passed", "passed"), ran.out
    assert "Did you mean 'MART.TOTALS'?" in ran.failures["test_typo"]
    assert "test_pandas" not in two.pytest("--pipeline=faulty").outcomes


def test_workers_run_each_pipeline_once_and_the_controller_sums_up(two):
    two.write("suites/test_own.py", OWN_TESTS)

    done = command("-m", "pytest", "suites", "-n", "2", "-k", "not typo")

    assert "2 failed, 4 passed" in done.stdout, done.stdout
    assert "2 pipelines: 1 equivalent, 1 different" in done.stdout
    assert len(list(two.root.glob("evidence/runs/*/*.json"))) == 2


@pytest.mark.parametrize("words", [("pytest", "suites", "--collect-only", "-q"), ("harness", "--help")])
def test_collecting_and_help_need_no_java_and_no_heavy_library(words):
    done = command(
        "-X", "importtime", "-m", *words, *(["-s"] if words[0] == "pytest" else []), cwd=CHECKOUT, env={}
    )

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0, done.stdout
    assert "orders::output[MART.DAILY_SALES]" in done.stdout or "compare" in done.stdout
    assert "harness.model.problems" in imported
    assert not imported & HEAVY


def test_missing_java_gets_one_sentence(two):
    without_java = {"PATH": str(two.root), "HOME": os.environ.get("HOME", "")}

    done = command("-m", "pytest", "suites", "--pipeline=good", env=without_java)

    assert done.returncode != 0
    assert "Java 17" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_the_list_of_tests_follows_a_change_to_the_job(project):
    def collected():
        return [line.partition("p::")[2] for line in project.pytest("--collect-only", "-q").out.splitlines()]

    project.pipeline("CREATE TABLE first AS SELECT 1 AS id", "SELECT 1")
    assert collected()[:2] == collected()[:2] == ["output[FIRST]", "verdict"]

    project.replace("exports/p_job.orch.yaml", "first", "second")
    assert collected()[:2] == ["output[SECOND]", "verdict"]


def test_a_time_limit_stops_either_side_and_the_next_pipeline_runs(project):
    quick = "CREATE TABLE t AS SELECT 1 AS n"
    rows = "(SELECT SEQ8() AS i FROM TABLE(GENERATOR(ROWCOUNT => 1000000)))"
    endless = f"CREATE TABLE t AS SELECT MAX(a.i + b.i) AS n FROM {rows} a, {rows} b"
    project.pipeline(f"{endless}; {endless}", quick, name="a")
    project.pipeline(quick, "CREATE TABLE t AS SELECT max(hash(id)) AS n FROM range(1000000000000)", name="b")
    project.pipeline(quick, quick, name="c")
    assert project.pytest("--pipeline=c").code == 0  # so that Spark's start does not count
    records = project.pytest("--time-limit=6s").records
    assert {name: record.verdict for name, record in records.items()} == {
        "a": "inconclusive",
        "b": "inconclusive",
        "c": "equivalent",
    }
    assert all("time limit. That is 6 s." in records[name].judgement.reasons[0].text for name in "ab")


def test_the_report_takes_pipelines_as_pytest_does(two, harness):
    first = min(two.pytest().records)
    listed = harness("report", "--pipeline", first.upper(), "--json").json["pipelines"]
    assert [pipeline["name"] for pipeline in listed] == [first]
    assert harness("report", "--pipeline", "nothing").code == 2
