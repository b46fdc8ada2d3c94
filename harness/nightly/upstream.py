"""Whether what went wrong in an earlier pipeline can explain a table's difference."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from harness.certify.planning.pairing import could_be_same
from harness.model.comparison import Comparison
from harness.model.names import TableName
from harness.model.record import OutputResult, RunRecord, Verdict
from harness.nightly.stamps import field_of
from harness.sql.lineage import Field, Relation, ancestors, input_columns, input_tables
from harness.sql.lineage.select import Select

_CHOOSING_ROWS = ("where", "joins", "group", "having", "qualify", "order")


def to_blame(found: Comparison, built: Relation | None, upstream: Sequence[RunRecord]) -> tuple[str, ...]:
    """`built` is the table's lineage. Without one, any failure upstream may have reached it."""
    if not found.rows.differing or found.schema:
        return ()
    faults = [(record.pipeline, output) for record in upstream for output in _faults(record)]
    if built is None:
        return tuple(dict.fromkeys(pipeline for pipeline, _ in faults))
    read = input_tables(built)
    faults = [
        (pipeline, output)
        for pipeline, output in faults
        if any(could_be_same(TableName.parse(output.name), table) for table in read)
    ]
    choosing = list(_fields_that_choose_rows(built))
    # Each differing column needs a path from a fault. One that has none is this pipeline's own doing.
    reached = [[*choosing, *filter(None, [field_of(built, column)])] for column in found.columns]
    if found.rows.missing or found.rows.extra:
        keys = (field_of(built, column) for column in found.key or found.compared)
        reached.append([*choosing, *filter(None, keys)])
    blamed = [[pipeline for pipeline, output in faults if _reaches(output, fields)] for fields in reached]
    return tuple(dict.fromkeys(name for names in blamed for name in names)) if all(blamed) else ()


def _faults(record: RunRecord) -> list[OutputResult]:
    was_ready = not record.observation or record.observation.ready
    return [out for out in record.judgement.outputs if out.verdict is Verdict.DIFFERENT or not was_ready]


def _reaches(fault: OutputResult, fields: Sequence[Field]) -> bool:
    found = fault.comparison
    if found is None or found.rows.missing or found.rows.extra or found.schema:
        return True
    table, changed = TableName.parse(fault.name), {column.casefold() for column in found.columns}
    inputs = (one for field in fields for one in input_columns(field))
    return any(could_be_same(table, other) and column.casefold() in changed for other, column in inputs)


def _fields_that_choose_rows(built: Relation) -> Iterator[Field]:
    for select in (one for one in ancestors(built) if isinstance(one, Select)):
        if select.node.args.get("distinct"):
            yield from select.listed.values()
        for name in _CHOOSING_ROWS:
            clauses = select.node.args.get(name) or []
            for clause in clauses if isinstance(clauses, list) else [clauses]:
                for column in clause.find_all(exp.Column):
                    yield from select.fields_in(column)
