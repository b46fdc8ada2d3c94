from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from openpyxl import load_workbook

from harness.model.observation import Observation, ObservedTable, Readiness
from harness.model.record import Judgement, OutputResult, Verdict
from tests.evidence.records import days_ago, output, save_nights
from tests.matillion.builders import orchestration, step, write_metl
from tests.projects import script_job

WORD = {"by": "head-of-data", "reason": "Replaced by a dashboard"}


@pytest.fixture
def signoff(harness):
    def run(*words):
        found = harness("signoff", "--json", *words)
        assert found.code == (0 if found.json["go"] else 1)
        return found.json

    return run


@pytest.fixture
def reasons(signoff):
    return lambda: " ".join(signoff()["pipelines"][0]["reasons"])


def test_the_seventh_live_night_makes_it_go(migration, signoff):
    migration.add()
    migration.nights("======", last=2)
    assert signoff()["pipelines"][0]["reasons"] == ["6 of 7 consecutive live runs."]
    migration.nights("o")
    signed = signoff()
    assert (signed["decision"], signed["valid_for_cutover"], signed["reasons"]) == ("go", True, [])
    assert [(job["name"], job["status"]) for job in signed["entry_jobs"]] == [("orders_job", "certified")]


@pytest.mark.parametrize("marks", ["rrrrrrr", "ppppppp"])
def test_rehearsals_and_partial_runs_never_count(evidence, signoff, marks):
    save_nights(evidence, marks)
    signed = signoff()
    assert (signed["go"], signed["valid_for_cutover"]) == (False, False)
    assert "Not valid for cutover" in Path(signed["report"]).read_text()
    assert "Not valid for cutover" in load_workbook(signed["workbook"])["Summary"]["B3"].value


def test_a_change_since_the_last_run_is_no_go_only_if_the_pipeline_reaches_it(migration, harness):
    def since():
        return harness("history", "--json").json["pipelines"][0]["since"]

    def export(called="SELECT 1 AS id", neighbour="SELECT 1"):
        call = step("run-orchestration", "Call", orchestrationJob="called")
        entry = orchestration("entry", step("start", "Start", links={"unconditional": ["Call"]}), call)
        jobs = (
            script_job("called", f"CREATE TABLE mart.sales AS {called}"),
            script_job("neighbour", neighbour),
        )
        write_metl(migration.root / "exports", entry, *jobs)

    export()
    migration.write("orders.sql", "SELECT 1")
    migration.configure("orders", original="entry", converted="orders.sql")
    migration.nights("==")
    export(neighbour="SELECT 2")
    migration.settings(evidence={"show_columns": "id"}, signoff={"policy": {"runs": 2}})
    assert since() == ""
    export(called="SELECT 2 AS id")
    assert since() == "the original changed"
    export()
    migration.write("orders.sql", "SELECT 2")
    assert since() == "the conversion changed"
    migration.write("orders.sql", "SELECT 1")
    migration.settings(compare={"tolerance": {"amount": 1}})
    assert since() == "the comparison rules changed"
    (migration.root / "orders.sql").unlink()
    assert "Its present code cannot be read" in harness("signoff").out


def test_a_variable_that_was_given_on_the_command_line_does_not_block_it(migration, signoff):
    job = script_job("orders_job", "CREATE TABLE mart.sales AS SELECT ${n} AS id")
    migration.pipeline(job, "SELECT 1", "orders", variables={"n": "1"})
    migration.nights("=======", variables={"n": "1"})
    migration.configure("orders", original="orders_job", converted="orders.sql")
    assert signoff()["go"]


