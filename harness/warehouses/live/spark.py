"""Any Spark Connect URL. Notebooks run here, on this machine, and every request of theirs is guarded."""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.dataset as ds
from pyspark.errors import PySparkException, PySparkValueError
from pyspark.errors.exceptions.connect import SparkConnectGrpcException
from pyspark.sql.connect import proto
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructField, StructType, VariantType

from harness.config.connections import Spark, expand
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem
from harness.model.trace import Effect
from harness.warehouses.embedded.target.parquet import bring_in
from harness.warehouses.embedded.target.table import column_list
from harness.warehouses.live.delta import DeltaWarehouse, reply_of, statement_problem
from harness.warehouses.live.replies import Reply

_LOADED_ROWS = 200_000
_LOADED = "harness_loaded"


class SparkWarehouse(DeltaWarehouse):
    label = "Spark Connect"
    side: Spark
    _spark: SparkSession
    _url: str
    _SETTINGS = (("ansi_mode", "spark.sql.ansi.enabled"),)

    @property
    def session_url(self) -> str:
        self._repeatably(lambda: None)
        self._holds_state = True  # other code may leave anything in it
        return self._url

    @contextmanager
    def separate_session(self) -> Iterator[None]:
        self._repeatably(lambda: None)
        outer = self._spark, self._url, self._holds_state
        self._connected = self._holds_state = False
        try:
            yield
        finally:
            self.close()
            self._spark, self._url, self._holds_state = outer
            self._connected = True

    def lower(self, query: str) -> str:
        return query

    def load(self, table: TableName, parquet: Path) -> Effect:
        rows = 0
        with TemporaryDirectory() as folder:
            fields, files = bring_in(parquet, Path(folder))
            schema = StructType([StructField(field.name, field.type) for field in fields])
            self.execute(f"CREATE TABLE IF NOT EXISTS {self.quoted(table)} ({column_list(fields)})")
            for batch in ds.dataset(files).to_batches(batch_size=_LOADED_ROWS):
                with self._reporting():
                    self._spark.createDataFrame(pa.table(batch), schema).createOrReplaceTempView(_LOADED)
                self.execute(f"INSERT INTO {self.quoted(table)} BY NAME SELECT * FROM {_LOADED}")
                rows += len(batch)
        return Effect(rows=rows, inserted=rows)

    def _connect(self) -> None:
        url = expand(self.side.url)
        if not url.startswith("sc://"):
            raise CannotRun("the `url` of a Spark Connect server starts with sc://")
        url = url.rstrip(";") if "/" in url.removeprefix("sc://") else f"{url}/"
        # The client splits at every equals sign, and a token may be padded with them.
        url = re.sub(r"(?<=;token=)[^;]*", lambda token: token[0].replace("=", "%3D"), url)
        user = "" if ";user_id=" in url else ";user_id=harness"
        self._url = f"{url}{user};session_id={uuid.uuid4()}"
        try:
            self._spark = SparkSession(self._url)
        except PySparkValueError:  # its message would quote the token
            raise CannotRun("the `url` is not of the form sc://HOST:PORT/;NAME=VALUE;NAME=VALUE") from None
        # Its threads can deadlock as a session is collected.
        self._spark.client.disable_reattachable_execute()
        # By default it would send a statement again, for ten minutes.
        self._spark.client.set_retry_policies([DefaultPolicy(max_retries=0)])
        for name, value in self.side.settings.items():
            self._spark.conf.set(name, value)
        self._settle()

    def _disconnect(self) -> None:
        try:
            self._spark.client.release_session()
        finally:
            self._spark.client.close()

    def _cancel(self) -> None:
        self._spark.interruptAll()

    def _send(self, sql: str) -> Reply:
        """A DataFrame would collect the whole result; the client's iterator streams it."""
        self._spark.addTag(self.tag.replace(",", " "))  # tags belong to a thread
        plan = proto.Plan(root=proto.Relation(sql=proto.SQL(query=sql)))
        parts = self._within_the_time_limit(self._spark.client.to_table_as_iterator(plan, {}))
        schema = next((part for part in parts if isinstance(part, StructType)), StructType())
        pages = (part for part in parts if isinstance(part, pa.Table))
        first = next(pages, None)
        variants = [index for index, field in enumerate(schema) if isinstance(field.dataType, VariantType)]
        return reply_of(to_arrow_schema(schema).empty_table() if first is None else first, pages, variants)

    def _within_the_time_limit(
        self, parts: Iterator[StructType | pa.Table]
    ) -> Iterator[StructType | pa.Table]:
        while True:
            timer = threading.Timer(self.side.timeout_seconds, self._cancel)
            timer.daemon = True
            timer.start()
            try:
                part = next(parts, None)
            finally:
                timer.cancel()
            if part is None:
                return
            yield part

    def _problem(self, error: Exception) -> Problem:
        is_the_statements = isinstance(error, PySparkException) and (
            "SQLSTATE" in str(error) or type(error) is not SparkConnectGrpcException
        )
        if is_the_statements and "RETRIES_EXCEEDED" not in str(error) and "INVALID_HANDLE" not in str(error):
            return statement_problem(str(error))
        return self._lost(error)
