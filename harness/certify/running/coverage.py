"""Measures what the data exercises in the original, while the original runs."""

import re
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.diagnose.coverage import GIVES_ROWS, Counter, counters_of, in_few_queries
from harness.matillion.flow.outlined import OutlinedStep
from harness.matillion.lineage import with_placeholders, without_placeholders
from harness.model.coverage import Aspect, Coverage, Point
from harness.model.problems import Location, Problem
from harness.sql.parse import parse, quote, quote_table

_MOST_REPEATS = 10  # of one statement of a loop, that are counted
# A query of ours would draw from the sequence, or be taken for the job's last one.
_DRAWS = re.compile(r"(?i)\b(?:nextval|getnextval)\b")
_LOOKS_BACK = re.compile(r"(?i)\b(?:last_query_id|pg_last_\w+)\b")
_MAY_CHOOSE = re.compile(r"(?i)\b(?:WITH|WHERE|HAVING|QUALIFY|JOIN|MERGE|CASE|IFF?|DECODE|NVL2)\b")
_LITERAL = re.compile(r"'(?:[^']|'')*'|\b\d+\b")


class Meter:
    """Counts before each statement, since later ones may change or drop the tables that it reads."""

    def __init__(self, plan: Plan) -> None:
        self._dialect, self._steps = plan.dialect, plan.reading.originals.steps
        self._may_count = not any(map(_LOOKS_BACK.search, plan.reading.statements))
        self._jobs = {job.name for job in plan.reading.originals.jobs}
        self._components: dict[str, dict[str, Location]] = {}
        for step in self._steps:
            if step.compiled:
                self._components[step.job.name] = {r.name: r.component.at for r in step.compiled.relations}
        self._points: dict[Point, Point] = {}
        self._counted_for: dict[Point, Location] = {}
        self._repeats: Tally[tuple[Location, str]] = Tally()

    def watch(self, pair: Pair) -> None:
        self._source = pair.source
        pair.source.session.before_statement = self._count_before

    def coverage(self) -> Coverage:
        """Ends the watch."""
        trace = self._source.trace
        self._source.session.before_statement = lambda sql, at: None
        ran = {statement.at for statement in trace.statements if not statement.error} | {*trace.visited}
        points = [point for step in self._steps for point in self._components_of(step, ran)]
        for at, sql in self._statements():
            for counter in self._counters(without_placeholders(sql), at) if at not in ran else ():
                for point in counter.points:
                    unreached = replace(point, sql=with_placeholders(point.sql), rows=0)
                    self._points.setdefault(_identity(unreached), unreached)
        others = (point for point in self._points.values() if point.aspect is not Aspect.COMPONENT)
        return Coverage((*dict.fromkeys(points), *others), tuple(self._null_columns()))

    def _statements(self) -> Iterator[tuple[Location, str]]:
        for step in self._steps:
            yield from step.compiled.statements if step.compiled else ((step.at, s) for s in step.statements)

    def _components_of(self, step: OutlinedStep, ran: set[Location]) -> Iterator[Point]:
        def giving_rows(at: Location) -> Point:
            point = Point(Aspect.COMPONENT, at, GIVES_ROWS)
            return self._points.get(point, replace(point, rows=0))

        if step.component and not step.component.disabled:
            yield Point(Aspect.COMPONENT, step.at, "runs", rows=int(step.at in ran))
        for output in step.compiled.outputs if step.compiled else ():
            if output.runs:
                feeding = output.source.lineage() if output.source else []
                yield from (giving_rows(relation.component.at) for relation in feeding)
                rows = giving_rows(feeding[-1].component.at).rows if feeding else 1
                yield Point(Aspect.COMPONENT, output.at, "gets rows", rows=rows if output.at in ran else 0)

    def _counters(self, sql: str, at: Location) -> list[Counter]:
        if at.job in self._jobs and _MAY_CHOOSE.search(sql):
            with suppress(Exception):  # SQL of a shape that is not foreseen must still run.
                components = self._components.get(at.job, {})
                return counters_of(parse(sql, self._dialect), at, components, self._dialect)
        return []

    def _count_before(self, sql: str, at: Location) -> None:
        shape = at, _LITERAL.sub("", sql)
        self._repeats[shape] += 1
        if self._repeats[shape] > _MOST_REPEATS:
            return
        wanted = []
        for counter in self._counters(sql, at):
            known = [self._points.setdefault(_identity(point), point) for point in counter.points]
            # Each output of a transformation repeats the components that it shares with the others.
            is_own = self._counted_for.setdefault(_identity(counter.points[0]), at) == at
            if is_own and not all(point.exercised for point in known):
                wanted.append(counter)
        if self._may_count and not _DRAWS.search(sql):
            self._count(wanted)

    def _count(self, counters: Sequence[Counter]) -> None:
        for shared, query in in_few_queries(counters):
            try:
                counts = self._source.session.peek(query.sql(self._dialect, copy=False))
            except Exception:  # as above
                for counter in shared if len(shared) > 1 else ():
                    self._count([counter])
                continue
            points = (_identity(point) for counter in shared for point in counter.points)
            for point, count in zip(points, counts.columns, strict=True):
                known = self._points[point]
                self._points[point] = replace(known, rows=max(known.rows or 0, int(count[0].as_py())))

    def _null_columns(self) -> Iterator[str]:
        session, dialect = self._source.session, self._dialect
        for table in session.written():
            with suppress(Problem):
                place = session.place(table)
                names = [column.name for column in self._source.warehouse.columns(place) or ()]
                counts = ", ".join(f"COUNT({quote(name, dialect)})" for name in names)
                sql = f"SELECT COUNT(*), {counts} FROM {quote_table(place, dialect)}"
                found = self._source.warehouse.query(sql).read_all().columns if names else []
                rows, *filled = [column[0].as_py() for column in found] or [0]
                yield from (
                    f"{table}.{name}" for name, n in zip(names, filled, strict=True) if rows and not n
                )


def _identity(point: Point) -> Point:
    return replace(point, rows=None)
