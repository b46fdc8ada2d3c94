"""`harness doctor`, `clean`, `calibrate`, `capture` and `compare`, on live engines."""

import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.evidence import store
from harness.sandbox.leftovers import new_prefix
from tests.live_fixtures import SECRET
from tests.projects import UserProject
from tests.warehouses.live.estate import configure

ORDERS = "CREATE TABLE sales.orders AS SELECT 1 AS id, 10 AS amount UNION ALL SELECT 2, 20"
BIG = "CREATE TABLE totals.big AS SELECT id FROM sales.orders WHERE amount > 15"
REBUILD = f"DROP TABLE IF EXISTS totals.big; {BIG}"
APPEND = "INSERT INTO totals.big SELECT id FROM sales.orders"
NIGHT = ["--started", "2026-03-01 02:00", "--ended", "2026-03-01 03:00"]


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """None of these commands starts Spark."""
    monkeypatch.chdir(tmp_path)
    return UserProject(tmp_path, capsys)


@pytest.fixture
def source(project, production):
    def set_up(engine, *statements, original=REBUILD, **settings):
        real = production(engine, ORDERS, *statements)
        project.write("configs/harness.yaml", f"matillion: exports\ndialect: {engine}\n")
        project.pipeline(original, BIG)
        configure(project, (real.server, settings))
        return real

    return set_up


def checks(finished):
    return {f"{one['side']} {one['check']}".strip(): one for one in finished.json["checks"]}


def test_the_identity_that_doctor_prints_passes_its_checks(project, source, harness):
    real = source("redshift")
    writing = checks(harness("doctor", "--env=qa", "--json"))["source writing"]
    assert (writing["state"], "INSERT on sales.orders" in writing["detail"]) == ("warning", True)
    real.run(*writing["sql"].rstrip(";").split(";"))
    try:
        configure(project, (real.server, {"user": "migration_harness", "matillion_user": "postgres"}))
        finished = harness("doctor", "--env=qa", "--json")
        assert (finished.code, {one["state"] for one in finished.json["checks"]}) == (0, {"ok"}), finished.out
    finally:
        real.run("DROP OWNED BY migration_harness", "DROP USER migration_harness")
    assert real.scratch() == []


def test_doctor_says_how_to_fix_a_connection_and_java(project, source, harness, monkeypatch):
    source("redshift", user="nobody_here")
    monkeypatch.setenv("JAVA_HOME", str(project.root))
    finished = harness("doctor", "--env=qa")
    assert finished.code == 1
    assert re.search(r"failed +Java: .*\n +Install one", finished.out)
    assert re.search(r"failed +source connection: .*nobody_here.*\n +Check `host`", finished.out)
    assert SECRET not in finished.out


@pytest.mark.spark
def test_doctor_finds_the_settings_and_grants_that_matter(project, source, production, harness):
    real, target = (
        source("snowflake", settings={"week_start": "7", "timezone": "Asia/Tokyo"}),
        production("databricks"),
    )
    project.write("p.py", "spark.table('sales.orders').count()")
    project.configure("p", original="p_job", converted="p.py")
    configure(
        project, (real.server, {"settings": {"week_start": "7", "timezone": "Asia/Tokyo"}}), target.server
    )
    target.server.grants.append(("MODIFY", "main", "", ""))
    target.server.answers = {"^SET ANSI_MODE": "SELECT 'false' AS value"}
    real.server.answers = {
        "^SELECT CURRENT_ROLE.*": """SELECT 'NONE' AS first, '{"roles": "QA"}' AS others""",
        '^SHOW GRANTS TO ROLE "QA"': "SELECT 'USAGE' AS privilege, 'ROLE' AS granted_on, 'ETL' AS name",
        '^SHOW GRANTS TO ROLE "ETL"': "SELECT 'USAGE' privilege, 'DATABASE_ROLE' granted_on, 'DB.W' AS name",
        '^SHOW .* DATABASE ROLE "DB"."W"': "SELECT 'DELETE' privilege, 'TABLE' granted_on, 'DB.A.B' AS name",
        "^SHOW GRANTS TO ROLE .*": "SELECT 'SELECT' AS privilege, 'TABLE' AS granted_on, 'DB.A.C' AS name",
    }
    found = checks(harness("doctor", "--env=qa", "--json"))
    assert {name: one["state"] for name, one in found.items() if one["state"] != "ok"} == {
        "source writing": "warning",
        "source week start": "warning",
        "target reading": "warning",
        "target writing": "failed",
        "target ANSI mode": "warning",
        "time zone": "warning",
    }, found
    assert found["source writing"]["detail"].endswith("it has DELETE on DB.A.B")
    assert "GRANT USE SCHEMA, SELECT ON SCHEMA `main`.`sales`" in found["target writing"]["sql"]


