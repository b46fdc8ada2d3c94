"""Waivers against real comparisons."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import harness
from harness.certify.judging.waiving import apply_waivers
from harness.config.project import Configuration
from harness.model.record import OutputResult, Verdict
from tests.evidence.records import days_ago

ROW = {"amount": Decimal("1.00"), "rate": 1.0, "name": "a", "day": date(2026, 1, 1)}
CENT = {"amount": Decimal("1.01")}
NO_CHANGES = {"columns": None, "rows": None, "gap": None}


def table(changes=(), rows=10):
    return pa.Table.from_pylist([{"id": n} | ROW | dict(enumerate(changes)).get(n, {}) for n in range(rows)])


@pytest.fixture
def judged(migration):
    def judge(target, *waivers):
        migration.waive(*waivers)
        comparison = harness.compare(table(), target, key="id")
        output = OutputResult("SHOP.MART.SALES", "mart.sales", Verdict.DIFFERENT, comparison=comparison)
        return apply_waivers(Configuration(migration.root), "orders", output)

    return judge


@pytest.mark.parametrize(
    ("target", "waivers"),
    [
        (table([CENT] * 3), [{"expires": str(days_ago(0)).replace("-", "/")}]),
        (table([CENT] * 4), [{"rows": "40 %", "columns": ["AM*"]}]),
        (table([{"day": date(2026, 1, 2)}]), [{"columns": "day", "gap": "24h"}]),
        (table([CENT, {"name": None}]), [{}, {"columns": "name", "gap": None}]),
        (table(rows=8), [NO_CHANGES | {"missing": 2}]),
    ],
)
def test_a_difference_within_the_bounds_passes_and_stays_visible(judged, target, waivers):
    output = judged(target, *waivers)
    assert (output.verdict, len(output.waived)) == ("equivalent", len(waivers))
    assert not output.comparison.matches


@pytest.mark.parametrize(
    ("target", "waiver", "note"),
    [
        (table([CENT] * 4), {}, "it allows 3 changed rows, and there are 4"),
        (table([CENT, {"amount": Decimal("1.02")}]), {}, "amount changes by more than its gap"),
        (table([CENT, {"amount": None}]), {}, "amount has a change with no size"),
        (
            table([{"rate": 1.001}, {"rate": float("nan")}]),
            {"columns": "rate"},
            "rate has a change with no size",
        ),
        (table([{"name": "b"}]), {"columns": "name"}, "name has a change with no size"),
        (table([{"day": date(2026, 1, 2)}]), {"columns": "day", "gap": 1e6}, "more than its gap"),
        (table([CENT | {"name": "b"}]), {}, "No waiver covers the column name"),
        (table([CENT], rows=9), {}, "No waiver covers missing rows"),
        (table(rows=11), NO_CHANGES | {"missing": 5}, "No waiver covers extra rows"),
        (table([CENT]).drop_columns("name"), {}, "columns that do not pair"),
        (table([CENT]), {"expires": str(days_ago(1))}, f"it expired on {days_ago(1)}"),
        (table([CENT]), {"pipeline": "stock"}, ""),
        (table([CENT]), {"table": "staging.sales"}, ""),
        (table([CENT]), {"rows": None}, "configs/waivers.yaml:2: 'waivers': a waiver needs a bound"),
        (table([CENT]), {"owner": None}, "'waivers.owner' is missing"),
        (table([CENT]), {"expires": "31/12/2999"}, "with its year first"),
        (table([CENT]), {"rows": "100%"}, "a share under 100%"),
    ],
)
def test_anything_past_a_bound_fails_again(judged, target, waiver, note):
    output = judged(target, waiver)
    assert (output.verdict, output.waived) == ("different", ())
    assert note in output.note
