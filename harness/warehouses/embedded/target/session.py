"""Spark Connect sessions."""

import atexit
import contextlib
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.dataframe import DataFrame
from pyspark.sql.types import VariantType

from harness.model.problems import CannotRun
from harness.warehouses.embedded.target import datatypes, jvm
from harness.warehouses.embedded.target.errors import as_problem
from harness.warehouses.embedded.target.queries import Lowering, has_guesses
from harness.warehouses.embedded.target.server import URL_VARIABLE, Server
from harness.warehouses.embedded.target.table import Field, fields_of
from harness.warehouses.embedded.target.tokens import quote

# The client prints each failed query with its JVM stack; we report it once, in one line.
for _logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    PySparkLogger.getLogger(_logger).disabled = True


# A client's finalizer waits for a thread pool, and deadlocks if it is collected inside a gRPC call.
_NEVER_COLLECTED: list[SparkSession] = []


class Session:
    """It connects on first use. All SQL passes through `Lowering`, and all errors become problems."""

    def __init__(self, server: Server) -> None:
        self._server = server
        base = server.url if "/" in server.url.removeprefix("sc://") else server.url + "/"
        self.url = f"{base.rstrip(';')};user_id=harness;session_id={uuid.uuid4()}"
        self._clients: list[SparkSession] = []
        self.is_shared = False  # whether code other than ours can reach it
        self.has_state = False  # whether it may hold temporary objects or changed settings

    @cached_property
    def spark(self) -> SparkSession:
        self._server.wait()
        spark = self._adopt(SparkSession(self.url))
        if spark.conf.get("spark.app.name", None) != jvm.APP_NAME:  # Lowering relies on our settings.
            raise CannotRun(
                f"{URL_VARIABLE} must name a server from `python -m {__package__}`. For any other Spark, "
                "give an environment `target: {type: spark, url: ...}`."
            )
        return spark

    @cached_property
    def active_spark(self) -> SparkSession:
        """A client for users' code, which pyspark's own functions find as the active one."""
        os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # Without it, they look for a JVM in this process.
        self._server.wait()
        return self._adopt(SparkSession.builder.remote(self.url).create())

    def _adopt(self, spark: SparkSession) -> SparkSession:
        # Reattaching costs more requests, and retrying waits ten minutes for a dead server.
        spark.client.disable_reattachable_execute().set_retry_policies([])
        spark.release_session_on_close = False
        self._clients.append(spark)
        _NEVER_COLLECTED.append(spark)
        return spark

    @contextlib.contextmanager
    def reporting(self, sql: str = "") -> Iterator[None]:
        try:
            yield
        except PySparkException as error:
            self._server.wait()  # If the server is gone, that is the thing to say.
            raise as_problem(str(error), sql) from None
        except KeyboardInterrupt:
            self.interrupt()  # The server would go on with the query.
            raise

    def _analyze(self, sql: str) -> tuple[DataFrame, str]:
        """Run a command, or resolve a query. Also gives the text that Spark accepted."""
        lowering = Lowering()
        with self.reporting(sql):
            while True:
                lowered = lowering.apply(sql)
                try:
                    return self.spark.sql(lowered), lowered
                except PySparkException as error:
                    if not lowering.learn_from(error):
                        raise

    def interrupt(self) -> None:
        for client in self._clients[:1]:
            with contextlib.suppress(PySparkException):  # The server may be gone.
                client.interruptAll()

    def run(self, sql: str) -> DataFrame:
        return self._analyze(sql)[0]

    def lower(self, query: str) -> str:
        lowered = Lowering().apply(query)
        return self._analyze(query)[1] if has_guesses(lowered) else lowered

    def describe(self, sql: str) -> tuple[Field, ...]:
        with self.reporting():
            return fields_of(self.run(sql).schema)

    def fetch(self, sql: str) -> pa.Table:
        with self.reporting():
            frame = self.run(sql)
            fields = fields_of(frame.schema)
            if not all(datatypes.is_portable(field.type) for field in fields):
                frame = frame.toDF(*(f"c{n}" for n in range(len(fields))))
                frame = frame.selectExpr(
                    *(datatypes.portable(f"c{n}", field.type) + f" AS c{n}" for n, field in enumerate(fields))
                )
            rows = frame.toArrow()
        columns = [
            column.cast(pa.json_()) if isinstance(field.type, VariantType) else column
            for field, column in zip(fields, rows.columns, strict=True)
        ]
        return pa.table(columns, names=[field.name for field in fields])

    def has(self, table: str) -> bool:
        with self.reporting():
            return self.spark.catalog.tableExists(table)

    def has_schema(self, schema: str) -> bool:
        with self.reporting():
            return self.spark.catalog.databaseExists(quote(schema))

    def schema(self) -> str:
        """Where unqualified names are."""
        with self.reporting():
            return self.spark.catalog.currentDatabase() if self.has_state else "default"

    def setting(self, name: str) -> str:
        """A setting that is off or absent unless the user's code has set it."""
        if not self.has_state:
            return ""
        with self.reporting():
            return (self.spark.conf.get(name, None) or "").strip("'\"").lower()

    def notice_new_files(self, folder: str) -> None:
        """A cached DataFrame, or a view of one, lists a table's files once; on Delta it sees each commit."""
        with self.reporting():
            self.spark.catalog.refreshByPath(folder)
            views = self.spark.sql("SHOW VIEWS IN default").collect()
        for view in views:
            if view["isTemporary"] and not view["viewName"].lstrip("_").startswith("harness_"):
                with contextlib.suppress(PySparkException):  # It reads a table that is gone.
                    self.spark.catalog.refreshTable(quote(view["viewName"]))

    def close(self) -> None:
        if not self._clients and not self.is_shared:
            return
        with contextlib.suppress(PySparkException, CannotRun):  # A dead server holds nothing to release.
            if self.is_shared:
                self.spark.catalog.clearCache()  # Spark has one cache for all of its sessions.
            self.spark.client.release_session()
        for client in self._clients:
            client.stop()


# By server. Spark keeps the code that it generates for each session, so one without state is used again.
_idle: dict[str, list[Session]] = defaultdict(list)


@atexit.register
def _close_idle() -> None:
    for session in chain(*_idle.values()):
        session.close()


class Sessions:
    """The current session, and those of the notebooks that are waiting for it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._stack: list[Session] = []

    @property
    def current(self) -> Session:
        if not self._stack:
            self._open()
        return self._stack[-1]

    @property
    def shared(self) -> list[Session]:
        return [session for session in self._stack if session.is_shared]

    def share(self) -> Session:
        self.current.is_shared = self.current.has_state = True
        return self.current

    def interrupt(self) -> None:
        for session in list(self._stack):
            session.interrupt()

    def renew(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        if not self._stack:
            return
        if (session := self._stack.pop()).has_state:
            session.close()
        else:
            _idle[self._server.url].append(session)

    @contextlib.contextmanager
    def separate(self) -> Iterator[None]:
        self._open()
        try:
            yield
        finally:
            self.close()

    def _open(self) -> None:
        try:
            self._stack.append(_idle[self._server.url].pop())
        except IndexError:
            self._stack.append(Session(self._server))