@pytest.mark.spark
def test_secrets_come_from_the_vendors_own_files(project, production):
    """The clients find these files as they are imported, so the command runs in a process of its own."""
    snowflake, databricks = production("snowflake", ORDERS).server, production("databricks", ORDERS).server
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    (project.root / "key.p8").write_bytes(key)
    entry = {name: value for name, value in snowflake.side["options"].items() if name != "password"}
    entry |= {"private_key_file": "key.p8", "port": snowflake.port, "network_timeout": 20}
    project.write(
        "connections.toml", "[qa]\n" + "".join(f"{name} = {value!r}\n" for name, value in entry.items())
    )
    (project.root / "connections.toml").chmod(0o600)
    project.write("profiles", f"[qa]\nhost = {databricks.url}\ntoken = {SECRET}\n")
    sides = (
        "source: {type: snowflake, connection: qa}\ntarget: {type: databricks, profile: qa, warehouse_id: w1}"
    )
    project.write("configs/harness.yaml", f"matillion: exports\n{sides}")
    files = {"SNOWFLAKE_HOME": str(project.root), "DATABRICKS_CONFIG_FILE": "profiles"}
    command = [sys.executable, "-m", "harness", "compare", "source:sales.orders", "target:sales.orders"]
    finished = subprocess.run(command, env=os.environ | files, capture_output=True, text=True, check=False)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert snowflake.logins[-1]["AUTHENTICATOR"] == "SNOWFLAKE_JWT"


def test_clean_drops_what_a_killed_run_left_and_nothing_else(source, harness):
    real = source("redshift")
    ended = subprocess.run(
        [sys.executable, "-Sc", "import os; print(os.getpid())"], capture_output=True, check=True
    )
    running = f"{new_prefix()}_0_"
    killed = running.replace(f"_{os.getpid()}_", f"_{int(ended.stdout)}_")
    elsewhere = f"harness_{datetime.now(UTC):%y%m%d%H%M}_abcdef_1_0123abcd_0_"
    long_ago = "harness_2001010000_abcdef_1_0123abcd_0_"
    kept = [running, elsewhere, "harness_results", f"{long_ago}mine"]
    real.run(*(f"CREATE SCHEMA {name}" for name in (killed, long_ago, *kept)))
    try:
        assert harness("clean", "--env=qa", "--dry-run").out.count("Would drop") == 2
        assert len(real.scratch()) == 6
        finished = harness("clean", "--env=qa", "--json")
        assert (finished.code, [one["removed"] for one in finished.json["leftovers"]]) == (0, [True, True])
        assert sorted(real.scratch()) == sorted(kept)
    finally:
        real.run(*(f"DROP SCHEMA {name}" for name in real.scratch()))


@pytest.mark.parametrize("engine", ["snowflake", "redshift"])
def test_compare_reads_a_live_table_and_writes_nothing(project, source, harness, engine):
    real = source(engine, default_schema="sales")
    project.write("orders.csv", "id,amount\n1,10\n2,21\n")
    real.server.reset()
    finished = harness("compare", "source:Orders", "orders.csv", "--env=qa", "--key=id", "--json")
    assert (finished.code, finished.err) == (1, "")
    assert finished.json["rows"]["changed"] == 1
    assert not real.server.sent("^(CREATE|INSERT)")
    drawing = ["--where", "id > sales.next_id()"]
    assert "is not run" in harness("compare", "source:orders", "orders.csv", "--env=qa", *drawing).err
    assert "has no table" in harness("compare", "source:sales.absent", "orders.csv", "--env=qa").err


def test_compare_takes_an_embedded_sides_table_from_the_input_data(project, harness):
    project.write("data/sales/orders.csv", "id\n1\n")
    assert harness("compare", "source:sales.orders", "data/sales/orders.csv").code == 0


def calibrated(harness, *arguments):
    finished = harness("calibrate", "--pipeline=p", "--json", *arguments)
    assert finished.code < 2, finished.err
    return finished.json["pipelines"][0]


def test_calibration_runs_on_the_inputs_as_matillion_found_them(project, source, harness):
    real = source("snowflake", "CREATE TABLE totals.big AS SELECT id FROM sales.orders", original=APPEND)
    real.run("CREATE TABLE totals.before AS SELECT * FROM totals.big WHERE FALSE")
    real.server.answers = {r'"BIG"( AT \(TIMESTAMP => TO_TIMESTAMP_TZ\(.2026-03-01 02:00)': r'"BEFORE"\1'}
    assert calibrated(harness, "--env=qa", *NIGHT)["verdict"] == "equivalent"
    (record,) = map(store.load, project.root.glob("evidence/runs/p/*.json"))
    assert (record.kind, record.live) == ("calibration", True)
    real.run("UPDATE totals.big SET id = 3 WHERE id = 2")
    assert calibrated(harness, "--env=qa", *NIGHT)["verdict"] == "different"


