"""What the generator needs to know of a pipeline: its inputs' schemas and constraints, and its SQL."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp
from sqlglot.errors import SqlglotError

from harness.certify.planning.pairing import closest, could_be_same
from harness.certify.planning.plan import Plan
from harness.certify.running.engines import open_session
from harness.certify.running.pair import Pair
from harness.diagnose.inputs.constraints import TableNamed, configure, declare
from harness.diagnose.inputs.kinds import learn_from_destination
from harness.diagnose.inputs.survey import Survey
from harness.diagnose.inputs.tables import InputTable, Slot
from harness.matillion.flow.outlined import Outline
from harness.matillion.lineage import UNKNOWN, lineage_of
from harness.model.columns import Kind
from harness.model.names import TableName
from harness.model.problems import Location, Problem, did_you_mean
from harness.model.trace import Statement
from harness.sandbox.seeds import SeededInput
from harness.sql.lineage import Lineage, Relation, Version, Write, ancestors, input_columns, input_tables
from harness.sql.lineage.statements import Occasion
from harness.sql.parse import parse, quote_table

_GIVEN = (Write.NONE, Write.LOAD)
_KEEPS_ROWS = (Write.APPEND, Write.MERGE, Write.UPDATE, Write.DELETE)


class BadConstraint(Problem):
    """A fault in configs/, which a pass must not hide."""


@dataclass(frozen=True)
class Subject:
    """A pipeline, as the generator sees it."""

    survey: Survey
    feeding: dict[TableName, set[InputTable]]  # the inputs of each table that the original writes
    latest: dict[TableName, Version]  # those tables, for the lineage of their columns
    accumulating: set[TableName]  # the outputs that keep rows from earlier runs

    def origins(self, output: str, column: str) -> list[Slot]:
        """The input columns that an output's column is made from, as far as that is known."""
        version = self.latest.get(TableName.parse(output))
        field = version.field(column) if version else None
        found = (
            (self.survey.table_named(name), own) for name, own in (input_columns(field) if field else ())
        )
        return [slot for table, own in found if table and (slot := table.slot(own))]


def subject_of(pair: Pair) -> Subject:
    """Takes the schemas, and no rows, from a run whose tables are still there."""
    plan, session, reading = pair.plan, pair.source.session, pair.plan.reading
    graph = lineage_of(Outline([*reading.setup.steps, *reading.originals.steps]), session.defaults).graph
    # Scripts and iterators send SQL that only a run shows.
    outlined = set(reading.statements)
    sent = [one for one in pair.source.trace.statements if one.sql not in outlined]
    relations = [*graph.relations, *_followed(sent, Lineage(plan.dialect, session.identify))]
    versions = [one for one in relations if isinstance(one, Version) and UNKNOWN not in str(one.table)]
    used = {one for relation in relations for one in relation.inputs}
    names = [one.table for one in versions if one.write in _GIVEN and one in used]
    tables = {
        name: table for name in dict.fromkeys([*names, *session.pinned]) if (table := _input(pair, name))
    }
    written = [one for one in versions if one.write not in (*_GIVEN, Write.DECLARE, Write.UNKNOWN)]
    landed = {one.table for one in versions if one.write is Write.LOAD}
    kept = {one.table for one in written if one.write in _KEEPS_ROWS and _has_earlier_rows(one)} - landed
    for name in kept & tables.keys():
        tables[name].is_output = True

    def named(name: TableName) -> InputTable | None:
        return tables.get(closest(plan.renames.to_original(name, tables), list(tables)) or name)

    _learn_from_outputs(pair, written, named)
    survey = Survey(list(tables.values()), lambda name: tables.get(name) or named(name))
    _constrain(pair, survey, versions)
    survey.read(relations)
    survey.read_literals(_followed(pair.target.trace.statements, Lineage("databricks")))
    feeding: dict[TableName, set[InputTable]] = {}
    for version in written:
        feeding.setdefault(version.table, set()).update(filter(None, map(tables.get, input_tables(version))))
    return Subject(survey, feeding, {one.table: one for one in written}, kept)


