"""Replacing a table's rows and adding to them look alike in a run that starts with none."""

import re
from collections.abc import Iterator

from harness.certify.pair import Pair
from harness.certify.plan import Plan
from harness.certify.side import Side
from harness.certify.staging import starts_afresh
from harness.certify.twins import TablePair
from harness.model.names import TableName
from harness.model.record import OutputResult, Verdict
from harness.sandbox.seeds import SeededInput

_MAY_REMOVE = re.compile(r"(?i)\b(DELETE|TRUNCATE|DROP|SWAP|OVERWRITE|REPLACE\s+(WHERE|USING|TABLE))\b")


def parting_later(plan: Plan, pair: Pair, outputs: dict[TablePair, OutputResult]) -> Iterator[str]:
    """Outputs that match now and would not after the next run, unless a scenario is there to see."""
    if any(one.repeat * max(len(one.runs), 1) > 1 for one in plan.settings.scenarios.values()):
        return
    for (ours, theirs), output in outputs.items():
        if not (ours and theirs and output.verdict is Verdict.EQUIVALENT):
            continue
        sides = (pair.source, ours), (pair.target, theirs)
        if any(_was_given_rows(*side) for side in sides):
            continue
        for (replacing, table), (keeping, twin) in (sides, sides[::-1]):
            always = starts_afresh(table, replacing.trace) and not replacing.session.was_looked_for(table)
            if always and _keeps_all_rows(keeping, twin):
                yield (
                    f"{replacing.role.capitalize()} replaces the rows of {ours}, and {keeping.role} keeps "
                    "those of earlier runs. The table started empty, which hides that. Give it starting "
                    "rows, or add a scenario of several runs."
                )


def _was_given_rows(side: Side, table: TableName) -> bool:
    given = side.session.pinned.get(table)
    return given is not None and not (isinstance(given, SeededInput) and not given.seed.file)


def _keeps_all_rows(side: Side, table: TableName) -> bool:
    """A Databricks job's statements are not seen, so nothing is said of them."""
    writes = (step for step in side.trace.statements if table in step.writes and not step.error)
    return all(step.sql and table not in step.renews and not _MAY_REMOVE.search(step.sql) for step in writes)
