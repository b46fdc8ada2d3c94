"""Finds the columns that hold a side's own clock or run id, which cannot be pinned in observation."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal

from sqlglot import exp

from harness.certify.planning.plan import Plan
from harness.config.nightly import TableSettings
from harness.model.names import TableName, folded
from harness.model.observation import Unpinned
from harness.sql.lineage import Field, Relation, ancestors, input_columns
from harness.sql.lineage.walk import volatility

Holds = Literal["clock", "run id"]
# Matillion's variables reach SQL as literals, so they are found by reading the job again with other values.
_MAY_VARY = re.compile(r"run_history_id|task_id|queued_time|sysvar\.|\bdt\b|\bDate\b")
_RUN_ID = "918273645"
_OTHER_RUN = dict.fromkeys(("run_history_id", "task_id"), _RUN_ID)
_SUMS_UP_ROWS = (exp.Count, exp.Sum, exp.Avg, exp.Window)


@dataclass(frozen=True)
class Stamp:
    holds: Holds
    origin: str
    with_data: bool = False  # input columns go into it too
    only_the_date: bool = False  # both sides should then agree, unless a midnight lies between their runs
    accumulates: bool = True  # it may hold the stamps of earlier nights


class Stamps:
    def __init__(self, plan: Plan, upstream: Mapping[TableName, tuple[Unpinned, ...]]) -> None:
        """`upstream` holds the unpinned columns of the tables that other pipelines write."""
        self._plan, self._upstream = plan, upstream

    def of(self, table: TableName, column: str, settings: TableSettings) -> Stamp | None:
        name = column.casefold()
        if name in map(str.casefold, settings.exact):
            return None
        configured: dict[Holds, tuple[str, ...]] = {"clock": settings.clock, "run id": settings.run_id}
        for holds, names in configured.items():
            if name in map(str.casefold, names):
                return Stamp(holds, "configs/")
        field = field_of(self.outputs.get(table), column)
        return self._traced(table, field) if field else None

    def _traced(self, table: TableName, field: Field) -> Stamp | None:
        made_from = list(ancestors(field, _understood_inputs))
        inputs = input_columns(field)
        inherited = {one: found for one in inputs if (found := self._inherited(*one))}
        sources = [*self._computed(table, made_from), *inherited.values()]
        if not sources:
            return None
        own = (table, field.name)
        with_data = any(one != own and one not in inherited for one in inputs) or any(
            one.expression and one.expression.find(*_SUMS_UP_ROWS) for one in made_from
        )
        return Stamp(
            "run id" if any(source.holds == "run id" for source in sources) else "clock",
            sources[0].origin,
            with_data,
            all(source.only_the_date for source in sources),
            accumulates=bool(inherited) or any(other == table for other, _ in inputs),
        )

    def _computed(self, table: TableName, made_from: list[Field]) -> Iterator[Stamp]:
        twin = field_of(self._outputs_of_another_run.get(table), made_from[0].name)
        twins = list(ancestors(twin, _understood_inputs)) if twin else []
        for one, other in zip(made_from, twins if len(twins) == len(made_from) else made_from, strict=True):
            if not (one.expression and other.expression):
                continue
            if one is not other and one.expression != other.expression:
                yield Stamp("run id" if _RUN_ID in other.expression.sql() else "clock", str(one.at))
            elif "clock" in volatility(one.expression):
                rest = one.expression.transform(lambda n: exp.null() if isinstance(n, exp.CurrentDate) else n)
                yield Stamp("clock", str(one.at), only_the_date="clock" not in volatility(rest))

    def _inherited(self, table: TableName, column: str) -> Stamp | None:
        found = (
            Stamp(one.holds, f"{other}.{one.column}")
            for other, columns in self._upstream.items()
            for one in columns
            if folded(other) == folded(table) and one.column.casefold() == column.casefold()
        )
        return next(found, None)

    @cached_property
    def outputs(self) -> dict[TableName, Relation]:
        return self._plan.reading.lineage.graph.outputs()

    @cached_property
    def _outputs_of_another_run(self) -> dict[TableName, Relation]:
        plan = self._plan
        texts = (
            str([job.variables, job.export.variables, *(one.raw for one in job.components.values())])
            for job in plan.reading.jobs
        )
        if not any(map(_MAY_VARY.search, texts)):
            return {}
        # On the same day, so that a literal which holds only the date stays as it is.
        clock = plan.clock + timedelta(hours=1, minutes=1, seconds=1) * (1 if plan.clock.hour < 12 else -1)
        return plan.read({**plan.variables, **_OTHER_RUN}, clock).lineage.graph.outputs()


def field_of(relation: Relation | None, column: str) -> Field | None:
    if relation is None:
        return None
    listed = {name.casefold(): field for name, field in relation.listed.items()}
    return listed.get(column.casefold()) or relation.field(column.upper()) or relation.field(column.lower())


def _understood_inputs(field: Field) -> list[Field]:
    """Where a relation is not understood, lineage guesses widely. A guess must not excuse a column."""
    return [] if type(field.relation) is Relation else list(field.inputs)