def test_every_entry_job_is_accounted_for_and_each_wave_decided(migration, signoff, harness):
    migration.add("orders")
    migration.add("stock")
    migration.jobs(*(script_job(name, "SELECT 1") for name in ("old", "export", "forgotten")))
    migration.nights("==", "orders")
    migration.nights("=X", "stock")
    settings = {"policy": {"runs": 2}, "retired": {"old": WORD}, "accepted": {"export": WORD}}
    migration.settings(signoff=settings | {"waves": {"finance": ["ord*", "export"], "supply": "stock_job"}})
    signed = signoff()
    assert {job["name"]: (job["status"], job["by"]) for job in signed["entry_jobs"]} == {
        "orders_job": ("certified", ""),
        "stock_job": ("open", ""),
        "old": ("retired", "head-of-data"),
        "export": ("accepted", "head-of-data"),
        "forgotten": ("open", ""),
    }
    waves = [(wave["name"], wave["decision"]) for wave in signed["waves"]]
    assert waves == [("finance", "go"), ("supply", "no-go"), ("unassigned", "no-go")]
    assert signed["pipelines"][1]["reasons"] == [
        f"Open difference in MART.SALES on {days_ago(1)} (rounding)."
    ]

    wave = signoff("--wave", "finance")
    assert wave["go"]
    assert [folder.name for folder in Path(wave["pack"], "runs").iterdir()] == ["orders"]
    assert signoff("--evidence", wave["pack"])["digest"] == wave["digest"]
    assert "Did you mean 'finance'" in harness("signoff", "--wave", "finace").err
    migration.settings(signoff={"waves": {"finance": "ordres"}})
    assert "'ordres' is no pipeline and no entry job" in harness("signoff").err


def test_neither_a_broken_export_nor_a_deleted_configuration_hides_a_job(migration, signoff):
    migration.add("orders")
    migration.add("stock")
    migration.nights("=======", "orders")
    migration.nights("X", "stock")
    (migration.root / "configs/pipelines/stock.yaml").unlink()
    assert "is not in configs/" in signoff()["pipelines"][1]["reasons"][-1]
    migration.settings(signoff={"retired": {"stock_job": WORD}})
    assert signoff()["go"]
    migration.write("exports/broken.orch.yaml", "{")
    assert "broken.orch.yaml" in signoff()["reasons"][0]


def test_all_outputs_must_be_covered(migration, reasons):
    migration.add(
        sql="CREATE TABLE mart.sales AS SELECT 1 AS id; CREATE TABLE mart.tmp_sales AS SELECT 1 AS id"
    )
    migration.nights("ooooooo")
    assert reasons() == "Outputs that the counted runs did not compare: MART.TMP_SALES."
    migration.settings(signoff={"policy": {"working_tables": "tmp_*"}})
    assert reasons() == ""


@pytest.mark.parametrize("other", ["sales", "archive.mart.sales"])
def test_an_output_is_not_covered_by_its_namesake(migration, reasons, other):
    migration.add(
        sql=f"CREATE TABLE shop.mart.sales AS SELECT 1 AS id; CREATE TABLE {other} AS SELECT 1 AS id"
    )
    migration.nights("ooooooo")
    assert reasons() == f"Outputs that the counted runs did not compare: {other.upper()}."


def test_the_conversions_staging_excuses_no_output_of_the_original(migration, reasons):
    migration.add(sql="CREATE TABLE mart.sales AS SELECT 1 AS id; CREATE TABLE mart.stock AS SELECT 1 AS id")
    own = OutputResult("", "stock", Verdict.EQUIVALENT, staging=True)
    migration.nights("r", last=8, judgement=Judgement(outputs=(output(), own)))
    migration.nights("ooooooo")
    assert reasons() == "Outputs that the counted runs did not compare: MART.STOCK."


def test_nights_in_one_schema_prove_nothing_of_another(migration, reasons):
    migration.settings(schemas={"MART": "dev.gold", "STOCK": "dev.stock"})
    migration.add()
    migration.nights("ooooooo")
    migration.settings(schemas={"MART": "dev.gold", "STOCK": "prod.stock", "HR": "prod.people"})
    assert reasons() == ""
    migration.settings(schemas={"MART": "prod.gold"})
    assert "0 of 7" in reasons()


def test_a_calibration_that_could_not_run_clears_no_difference(migration, signoff):
    migration.add()
    migration.nights("=======")
    for mark, go in (("X", False), ("?", False), ("=", True)):
        migration.nights(mark, last=0, kind="calibration")
        assert signoff()["go"] is go


