"""The embedded source, behind the warehouse protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from harness.config.source import SourceSettings
from harness.model.columns import Column
from harness.model.names import TableName
from harness.model.problems import CannotRun, StepFailed, Unsupported
from harness.model.trace import Effect
from harness.sql.types.model import Dialect
from harness.sql.types.spelling import reported
from harness.warehouses.embedded.source import parquet as files
from harness.warehouses.embedded.source import statements
from harness.warehouses.embedded.source.scope import Relation, Scope
from harness.warehouses.embedded.source.session import Session
from harness.warehouses.embedded.source.statements import transactions
from harness.warehouses.embedded.source.statements.settings import checked, in_force
from harness.warehouses.embedded.source.tables import stored_relation
from harness.warehouses.embedded.source.values import identifier, quoted

if TYPE_CHECKING:
    import pyarrow as pa


class EmbeddedSource:
    """DuckDB, giving the results and errors of Snowflake, Redshift or BigQuery."""

    live = False

    def __init__(self, dialect: str, settings: SourceSettings | None = None) -> None:
        if dialect not in list(Dialect):
            raise Unsupported(f"the embedded source stands in for {', '.join(Dialect)}, not for '{dialect}'")
        self.dialect = dialect
        self.description = f"DuckDB {duckdb.__version__} standing in for {Dialect(dialect).label}"
        self._session = Session(Dialect(dialect), checked(settings or SourceSettings(), Dialect(dialect)))
        self._lock = RLock()
        self._cancelled = False

    @property
    def settings(self) -> Mapping[str, str]:
        return in_force(self._session)

    def execute(self, sql: str) -> Effect:
        if self._cancelled:
            raise CannotRun("the run was interrupted")
        with self._statement() as scope:
            outcome = statements.run(self._session, sql)
            if isinstance(outcome, Effect):
                return outcome
            # Every value is computed, since a script may select only to provoke an error.
            rows = self._session.store(_selected(scope.relation(outcome), scope))
            return Effect(rows=self._session.engine.count(f"SELECT count(*) FROM {rows}"))

    def query(self, sql: str) -> pa.RecordBatchReader:
        with self._statement() as scope:
            rows = scope.relation(self._query(sql))
            return self._arrow(rows, scope).to_reader()

    def describe(self, sql: str) -> list[Column]:
        with self._statement(aborts=False) as scope:
            rows = scope.relation(self._query(sql))
            self._session.engine.shape(scope.statement.complete(f"FROM {rows.sql}"))
            return self._columns(rows)

    def columns(self, table: TableName) -> list[Column] | None:
        with self._statement(aborts=False) as scope:
            name = self._session.normal(table)
            return (
                self._columns(stored_relation(name, scope))
                if name in self._session.catalog.relations
                else None
            )

    def tables(self, schema: str) -> list[str]:
        with self._lock:
            return [
                name.name for name in self._session.catalog.relations if name.schema == self._schema(schema)
            ]

    def create_schema(self, schema: str) -> None:
        with self._lock:
            for catalog in self._session.catalogs:
                catalog.schemas.add(self._schema(schema))

    def drop_schema(self, schema: str) -> None:
        with self._statement():
            for catalog in self._session.catalogs:
                catalog.drop_schema(self._schema(schema))

    def load(self, table: TableName, parquet: Path) -> Effect:
        with self._statement(aborts=False):
            session, name = self._session, self._session.normal(table)
            is_new = name not in session.catalog.relations
            count = files.load(session, name, parquet)
            if is_new and session.before_transaction:  # An input was there before the transaction began.
                session.before_transaction.relations.setdefault(name, session.catalog.relations[name])
            return Effect(rows=count, inserted=count)

    def export(self, table: TableName, parquet: Path) -> None:
        with self._statement(aborts=False) as scope:
            rows = stored_relation(self._session.normal(table), scope)
            names = [field.name for field in rows.fields]
            try:
                parquet.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise CannotRun(f"cannot write {parquet}: {error.strerror}") from None
            file = parquet / "rows.parquet"
            if len({name.lower() for name in names}) < len(names):  # DuckDB would rename one of id and ID.
                import pyarrow.parquet

                pyarrow.parquet.write_table(self._arrow(rows, scope), file)
            else:
                self._session.engine.run(
                    f"COPY ({_selected(rows, scope, names)}) TO {quoted(str(file))} (FORMAT parquet)"
                )

    def cancel(self) -> None:
        self._cancelled = True
        self._session.engine.interrupt()

    def close(self) -> None:
        with self._lock:
            self._session.engine.close()

    @contextmanager
    def _statement(self, aborts: bool = True) -> Iterator[Scope]:
        """A failure `aborts` where it is the user's own, which Redshift holds against the transaction."""
        with self._lock:
            try:
                yield Scope.root(self._session)
            except RecursionError:
                raise Unsupported("the statement is nested too deeply for the embedded source") from None
            except StepFailed:
                if aborts:
                    transactions.after_failure(self._session)
                raise
            finally:
                transactions.settle(self._session)

    def _query(self, sql: str) -> exp.Expr:
        transactions.check_usable(self._session)
        return self._session.parse(sql)

    def _schema(self, schema: str) -> str:
        return self._session.normal(TableName("", schema)).schema

    def _columns(self, rows: Relation) -> list[Column]:
        return [Column(field.name, reported(field.type, self._session.dialect)) for field in rows.fields]

    def _arrow(self, rows: Relation, scope: Scope) -> pa.Table:
        return self._session.engine.arrow(_selected(rows, scope)).rename_columns(
            [field.name for field in rows.fields]
        )


def _selected(rows: Relation, scope: Scope, names: list[str] | None = None) -> str:
    names = names or [f"c{i}" for i in range(len(rows.fields))]
    items = (
        f"{files.leaving(value)} AS {identifier(name)}"
        for value, name in zip(rows.values, names, strict=True)
    )
    return scope.statement.complete(f"SELECT {', '.join(items)} FROM {rows.sql}")