def evaluate(plan: Plan, rows: pa.Table, expressions: Sequence[exp.Expr]) -> list[pa.ChunkedArray | None]:
    """On the embedded stand-in for the source, with the run's clock."""

    def of(part: Sequence[exp.Expr]) -> list[pa.ChunkedArray | None]:
        items = (one.as_(f"value{index}") for index, one in enumerate(part))
        query = exp.select(*items, copy=False).from_("candidates").order_by("candidate_number")
        try:
            return list(session.query(query.sql(plan.dialect), Location()).columns)
        except (Problem, SqlglotError):
            return [*of(part[: len(part) // 2]), *of(part[len(part) // 2 :])] if len(part) > 1 else [None]

    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        numbered = rows.append_column("candidate_number", pa.arange(0, len(rows)))
        pq.write_table(numbered, Path(folder, "candidates.parquet"))
        spelling = [one.sql(plan.dialect) for one in expressions if one.find(exp.Column)]
        with open_session(plan.dialect, [Path(folder)], plan.clock, known_sql=spelling) as session:
            return of(expressions)


def _followed(statements: Sequence[Statement], graph: Lineage) -> list[Relation]:
    for at, sql in dict.fromkeys((one.at, one.sql) for one in statements):
        with suppress(Problem, RecursionError):
            graph.add(parse(sql, graph.dialect), Occasion(at))
    return graph.relations


def _has_earlier_rows(version: Version) -> bool:
    earlier = (one for one in ancestors(version) if isinstance(one, Version))
    return any(one.write is Write.NONE and one.table == version.table for one in earlier)


def _input(pair: Pair, name: TableName) -> InputTable | None:
    """None for a table that the job makes itself, or fills with an API's responses."""
    session = pair.source.session
    landing = (step for step in pair.plan.reading.originals.steps if step.lands_responses)
    given = session.pinned.get(name) or session.input_for(name)
    if not given or any(could_be_same(name, table) for step in landing for table in step.lands):
        return None
    columns = session.columns(name, Location()) or []
    if isinstance(given, SeededInput):
        # Writers of Parquet mark a column as required just because it has no NULL so far.
        stored = pq.ParquetDataset(given.seed.rows(pair.work)).schema
        table = InputTable(name, given.seed.name, pa.schema(one.with_nullable(True) for one in stored))
    else:
        empty = session.peek(f"SELECT * FROM {quote_table(name, session.dialect)} LIMIT 0")
        table = InputTable(name, name, empty.schema)
    for column in columns:
        if (slot := table.slot(column.name)) and slot.is_text:
            slot.length = column.type.precision if column.type.kind is Kind.TEXT else None
            slot.kind = Kind.JSON if column.type.kind is Kind.JSON else slot.kind
    return table


def _learn_from_outputs(pair: Pair, written: Sequence[Version], named: TableNamed) -> None:
    """A column that is stored as it is must suit the type that it is stored as."""
    session = pair.source.session
    for version in (one for one in written if one.write in _KEEPS_ROWS):
        for column in pair.source.warehouse.columns(session.place(version.table)) or ():
            field = version.field(column.name)
            for origin in ancestors(field, lambda one: () if one.expression else one.inputs) if field else ():
                rows = origin.relation
                table = named(rows.table) if isinstance(rows, Version) and rows.write in _GIVEN else None
                if table and (slot := table.slot(origin.name)):
                    learn_from_destination(slot, column.type)


def _constrain(pair: Pair, survey: Survey, versions: Sequence[Version]) -> None:
    plan, named = pair.plan, survey.table_named
    declared = [(table, one) for one in versions if (table := named(one.table)) and table.name == one.table]
    for table, version in sorted([*declared, *_definitions(pair, survey)], key=lambda pair: _refers(pair[1])):
        declare(table, version.constraints, named, plan.dialect)
    for name, settings in plan.settings.stress.tables.items():
        try:
            if not (chosen := named(TableName.parse(name))):
                hint = did_you_mean(name, (str(table.name) for table in survey.tables))
                raise Problem(f"the pipeline has no input '{name}'.{hint}")
            configure(chosen, settings, named, plan.dialect)
        except Problem as problem:
            at = plan.configuration.at(
                plan.configuration.pipeline_files[plan.name], ["stress", "tables", name]
            )
            raise BadConstraint(problem.cause, at) from None
    for table in survey.tables:
        # Earlier runs have kept an output's key unique.
        key = [table.slot(column) for column in plan.rules_for(table.name).key] if table.is_output else []
        table.unique += [tuple(slot.column for slot in key if slot)] if key and all(key) else []
        for reference in table.references:
            for own, other in zip(reference.columns, reference.to, strict=False):
                survey.link(*filter(None, (table.slot(own), reference.table.slot(other))))


def _definitions(pair: Pair, survey: Survey) -> Iterator[tuple[InputTable, Version]]:
    for table in survey.tables:
        given = pair.source.session.pinned.get(table.name)
        if isinstance(given, SeededInput) and (definition := given.seed.definition):
            made = _followed([Statement(definition.at, definition.sql)], Lineage(definition.dialect))
            yield from ((table, one) for one in made if isinstance(one, Version))


def _refers(version: Version) -> bool:
    """A reference that names no columns means the other table's key, so those are declared first."""
    return any(isinstance(one.node, exp.Reference) for one in version.constraints)
