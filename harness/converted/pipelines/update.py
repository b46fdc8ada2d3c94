"""One update of a pipeline: each dataset is built when it is first read, so dependencies order themselves."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from harness.converted.pipelines.changes import ambiguity_query, applied_query
from harness.converted.pipelines.model import Changes, Dataset, Declaration, Flow, Violation
from harness.converted.pipelines.sql import read_declarations
from harness.converted.task import Task, located
from harness.converted.words import DIALECT, Words, full_name, name, table_named
from harness.model.names import TableName
from harness.model.problems import Location, StepFailed, Unsupported
from harness.model.trace import Assertion
from harness.sql.parse import Edit, parse, splice
from harness.sql.tables import Access, table_uses

_BEFORE_SOURCE = ("FROM", "JOIN", ",")


class Update:
    def __init__(
        self,
        task: Task,
        declarations: Iterable[Declaration],
        run_function: Callable[[int, str], object] | None = None,
    ) -> None:
        self._task, self._run_function = task, run_function
        self._datasets: dict[TableName, Dataset] = {}
        self._built: dict[TableName, str] = {}  # what to select each from
        self._building: list[TableName] = []
        self._files: dict[TableName, list[str]] = {}  # the files behind each view
        for one in sorted(declarations, key=lambda declaration: isinstance(declaration, Flow)):
            with located(one.at):
                self._add(one)

    def run(self) -> None:
        outer, self._task.with_datasets = self._task.with_datasets, self._with_datasets
        try:
            for table in self._datasets:
                self._build(table)
        finally:
            self._task.with_datasets = outer

    def _add(self, one: Declaration) -> None:
        table = self._identify(table_named(one.name if isinstance(one, Dataset) else one.target))
        if isinstance(one, Flow):
            if table not in self._datasets:
                raise StepFailed(f"the flow writes to {one.target}, which the pipeline does not declare")
            self._datasets[table].flows.append(one)
        elif table in self._datasets:
            raise StepFailed(f"the pipeline declares {one.name} twice")
        else:
            self._datasets[table] = replace(one, flows=list(one.flows))

    def _identify(self, table: TableName) -> TableName:
        return self._task.session.identify(_without_live(table))

    def _with_datasets(self, sql: str) -> str:
        if re.search(r"(?i)\bstream\b", sql):
            sql = splice(sql, _stream_marks(Words(sql)))
        edits = []
        for use in table_uses(parse(sql, DIALECT), DIALECT):
            if use.access is Access.READ and (table := self._identify(use.name)) in self._datasets:
                edits.append(Edit(use.start, use.end, self._build(table)))
                self._task.run.files.taken += self._files.get(table, [])
        return splice(sql, edits)

    def _build(self, table: TableName) -> str:
        if table in self._building:
            circle = [*self._building[self._building.index(table) :], table]
            raise StepFailed(f"these datasets read each other: {' → '.join(map(str, circle))}")
        if table not in self._built:
            dataset, files = self._datasets[table], self._task.run.files
            outer = files.into, files.taken
            self._building.append(table)
            try:
                with located(dataset.at):
                    self._built[table] = self._fill(table, dataset)
            finally:
                files.into, files.taken = outer
                self._building.pop()
        return self._built[table]

    def _fill(self, table: TableName, dataset: Dataset) -> str:
        task, own = self._task, _without_live(table_named(dataset.name))
        if not dataset.flows:
            raise StepFailed(f"nothing in the pipeline writes to {dataset.name}")
        if len(dataset.flows) > 1 and any(flow.changes for flow in dataset.flows):
            raise Unsupported(f"{dataset.name} takes changes from several flows, which is not run")
        files = task.run.files
        files.into, files.taken = full_name(own), []
        queries = [self._rows(dataset, flow) for flow in dataset.flows]
        if dataset.is_hidden:
            self._files[table] = files.taken
            union = queries[0] if len(queries) == 1 else self._union(queries, dataset.at)
            task.execute(f"CREATE OR REPLACE TEMPORARY VIEW {name(own.name)} AS {union}", dataset.at)
            return name(own.name)
        self._write(dataset, own, queries, files.taken if dataset.may_stream else [])
        return full_name(own)

    def _write(self, dataset: Dataset, own: TableName, queries: list[str], files: list[str]) -> None:
        task, at, target = self._task, dataset.at, full_name(own)
        ran_before = (target, "") in task.run.metastore.streamed
        has_new_files = task.run.take_new(target, files)
        is_there = dataset.may_stream and task.session.columns(own, at) is not None
        continues = is_there and bool(files)
        if continues and ran_before and dataset.flows[0].changes and has_new_files:
            raise Unsupported(f"{own} takes new files of changes on top of old ones, which is not run")
        if continues and not has_new_files:
            return
        if dataset.may_stream and ran_before and not continues:
            task.run.unverified(at, f"{own} was computed afresh; Databricks would process only new rows")
        if not continues or dataset.flows[0].changes:
            typed = any(end - start > 1 for start, end in _items(dataset.columns))
            content = f"({dataset.columns})" if typed else f"AS {queries.pop(0)}"
            task.execute(f"CREATE OR REPLACE TABLE {target} {content}", at)
        for query in queries:
            evolution = "" if dataset.columns else " WITH SCHEMA EVOLUTION"
            task.execute(f"INSERT{evolution} INTO {target} BY NAME {query}", at)

    def _union(self, queries: list[str], at: Location) -> str:
        columns = ", ".join(name(column.name) for column in self._task.session.describe(queries[0], at))
        return " UNION ALL ".join(f"SELECT {columns} FROM ({query})" for query in queries)

    def _rows(self, dataset: Dataset, flow: Flow) -> str:
        """A query for the rows that a flow delivers, after the dataset's expectations."""
        task, view = self._task, self._task.run.temporary_name()
        with located(flow.at):
            if flow.function is None:
                task.execute(f"CREATE TEMPORARY VIEW {view} AS {flow.query}", flow.at)
            elif self._run_function:
                streams = self._run_function(flow.function, view)
                dataset.may_stream &= bool(streams) or len(dataset.flows) > 1
            items = _items(dataset.columns)
            only_names = items and all(end - start == 1 for start, end in items)
            source = f"{view} AS {view}({dataset.columns})" if only_names else view
            rows = f"SELECT * FROM {source}{self._expect(dataset, source)}"
            return self._applied(flow.changes, f"({rows})", flow.at) if flow.changes else rows

    def _expect(self, dataset: Dataset, source: str) -> str:
        """Record each expectation's result, and give the WHERE clause that drops rows."""
        task, expectations = self._task, dataset.expectations
        if not expectations:
            return ""
        holds = [f"coalesce(({one.condition}\n), false)" for one in expectations]
        counts = ", ".join(f"count_if(NOT {condition}) AS c{n}" for n, condition in enumerate(holds))
        failed = task.query(f"SELECT {counts} FROM {source}", dataset.at).to_pylist()[0].values()
        results = list(zip(expectations, failed, holds, strict=True))
        for one, count, _ in results:
            outcome = (
                f"{count:,} row{'' if count == 1 else 's'} did not, {one.violation}"
                if count
                else "every row did"
            )
            text = f"{dataset.name} expects {one.name} ({one.condition}): {outcome}"
            task.run.trace.assertions.append(Assertion(dataset.at, text, passed=not count))
        for one, count, _ in results:
            if count and one.violation is Violation.FAIL:
                raise StepFailed(f"{count:,} of the rows of {dataset.name} broke the expectation {one.name}")
        kept = [condition for one, _, condition in results if one.violation is Violation.DROP]
        return f" WHERE {' AND '.join(kept)}" if kept else ""

    def _applied(self, changes: Changes, feed: str, at: Location) -> str:
        unordered, ties = (
            column[0].as_py() for column in self._task.query(ambiguity_query(changes, feed), at).columns
        )
        if unordered:
            raise StepFailed(f"a change has no value for {changes.sequence}, which orders them")
        if ties:
            raise Unsupported(
                f"a key has different changes with the same {changes.sequence}, so either may win"
            )
        columns = self._task.session.describe(self._task.resolve(f"SELECT * FROM {feed}", at), at)
        return applied_query(changes, feed, [column.name for column in columns])


