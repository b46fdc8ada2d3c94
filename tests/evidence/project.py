"""A project whose pipelines are planned for real, and whose live nights are made up."""

import yaml

from harness.certify.judging.waiving import waived
from harness.certify.planning.planner import Planner
from harness.certify.provenance import fit_to_keep
from harness.config.project import Configuration
from harness.evidence.store import save
from harness.model.record import Judgement
from tests.evidence.records import days_ago, night, output
from tests.projects import UserProject

WAIVER = {
    "pipeline": "orders",
    "table": "mart.sales",
    "reason": "Rounds half to even",
    "owner": "finance-data-owner",
    "expires": "2999-01-01",
    "columns": "amount",
    "rows": 3,
    "gap": 0.01,
}


class Migration(UserProject):
    def add(self, name="orders", sql="CREATE OR REPLACE TABLE mart.sales AS SELECT 1 AS id", **settings):
        self.pipeline(sql, sql, name, **settings)

    def settings(self, **given):
        self.write(
            "configs/harness.yaml", yaml.safe_dump({"matillion": "exports", "dialect": "snowflake"} | given)
        )

    def waive(self, *changes):
        waivers = [{k: v for k, v in (WAIVER | change).items() if v is not None} for change in changes]
        self.write("configs/waivers.yaml", yaml.safe_dump({"waivers": waivers}))

    def plan(self, name="orders"):
        return Planner(Configuration(self.root)).plan(name)

    def nights(self, marks, name="orders", last=1, **fields):
        """As `save_nights`, and `w` is a night that differs by a little."""
        plan = self.plan(name)
        for back, mark in enumerate(marks, 1 - len(marks) - last):
            judged = {"judgement": Judgement(outputs=(waived(plan, output(3)),))} if mark == "w" else {}
            record = night(days_ago(-back), mark, name, **judged, **fields)
            save(fit_to_keep(record, plan), self.root / "evidence")
