"""From the Python values that redshift-connector gives, to exact Arrow arrays."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from operator import itemgetter
from struct import Struct
from typing import Any

import pyarrow as pa

from harness.model.columns import Column, ColumnType, Kind
from harness.model.problems import Unsupported

_TYPES = {
    16: (Kind.BOOLEAN, "BOOLEAN"),
    20: (Kind.INTEGER, "BIGINT"),
    21: (Kind.INTEGER, "SMALLINT"),
    23: (Kind.INTEGER, "INTEGER"),
    700: (Kind.FLOAT, "REAL"),
    701: (Kind.FLOAT, "DOUBLE PRECISION"),
    1042: (Kind.TEXT, "CHAR"),
    **dict.fromkeys((18, 19, 25, 705, 1043), (Kind.TEXT, "VARCHAR")),
    1082: (Kind.DATE, "DATE"),
    1083: (Kind.TIME, "TIME"),
    1114: (Kind.TIMESTAMP, "TIMESTAMP"),
    1184: (Kind.INSTANT, "TIMESTAMPTZ"),
    1700: (Kind.DECIMAL, "NUMERIC"),
    4000: (Kind.JSON, "SUPER"),
    6551: (Kind.BINARY, "VARBYTE"),
}
_DATE, _TIMESTAMP, _INSTANT, _VARBYTE = 1082, 1114, 1184, 6551
_AS_TEXT, _AS_BINARY = 0, 1
_MICROSECONDS = Struct("!q").unpack_from


def read_exactly(connection: Any) -> None:
    # The client would decode the bytes as UTF-8.
    connection.redshift_types[_VARBYTE] = (_AS_TEXT, _bytes)
    # It would turn a date that Python cannot hold into the nearest that it can. Here that stays text.
    connection.redshift_types[_DATE] = (_AS_TEXT, _date)
    connection.redshift_types[_TIMESTAMP] = (_AS_BINARY, _moment_since(datetime(2000, 1, 1)))
    connection.redshift_types[_INSTANT] = (_AS_BINARY, _moment_since(datetime(2000, 1, 1, tzinfo=UTC)))


def _bytes(data: bytes, offset: int, length: int) -> bytes:
    return bytes.fromhex(data[offset : offset + length].decode())


def _date(data: bytes, offset: int, length: int) -> date | str:
    text = data[offset : offset + length].decode()
    try:
        return date.fromisoformat(text)
    except ValueError:
        return text


def _moment_since(epoch: datetime) -> Callable[[bytes, int, int], datetime | str]:
    def moment(data: bytes, offset: int, length: int) -> datetime | str:
        try:
            return epoch + timedelta(0, 0, _MICROSECONDS(data, offset)[0])
        except OverflowError:
            return "out of range"

    return moment


def page_of(rows: Sequence[Sequence[Any]], columns: Sequence[Column], schema: pa.Schema) -> pa.Table:
    values = (list(map(itemgetter(at), rows)) for at in range(len(columns)))
    return pa.table(list(map(_array, values, columns, schema.types)), schema=schema)


def columns_of(cursor: Any, rows: Sequence[Sequence[Any]]) -> list[Column]:
    columns = []
    for index, (name, type_code, *_) in enumerate(cursor.description or ()):
        kind, sql = _TYPES.get(type_code, (Kind.UNKNOWN, ""))
        size = cursor.ps["row_desc"][index]["type_modifier"] - 4  # `description` leaves sizes out
        if kind is Kind.DECIMAL:
            places = (-row[index].as_tuple().exponent for row in rows if row[index])
            precision, scale = divmod(size, 1 << 16) if size > 0 else (38, max([0, *places]))
            type_ = ColumnType(kind, f"{sql}({precision},{scale})", precision, scale)
        elif kind is Kind.TEXT and size > 0:
            type_ = ColumnType(kind, f"{sql}({size})", size)
        else:
            type_ = ColumnType(kind, sql)
        columns.append(Column(name, type_))
    return columns


def _array(values: Sequence[Any], column: Column, type_: pa.DataType) -> pa.Array:
    kind = column.type.kind
    if kind is Kind.UNKNOWN:
        values = [None if value is None else str(value) for value in values]
    elif column.type.sql.startswith("CHAR"):  # its padding is no part of the value
        values = [value and value.rstrip(" ") for value in values]
    try:
        if kind is Kind.DECIMAL:
            return pa.array(values, pa.decimal128(38, column.type.scale)).cast(type_)
        return pa.array(values, type_)
    except (pa.ArrowException, TypeError):
        raise Unsupported(f"the column {column.name} has a value that {type_} cannot hold exactly") from None
