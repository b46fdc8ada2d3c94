"""Judges each table that either side wrote."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from harness.certify.judging.twins import TablePair, Twins
from harness.certify.judging.unpaired import Unpaired
from harness.certify.planning.api_loads import as_records, is_raw
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.same_inputs import InputsDiffer
from harness.certify.running.side import Rows, Side
from harness.certify.running.staging import gap_behind, starts_afresh
from harness.model.comparison import Comparison, Outcome
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import OutputResult, Verdict
from harness.model.rules import Rules
from harness.reconcile import reconcile

VERDICTS = {
    Outcome.MATCH: Verdict.EQUIVALENT,
    Outcome.MISMATCH: Verdict.DIFFERENT,
    Outcome.INCONCLUSIVE: Verdict.INCONCLUSIVE,
}


def paired_outputs(pair: Pair, twins: Twins) -> list[TablePair]:
    """A table that the original only loads counts where the conversion writes it too."""
    source, theirs = pair.source.session, pair.target.session.written()
    written = source.written()
    loaded = [table for table in source.pinned if source.is_landed(table) and table not in written]
    partner = {ours: twin for ours in (*written, *loaded) if (twin := twins.partner.get(ours)) in theirs}
    return [
        *((table, partner.get(table)) for table in (*written, *loaded) if table in (*written, *partner)),
        *((None, table) for table in theirs if table not in partner.values()),
    ]


def judge_outputs(
    plan: Plan, pair: Pair, twins: Twins, known_staging: Collection[str] = ()
) -> dict[TablePair, OutputResult]:
    """Without the tables that the run made and dropped again."""
    paired = paired_outputs(pair, twins)
    unpaired = Unpaired(plan, pair, twins, paired, known_staging)
    judged = ((tables, _judge_output(plan, pair, tables, unpaired)) for tables in paired)
    return {tables: result for tables, result in judged if result}


def _judge_output(plan: Plan, pair: Pair, tables: TablePair, unpaired: Unpaired) -> OutputResult | None:
    source, target = tables
    result = OutputResult(str(source or ""), str(target or ""), Verdict.INCONCLUSIVE)
    try:
        source_rows = pair.source.table(source) if source else None
        target_rows = pair.target.table(target) if target else None
        if source and source_rows and target and target_rows:
            result = _compared(plan, pair, source, target, source_rows, target_rows, result)
        elif one_sided := unpaired.judged(tables, result):
            result = one_sided
        else:
            return None
    except Problem as problem:
        return replace(result, note=str(problem))
    return _in_view_of_gaps(pair, tables, result)


def _compared(
    plan: Plan,
    pair: Pair,
    table: TableName,
    target: TableName,
    source_rows: Rows,
    target_rows: Rows,
    result: OutputResult,
) -> OutputResult:
    zone = pair.target.warehouse.settings["timezone"]
    columns = pair.target.warehouse.columns(pair.target.session.place(target)) or ()
    comparable = source_rows
    if is_raw(plan, table) and (pages := pair.source.rows(table)):
        comparable = as_records(plan, table, pages, [column.name for column in columns], pair.work)
    rules = plan.rules_for(table)
    comparison = compare_rows(comparable, target_rows, rules, zone)
    changed = was_changed(pair.source, table, source_rows, comparison.rows.source, rules)
    note = "" if changed else "The original changed no row here, so this table verifies little."
    return replace(
        result, verdict=VERDICTS[comparison.verdict], comparison=comparison, changed=changed, note=note
    )


def compare_rows(source: Rows, target: Rows, rules: Rules, zone: str) -> Comparison:
    comparison = reconcile(source, target, rules, timezone=zone)
    if comparison.suggested_key and not comparison.matches:
        # A key only pairs rows, and with one the result can say which cells changed.
        return reconcile(source, target, replace(rules, key=comparison.suggested_key), timezone=zone)
    return comparison


def was_changed(side: Side, table: TableName, rows: Rows, count: int, rules: Rules | None = None) -> bool:
    """`count` rows were compared. A change that the `rules` hide is none, since it verifies nothing."""
    if side.session.is_as_given(table):
        return False
    before = side.starting_rows.get(table)
    if not before:
        return count > 0
    is_rebuilt = count > 0 and starts_afresh(table, side.trace)
    if rules and not is_rebuilt:
        with suppress(Problem):  # The rules may name a column that the run added.
            seen = reconcile(before, rows, replace(rules, renamed={}, key=()))
            if not seen.reason:
                return seen.rows.differing > 0
    return reconcile(before, rows).rows.differing > 0


def _in_view_of_gaps(pair: Pair, tables: TablePair, result: OutputResult) -> OutputResult:
    for side, table in zip(pair.sides, tables, strict=True):
        # What a side would have called a table that it never wrote is unknown, so any gap may hide it.
        if gap := gap_behind(table, side.trace) if table else next(iter(side.trace.gaps), None):
            note = f"A step of {side.role} that could have written this table did not run: {gap}"
            note = gap.text if isinstance(gap, InputsDiffer) else note
            return replace(result, verdict=Verdict.INCONCLUSIVE, note=note)
    return result
