"""DuckDB as the place to join."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from harness.model.columns import ColumnType, Kind
from harness.reconcile.canonical_json import canonical_json
from harness.reconcile.engine import Engine
from harness.warehouses.files.database import Database, literal, quote
from harness.warehouses.files.spellings import CLOCK
from harness.warehouses.files.types import NANOSECONDS, fields_of

_NEVER = "9" * 28  # nanoseconds; further than any date


class Duck(Engine):
    name = "local"
    few_rows = 5_000

    def __init__(self, database: Database) -> None:
        self._database = database
        self._variables = (f"item{number}" for number in count())
        database.rows("SET perfect_ht_threshold = 21")

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._database.rows(sql)

    def keep(self, sql: str) -> str:
        return self._database.keep(sql)

    def keep_numbered(self, sql: str) -> str:
        return f"(SELECT *, rowid AS id FROM {self.keep(sql)})"  # row_number() would scan on one thread

    def write(self, sql: str, path: Path) -> None:
        self.rows(f"COPY ({sql}) TO {literal(str(path.absolute()))} (FORMAT {path.suffix[1:]})")

    def quick_count(self, relation: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {relation}")[0][0])

    def quote(self, name: str) -> str:
        return quote(name)

    def literal(self, text: str) -> str:
        return literal(text)

    def hash(self, values: Sequence[tuple[str, ColumnType]]) -> str:
        parts = [part for value, type_ in values for part in self._hashable(value, type_)]
        return f"hash(hash({', '.join(parts) or 0}))"  # one round mixes its last argument weakly

    def _hashable(self, value: str, type_: ColumnType) -> Iterator[str]:
        """Arguments that make up for what DuckDB's `hash` cannot tell apart."""
        if type_.kind is Kind.STRUCT:
            yield f"{value} IS NULL"
            for field in fields_of(type_):
                yield from self._hashable(f"({value}).{self.quote(field.name)}", field.type)
        elif type_.kind is Kind.ARRAY:  # [] is NULL to it, and [[1], [2]] is [[1, 2]]
            yield f"len({value})"
            yield self.transform(value, lambda item: self.hash([(item, fields_of(type_)[0].type)]))
        elif type_.kind is Kind.TEXT:
            # It takes 8 bytes at a time and carries changes only upwards, so changes to the last byte
            # of two words cancel once in 256 times. Shifted by 4, those bytes are in the middle.
            yield from (value, f"'....' || {value}")
        elif type_.kind is Kind.BINARY:
            yield f"md5({value})"
        elif type_.kind is Kind.DECIMAL and (type_.precision or 0) > 18:  # it XORs the two 64-bit halves
            largest = f"CAST('9e{18 - (type_.scale or 0)}' AS {type_.sql})"
            digest = f"CASE WHEN abs({value}) > {largest} THEN md5({value}::TEXT) END"
            yield f"hash({value}, {value} < 0, {digest})"
        else:
            yield value

    def combine(self, one: str, other: str) -> str:
        return f"hash(hash({one}, {other}))"

    def sums(self, hashed: str) -> list[str]:
        return [f"sum({hashed})"]

    def among(self, bucket: str, chosen: Collection[int], buckets: int) -> str:
        bits = bytearray(b"0" * buckets)
        for number in chosen:
            bits[number] = ord("1")
        return f"get_bit('{bits.decode()}'::BIT, {bucket}) = 1"

    def shown(self, value: str, type_: ColumnType) -> str:
        text = f"CAST({value} AS VARCHAR)"
        return rf"regexp_replace({text}, '^(-?)\.', '\10.')" if type_.kind is Kind.DECIMAL else text

    def subtract(self, one: str, other: str, precision: int, scale: int) -> str:
        wider = f"DECIMAL({min(precision + 1, 38)}, {scale})"
        difference = f"CAST({one} AS {wider}) - CAST({other} AS {wider})"
        return f"({difference})" if precision < 38 else f"TRY({difference})"

    def shortest(self, number: str, float_type: str) -> str:
        return f"CAST({number} AS VARCHAR)"

    def nanoseconds(self, moment: str, type_: ColumnType, zone: str) -> str:
        if type_.kind is Kind.TEXT:
            clock = f"epoch_ns(TRY_CAST({moment} AS TIME_NS))"
            exact = (
                f"CASE regexp_full_match({moment}, '{CLOCK}') "
                f"WHEN true THEN {clock} WHEN false THEN -{_NEVER} END"
            )
        elif type_.kind is Kind.TIME:
            exact = f"epoch_ns({moment})"
        else:
            exact = self._since_1970(moment, type_, zone)
        return f"CAST({exact} AS DECIMAL(30, 0))"

    def _since_1970(self, moment: str, type_: ColumnType, zone: str) -> str:
        if type_.scale == NANOSECONDS:
            moment = f"CAST({moment} AS TIMESTAMP_NS)"  # in UTC, the session's zone
            exact = f"epoch_ns({moment})::HUGEINT"
        else:
            exact = f"epoch_us({moment})::HUGEINT * 1000"
        if type_.kind is Kind.INSTANT and zone != "UTC":
            micros = f"epoch_us({moment})"
            exact += f" + (epoch_us(timezone({literal(zone)}, make_timestamptz({micros}))) - {micros}) * 1000"
        endless = f"CASE {moment}::TEXT WHEN 'infinity' THEN {_NEVER} ELSE -{_NEVER} END"
        return f"CASE isfinite({moment}) WHEN true THEN {exact} WHEN false THEN {endless} END"

    def interval(self, value: str, type_: ColumnType) -> str:
        months = f"(year({value}) * 12 + month({value}))"
        minutes = f"((day({value})::HUGEINT * 24 + hour({value})) * 60 + minute({value}))"
        return f"({months} || ' months ' || ({minutes} * 60000000 + microsecond({value})))"

    def json_text(self, value: str, type_: ColumnType) -> str:
        as_written = type_.kind is Kind.TEXT or type_.sql == "JSON"
        return f"CAST({value if as_written else f'CAST({value} AS JSON)'} AS VARCHAR)"

    def canonical_json(self, text: str) -> str:
        if "canonical_json" not in self._database.functions:
            define: Any = self._database.connection.create_function
            define("canonical_json", _canonical_batch, ["VARCHAR"], "VARCHAR", type="arrow")
            self._database.functions.add("canonical_json")
        return f"canonical_json({text})"

    def struct(self, fields: Sequence[str]) -> str:
        return f"struct_pack({', '.join(f'f{at} := {field}' for at, field in enumerate(fields))})"

    def transform(self, array: str, item: Callable[[str], str]) -> str:
        name = next(self._variables)
        return f"list_transform({array}, lambda {name}: {item(name)})"

    def pairwise(self, one: str, other: str, test: Callable[[str, str], str]) -> str:
        tests = self.transform(f"list_zip({one}, {other})", lambda both: test(f"{both}[1]", f"{both}[2]"))
        return f"(len({one}) = len({other}) AND NOT list_contains({tests}, false))"


def _canonical_batch(texts: Any) -> Any:
    import pyarrow as pa

    return pa.array(map(canonical_json, texts.to_pylist()), pa.string(), size=len(texts))
