"""Which tables a gap in the run casts doubt on, and which are only a side's own working tables."""

import re
from collections.abc import Collection

from harness.certify.planning.pairing import could_be_same
from harness.model.names import TableName
from harness.model.trace import Gap, Statement, Trace
from harness.sandbox import Session

_DESCRIBES = re.compile(r"(?is)\s*ALTER\s+TABLE\b.*\b(COMMENT|TBLPROPERTIES|CONSTRAINT|CLUSTER)\b")


def is_working_table(
    table: TableName, session: Session, compared: Collection[TableName], is_own: bool = False
) -> bool:
    """The run fills it afresh and then builds a compared table from it, so nothing in it outlives the run.

    `is_own`: the conversion brought the table in. It may then keep rows too, since none can be lost.
    """
    trace = session.trace
    if not is_own and not starts_afresh(table, trace):
        return False
    steps = _uses(table, trace)
    fills = [n for n, step in enumerate(steps) if table in step.writes and not _DESCRIBES.match(step.sql)]
    built = {one for step in steps[max(fills, default=len(steps)) + 1 :] for one in step.writes}
    return not _with_descendants(built - {table}, session).isdisjoint(set(compared) - {table})


def _with_descendants(tables: set[TableName], session: Session) -> set[TableName]:
    steps, count = [step for step in session.trace.statements if not step.error], 0
    while count < len(tables):
        count = len(tables)
        for number, step in enumerate(steps):
            if tables.intersection(step.reads):
                # The trace does not follow Spark's temporary views and DataFrames, so any later write may.
                is_hidden = session.dialect == "databricks" and not step.writes
                users = steps[number:] if is_hidden else [step]
                tables = tables.union(*(one.writes for one in users))
    return tables


def starts_afresh(table: TableName, trace: Trace) -> bool:
    """The run discards the table's earlier rows before it uses or adds any."""
    uses = (step for step in _uses(table, trace) if step.rows or table in (*step.reads, *step.renews))
    first = next(uses, None)
    return first is not None and table in first.renews and table not in first.reads


def _uses(table: TableName, trace: Trace) -> list[Statement]:
    return [step for step in trace.statements if not step.error and table in (*step.reads, *step.writes)]


def gap_behind(table: TableName, trace: Trace) -> Gap | None:
    """A step that did not run and could have written the table, or a table that it was built from."""
    built_from = {table}
    for step in reversed(trace.statements):
        if built_from.intersection(step.writes):
            built_from.update(step.reads)
    for gap in trace.gaps:
        if gap.could_write is None or any(could_be_same(a, b) for a in gap.could_write for b in built_from):
            return gap
    return None
