"""Opens the engine that a side's settings name."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from harness.config.connections import Embedded, Live, Side
from harness.config.project import Configuration, find_root
from harness.config.source import SourceSettings
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.sandbox import Defaults, Session
from harness.sandbox.scratch import Names
from harness.sandbox.seeds import SeededInputs, find_seeds
from harness.sql.spelling import ColumnSpelling
from harness.sql.tables import typed_name
from harness.warehouses.embedded import open_embedded
from harness.warehouses.protocol import Warehouse, as_live


def open_warehouse(side: Side, dialect: str, tag: str = "") -> Warehouse:
    """`dialect` is that of the SQL that will be sent, and `tag` marks each query on a live engine."""
    if isinstance(side, Live):
        from harness.warehouses.live import connect

        return connect(side, dialect, tag)
    return open_embedded(dialect, side.settings if isinstance(side, Embedded) else None)


def defaults_on(warehouse: Warehouse, configured: Defaults) -> Defaults:
    """Where nobody named a default schema, a live connection's own is taken."""
    live = as_live(warehouse)
    if configured.schema or not live or live.home.schema in ("", configured.schema_in(live.dialect)):
        return configured
    return replace(
        configured, schema=f'"{live.home.schema}"' if live.dialect == "snowflake" else live.home.schema
    )


def table_on(warehouse: Warehouse, side: Side, typed: str) -> TableName:
    """A table as a user typed it, with every part that the engine needs, spelt as it stores them."""
    names = Names.on(warehouse, defaults_on(warehouse, Defaults(side.default_catalog, side.default_schema)))
    return names.in_full(names.identify(typed_name(typed, warehouse.dialect)))


@contextmanager
def open_table(role: str, typed: str, environment: str | None) -> Iterator[tuple[Warehouse, TableName]]:
    """A table of the `source` or `target`, to be read only. On an embedded side it is one of the inputs."""
    configuration = configuration_here(environment)
    side: Side = getattr(configuration.environment, role)
    if isinstance(side, Live):
        with closing(open_warehouse(side, "", "compare")) as warehouse:
            yield warehouse, table_on(warehouse, side, typed)
        return
    source_dialect = configuration.settings.dialect or "snowflake"
    dialect = source_dialect if role == "source" else "databricks"
    data = [configuration.path(folder) for folder in configuration.environment.data]
    defaults = Defaults(side.default_catalog, side.default_schema)
    with tempfile.TemporaryDirectory() as work, closing(open_warehouse(side, dialect)) as warehouse:
        seeds, schema = find_seeds(data, source_dialect), defaults.schema_in(dialect)
        inputs = SeededInputs(seeds, data, Path(work), lambda _, column: column, schema)
        with Session(warehouse, inputs, defaults=defaults) as session:
            table = session.identify(typed_name(typed, dialect))
            session.pin(table, required=True)
            yield warehouse, session.place(table)


def configuration_here(environment: str | None) -> Configuration:
    root = find_root(Path.cwd())
    if not root:
        raise Problem("there is no configs/ folder here or above. `harness init` writes one")
    return Configuration(root, environment or "")


@contextmanager
def open_session(
    dialect: str,
    data: Sequence[Path] = (),
    clock: datetime | None = None,
    defaults: Defaults | None = None,
    known_sql: Iterable[str] = (),
    settings: SourceSettings | None = None,
) -> Iterator[Session]:
    """One side alone, embedded. `known_sql` shows how the job spells the columns of its inputs."""
    defaults = defaults or Defaults()
    with (
        tempfile.TemporaryDirectory(prefix="harness-") as work,
        closing(open_embedded(dialect, settings)) as engine,
    ):
        spelling = ColumnSpelling(dialect, known_sql)
        inputs = SeededInputs(
            find_seeds(data, dialect), data, Path(work), spelling, defaults.schema_in(dialect)
        )
        with Session(engine, inputs, clock, defaults) as session:
            yield session