def _items(columns: str) -> list[tuple[int, int]]:
    words = Words(columns)
    return words.items(0, len(words))


def _without_live(table: TableName) -> TableName:
    return TableName(table.name) if table.schema == "live" and not table.catalog else table


def _stream_marks(words: Words) -> Iterator[Edit]:
    """STREAM t and STREAM(t) read all of t here."""
    for index in range(len(words)):
        if words[index] == "WATERMARK" and any(words[later] == "DELAY" for later in range(index, len(words))):
            raise Unsupported("a stream with a watermark is not run: its result depends on when rows arrive")
        follows = words[index + 1] not in (",", "FROM", "AS", "", ".", ")")
        if words[index] == "STREAM" and words[index - 1] in _BEFORE_SOURCE and follows:
            bracketed = words[index + 1] == "("
            marks = (index, index + 1, words.closing(index + 1)) if bracketed else (index,)
            yield from (Edit(words.start(mark), words.end(mark), " ") for mark in marks)


def define_alone(task: Task, words: Words, at: Location) -> None:
    """A SQL warehouse gives a materialized view or streaming table a pipeline of its own."""
    declarations = read_declarations(words, at)
    Update(task, declarations).run()
    for dataset in declarations:
        if isinstance(dataset, Dataset):
            task.run.metastore.refreshable[task.session.identify(table_named(dataset.name))] = declarations


def refresh_alone(task: Task, table: TableName, at: Location) -> None:
    declarations = task.run.metastore.refreshable.get(task.session.identify(table))
    if not declarations:
        raise Unsupported(f"{table} is refreshed, and its definition is not part of the conversion")
    Update(task, declarations).run()
