"""Ways of writing a table that look alike in one run in scratch, and part in production."""

import re
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from harness.certify.judging.twins import TablePair
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.side import Side
from harness.certify.running.staging import starts_afresh
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import OutputResult, Verdict
from harness.sandbox.seeds import SeededInput
from harness.sql.parse import parse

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


def created_over(pair: Pair, outputs: dict[TablePair, OutputResult]) -> Iterator[str]:
    """A plain CREATE TABLE succeeds in scratch, where production already has the table."""
    for ours, theirs in outputs:
        if not (ours and theirs) or pair.source.session.is_landed(ours):
            continue
        only_there = _must_be_new(pair.target, theirs) and not _must_be_new(pair.source, ours)
        if only_there and not pair.target.session.is_landed(theirs) and pair.target.session.has_input(theirs):
            yield (
                f"The conversion creates {theirs}, which exists when the run starts, so outside the sandbox "
                "it would fail. Use CREATE OR REPLACE TABLE."
            )


def _must_be_new(side: Side, table: TableName) -> bool:
    first = next((step for step in side.trace.statements if table in step.writes), None)
    if not (first and first.sql and table in first.renews):
        return False
    with suppress(Problem):
        tree = parse(first.sql, side.session.dialect)
        return isinstance(tree, exp.Create) and not (tree.args.get("replace") or tree.args.get("exists"))
    return False


def _was_given_rows(side: Side, table: TableName) -> bool:
    given = side.session.pinned.get(table)
    return given is not None and not (isinstance(given, SeededInput) and not given.seed.file)


def _keeps_all_rows(side: Side, table: TableName) -> bool:
    """A Databricks job's statements are not seen, so nothing is said of them."""
    writes = (step for step in side.trace.statements if table in step.writes and not step.error)
    return all(step.sql and table not in step.renews and not _MAY_REMOVE.search(step.sql) for step in writes)
