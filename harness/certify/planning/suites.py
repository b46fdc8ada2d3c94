"""A pipeline's suites in gx/: users' own, which run beside the job's checks, and those to write there."""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.checks.wording import numbered
from harness.model.checks import Check
from harness.model.names import TableName, folded


def own_checks(plan: Plan) -> list[Check]:
    """With their tables named as in the original."""
    return numbered(replace(check, id=_name(check)) for check in _own(plan))


def _own(plan: Plan) -> Iterator[Check]:
    for suite in plan.suites:
        table, names_pipeline = suite.table_in(plan.name)
        if table:
            table = plan.renames.to_original(table, plan.reading.outputs)
            if (output := closest(table, plan.reading.outputs)) or names_pipeline:
                yield from suite.own_checks(output or table)


def _name(check: Check) -> str:
    what = (json.loads(check.expectation) or {}).get("type", "suite")
    return f"{what}[{'.'.join((str(check.table), *check.columns))}]"


def for_databricks(plan: Plan) -> list[Check]:
    """The job's checks, with tables and columns named as in the conversion."""

    def columns(table: TableName | None, names: tuple[str, ...]) -> tuple[str, ...]:
        renamed = {old.casefold(): new for old, new in plan.rules_for(table).renamed.items()} if table else {}
        return tuple(renamed.get(name.casefold(), name) for name in names)

    return [
        replace(
            check,
            table=check.table and folded(plan.renames.to_converted(check.table)),
            columns=columns(check.table, check.columns),
            other_table=check.other_table and folded(plan.renames.to_converted(check.other_table)),
            other_columns=columns(check.other_table, check.other_columns),
        )
        for check in plan.reading.findings.carried
    ]
