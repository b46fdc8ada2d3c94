"""Runs the original alone on generated cases, to find those that can show something about the conversion."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

from harness.certify.planning.plan import Plan
from harness.certify.running.pair import run_original
from harness.certify.running.side import Side
from harness.certify.stress.inputs import evaluate
from harness.diagnose.inputs.cases import Case, Row, rows_of
from harness.diagnose.inputs.constraints import allowed
from harness.diagnose.inputs.files import write_days
from harness.diagnose.inputs.tables import InputTable
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.trace import Status
from harness.reconcile import reconcile

FAILS = "the original fails on them"
CANNOT_RUN = "the harness cannot run the original on them"
UNREPEATABLE = "the original's result depends on the order of these rows"
_MOST_TRIALS = 60  # to sort one list of cases

Outputs = dict[TableName, Path]


class Refusal(NamedTuple):
    why: str
    error: str = ""


Refused = list[tuple[list[Case], Refusal]]


@dataclass
class Trials:
    plan: Plan
    tables: Sequence[InputTable]
    work: Path
    padding: Sequence[Case] = ()
    days: int = 1
    # Outputs that differ between two runs on any input, as with a UUID. The judge knows how to treat them.
    never_repeating: set[TableName] = field(default_factory=set)

    @contextmanager
    def written(self, rows: Sequence[Row], padding: Sequence[Row] | None = None) -> Iterator[list[Path]]:
        """A folder for each day."""
        folder = Path(tempfile.mkdtemp(prefix="stress-", dir=self.work))
        write_days(
            folder, self.tables, rows, rows_of(self.padding) if padding is None else padding, self.days
        )
        yield sorted(folder.iterdir())
        shutil.rmtree(folder)

    def outputs(self, cases: Sequence[Case], order: int = 0, keep: bool = True) -> Outputs | Refusal:
        """Order 0 is as given, 1 is the reverse, and any other a shuffle."""
        rows = rows_of([*cases, *self.padding])
        rows = Random(order).sample(rows, len(rows)) if order > 1 else rows[:: -1 if order else 1]
        plan, run = self.plan, (self.plan.variables, self.plan.clock, self.work)
        try:
            with (
                self.written(rows, padding=()) as days,
                run_original(
                    plan, [*plan.data, days[0]], *run, then=[[*plan.data, *days]] * (len(days) - 1)
                ) as source,
            ):
                written = source.session.written() if keep else []
                return _refusal(source) or {table: kept for table in written if (kept := source.rows(table))}
        except Problem as problem:
            return Refusal(CANNOT_RUN, str(problem))

    def failure(self, cases: Sequence[Case]) -> Refusal | None:
        found = self.outputs(cases, keep=False)
        return found if isinstance(found, Refusal) else None

    def refusal(self, cases: Sequence[Case], orders: int = 2) -> Refusal | None:
        changing = self.changing(cases, orders)
        if isinstance(changing, Refusal):
            return changing
        return Refusal(UNREPEATABLE) if changing - self.never_repeating else None

    def changing(self, cases: Sequence[Case], orders: int = 2) -> set[TableName] | Refusal:
        """The outputs that depend on the order of the input's rows, or on chance."""
        if isinstance(first := self.outputs(cases), Refusal):
            return first
        changed: set[TableName] = set()
        for order in range(1, orders):
            if isinstance(again := self.outputs(cases, order), Refusal):
                return again
            changed |= {table for table in {*first, *again} if not self.agree(table, first, again)}
        return changed

    def agree(self, table: TableName, one: Outputs, other: Outputs) -> bool:
        if table not in one or table not in other:
            return False
        rules = self.plan.rules_for(table)
        return not reconcile(one[table], other[table], replace(rules, renamed={})).rows.differing

    def allowed(self, cases: Sequence[Case]) -> list[Case]:
        """By the declared constraints, beside the padding."""
        kept = allowed([*self.padding, *cases], self.tables, partial(evaluate, self.plan))
        return kept[len(self.padding) :]

    def admit(self, cases: Sequence[Case]) -> tuple[list[Case], Refused]:
        """Those on which the original succeeds, with one result in any order, and the other groups."""
        working, failing = sift(self.allowed(cases), self.failure)
        steady, unsteady = sift(working, self.refusal)
        return steady, failing + unsteady


def _refusal(source: Side) -> Refusal | None:
    trace = source.trace
    if trace.gaps:
        return Refusal(CANNOT_RUN, str(trace.gaps[0]))
    return Refusal(FAILS, str(next(iter(trace.failures), ""))) if trace.status is Status.FAILURE else None


def sift(
    cases: Sequence[Case], test: Callable[[Sequence[Case]], Refusal | None]
) -> tuple[list[Case], Refused]:
    """Halves the groups, the risky apart from the rest. Each part is tried with all that is kept so far."""
    ordered = sorted(cases, key=lambda case: (case.family.is_risky, case.group))
    kept: list[Case] = []
    refused: Refused = []
    trials = 0

    def halve(groups: list[list[Case]], known: Refusal | None) -> bool:
        """Whether all were kept. If so, the fault that their half was known to share lies in the other."""
        nonlocal trials
        together = [case for group in groups for case in group]
        trials += not known
        if not (refusal := known or test([*kept, *together])):
            kept.extend(together)
        elif len(groups) == 1:
            refused.append((together, refusal))
        elif trials > _MOST_TRIALS:
            refused.append((together, Refusal(f"for some of them, {refusal.why}", refusal.error)))
        else:
            tame = sum(not group[0].family.is_risky for group in groups)
            middle = tame if 0 < tame < len(groups) else len(groups) // 2
            halve(groups[middle:], refusal if halve(groups[:middle], None) else None)
        return not refusal

    halve([list(group) for _, group in groupby(ordered, lambda case: case.group)], None)
    return kept, refused