def test_without_time_travel_calibration_proves_only_a_rebuilt_table(project, source, harness):
    real = source("redshift", BIG)
    assert calibrated(harness, "--env=qa")["verdict"] == "equivalent"
    real.run("INSERT INTO sales.orders VALUES (3, 30)")
    assert "may have changed since" in calibrated(harness, "--env=qa")["outputs"][0]["note"]
    project.pipeline("UPDATE totals.big SET id = id", BIG)
    assert calibrated(harness, "--env=qa")["verdict"] == "inconclusive"


def test_calibration_takes_matillions_tables_as_files(project, harness):
    project.pipeline(BIG.replace("id FROM", "id, CURRENT_TIMESTAMP AS loaded FROM"), BIG)
    project.write("data/sales/orders.csv", "id,amount\n1,10\n2,20\n")
    project.write("built/totals/big.csv", "id,loaded\n2,2026-03-01 02:00:07\n")
    finished = harness("calibrate", "--pipeline=p", "--built=built")
    assert (finished.code, "TOTALS.BIG: equivalent, 1 rows" in finished.out) == (0, True), finished.out
    assert "--built" in calibrated(harness)["reasons"][0]


def snowflakes_history(real, *statements):
    rows = (
        "SELECT '{}' AS query_text, {} AS session_id, 'DB' AS database_name, 'SALES' AS schema_name".format(
            sql.replace("'", "''"), session
        )
        for session, sql in statements
    )
    real.server.answers = {"^SELECT query_text.*account_usage.*": " UNION ALL ".join(rows)}


def test_captured_sql_is_the_pipelines_own_and_runs_in_place_of_the_compiled(project, source, harness):
    real = source("snowflake", "CREATE TABLE totals.big AS SELECT 1 AS id", matillion_user="etl")
    real.server.answers = {"^SHOW PARAMETERS IN USER.*": "SHOW PARAMETERS IN SESSION"}
    answers = real.server.answers
    snowflakes_history(
        real,
        (1, "CREATE VIEW v_1 AS SELECT id FROM orders WHERE amount < 15 -- what Matillion made of it"),
        (2, "DELETE FROM sales.orders"),
        (1, "BEGIN"),
        (1, "DELETE FROM totals.big WHERE id = 7"),
        (1, "ROLLBACK"),
        (1, "BEGIN"),
        (1, "CREATE OR REPLACE TABLE totals.big AS SELECT * FROM v_1"),
        (1, "ROLLBACK"),
        (1, "SELECT COUNT(*) FROM totals.big"),
        (1, "DROP VIEW v_1"),
    )
    real.server.answers |= answers
    assert calibrated(harness, "--env=qa", *NIGHT)["verdict"] == "different"
    finished = harness("capture", "--pipeline=p", "--env=qa", *NIGHT, "--json")
    assert finished.code == 0, finished.err
    script = (project.root / "captured/p.sql").read_text()
    assert re.findall(r"(?m)^\w+ \w+", script) == ["USE SCHEMA", "CREATE VIEW", "CREATE OR", "DROP VIEW"]
    project.configure("p", original="p_job", converted="p.sql", overrides=[finished.json["override"]])
    assert calibrated(harness, "--env=qa", *NIGHT)["verdict"] == "equivalent"


@pytest.mark.parametrize("second", [1, 2])
def test_redshifts_history_is_joined_from_its_pieces_and_refused_if_one_is_missing(
    project, source, harness, second
):
    source(
        "redshift",
        "CREATE TABLE sales.history AS SELECT 5 AS query_id, 1 AS session_id, 10 AS user_id, "
        "'success   '::text AS status, TIMESTAMP '2026-03-01 02:30' AS start_time",
        "CREATE TABLE sales.pieces AS SELECT 5 AS query_id, 0 AS sequence, "
        r"'CREATE TABLE totals.big -- x\\nAS SEL'"
        f"::text AS text UNION SELECT 5, {second}, 'ECT 1 AS id'",
    ).server.answers = {"sys_query_history": "sales.history", "sys_query_text": "sales.pieces"}
    finished = harness("capture", "--pipeline=p", "--env=qa", "--user=postgres", *NIGHT)
    if second == 1:
        assert (project.root / "captured/p.sql").read_text().split() == [
            "CREATE",
            "TABLE",
            "totals.big",
            "AS",
            "SELECT",
            "1",
            "AS",
            "id;",
        ]
    else:
        assert (finished.code, "only a part" in finished.err) == (2, True)
