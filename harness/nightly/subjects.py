"""The pairs of tables that a pipeline's observation compares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.certify.planning.reading import uses_in
from harness.config.nightly import ObserveSettings, TableSettings
from harness.matillion.flow.outlined import Role, When
from harness.matillion.lineage import UNKNOWN, TracedStep
from harness.model.names import TableName, folded
from harness.model.problems import Problem, did_you_mean
from harness.sandbox.scratch import Names
from harness.sql.lineage import Version
from harness.sql.parse import fold
from harness.sql.tables import Access, typed_name

_AS_USUAL = TableSettings.model_construct()
_QUERY = re.compile("select", re.IGNORECASE)
_WRITE_NOTHING = (Role.CONTROL, Role.BRANCH, Role.VARIABLES, Role.ASSERT, Role.OUTSIDE_EFFECT)


@dataclass(frozen=True)
class Subject:
    source: TableName  # as the original calls it, without the parts that are its defaults
    target: TableName
    settings: TableSettings
    is_listed: bool  # otherwise only the original names it


def observing(plan: Plan) -> ObserveSettings:
    return plan.settings.observe or ObserveSettings()


def written_by(plan: Plan) -> list[TableName]:
    """The original's outputs, with the tables that its loads land."""
    names = Names(plan.dialect, plan.source_defaults)
    others: list[TableName] = []
    for step in (step for step in plan.reading.originals.steps if step.when <= When.SOMETIMES):
        if compiled := step.compiled:  # Also those whose SQL needs a schema, or is beyond the harness.
            running = {output.component for output in compiled.outputs if output.runs}
            others += (table for component, table in compiled.writes.items() if component in running)
        else:
            others += (*step.lands, *step.writes)
    known = map(names.identify, filter(_is_named, others))
    return list(dict.fromkeys([*plan.reading.outputs, *known]))


def read_by(plan: Plan) -> Iterator[TableName]:
    for step in (*plan.reading.setup.steps, *plan.reading.originals.steps):
        yield from step.reads
        # Components name their tables, so only a query that a user wrote is worth parsing.
        own_sql = str([one.raw for one in step.job.components.values()]) if step.compiled else ""
        if not step.compiled or plan.overrides or _QUERY.search(own_sql):
            uses = uses_in(step.statements, plan.dialect)
            yield from (use.name for use, _ in uses if use.access is Access.READ)


def unnamed_writes(plan: Plan) -> tuple[str, ...]:
    """The steps that a good run may take, and of which only running them would tell what they write."""

    def is_unknown(traced: TracedStep) -> bool:
        step = traced.step
        made = (one.table for _, found in traced.statements for one in found if isinstance(one, Version))
        is_unread = step.problem and not (step.lands or step.writes) and step.role not in _WRITE_NOTHING
        names = (*made, *step.lands, *step.writes)
        return bool(step.opaque or traced.unreadable or is_unread) or not all(map(_is_named, names))

    steps = (traced for traced in plan.reading.lineage.steps if traced.step.when <= When.SOMETIMES)
    return tuple(dict.fromkeys(str(traced.step.at) for traced in steps if is_unknown(traced)))


def _is_named(table: TableName) -> bool:
    return "${" not in str(table) and UNKNOWN not in str(table)


def subjects_of(plan: Plan) -> tuple[list[Subject], list[TableName]]:
    """Those that are listed and the original's other outputs; and the outputs that are skipped."""
    outputs, settings = written_by(plan), observing(plan)
    listed: dict[TableName, TableSettings] = {}
    for typed, given in settings.tables.items():
        table = _as_the_original(plan, typed, outputs)
        if listed.setdefault(table, given) is not given:
            raise _fault(plan, f"{table} is listed twice", "tables", typed)
    skipped = [_as_the_original(plan, typed, outputs) for typed in settings.skip]
    for typed, table in zip(settings.skip, skipped, strict=True):
        if table not in outputs:
            hint = did_you_mean(typed, map(str, outputs))
            raise _fault(plan, f"the original writes no table '{typed}' to skip.{hint}", "skip")
    tables = listed | {table: _AS_USUAL for table in outputs if table not in listed and table not in skipped}
    subjects = [
        Subject(table, _as_the_conversion(plan, table, given.target), given, table in listed)
        for table, given in tables.items()
    ]
    for name in () if plan.settings.can_run else plan.settings.outputs:
        if not closest(TableName.parse(name), list(tables)):
            at = plan.configuration.at(plan.configuration.pipeline_files[plan.name], ["outputs", name])
            raise Problem(f"no single observed table is '{name}'.{did_you_mean(name, map(str, tables))}", at)
    return subjects, skipped


def _as_the_original(plan: Plan, typed: str, outputs: list[TableName]) -> TableName:
    try:
        name = typed_name(typed, plan.dialect)
    except Problem as problem:
        raise _fault(plan, problem.cause, "tables", typed) from None
    if not name.schema:
        return closest(name, outputs) or name
    own = Names(plan.dialect, plan.source_defaults).identify(name)
    # With no default database in the settings, the export may name the one that the user types, or none.
    same = (one for one in outputs if folded(one) in (folded(own), folded(name)))
    return next(same, name)


def _as_the_conversion(plan: Plan, table: TableName, typed: str) -> TableName:
    if typed:
        return typed_name(typed, "databricks")
    defaults = Names(plan.dialect, plan.source_defaults).in_full(table)
    renamed = plan.renames.to_converted(defaults)
    if (renamed.schema, renamed.catalog) == (defaults.schema, defaults.catalog):
        # What is the default on one side is the default on the other.
        renamed = replace(
            table, name=renamed.name, catalog="" if plan.target_defaults.catalog else table.catalog
        )
    return TableName(*(fold(part, "databricks") for part in (renamed.name, renamed.schema, renamed.catalog)))


def _fault(plan: Plan, cause: str, *keys: str) -> Problem:
    configuration = plan.configuration
    return Problem(cause, configuration.at(configuration.pipeline_files[plan.name], ["observe", *keys]))
