"""Runs the job's checks on both sides' outputs, and requires that they agree."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from harness.certify.judging.twins import TablePair
from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.certify.planning.suites import own_checks
from harness.certify.running.pair import Pair
from harness.certify.running.side import Side
from harness.checks import Subject, validate
from harness.checks.engines import Locate
from harness.model.checks import Check, CheckResult
from harness.model.names import TableName
from harness.model.problems import did_you_mean
from harness.model.record import CheckOutcome, OutputResult, Verdict
from harness.model.trace import Status


def judge_checks(plan: Plan, pair: Pair, outputs: Mapping[TablePair, OutputResult]) -> Iterator[CheckOutcome]:
    checks = sorted([*pair.findings.carried, *own_checks(plan)], key=lambda check: str(check.table))
    if obstacle := _obstacle(pair):
        yield from (CheckOutcome(check, Verdict.INCONCLUSIVE, obstacle) for check in checks)
        return
    partners = {source: target for source, target in outputs if source}
    known = [*dict.fromkeys([*pair.source.session.written(), *pair.source.session.pinned])]
    written_now = {table for statement in pair.source.trace.statements for table in statement.writes}

    def in_original(table: TableName, by_user: bool) -> TableName:
        """Users write their suites for Databricks, in any letter case."""
        return closest(plan.renames.to_original(table, known), known) or table if by_user else table

    def in_source(by_user: bool, table: TableName) -> Subject | None:
        table = in_original(table, by_user)
        renamed = {new: old for old, new in plan.rules_for(table).renamed.items()} if by_user else {}
        return _subject(pair.source, table, renamed)

    def in_target(by_user: bool, table: TableName) -> Subject | None:
        table = in_original(table, by_user)
        inputs = {plan.renames.to_original(name, known): name for name in pair.target.session.pinned}
        partner = partners.get(table) or inputs.get(closest(table, list(inputs)) or table)
        return _subject(pair.target, partner, plan.rules_for(table).renamed) if partner else None

    for (name, by_user), grouped in groupby(checks, lambda check: (check.table, bool(check.expectation))):
        assert name
        group, table = list(grouped), in_original(name, by_user)
        if by_user and table not in (*known, *plan.reading.outputs):
            hint = did_you_mean(str(name), map(str, known))
            note = f"{group[0].origin}: the original has no table {name}.{hint}"
            yield from (CheckOutcome(check, Verdict.INCONCLUSIVE, note) for check in group)
            continue
        if not by_user and table not in written_now:  # a check promises nothing of rows from before
            yield from (CheckOutcome(check, *_agreement(None, None, None)) for check in group)
            continue
        output = outputs.get((table, partners.get(table)))
        results = (_validated(group, name, partial(locate, by_user)) for locate in (in_source, in_target))
        for check, source, target in zip(group, *results, strict=True):
            yield CheckOutcome(check, *_agreement(source, target, output), source, target)


def _obstacle(pair: Pair) -> str:
    for side in pair.sides:
        if side.trace.gaps or side.trace.status is Status.FAILURE:
            why = next(iter(side.trace.gaps or side.trace.failures[-1:]), "")
            return f"Not checked, since {side.role} did not finish: {why}"
    return ""


def _subject(side: Side, table: TableName, renamed: Mapping[str, str]) -> Subject | None:
    session = side.session
    written = table in session.written()
    rows = side.table(table) if written else None
    if rows or (not written and table in session.pinned):
        return Subject(
            side.warehouse, session.place(table), rows if isinstance(rows, Path) else None, renamed
        )
    return None


def _validated(checks: Sequence[Check], table: TableName, locate: Locate) -> Sequence[CheckResult | None]:
    subject = locate(table)
    return validate(checks, subject, locate) if subject else [None] * len(checks)


def _agreement(
    source: CheckResult | None, target: CheckResult | None, output: OutputResult | None
) -> tuple[Verdict, str]:
    if not source:
        return Verdict.EQUIVALENT, "Nothing to check: this run of the original did not leave that table."
    if not target:
        if output and output.staging:
            return Verdict.EQUIVALENT, "Checked on the original alone, since the table is its own staging."
        return Verdict.INCONCLUSIVE, "The conversion has no such table to check."
    if source.passed is None or target.passed is None:
        return (
            Verdict.INCONCLUSIVE,
            f"It could not run: {(source if source.passed is None else target).observed}",
        )
    if source.passed != target.passed:
        holds, fails = ("original", "conversion") if source.passed else ("conversion", "original")
        return Verdict.DIFFERENT, f"It holds on the {holds} and fails on the {fails}."
    if not source.passed and (source.examined, source.unexpected) != (target.examined, target.unexpected):
        return Verdict.DIFFERENT, "It fails on both sides, but not on the same number of rows."
    if not source.passed:
        return Verdict.EQUIVALENT, "It fails on both sides: a fault in the data, not in the conversion."
    return Verdict.EQUIVALENT, ""
