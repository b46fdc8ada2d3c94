"""The embedded target: local Spark behind the warehouse protocol."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from pyspark.sql.connect.session import SparkSession

from harness.model.columns import Column
from harness.model.names import TableName
from harness.model.problems import CannotRun
from harness.model.trace import Effect
from harness.warehouses.embedded.target import statements, transfer
from harness.warehouses.embedded.target.errors import syntax_problem
from harness.warehouses.embedded.target.server import Server
from harness.warehouses.embedded.target.session import Sessions
from harness.warehouses.embedded.target.statements.others import in_spark_terms
from harness.warehouses.embedded.target.store import Store
from harness.warehouses.embedded.target.table import reference
from harness.warehouses.embedded.target.tokens import Tokens, Unreadable, tokenize

# The one row that Databricks returns for a statement that writes.
_COUNTS = {
    "num_affected_rows": "rows",
    "num_updated_rows": "updated",
    "num_deleted_rows": "deleted",
    "num_inserted_rows": "inserted",
}
_COUNTS_SHOWN = {
    "MERGE": tuple(_COUNTS),
    "UPDATE": ("num_affected_rows",),
    "DELETE": ("num_affected_rows",),
    "INSERT": ("num_affected_rows", "num_inserted_rows"),
}


class EmbeddedTarget:
    """It connects when it first needs Spark. Use it from one thread at a time."""

    dialect = "databricks"
    live = False
    settings: Mapping[str, str] = {"timezone": "UTC", "ansi_mode": "true"}

    def __init__(self, server: Server) -> None:
        self._server = server
        self._sessions = Sessions(server)
        self._cancelled = False

    @property
    def description(self) -> str:
        return f"local Spark {version('pyspark')}"

    @property
    def spark(self) -> SparkSession:
        """The current session, for reading. Writes go through `execute`."""
        self._sessions.share()
        return self._store.session.active_spark

    @property
    def session_url(self) -> str:
        """A Connect URL with which another process joins the current session. It holds the token."""
        self._sessions.share()
        self._server.wait()
        return self._store.session.url

    def new_session(self) -> None:
        """Leave temporary views, variables, functions and settings behind. Tables stay."""
        self._sessions.renew()

    def separate_session(self) -> contextlib.AbstractContextManager[None]:
        """A new session for a block, after which the present one continues."""
        return self._sessions.separate()

    def execute(self, sql: str) -> Effect:
        if self._cancelled:
            raise CannotRun("the run was interrupted")
        with _reading(sql) as statement:
            if (effect := statements.lower(self._store, statement)) is not None:
                return effect
            sql = self._for_spark(statement)
            session = self._store.session
            frame = session.run(sql)
            if statements.is_query(statement):  # Nobody wants its rows, but computing them can fail.
                with session.reporting():
                    frame.write.format("noop").mode("append").save()
            return Effect()

    def query(self, sql: str) -> pa.RecordBatchReader:
        with _reading(sql) as statement:
            if (effect := statements.lower(self._store, statement)) is None:
                return self._store.session.fetch(self._for_spark(statement)).to_reader()
        shown = _COUNTS_SHOWN.get(statement.at(*_COUNTS_SHOWN, index=statement.find(*_COUNTS_SHOWN)), ())
        counts = {name: pa.array([getattr(effect, _COUNTS[name])], pa.int64()) for name in shown}
        return pa.table(counts).to_reader()

    def describe(self, sql: str) -> list[Column]:
        with _reading(sql) as statement:
            # As a subquery, text that is not a query is refused rather than run.
            return [field.column for field in self._store.session.describe(f"SELECT * FROM ({statement})")]

    def lower(self, sql: str) -> str:
        """The text under which Spark runs a query, for a caller that wants a lazy DataFrame of it."""
        with _reading(sql) as query:
            statements.refuse_features(query.items)
            return self._store.session.lower(str(query))

    def columns(self, table: TableName) -> list[Column] | None:
        name = self._store.resolve(table.parts)
        if stored := self._store.tables.get(name):
            return [field.column for field in stored.fields]
        return self.describe(f"TABLE {reference(name)}") if self._store.exists(name) else None

    def tables(self, schema: str) -> list[str]:
        return self._store.names_in(schema.lower())

    def create_schema(self, schema: str) -> None:
        self._store.create_schema(schema.lower())

    def drop_schema(self, schema: str) -> None:
        self._store.drop_schema(schema.lower())

    def load(self, table: TableName, parquet: Path) -> Effect:
        rows = transfer.load(self._store, self._store.resolve(table.parts), parquet)
        return Effect(rows=rows, inserted=rows)

    def export(self, table: TableName, parquet: Path) -> None:
        transfer.export(self._store, self._store.resolve(table.parts), parquet)

    def cancel(self) -> None:
        self._cancelled = True
        self._sessions.interrupt()

    def close(self) -> None:
        """End the session, and remove the schemas and tables that were made through it."""
        if store := vars(self).pop("_store", None):
            store.close()
        self._sessions.close()

    @cached_property
    def _store(self) -> Store:
        return Store(self._sessions, self._server.folder)

    def _for_spark(self, statement: Tokens) -> str:
        self._sessions.current.has_state |= not statements.is_query(statement)
        return in_spark_terms(statement)


@contextlib.contextmanager
def _reading(sql: str) -> Iterator[Tokens]:
    try:
        yield tokenize(sql)
    except Unreadable as error:
        raise syntax_problem(f"Syntax error: {error}.", sql) from None