def test_the_policy_can_ask_for_more(migration, reasons):
    ready = Readiness(True, "")
    migration.add()
    migration.nights("ooooooo", observation=Observation(ready, ready, (ObservedTable("T", window="3 days"),)))
    for policy, reason in [
        ({"allow_windows": False}, "wants whole tables"),
        ({"environment": "prod"}, "no scheduled live run in the environment 'prod'"),
        ({"runs_for": {"ord*": 8}}, "7 of 8"),
    ]:
        migration.settings(signoff={"policy": policy})
        assert reason in reasons()


def test_a_calibration_never_counts_and_one_that_differs_blocks(migration, signoff):
    migration.add()
    migration.nights("=======")
    migration.nights("=", last=0, kind="calibration")
    [pipeline] = signoff()["pipelines"]
    assert (pipeline["streak"], pipeline["calibration"], pipeline["decision"]) == (7, "equivalent", "go")
    migration.nights("X", last=0, kind="calibration")
    assert "Calibration found" in signoff()["pipelines"][0]["reasons"][0]


def test_a_waiver_must_still_stand_on_the_day_of_the_signoff(migration, signoff, reasons):
    migration.add()
    migration.waive({}, {"table": "mart.other"}, {"pipeline": "ordres"})
    migration.nights("wwwwwww")
    signed = signoff()
    assert signed["go"]
    assert [(one["status"], one["runs"]) for one in signed["waivers"]] == [
        ("in use", 7),
        *[("unused", 0)] * 2,
    ]
    migration.settings(signoff={"policy": {"allow_waivers": False}})
    assert "the policy allows none" in reasons()
    migration.settings()
    migration.waive({"expires": str(days_ago(1))})
    assert f"expired on {days_ago(1)}" in reasons()
    migration.waive({"rows": 2})
    assert "since changed or removed" in reasons()


def test_an_approval_holds_for_one_digest(migration, signoff, harness):
    migration.add()
    migration.nights("=======")
    policy = {"policy": {"approvers": "head-of-data"}}
    migration.settings(signoff=policy)
    first = signoff()
    assert (first["go"], first["policy_met"], first["awaited"]) == (False, True, ["head-of-data"])
    Path(first["pack"], "signed.pdf").write_text("kept")
    approval = {"by": "head-of-data", "date": str(days_ago(0)), "digest": first["digest"]}
    migration.settings(signoff=policy | {"approvals": [approval]})
    assert (signoff()["go"], signoff()["digest"]) == (True, first["digest"])
    assert "Approved by head-of-data" in Path(first["report"]).read_text()
    assert Path(first["pack"], "signed.pdf").exists()

    migration.nights("=", last=0)
    assert "The approval by head-of-data is for another pack" in harness("signoff").out
    assert not signoff()["go"]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=5)):
        assert signoff("--evidence", first["pack"])["go"]
        migration.write("orders.sql", "SELECT 2")
        assert not signoff("--evidence", first["pack"])["approvals"][0]["for_this_pack"]
    assert harness("verify").code == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": {"runs": 0}}, "greater than or equal to 1"),
        ({"accepted": {"job": {"by": " ", "reason": "r"}}}, "signoff.accepted.job.by"),
        ({"approvals": [{"by": "x", "date": "2027-01-01", "digest": "abc"}]}, "all 64 characters"),
    ],
)
def test_wrong_settings_get_their_line(migration, harness, settings, message):
    migration.add()
    migration.nights("=")
    migration.settings(signoff=settings)
    found = harness("signoff")
    assert found.code == 2
    assert "configs/harness.yaml:" in found.err
    assert message in found.err


def test_users_text_stays_text_in_the_workbook(migration, signoff):
    migration.add()
    migration.nights("=X")
    texts = ['=HYPERLINK("x")', "#N/A", "bell\a"]
    migration.settings(signoff={"retired": {f"j{n}": WORD | {"reason": t} for n, t in enumerate(texts)}})
    workbook = load_workbook(signoff()["workbook"])
    cells = workbook["Entry jobs"]["E"][1:4]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t.replace("\a", "�"), "s") for t in texts]
    assert [cell.value for cell in workbook["Outputs"][2]][3:12] == [
        *("MART.SALES", "different", 1000, 1000, 0, 0, 3, "AMOUNT (3)", "rounding")
    ]
    assert [cell.value for cell in workbook["Days"][2]][-2:] == ["=", "X"]
    assert workbook["Records"].max_row == 3
