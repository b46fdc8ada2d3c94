"""What the generated input holds, and how far it gets into SQL that the generator was not written for."""

from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness.certify.planning.planner import Planner
from harness.certify.running.coverage import Meter
from harness.certify.running.pair import run_original
from harness.certify.stress.inputs import subject_of
from harness.certify.stress.start import start
from harness.config.project import Configuration
from harness.diagnose.inputs.cases import rows_of
from harness.model.trace import Trace
from tests.projects import UserProject

TABLES = """
    CREATE TABLE customers (id NUMBER(9) PRIMARY KEY, name VARCHAR(12) NOT NULL, country CHAR(2), vip BOOLEAN,
                            manager NUMBER(9), email VARCHAR, born DATE);
    CREATE TABLE orders (id NUMBER(9), customer NUMBER(9), amount NUMBER(10, 2), units INT, status VARCHAR,
                         placed TIMESTAMP_NTZ, day_text VARCHAR);
    CREATE TABLE lines (id INT UNIQUE, customer NUMBER(9) REFERENCES customers, units INT CHECK (units > 50));
    CREATE TABLE rates (rate NUMBER(8, 4), since DATE);
    CREATE TABLE events (id INT, body VARIANT);
    CREATE TABLE loaded (id NUMBER(9), code VARCHAR(4), day DATE, placed TIMESTAMP_NTZ);
"""
JOINED = "SELECT o.*, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer"


@pytest.fixture
def generate(tmp_path, monkeypatch, capsys):
    """Gives each table's rows, and what they exercise. Only the original runs."""
    monkeypatch.chdir(tmp_path)
    project = UserProject(tmp_path, capsys)
    project.write("data/tables.sql", TABLES)

    def run(sql, **stress):
        statement = sql if sql.startswith("INSERT") else f"CREATE TABLE result AS {sql}"
        project.pipeline(statement, "SELECT 1", stress=stress)
        plan = Planner(Configuration(tmp_path)).plan("p")
        rest, meter = (plan.variables, plan.clock, tmp_path), Meter(plan)
        with run_original(plan, plan.data, *rest) as source:
            pair = SimpleNamespace(
                plan=plan, source=source, target=SimpleNamespace(trace=Trace()), work=tmp_path
            )
            survey = subject_of(pair).survey
        generator, trials, ordinary = start(plan, survey, tmp_path)
        cases = trials.admit([*ordinary, *generator.unusual(plan.settings.stress.cases)])[0]
        with (
            trials.written(rows_of(cases)) as days,
            run_original(
                plan, [*plan.data, *days], *rest, lambda side: meter.watch(SimpleNamespace(source=side))
            ),
        ):
            rows = {table.name.name: [row.cells for row in rows_of(cases, table)] for table in survey.tables}
            return rows, meter.coverage()

    return run


def test_the_input_has_each_kind_of_edge(generate):
    tables, _ = generate(f"{JOINED} QUALIFY RANK() OVER (PARTITION BY o.customer ORDER BY o.placed) = 1")
    orders = tables["ORDERS"]
    texts, amounts, times = ({row[name] for row in orders} for name in ("STATUS", "AMOUNT", "PLACED"))
    customers = Counter(row["CUSTOMER"] for row in orders)

    assert all(any(row[name] is None for row in orders) for name in orders[0])
    assert {"", " "} <= texts
    assert any(text and text.endswith(" ") and text.strip() for text in texts)
    assert any(text and not text.isascii() for text in texts)
    assert {Decimal("0.5"), Decimal("2.5"), Decimal("-2.5"), 0} <= amounts
    days = {time.date() for time in times if time}
    assert {date(2024, 2, 29), date(2024, 12, 31), date(2024, 4, 30)} <= days
    assert {datetime(2024, 3, 10, 2, 30), datetime(2024, 10, 27, 1, 30)} <= times
    assert max(customers.values()) > 1
    assert customers.keys() - {row["ID"] for row in tables["CUSTOMERS"]} - {None}
    ties = Counter((row["CUSTOMER"], row["PLACED"]) for row in {str(row): row for row in orders}.values())
    assert max(ties.values()) > 1


def test_one_seed_gives_one_input(generate):
    first, again, other = (generate(JOINED, seed=seed, cases=50)[0] for seed in (1, 1, 2))

    assert first == again != other


def test_declared_constraints_hold(generate):
    declared = {"customers": {"not_null": "born", "unique": ["email"], "check": "country IN ('UK', 'FR')"}}
    query = "SELECT l.units, c.* FROM lines l FULL JOIN customers c ON c.id = l.customer"
    tables, _ = generate(query, tables=declared)
    lines, customers = tables["LINES"], tables["CUSTOMERS"]

    for rows, name in ((customers, "ID"), (customers, "EMAIL"), (lines, "ID")):
        assert max(Counter(row[name] for row in rows if row[name] is not None).values()) == 1
    assert all(None not in (row["ID"], row["NAME"], row["BORN"]) for row in customers)
    assert max(len(row["NAME"].encode()) for row in customers) == 12
    assert {row["COUNTRY"] for row in customers} == {"UK", "FR", None}
    assert min(row["UNITS"] for row in lines if row["UNITS"] is not None) == 51
    assert {row["CUSTOMER"] for row in lines} - {row["ID"] for row in customers} == {None}


@pytest.mark.parametrize(
    "sql",
    [
        """INSERT INTO loaded SELECT id, status, day_text, placed FROM orders
           WHERE placed > (SELECT MAX(placed) FROM loaded) AND amount * units BETWEEN 100 AND 120""",
        """SELECT CASE WHEN UPPER(TRIM(country)) = 'UK' AND vip THEN 1
                       WHEN email LIKE '%@corp.example' THEN IFF(LENGTH(name) > 10, 2, 3)
                       WHEN YEAR(born) = 1990 THEN DECODE(country, 'FR', 4, 5) END AS kind
           FROM customers c LEFT JOIN orders o ON o.customer = c.id
           WHERE o.id IS NULL AND NOT EXISTS (SELECT 1 FROM events e WHERE e.id = c.manager)""",
        """SELECT item.value:sku::STRING AS sku FROM events, LATERAL FLATTEN(input => body:items) item
           WHERE body:kind::STRING = 'sale' AND item.value:units::INT > 300""",
        """SELECT IFF(DATEDIFF(day, placed, CURRENT_DATE) <= 30, 'new', 'old') AS age FROM orders
           WHERE TO_DATE(day_text, 'DD/MM/YYYY') >= DATEADD(month, -3, CURRENT_DATE)
           AND LEFT(status, 2) = 'EU'""",
        """SELECT m.name, ROUND(amount * rate, 2) AS due FROM customers c JOIN customers m ON m.id = c.manager
           JOIN orders o ON o.customer = c.id CROSS JOIN rates WHERE placed::DATE > since""",
    ],
    ids=["watermark", "anti-joins and branches", "JSON", "dates in text", "self-join and cross join"],
)
def test_many_rows_get_through_and_every_outcome_is_reached(generate, sql):
    _, coverage = generate(sql)

    assert coverage.missed == []
    kept, dropped, *_ = (point.rows for point in coverage.points if point.aspect == "filter outcomes")
    assert kept > dropped / 2


def test_groups_are_as_large_as_a_count_asks(generate):
    _, coverage = generate("SELECT customer FROM orders GROUP BY 1 HAVING COUNT(*) > 20")

    assert coverage.missed == []
