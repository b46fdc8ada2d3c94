"""A view has a table's rows only at the moment of the run, if what it shows can change afterwards."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from sqlglot import exp

from harness.certify.judging.twins import TablePair
from harness.certify.judging.unpaired import is_declared
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.staging import is_working_table
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import OutputResult
from harness.sandbox import Session
from harness.sql.lineage.walk import volatility
from harness.sql.parse import parse


def views_for_tables(plan: Plan, pair: Pair, outputs: Mapping[TablePair, OutputResult]) -> Iterator[str]:
    compared = {
        ours: theirs
        for (ours, theirs), one in outputs.items()
        if ours and theirs and one.comparison is not None
    }
    for ours, theirs in compared.items():
        sides = (pair.source, ours), (pair.target, theirs)
        views = [(side, table) for side, table in sides if _definition(table, side.session)]
        if len(views) != 1 or not (cause := _follows(views[0][1], views[0][0].session)):
            continue
        if plan.rules_for(ours).may_be_view:
            continue
        is_staging = is_working_table(ours, pair.source.session, compared)
        if not is_staging or is_declared(plan, ours) or plan.other_reader_of(ours):
            yield (
                f"Only {views[0][0].role} makes {ours} a view. It changes with {cause} between runs, and the "
                "other side's table does not. Make it the same kind on both sides, or set "
                "`may_be_view: true` for it under `outputs`."
            )


def _follows(table: TableName, session: Session, seen: tuple[TableName, ...] = ()) -> str:
    """What a view changes with between runs: an input, or the clock. Empty for a table."""
    if table in seen or not (definition := _definition(table, session)):
        return ""
    tree, reads = definition
    if "clock" in volatility(tree):
        return "the clock"
    written = session.written()
    found = (_follows(one, session, (*seen, table)) if one in written else str(one) for one in reads)
    return next(filter(None, found), "")


def _definition(table: TableName, session: Session) -> tuple[exp.Expr, tuple[TableName, ...]] | None:
    """A materialized view is refreshed by a run, as a table is."""
    made = [step for step in session.trace.statements if table in step.renews and not step.error]
    if made and "VIEW" in made[-1].sql.upper():
        with suppress(Problem):
            tree = parse(made[-1].sql, session.dialect)
            if (
                isinstance(tree, exp.Create)
                and tree.kind == "VIEW"
                and not tree.find(exp.MaterializedProperty)
            ):
                return tree, made[-1].reads
    return None
