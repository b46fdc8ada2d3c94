"""What the harness needs from an engine."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

from harness.model.columns import Column
from harness.model.names import TableName
from harness.model.trace import Effect

if TYPE_CHECKING:
    import pyarrow as pa

    from harness.warehouses.live.base import LiveWarehouse


class Warehouse(Protocol):
    """One connection. SQL is a single statement in `dialect`, and names are the engine's real ones.

    A method raises `StepFailed` for an error that the real platform would also give, and
    `Unsupported` where a stand-in cannot keep the meaning. In doubt it is `Unsupported`.
    """

    @property
    def dialect(self) -> str:
        """snowflake, redshift, bigquery or databricks."""

    @property
    def live(self) -> bool: ...

    @property
    def description(self) -> str:
        """The engine and its version, for reports."""

    @property
    def settings(self) -> Mapping[str, str]:
        """The session settings that change results. `timezone` is always among them."""

    def execute(self, sql: str) -> Effect: ...

    def query(self, sql: str) -> pa.RecordBatchReader: ...

    def describe(self, sql: str) -> list[Column]:
        """The columns that a query would return, without running it."""

    def columns(self, table: TableName) -> list[Column] | None:
        """The columns of a table or view, or None where there is none of that name."""

    def tables(self, schema: str) -> list[str]:
        """The names of a schema's tables and views."""

    def create_schema(self, schema: str) -> None: ...

    def drop_schema(self, schema: str) -> None:
        """Drop it with all that it holds."""

    def load(self, table: TableName, parquet: Path) -> Effect:
        """Add a Parquet file's rows to a table, by column name, and never change the file.

        A table that does not exist is created from the file, with its columns spelt as there.
        """

    def export(self, table: TableName, parquet: Path) -> None:
        """Write a table's or view's rows, exactly, as a new folder of one or more Parquet files."""

    def cancel(self) -> None:
        """Stop the statement that is running, and refuse further ones. Any thread may call it."""

    def close(self) -> None: ...


def as_live(warehouse: Warehouse) -> LiveWarehouse | None:
    """A live engine also tells of production: its tables, their past, and the identity's grants."""
    return cast("LiveWarehouse", warehouse) if warehouse.live else None


@runtime_checkable
class Tasks(Protocol):
    """A warehouse on which each task of a job starts afresh."""

    def new_session(self) -> None: ...


@runtime_checkable
class SparkConnect(Tasks, Protocol):
    """A warehouse that DataFrame code can reach too."""

    @property
    def session_url(self) -> str:
        """A Connect URL that joins the current session, with its temporary views."""

    def separate_session(self) -> AbstractContextManager[None]:
        """A new session for the block, and then the present one again."""

    def lower(self, query: str) -> str:
        """The text that this Spark can run for a query in Databricks SQL."""
