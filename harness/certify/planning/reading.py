"""What a pipeline's jobs say about themselves, for one set of variables and one clock."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from harness.checks.finder import checks_in
from harness.config.flow import FlowSettings
from harness.config.overrides import SqlOverride
from harness.config.values import Grid
from harness.matillion.flow.outline import outline
from harness.matillion.flow.outlined import Outline, OutlinedStep, Role, When
from harness.matillion.job import Job
from harness.matillion.lineage import UNKNOWN, RunLineage, lineage_of, without_placeholders
from harness.matillion.project import Project
from harness.model.checks import Findings
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.sandbox.scratch import Defaults, Names
from harness.sql.parse import parse
from harness.sql.tables import Access, TableUse, is_temporary, table_uses

Variables = Mapping[str, str | Grid]


@dataclass(frozen=True)
class Reading:
    dialect: str
    defaults: Defaults
    setup: Outline
    originals: Outline

    @cached_property
    def lineage(self) -> RunLineage:
        return lineage_of(self.originals, self.defaults)

    @cached_property
    def findings(self) -> Findings:
        return checks_in(self.lineage)

    @property
    def statements(self) -> list[str]:
        return self.setup.statements + self.originals.statements

    @property
    def jobs(self) -> list[Job]:
        return self.setup.jobs + self.originals.jobs

    @property
    def secrets(self) -> set[str]:
        return self.setup.secrets | self.originals.secrets

    @cached_property
    def outputs(self) -> list[TableName]:
        """The tables that a run may leave behind. One whose name is computed is found only by running."""
        names = Names(self.dialect, self.defaults)
        steps = (step for step in self.originals.steps if step.when <= When.SOMETIMES)
        lasting: dict[TableName, bool] = {}
        temporary = set()
        for step in steps:
            for name, stays, fleeting in self._writes(step):
                table = names.identify(name)
                if UNKNOWN not in str(table) and "${" not in str(table):
                    lasting[table] = stays
                    temporary |= {table} if fleeting else set()
        return [table for table, stays in lasting.items() if stays and table not in temporary]

    def _writes(self, step: OutlinedStep) -> Iterator[tuple[TableName, bool, bool]]:
        """Each table, whether it is left standing, and whether it is temporary."""
        if compiled := step.compiled:  # Its components name their tables, which saves parsing long SQL.
            writers = (one.component for one in compiled.outputs if one.runs and one.statements)
            yield from ((compiled.writes[one], True, False) for one in writers if one in compiled.writes)
            return
        for use, fleeting in uses_in(step.statements, self.dialect):
            if use.access.writes:
                yield use.name, use.access not in (Access.DROP, Access.DROP_IF_EXISTS), fleeting

    @property
    def knows_all_outputs(self) -> bool:
        steps = self.originals.steps
        unsure = any(
            step.opaque or step.problem or step.repeats or step.when > When.SOMETIMES
            for step in steps
            if step.role is not Role.CONTROL
        )
        return not unsure and not any("${" in sql for sql in self.originals.statements)

    @property
    def parameters(self) -> dict[str, str]:
        """The variables as the conversion gets them. A grid is a JSON array, with an object for each row."""
        columns = {
            name: grid.columns for job in self.originals.jobs[::-1] for name, grid in job.grids.items()
        }
        grids = {
            name: json.dumps(
                [dict(zip(columns[name], row, strict=False)) for row in rows] if name in columns else rows
            )
            for name, rows in self.originals.grids.items()
        }
        return self.originals.scalars | grids


def uses_in(statements: Iterable[str], dialect: str) -> Iterator[tuple[TableUse, bool]]:
    """Each use, and whether its statement makes something temporary. Unreadable SQL is passed over."""
    for sql in statements:
        with suppress(Problem):
            tree = parse(without_placeholders(sql), dialect)
            yield from ((use, is_temporary(tree)) for use in table_uses(tree, dialect))


def read_jobs(
    project: Project,
    dialect: str,
    setup: Sequence[Job],
    originals: Sequence[Job],
    variables: Variables,
    clock: datetime,
    flow: FlowSettings,
    defaults: Defaults,
    overrides: Sequence[SqlOverride],
) -> Reading:
    def one_after_another(jobs: Sequence[Job]) -> Outline:
        whole = Outline()
        for job in jobs:
            part = outline(project, job, variables, clock, flow, defaults, overrides=overrides)
            if unset := [variable for variable in part.unset if variable.when is When.ALWAYS]:
                others = [name for name in dict.fromkeys(v.name for v in unset) if name != unset[0].name]
                also = f" Also unset: {', '.join(others)}." if others else ""
                raise Problem(unset[0].problem.cause + also, unset[0].at)
            whole.steps += part.steps
            whole.jobs += part.jobs
            whole.scalars = part.scalars | whole.scalars
            whole.grids = part.grids | whole.grids
            whole.secrets |= part.secrets
        return whole

    return Reading(dialect, defaults, one_after_another(setup), one_after_another(originals))
