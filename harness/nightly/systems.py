"""One side as observation sees it: a live warehouse, or a folder of files. Neither has a way to write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Protocol, cast

from sqlglot import exp

from harness.certify.planning.pairing import could_be_same
from harness.certify.running.engines import open_warehouse
from harness.config.connections import Live
from harness.config.nightly import Night
from harness.config.project import Configuration
from harness.model.names import TableName, folded
from harness.model.problems import Location, Problem, shown
from harness.model.record import SideRecord
from harness.reconcile import WarehouseTable
from harness.sandbox import Defaults
from harness.sandbox.scratch import Names
from harness.sandbox.seeds import find_seeds
from harness.sql.parse import Edit, parse, splice
from harness.sql.tables import table_uses
from harness.warehouses.files import as_parquet
from harness.warehouses.files.database import Database, explained, open_database, path_literal

if TYPE_CHECKING:
    from harness.warehouses.live.base import LiveWarehouse
    from harness.warehouses.live.stored import JobRun

BUSINESS_DATE = "${business_date}"
_ROWS_ASKED_FOR = 2  # enough to tell one row from many


class NotReady(Problem):
    """The side has not finished the business date's load, or no longer shows it."""


class System(Protocol):
    dialect: str
    record: SideRecord
    zone: str  # of its wall clocks

    def now(self) -> datetime: ...

    def find(self, table: TableName, defaults: Defaults) -> TableName | None:
        """The table's full name, if it is there."""

    def address(self, table: TableName) -> object:
        """Equal on two sides only where they read the very same table."""

    def last_change(self, table: TableName, until: datetime | None = None) -> datetime | None: ...

    def as_of(self, table: TableName, instant: datetime) -> str | None: ...

    def snapshot(self) -> AbstractContextManager[bool]: ...

    def ask(self, query: str, defaults: Defaults, instant: datetime | None) -> list[tuple[Any, ...]]:
        """The first rows of a query that is known to be read-only, now or as at an instant."""

    def rows_of(self, table: TableName, relation: str) -> object:
        """What the reconciler takes."""


class LiveSystem:
    def __init__(self, warehouse: LiveWarehouse) -> None:
        self._warehouse = warehouse
        self.dialect, self.zone = warehouse.dialect, warehouse.settings["timezone"]
        self.record = SideRecord(engine=warehouse.description, live=True, settings=dict(warehouse.settings))

    def now(self) -> datetime:
        return self._warehouse.now()

    def find(self, table: TableName, defaults: Defaults) -> TableName | None:
        full = self._in_full(table, defaults)
        return None if self._warehouse.columns(full) is None else full

    def address(self, table: TableName) -> object:
        return self.dialect, table

    def last_change(self, table: TableName, until: datetime | None = None) -> datetime | None:
        return self._warehouse.last_change(table, until)

    def as_of(self, table: TableName, instant: datetime) -> str | None:
        return self._warehouse.as_of(table, instant)

    def snapshot(self) -> AbstractContextManager[bool]:
        return self._warehouse.snapshot()

    def ask(self, query: str, defaults: Defaults, instant: datetime | None) -> list[tuple[Any, ...]]:
        edits = []
        for use in table_uses(parse(query, self.dialect), self.dialect):
            table = self._in_full(use.name, defaults)
            relation = self.as_of(table, instant) if instant else self._warehouse.quoted(table)
            if not relation:
                raise NotReady(f"has gone on to a later date, and keeps no earlier state of {table}")
            edits.append(Edit(use.start, use.end, relation))
        first = f"SELECT * FROM (\n{splice(query, edits)}\n) AS asked LIMIT {_ROWS_ASKED_FOR}"
        return [tuple(row.values()) for row in self._warehouse.rows(first)]

    def job_runs(self, job: str, since: datetime) -> Sequence[JobRun]:
        if self._warehouse.side.type != "databricks":
            raise Problem(f"`ready.job` names a Databricks job, and this side is {self._warehouse.label}")
        return cast("Sequence[JobRun]", cast("Any", self._warehouse).job_runs(job, since))

    def rows_of(self, table: TableName, relation: str) -> object:
        return WarehouseTable(self._warehouse, table, relation)

    def _in_full(self, table: TableName, defaults: Defaults) -> TableName:
        home = self._warehouse.home
        given = (defaults.catalog, home.catalog), (defaults.schema, home.schema)
        names = Names(self.dialect, Defaults(*(ours or (own and f'"{own}"') for ours, own in given)))
        return names.in_full(names.identify(table))


