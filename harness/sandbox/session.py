"""One side's run. Runners hold a session, never a connection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast

from sqlglot import exp

from harness.config.connections import Databricks
from harness.model.columns import Column
from harness.model.names import TableName
from harness.model.problems import Location, Problem, Refused, Unsupported
from harness.model.trace import Effect, Remark, Statement, Trace
from harness.sandbox.commands import Action, Command, recognise
from harness.sandbox.inputs import Input, Inputs, NoInputs
from harness.sandbox.pinning import Pins
from harness.sandbox.redirect import Redirected, Redirector
from harness.sandbox.scratch import Defaults, Names, Scratch
from harness.sql.dynamic_names import spell_out_identifiers
from harness.sql.parse import fold, parse, quote_table, tokenize
from harness.sql.tables import Access
from harness.warehouses.protocol import SparkConnect, Tasks, Warehouse, as_live

if TYPE_CHECKING:
    import pyarrow as pa

    from harness.warehouses.live.databricks import DatabricksWarehouse

Result = TypeVar("Result")
_STARTING = "starting rows of the harness"  # a schema that no user's statement names
Uses = list[tuple[TableName, Access]]


class Session:
    """Tables go in and out under the names that users gave them; only scratch copies are touched.

    Every method raises a located `StepFailed` or `CannotRun`. What follows from that is the
    runner's decision.
    """

    def __init__(
        self,
        warehouse: Warehouse,
        inputs: Inputs | None = None,
        clock: datetime | None = None,
        defaults: Defaults | None = None,
        on_step: Callable[[Location], None] = lambda at: None,
        keep_scratch: bool = False,
    ) -> None:
        self.dialect = warehouse.dialect
        self.clock = (clock or datetime.now(UTC)).replace(microsecond=0)
        self.defaults = defaults or Defaults()
        self.trace = Trace()
        self.before_statement: Callable[[str, Location], None] = lambda sql, at: None
        self.likely_tables: set[str] = set()  # pinned for a job, even where its text does not name them
        self._warehouse = warehouse
        self._on_step = on_step
        self._keep_scratch = keep_scratch
        self._names = Names.on(warehouse, self.defaults)
        self._scratch = Scratch(warehouse)
        self._copies = count()
        self._looked_for: set[TableName] = set()  # one with no name stands for its whole schema
        self._pins = Pins(warehouse, self._scratch, inputs or NoInputs())
        self._redirector = Redirector(self.dialect, self._names, self._scratch, self._pins)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._keep_scratch:
            self._scratch.keep()
        else:
            self._scratch.drop()

    def execute(self, sql: str, at: Location) -> Effect:
        """Run one statement; `harness.sql.parse.split` cuts a script into them."""
        with self._located(at):
            sql = self._spelt_out(sql, at)
            if command := recognise(sql, tokenize(sql, self.dialect), self.dialect):
                return self._answer(command, at)
            return self._send(sql, at, self._warehouse.execute)

    def query(self, sql: str, at: Location, limit: int | None = None) -> pa.Table:
        """A query's rows, or only the first `limit` of them."""
        with self._located(at):
            return self._send(self._spelt_out(sql, at), at, lambda final: self._fetch(final, limit))

    def describe(self, sql: str, at: Location) -> list[Column]:
        with self._located(at):
            return self._warehouse.describe(self._read_only(self._spelt_out(sql, at)).sql)

    def columns(self, table: TableName, at: Location) -> list[Column] | None:
        """None where the table does not exist."""
        with self._located(at):
            table = self.identify(table)
            self._pins.pin(table, required=False)
            if (columns := self._warehouse.columns(self._scratch.place(table))) is None:
                self._looked_for.add(table)
            return columns

    def tables(self, schema: str, catalog: str, at: Location) -> list[str]:
        with self._located(at):
            home = self.identify(TableName("", schema, catalog))
            self._looked_for.add(home)
            made = self._warehouse.tables(self._scratch.place(home).schema)
            return sorted({*made, *(fold(name, self.dialect) for name in self._pins.untouched(home.schema))})

    def land(self, table: TableName, at: Location, rows: Input | None = None) -> Effect:
        """Stand in for a load from outside: put the table's pinned rows, or `rows`, into it."""
        with self._located(at):
            return self._pins.land(self.identify(table), rows)

    def input_for(self, table: TableName) -> Input | None:
        """The rows that would be pinned for a table. Nothing is pinned by asking."""
        return self._pins.inputs.find(self.identify(table), required=True)

    def identify(self, table: TableName) -> TableName:
        """The one name by which the trace knows a table."""
        # Only Snowflake and BigQuery tell names apart by case.
        parts = (fold(part, self.dialect, quoted=True) for part in (table.name, table.schema, table.catalog))
        return self._names.identify(TableName(*parts))

    # For DataFrame code, whose plans reach Spark from another process.

    def begin_task(self) -> None:
        """Forget USE, temporary views and session settings: Databricks tasks share none of them."""
        self._names.current = Defaults()
        self._redirector.temporary_views.clear()
        if isinstance(self._warehouse, Tasks):
            self._warehouse.new_session()

    @contextmanager
    def separate_task(self) -> Iterator[None]:
        """A task inside another, whose own state comes back afterwards."""
        used, views = self._names.current, self._redirector.temporary_views
        self._names.current, self._redirector.temporary_views = Defaults(), set()
        try:
            with self._spark.separate_session():
                yield
        finally:
            self._names.current, self._redirector.temporary_views = used, views

    @property
    def has_spark(self) -> bool:
        return isinstance(self._warehouse, SparkConnect)

    @property
    def connect_url(self) -> str:
        """For a client whose every request passes through this session first."""
        return self._spark.session_url

    @property
    def current(self) -> Defaults:
        """The catalog and schema that an unqualified name is in now."""
        return self._names.in_use

    def prepare_query(self, sql: str, at: Location) -> str:
        """The guarded text of a query that the caller will embed in a plan. It is traced as a read."""
        with self._located(at):
            sql = self._spelt_out(sql, at)
            query = self._read_only(sql)
            self._record(at, sql, query.uses)
            return self._spark.lower(query.sql)

    def file_rows(self, table: TableName, at: Location) -> str | None:
        """Stand in for a read of files: a name to select an input's rows from, if there is that input."""
        with self._located(at):
            return self._pins.as_files(self.identify(table))

    def add_temporary_view(self, name: str) -> None:
        self._redirector.temporary_views.add(fold(name, self.dialect))

    def drop_temporary_view(self, name: str) -> None:
        self._redirector.temporary_views.discard(fold(name, self.dialect))

    # For Databricks jobs, whose statements do not pass through here.

    def takes_jobs(self, runs_python: bool) -> bool:
        side = live.side if (live := as_live(self._warehouse)) else None
        return isinstance(side, Databricks) and side.takes_job(runs_python)

    @property
    def job_engine(self) -> DatabricksWarehouse:
        return cast("DatabricksWarehouse", self._warehouse)

    def tell(self, at: Location) -> None:
        self._on_step(at)

    def may_be_written(self, table: TableName) -> None:
        if self.is_as_given(table):
            self._pins.before_first_write(table)

    def was_written(self, uses: Uses, at: Location) -> None:
        for table, access in uses:
            if access.writes:
                self._pins.as_given.discard(table)
            self._pins.record(table, access)
        self._record(at, "", uses)

    # For the code that runs and judges a pair.

    def peek(self, sql: str, limit: int | None = None) -> pa.Table:
        """A query of the harness's own, in the user's names. It leaves no trace, even where it fails."""
        try:
            with self._located(Location()):
                return self._fetch(self._read_only(sql).sql, limit)
        except Problem:
            if self.dialect == "redshift":  # A failure spoils the job's transaction, so that is redone.
                with self._scratch.transaction.set_aside():
                    pass
            raise

    def in_users_names(self, text: str) -> str:
        return self._scratch.in_users_names(text)

    def pin(self, table: TableName, required: bool) -> None:
        """Have a table, named as in the trace, in scratch now."""
        self._pins.pin(table, required)

    def only_defined(self, table: TableName) -> None:
        """A set-up made the table and left it empty, so it still takes its input rows at first touch."""
        if self.has_input(table, required=True):
            self._pins.touched.discard(table)

    def has_input(self, table: TableName, required: bool = False) -> bool:
        return self._pins.inputs.find(table, required) is not None

    def holds(self, table: TableName) -> Input | None:
        """The input that a table started this run with. None where it started with an earlier run's rows."""
        return None if table in self._pins.carried_over else self._pins.pinned.get(table)

    def was_looked_for(self, table: TableName) -> bool:
        """Whether the run asked if a table is there, and so may do otherwise once it is."""
        return not self._looked_for.isdisjoint((table, TableName("", table.schema, table.catalog)))

    def is_landed(self, table: TableName) -> bool:
        return table in self._pins.landed

    def in_full(self, table: TableName) -> TableName:
        """The production table that a name of the trace stands for."""
        return self._names.in_full(table)

    def copy_aside(self, table: TableName) -> TableName:
        """Copy a table's rows to a place that no statement of the job can reach, and give that place."""
        with self._scratch.transaction.set_aside():
            copy = self.place(TableName(fold(f"copy_{next(self._copies)}", self.dialect), _STARTING))
            to, source = (quote_table(name, self.dialect) for name in (copy, self.place(table)))
            self._warehouse.execute(f"CREATE TABLE {to} AS SELECT * FROM {source}")
        return copy

    @property
    def pinned(self) -> dict[TableName, Input]:
        return self._pins.pinned

    @property
    def present(self) -> set[TableName]:
        """The tables that the run has touched and not dropped."""
        return self._pins.present

    def is_as_given(self, table: TableName) -> bool:
        """Whether a table holds just the rows that the harness put there."""
        return table in self._pins.as_given

    def before_first_write(self, call: Callable[[TableName], None]) -> None:
        """Have `call` told when the job is about to change a table that is as given."""
        self._pins.before_first_write = call

    def next_run(self, inputs: Inputs, clock: datetime) -> None:
        """Start a new trace. What earlier runs wrote is the starting state of this one."""
        with self._located(Location()):
            self._pins.as_given.update(self.written())
            self._pins.next_run(inputs)
        self._names.current = Defaults()
        self.clock, self.trace = clock, Trace()

    def written(self) -> list[TableName]:
        """The lasting tables that the run wrote, in the order of their first write."""
        writes = (table for step in self.trace.statements if not step.error for table in step.writes)
        return [table for table in dict.fromkeys(writes) if table not in self._redirector.temporary_tables]

    def place(self, table: TableName) -> TableName:
        """Where a table, named as in the trace, really is."""
        return self._scratch.place(table)

    def export(self, table: TableName, folder: Path) -> bool:
        """Write a table, named as in the trace, as Parquet. False where it no longer exists."""
        with self._located(Location()):
            if exists := self._warehouse.columns(self.place(table)) is not None:
                self._warehouse.export(self.place(table), folder)
            return exists

    @property
    def _spark(self) -> SparkConnect:
        if not isinstance(self._warehouse, SparkConnect):
            raise Unsupported("DataFrame code needs a Spark Connect target")
        return self._warehouse

    @contextmanager
    def _located(self, at: Location) -> Iterator[None]:
        self._on_step(at)
        try:
            yield
        except Problem as problem:
            problem.cause = self._scratch.in_users_names(problem.cause)
            problem.locate(at)
            raise

    def _spelt_out(self, sql: str, at: Location) -> str:
        def evaluate(expression: str) -> str:
            return str(self.query(f"SELECT {expression}", at).column(0)[0].as_py())

        return spell_out_identifiers(sql, self.dialect, evaluate)

    def _fetch(self, final: str, limit: int | None) -> pa.Table:
        import pyarrow as pa

        live = as_live(self._warehouse)
        reader = (
            live.read(final) if live and _only_reads(final, self.dialect) else self._warehouse.query(final)
        )
        batches, fetched = [], 0
        for batch in reader:
            batches.append(batch)
            fetched += len(batch)
            if limit is not None and fetched >= limit:
                break
        return pa.Table.from_batches(batches, reader.schema).slice(0, limit)

    def _send(self, sql: str, at: Location, run: Callable[[str], Result]) -> Result:
        statement = self._redirect(sql)
        self.before_statement(sql, at)
        uses = statement.uses
        for table, access in uses:
            if access.writes and access is not Access.ENSURE:
                self._pins.about_to_write(table)
        try:
            result = run(statement.sql)
        except Problem as problem:
            self._record(at, sql, uses, error=self._scratch.in_users_names(problem.cause))
            raise
        self._scratch.transaction.follow(statement.tree, statement.sql)
        self._redirector.succeeded(statement)
        for table, access in uses:
            if access is Access.ENSURE and table not in self._redirector.temporary_tables:
                self._pins.pin(table, required=False)
            self._pins.record(table, access)
        self._record(at, sql, uses, rows=result.rows if isinstance(result, Effect) else None)
        return result

    def _record(self, at: Location, sql: str, uses: Uses, rows: int | None = None, error: str = "") -> None:
        reads = tuple(dict.fromkeys(table for table, access in uses if access is Access.READ))
        writes = tuple(dict.fromkeys(table for table, access in uses if access.writes))
        renews = tuple(table for table, access in uses if access in (Access.CREATE, Access.EMPTY))
        self.trace.statements.append(Statement(at, sql, reads, writes, renews, rows, error))

    def _redirect(self, sql: str) -> Redirected:
        return self._redirector.redirect(sql, self.clock, self._warehouse.settings["timezone"])

    def _read_only(self, sql: str) -> Redirected:
        query = self._redirect(sql)
        if any(access is not Access.READ for _, access in query.uses):
            raise Refused("a query was expected, and this statement writes")
        return query

    def _answer(self, command: Command, at: Location) -> Effect:
        name = command.name or TableName("")
        match command.action:
            case Action.LOAD:
                return self.land(name, at)
            case Action.OUTSIDE_EFFECT:
                text = f"{command.opening} has effects outside the tables, so it was not sent"
                self.trace.unverified.append(Remark(at, text))
            case Action.USE_CATALOG:
                schema = {"snowflake": "PUBLIC", "databricks": "default"}.get(self.dialect, "")
                self._names.current = Defaults(name.name, schema)
            case Action.USE_SCHEMA:
                self._names.current = Defaults(name.schema or self._names.current.catalog, name.name)
            case Action.EMPTY_SCHEMA:
                self._empty_schema(name, at)
        return Effect()

    def _empty_schema(self, schema: TableName, at: Location) -> None:
        names = self.tables(schema.name, schema.schema, at)
        home = self.identify(TableName("", schema.name, schema.schema))
        uses = [(TableName(name, home.schema, home.catalog), Access.DROP) for name in names]
        for table, _ in uses:
            self._pins.about_to_write(table)
        self._warehouse.drop_schema(self.place(home).schema)
        self._warehouse.create_schema(self.place(home).schema)
        for table, access in uses:
            self._pins.record(table, access)
        self._record(at, f"DROP SCHEMA {schema}", uses)


def _only_reads(sql: str, dialect: str) -> bool:
    return isinstance(tree := parse(sql, dialect), exp.Query) and not tree.find(exp.Into)
