"""A run's two sides, as the diagnosis reads them."""

from weakref import WeakKeyDictionary

from harness.certify.planning.api_loads import as_records, is_raw
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.side import Side
from harness.diagnose.outputs import Compared
from harness.diagnose.program import Program
from harness.matillion.transform.outputs import Transformation
from harness.model.names import TableName

# Outputs that were compared without what the original cannot repeat, by the original's side.
STEADIED: WeakKeyDictionary[Side, dict[TableName, Compared]] = WeakKeyDictionary()


def original_of(plan: Plan, source: Side) -> Program:
    compiled = (step.compiled for step in plan.reading.originals.steps)
    components = {
        (one.job.file, one.job.name): {relation.name: relation.component.at for relation in one.relations}
        for one in compiled
        if isinstance(one, Transformation)
    }
    return Program(source.session, lambda at: components.get((at.file, at.job), {}))


def conversion_of(plan: Plan, target: Side) -> Program:
    return Program(target.session, label=plan.renames.to_original)


def compared_rows(plan: Plan, pair: Pair, source: TableName, target: TableName) -> Compared:
    if steadied := STEADIED.get(pair.source, {}).get(source):
        return steadied
    rows, theirs = pair.source.table(source), pair.target.table(target)
    assert rows
    assert theirs
    if is_raw(plan, source) and (pages := pair.source.rows(source)):
        columns = pair.target.warehouse.columns(pair.target.session.place(target)) or ()
        rows = as_records(plan, source, pages, [column.name for column in columns], pair.work)
    return Compared(rows, theirs, plan.rules_for(source), pair.target.warehouse.settings["timezone"])
