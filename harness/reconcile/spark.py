"""Spark as the place to join, for tables beyond one machine. Only counts and samples reach the driver."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import types

from harness.model.columns import Column, ColumnType, Kind
from harness.model.problems import Problem
from harness.reconcile import canonical_json
from harness.reconcile.engine import Engine
from harness.warehouses.files.database import Table
from harness.warehouses.files.types import DOUBLE, NOTHING, SINGLE, NestedType, fields_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_SCALARS: dict[type, tuple[Kind, int | None, int | None]] = {
    types.BooleanType: (Kind.BOOLEAN, None, None),
    types.ByteType: (Kind.INTEGER, 3, 0),
    types.ShortType: (Kind.INTEGER, 5, 0),
    types.IntegerType: (Kind.INTEGER, 10, 0),
    types.LongType: (Kind.INTEGER, 19, 0),
    types.FloatType: (Kind.FLOAT, SINGLE, None),
    types.DoubleType: (Kind.FLOAT, DOUBLE, None),
    **dict.fromkeys((types.StringType, types.VarcharType, types.CharType), (Kind.TEXT, None, None)),
    types.BinaryType: (Kind.BINARY, None, None),
    types.DateType: (Kind.DATE, None, None),
    types.TimestampNTZType: (Kind.TIMESTAMP, None, 6),
    types.TimestampType: (Kind.INSTANT, None, 6),
    **dict.fromkeys((types.DayTimeIntervalType, types.YearMonthIntervalType), (Kind.INTERVAL, None, None)),
    types.VariantType: (Kind.JSON, None, None),
}
_JSON_OPTIONS = (
    "map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


@contextmanager
def open_spark(session: SparkSession) -> Iterator[Spark]:
    spark = Spark(session)
    try:
        with spark_errors():
            yield spark
    finally:
        spark.drop_views()


@contextmanager
def spark_errors() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        raise Problem(f"Spark: {str(error).strip().splitlines()[0]}") from None


class Spark(Engine):
    name = "spark"
    few_rows = 500_000

    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._prefix = f"harness_{uuid4().hex}"
        self._views: list[str] = []
        self._variables = (f"item{number}" for number in count())
        self._has_json_function = False

    def table(self, frame: DataFrame, label: str) -> Table:
        columns = tuple(Column(field.name, from_spark(field.dataType)) for field in frame.schema)
        return Table(self._view(frame), columns, label)

    def _view(self, frame: DataFrame) -> str:
        name = f"{self._prefix}_{len(self._views)}"
        frame.createTempView(name)
        self._views.append(name)
        return name

    def drop_views(self) -> None:
        for name in reversed(self._views):
            # `catalog.dropTempView` would also evict the user's own frame from Spark's cache.
            self._session.range(0).createOrReplaceTempView(name)
            self._session.catalog.dropTempView(name)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._session.sql(sql).collect()]

    def keep(self, sql: str) -> str:
        kept = self._session.sql(sql).localCheckpoint()
        if kept.sparkSession is self._session:
            return self._view(kept)
        # Spark Connect ties a checkpoint to the active session, which may be another than its own.
        return self._view(self._session.sql("SELECT * FROM {kept}", kept=kept))

    def keep_numbered(self, sql: str) -> str:
        return self.keep(f"SELECT *, monotonically_increasing_id() AS id FROM ({sql})")

    def write(self, sql: str, path: Path) -> None:
        writer = self._session.sql(sql).write.format(path.suffix[1:].lower())
        exact = {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
        writer.options(header=True, escape='"', **exact).save(str(path.absolute()))

    def quick_count(self, relation: str) -> None:
        return None

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def hash(self, values: Sequence[tuple[str, ColumnType]]) -> str:
        parts = [part for value, type_ in values for part in self._hashable(value, type_)]
        # Spark's hashes skip NULLs. One number tells which of 32 values are NULL, for one round of hashing.
        nulls = (
            " + ".join(f"if(isnull({part}), {1 << bit}L, 0L)" for bit, part in enumerate(parts[at : at + 32]))
            for at in range(0, len(parts), 32)
        )
        return f"xxhash64({', '.join([*nulls, *parts]) or 0})"

    def _hashable(self, value: str, type_: ColumnType) -> Iterator[str]:
        """Spark's hashes run the items of nested arrays together."""
        if type_.kind is Kind.STRUCT:
            yield f"{value} IS NULL"
            for field in fields_of(type_):
                yield from self._hashable(f"({value}).{self.quote(field.name)}", field.type)
        elif type_.kind is Kind.ARRAY:
            items = self.transform(value, lambda item: self.hash([(item, fields_of(type_)[0].type)]))
            yield from (f"array_size({value})", f"xxhash64({items})")
        else:
            yield value

    def combine(self, one: str, other: str) -> str:
        return f"xxhash64({one}, {other})"

    def sums(self, hashed: str) -> list[str]:
        """In thirds, since sums of decimals are slow. A bucket may hold 2^41 rows."""
        return [f"sum(shiftrightunsigned({hashed}, {shift}) & {2**22 - 1})" for shift in (0, 22, 44)]

    def among(self, bucket: str, chosen: Collection[int], buckets: int) -> str:
        if len(chosen) * 32 < buckets:
            return f"{bucket} IN ({', '.join(map(str, [-1, *chosen]))})"
        flags = bytes(number in chosen for number in range(buckets))
        return f"substr(X'{flags.hex()}', {bucket} + 1, 1) = X'01'"

    def shown(self, value: str, type_: ColumnType) -> str:
        return f"hex({value})" if type_.kind is Kind.BINARY else f"CAST({value} AS STRING)"

    def subtract(self, one: str, other: str, precision: int, scale: int) -> str:
        # With no digit to spare, Spark would round a result of more than 6 decimal places.
        common = f"DECIMAL({min(precision, 37 if 6 < scale < 38 else 38)}, {scale})"
        difference = f"try_subtract(TRY_CAST({one} AS {common}), TRY_CAST({other} AS {common}))"
        return difference if scale < 38 else f"CAST(NULL AS {common})"

    def shortest(self, number: str, float_type: str) -> str:
        """Before Java 19, a large float may print with more digits than it needs."""
        fewest, most = (6, 8) if float_type == "FLOAT" else (15, 16)
        texts = [
            f"format_string('%.{digits - 1}e', CAST({number} AS DOUBLE))"
            for digits in range(fewest, most + 1)
        ]
        tries = " ".join(f"WHEN TRY_CAST({text} AS {float_type}) = {number} THEN {text}" for text in texts)
        own = f"CAST({number} AS STRING)"
        return f"CASE WHEN {number} IS NULL OR abs({number}) < 1e{fewest} THEN {own} {tries} ELSE {own} END"

    def nanoseconds(self, moment: str, type_: ColumnType, zone: str) -> str:
        if type_.kind is Kind.INSTANT:
            micros = f"unix_micros(from_utc_timestamp({moment}, {self.literal(zone)}))"
        else:
            micros = (
                f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({moment} AS TIMESTAMP_NTZ))"
            )
        return f"CAST(CAST({micros} AS DECIMAL(20, 0)) * 1000 AS DECIMAL(30, 0))"

    def interval(self, value: str, type_: ColumnType) -> str:
        widest = "YEAR TO MONTH" if "YEAR" in type_.sql or "MONTH" in type_.sql else "DAY TO SECOND"
        return f"CAST(CAST({value} AS INTERVAL {widest}) AS STRING)"

    def json_text(self, value: str, type_: ColumnType) -> str:
        return f"CAST({value} AS STRING)" if type_.kind is Kind.TEXT else f"to_json({value}, {_JSON_OPTIONS})"

    def canonical_json(self, text: str) -> str:
        if not self._has_json_function:
            cloudpickle.register_pickle_by_value(canonical_json)
            self._session.udf.register("harness_canonical_json", canonical_json.canonical_json, "string")
            self._has_json_function = True
        return f"harness_canonical_json({text})"

    def struct(self, fields: Sequence[str]) -> str:
        return f"struct({', '.join(f'{field} AS f{at}' for at, field in enumerate(fields))})"

    def transform(self, array: str, item: Callable[[str], str]) -> str:
        name = next(self._variables)
        return f"transform({array}, {name} -> {item(name)})"

    def pairwise(self, one: str, other: str, test: Callable[[str, str], str]) -> str:
        ours, theirs = next(self._variables), next(self._variables)
        tests = f"zip_with({one}, {other}, ({ours}, {theirs}) -> {test(ours, theirs)})"
        return f"(array_size({one}) = array_size({other}) AND NOT array_contains({tests}, false))"


def from_spark(spark: types.DataType) -> ColumnType:
    sql = spark.simpleString().upper()
    match spark:
        case types.NullType():
            return NOTHING
        case types.DecimalType():
            return ColumnType(Kind.DECIMAL, sql, spark.precision, spark.scale)
        case types.ArrayType():
            return _nested(Kind.ARRAY, sql, {"item": spark.elementType})
        case types.MapType():
            return _nested(Kind.MAP, sql, {"key": spark.keyType, "value": spark.valueType})
        case types.StructType():
            return _nested(Kind.STRUCT, sql, {field.name: field.dataType for field in spark.fields})
    kind, precision, scale = _SCALARS.get(type(spark), (Kind.UNKNOWN, None, None))
    return ColumnType(kind, sql, precision, scale)


def _nested(kind: Kind, sql: str, fields: dict[str, types.DataType]) -> ColumnType:
    return NestedType(
        kind, sql, fields=tuple(Column(name, from_spark(part)) for name, part in fields.items())
    )
