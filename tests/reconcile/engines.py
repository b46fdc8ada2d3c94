"""Real engines behind as much of the warehouse protocol as a comparison uses. They count what leaves them."""

from itertools import count
from threading import Event

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

from harness.model.columns import Column, ColumnType, Kind
from harness.model.names import TableName
from harness.model.problems import StepFailed
from harness.reconcile import WarehouseTable
from harness.warehouses.files.database import quote
from harness.warehouses.files.types import from_duckdb

_numbers = count()


class Counting:
    live = True

    def __init__(self):
        self.settings = {"timezone": "UTC"}
        self.description, self.cancelled = self.dialect, Event()
        self.queries = self.rows_sent = self.cells_sent = 0

    def cancel(self):
        self.cancelled.set()

    def read(self, sql):
        return self.query(sql)

    def query(self, sql):
        self.queries += 1
        table = self.run(sql)
        self.rows_sent += table.num_rows
        self.cells_sent += sum(len(column) - column.null_count for column in table.columns)
        return table.to_reader()

    def table(self, parquet):
        name = f"t{next(_numbers)}"
        self.create(name, parquet)
        return WarehouseTable(self, TableName(name))


class DuckWarehouse(Counting):
    dialect = "duckdb"

    def __init__(self):
        super().__init__()
        self.connection = duckdb.connect()

    def create(self, name, parquet):
        self.connection.execute(f"CREATE VIEW {name} AS FROM '{parquet}'")

    def run(self, sql):
        try:
            return self.connection.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            raise StepFailed(str(error)) from None

    def columns(self, table):
        try:
            found = self.connection.sql(f"FROM {table}")
        except duckdb.CatalogException:
            return None
        return list(map(Column, found.columns, map(from_duckdb, found.types)))


def spark_frame(session, parquet):
    """Spark reads Parquet's JSON as text. Its own type for JSON is VARIANT."""
    columns = (
        f"parse_json(`{field.name}`) AS `{field.name}`" if field.type == pa.json_() else f"`{field.name}`"
        for field in pq.read_schema(parquet)
    )
    return session.read.parquet(str(parquet)).selectExpr(*columns)


class SparkWarehouse(Counting):
    dialect = "databricks"

    def __init__(self, session):
        super().__init__()
        self.session = session

    def create(self, name, parquet):
        spark_frame(self.session, parquet).createTempView(name)

    def run(self, sql):
        return self.session.sql(sql).toArrow()

    def columns(self, table):
        from harness.reconcile.spark import from_spark

        return [
            Column(field.name, from_spark(field.dataType)) for field in self.session.table(table.name).schema
        ]


_POSTGRES_TYPES = {
    "bool": (pa.bool_(), ColumnType(Kind.BOOLEAN, "boolean")),
    "int4": (pa.int32(), ColumnType(Kind.INTEGER, "integer")),
    "int8": (pa.int64(), ColumnType(Kind.INTEGER, "bigint")),
    "float4": (pa.float32(), ColumnType(Kind.FLOAT, "real")),
    "float8": (pa.float64(), ColumnType(Kind.FLOAT, "double precision")),
    "text": (pa.string(), ColumnType(Kind.TEXT, "text")),
    "varchar": (pa.string(), ColumnType(Kind.TEXT, "varchar")),
    "bytea": (pa.binary(), ColumnType(Kind.BINARY, "bytea")),
    "date": (pa.date32(), ColumnType(Kind.DATE, "date")),
    "time": (pa.time64("us"), ColumnType(Kind.TIME, "time")),
    "timestamp": (pa.timestamp("us"), ColumnType(Kind.TIMESTAMP, "timestamp")),
    "timestamptz": (pa.timestamp("us", "UTC"), ColumnType(Kind.INSTANT, "timestamptz")),
    "json": (pa.json_(), ColumnType(Kind.JSON, "json")),
}


class PostgresWarehouse(Counting):
    dialect = "postgres"

    def __init__(self, connection):
        super().__init__()
        self.connection = connection

    def create(self, name, parquet):
        data = pq.read_table(parquet)
        columns = ", ".join(f"{quote(field.name)} {_postgres_type(field.type)}" for field in data.schema)
        self.connection.execute(f"CREATE UNLOGGED TABLE {name} ({columns})")
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in data.columns), strict=True):
                copy.write_row(row)

    def run(self, sql):
        try:
            cursor = self.connection.execute(sql)
        except psycopg.Error as error:
            raise StepFailed(str(error)) from None
        values = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(cursor.description)
        arrays = [pa.array(v, self._types(c)[0]) for v, c in zip(values, cursor.description, strict=True)]
        return pa.table(arrays, [column.name for column in cursor.description])

    def columns(self, table):
        described = self.connection.execute(f"SELECT * FROM {table} LIMIT 0").description
        return [Column(column.name, self._types(column)[1]) for column in described]

    def _types(self, column):
        found = self.connection.adapters.types[column.type_code]
        if found.name == "numeric":
            digits = column.precision, column.scale
            return digits[0] and pa.decimal128(*digits), ColumnType(
                Kind.DECIMAL, column.type_display, *digits
            )
        arrow, ours = _POSTGRES_TYPES[found.name]
        if column.type_code == found.array_oid:
            return pa.list_(arrow), ColumnType(Kind.ARRAY, column.type_display)
        return pa.string() if ours.kind is Kind.JSON else arrow, ours


def _postgres_type(arrow):
    """None where PostgreSQL has no type that holds the values."""
    if pa.types.is_decimal(arrow):
        return f"numeric({arrow.precision}, {arrow.scale})"
    if pa.types.is_list(arrow):
        return "int4[]" if arrow.value_type == pa.int32() else None
    return next((name for name, (known, _) in _POSTGRES_TYPES.items() if known == arrow), None)


def postgres_holds(schema):
    return all(_postgres_type(field.type) for field in schema)