class Folder:
    """Its files are named as input data is: `mart/orders.parquet` or `mart.orders.csv`."""

    def __init__(self, path: Path, dialect: str, zone: str, is_dated: bool) -> None:
        self.path, self.dialect, self.zone, self.is_dated = path, dialect, zone, is_dated
        self.record = SideRecord(engine=f"files in {shown(path)}", settings={"timezone": zone})
        self._files: dict[str, dict[TableName, Path]] = {}

    def now(self) -> datetime:
        return datetime.now(UTC)

    def find(self, table: TableName, defaults: Defaults) -> TableName | None:
        if found := self._listed(table, defaults):
            return found
        if self.is_dated and not self.path.exists():
            raise NotReady(f"has no folder {shown(self.path)} yet")
        # The file may have arrived since the folder was last listed.
        self._files = {}
        for name, seed in find_seeds([self.path], self.dialect).items():
            if seed.file:
                self._files.setdefault(name.name, {})[name] = seed.file
        return self._listed(table, defaults)

    def address(self, table: TableName) -> object:
        return self.file(table).resolve()

    def file(self, table: TableName) -> Path:
        return self._files[table.name][table]

    def last_change(self, table: TableName, until: datetime | None = None) -> datetime | None:
        file = self.file(table)
        try:
            latest = max(part.stat().st_mtime for part in (file, *file.rglob("*")))
        except OSError:
            raise NotReady(f"is replacing {shown(file)}") from None
        return datetime.fromtimestamp(latest, UTC)

    def as_of(self, table: TableName, instant: datetime) -> str | None:
        return None

    def snapshot(self) -> AbstractContextManager[bool]:
        return nullcontext(False)

    def ask(self, query: str, defaults: Defaults, instant: datetime | None) -> list[tuple[Any, ...]]:
        if instant:
            raise NotReady("has gone on to a later date, and files keep no earlier state")
        uses = table_uses(parse(query, self.dialect), self.dialect)
        with TemporaryDirectory() as work, open_database() as database:
            for at, use in enumerate(uses):
                if not (table := self.find(use.name, defaults)):
                    raise Problem(
                        f"no file holds the watermark's table {use.name}", Location(shown(self.path))
                    )
                typed = as_parquet(self.file(table), Path(work))
                database.rows(f"CREATE VIEW file_{at} AS FROM read_parquet({path_literal(typed)})")
            local = splice(query, (Edit(use.start, use.end, f"file_{at}") for at, use in enumerate(uses)))
            first = exp.select("*").from_(parse(local, self.dialect).subquery()).limit(_ROWS_ASKED_FOR)  # type: ignore[attr-defined]
            found = database.arrow(first.sql("duckdb"))
            return [tuple(row.values()) for row in found.to_pylist()]

    def rows_of(self, table: TableName, relation: str) -> object:
        return self.file(table)

    def _listed(self, table: TableName, defaults: Defaults) -> TableName | None:
        table, usual = folded(table), defaults.schema_in(self.dialect).casefold()
        fitting = [
            name
            for name in self._files.get(table.name, ())
            if (name.schema or usual) == (table.schema or usual) and could_be_same(name, table)
        ]
        exact = [name for name in fitting if name.catalog == table.catalog]
        return next(iter(exact or fitting), None) if len(exact or fitting) == 1 else None


class Systems:
    """Both sides. Each is opened when it is first needed, and then serves every pipeline."""

    def __init__(self, configuration: Configuration, night: Night, stack: ExitStack) -> None:
        self._configuration, self._night, self._stack = configuration, night, stack
        self._open: dict[tuple[str, str], System] = {}
        self._database: Database | None = None
        self._database_stack = stack.enter_context(ExitStack())

    @contextmanager
    def database(self) -> Iterator[Database]:
        """An empty local one to compare in. It serves again, unless something went wrong in it."""
        database, self._database = self._database, None
        if not database:
            self._database_stack.close()
            database = self._database_stack.enter_context(open_database())
        with explained():
            yield database
            database.clear()
        self._database = database

    def side(self, role: str, dialect: str) -> System:
        if (role, dialect) not in self._open:
            self._open[role, dialect] = self._opened(role, dialect)
        return self._open[role, dialect]

    def _opened(self, role: str, dialect: str) -> System:
        configuration = self._configuration
        side = getattr(configuration.environment, role)
        if isinstance(side, Live):
            warehouse = self._stack.enter_context(closing(open_warehouse(side, dialect, "nightly")))
            return LiveSystem(cast("LiveWarehouse", warehouse))
        if not (typed := getattr(configuration.environment.snapshots, role)):
            raise Problem(
                f"there is no {role} to observe. Choose a live environment with --env, "
                f"or name a folder of files under `snapshots.{role}`",
                Location(shown(configuration.file)),
            )
        folder = configuration.path(typed.replace(BUSINESS_DATE, str(self._night.date)))
        zone = configuration.settings.nightly.timezone
        return Folder(folder, dialect, zone, is_dated=BUSINESS_DATE in typed)


@contextmanager
def open_systems(configuration: Configuration, night: Night) -> Iterator[Systems]:
    with ExitStack() as stack:
        yield Systems(configuration, night, stack)
