"""What a Databricks SQL warehouse and a Spark Connect session have in common: their SQL."""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type

from harness.model.columns import Column, ColumnType, Kind
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem, StepFailed
from harness.model.trace import Effect
from harness.sql.parse import literal, quote, tokenize, word
from harness.warehouses.embedded.target.datatypes import column_type
from harness.warehouses.live.base import SCRATCH_CATALOG, LiveWarehouse, NotFound, Result, problem_for
from harness.warehouses.live.replies import Reply
from harness.warehouses.live.stored import Commit, Form, PastStatement, Stored

_COUNTS = ("num_affected_rows", "num_inserted_rows", "num_updated_rows", "num_deleted_rows")
_NOT_FOUND = re.compile(r"\[(TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND|NO_SUCH_CATALOG_EXCEPTION)\]")
_STATE = re.compile(r"SQLSTATE: (\w{5})")
# Unity Catalog refuses these for a shallow clone, and would not for production's table.
ONLY_FOR_A_CLONE = "UPDATE_TABLE_TYPE|CLUSTER_BY_AUTO_UNSUPPORTED_TABLE_TYPE"
_OUTSIDE_UNITY_CATALOG = ("hive_metastore", "spark_catalog")
# Any other privilege counts as one to write, so that a new kind is never taken for harmless.
_READING = "'USE_CATALOG', 'USE_SCHEMA', 'USAGE', 'BROWSE', 'SELECT', 'EXECUTE', 'READ_VOLUME', 'READ_FILES'"
# Tests on a row of DESCRIBE HISTORY.
_UPKEEP = "operation RLIKE '^(OPTIMIZE|VACUUM|FSCK|REORG|COMPUTE STATS)'"
_CHANGES_ROWS = f"NOT ({_UPKEEP} OR operation RLIKE 'TBLPROPERTIES|COLUMN|CONSTRAINT|PROTOCOL|CLUSTER BY')"
# An overwrite of a partitioned table may be dynamic, and keep the partitions that it brings no rows for.
_RENEWS = (
    "(operation RLIKE '^(CREATE|REPLACE|TRUNCATE)' OR (operationParameters['mode'] = 'Overwrite' "
    "AND operationParameters['predicate'] IS NULL "
    "AND coalesce(operationParameters['partitionBy'], '[]') = '[]'))"
)
# Each securable, with the columns of the information schema that name it.
_SECURABLES = {
    "catalog": ("catalogs", "catalog_name, '', ''"),
    "schema": ("schemata", "catalog_name, schema_name, ''"),
    "table": ("tables", "table_catalog, table_schema, table_name"),
    "volume": ("volumes", "volume_catalog, volume_schema, volume_name"),
    "external_location": ("external_locations", "external_location_name, '', ''"),
    "credential": ("credentials", "credential_name, '', ''"),
}


class DeltaWarehouse(LiveWarehouse):
    dialect = "databricks"
    _SETTINGS: tuple[tuple[str, str], ...]  # our name, and the engine's

    def new_session(self) -> None:
        if self._holds_state:
            self.close()
            self._holds_state, self._settings = False, None

    def execute(self, sql: str) -> Effect:
        if replacing := self._replacing_a_clone(sql):
            return self._rebuild(*replacing, super().execute)
        return super().execute(sql)

    def query(self, sql: str) -> pa.RecordBatchReader:
        query = super().query
        if replacing := self._replacing_a_clone(sql):
            return self._rebuild(*replacing, lambda create: query(create).read_all()).to_reader()
        return query(sql)

    def lookup(self, table: TableName) -> Stored | None:
        try:
            lines = self.rows(f"DESCRIBE TABLE EXTENDED {self.quoted(table)}")
        except NotFound:
            return None
        # The details follow the columns, so they win over a column of the same name.
        details = {line["col_name"]: line["data_type"] for line in lines}
        if details.get("Type") == "VIEW":
            # Its names are read where its author's session was, which need not be where it lies.
            place = details.get("View Catalog and Namespace", "").replace("`", "")
            home = TableName.parse(f"{place}.") if "." in place else None
            return Stored(table, Form.VIEW, definition=details.get("View Text", ""), home=home)
        is_delta = details.get("Provider", "").lower() == "delta"
        return Stored(table, can_clone=is_delta and details.get("Type") == "MANAGED")

    def listing(self, schema: TableName) -> list[str]:
        try:
            rows = self.rows(f"SHOW TABLES IN {self.quoted(schema)}")
        except NotFound:
            return []
        return sorted(row["tablename"] for row in rows if not row["istemporary"])

    def schemas(self, catalog: str = "") -> list[str]:
        return self._shown(f"SCHEMAS IN {quote(catalog or self.scratch_catalog, self.dialect)}")

    def catalogs(self) -> list[str]:
        return self._shown("CATALOGS")

    def as_of(self, table: TableName, instant: datetime) -> str | None:
        # TIMESTAMP AS OF refuses an instant after the table's last commit.
        version = self._latest("version", table, f"timestamp <= {_instant(instant)}")
        return None if version is None else f"{self.quoted(table)} VERSION AS OF {version}"

    def last_change(self, table: TableName, until: datetime | None = None) -> datetime | None:
        then = f" AND timestamp <= {_instant(until)}" if until else ""
        changed: datetime | None = self._latest("timestamp", table, _CHANGES_ROWS + then)
        return changed

    def commits(self, table: TableName) -> list[Commit]:
        """Those that were no mere upkeep, oldest first. There are none where the table is not Delta."""
        asked = (
            f"SELECT version, timestamp, {_RENEWS} AS renews FROM (DESCRIBE HISTORY {self.quoted(table)}) "
            f"WHERE NOT ({_UPKEEP}) ORDER BY version"
        )
        rows = self._if_possible(lambda: self.rows(asked)) or ()
        return [Commit(row["version"], row["timestamp"], bool(row["renews"])) for row in rows]

    def clone(self, table: Stored, to: TableName, relation: str) -> bool:
        """Databricks makes no clone of a clone, or of a table with a row filter."""
        clone = f"CREATE TABLE {self.quoted(to)} SHALLOW CLONE {relation}"
        cloned = self._if_possible(lambda: self.execute(clone)) is not None
        if cloned and self.scratch_catalog not in _OUTSIDE_UNITY_CATALOG:
            self.clones.add(to)
        return cloned

    @cached_property
    def clones(self) -> set[TableName]:
        """The scratch tables that Unity Catalog will not replace, since that would change their type."""
        return set()

    def deepen(self, clone: TableName) -> None:
        """Make a shallow clone an ordinary table, with its rows, constraints and properties."""
        self._rebuild(clone, f" DEEP CLONE {self.quoted(clone)}", self.execute)

    def write_grants(self) -> list[tuple[str, TableName]]:
        """Unity Catalog's privileges and ownerships, of the identity itself and of its groups."""

        def mine(column: str) -> str:
            return f"({column} = current_user() OR is_account_group_member({column}) OR is_member({column}))"

        checks, listed = [], "FROM system.information_schema"
        for securable, (objects, name) in _SECURABLES.items():
            checks += [
                f"SELECT privilege_type, {name} {listed}.{securable}_privileges WHERE {mine('grantee')} "
                f"AND replace(privilege_type, ' ', '_') NOT IN ({_READING})",
                f"SELECT 'OWNER', {name} {listed}.{objects} WHERE {mine(f'{securable}_owner')}",
            ]
        checks += [
            f"SELECT 'OWNER', 'the metastore', '', '' {listed}.metastores WHERE {mine('metastore_owner')}",
            "SELECT 'ADMIN', 'the workspace', '', '' WHERE is_member('admins')",
        ]
        granted = self.read(f"SELECT * FROM ({' UNION ALL '.join(checks)}) AS grants (privilege, c, s, t)")
        rows = granted.read_all().to_pylist()
        grants = [(row["privilege"], TableName(row["t"], row["s"], row["c"])) for row in rows]
        if not any(place.parts == (self.scratch_catalog,) for _, place in grants):
            # It has one, or it could not make scratch. So the list is not whole.
            raise CannotRun(f"Databricks shows no grant of this identity's on {self.scratch_catalog}")
        return grants + self._legacy_grants()

    def identity_sql(self, schemas: Sequence[TableName]) -> str:
        scratch = quote(self.side.scratch_catalog or SCRATCH_CATALOG, self.dialect)
        grants = [f"USE CATALOG, CREATE SCHEMA ON CATALOG {scratch}"]
        grants += dict.fromkeys(f"USE CATALOG ON CATALOG {quote(s.catalog, self.dialect)}" for s in schemas)
        grants += (f"USE SCHEMA, SELECT ON SCHEMA {self.quoted(schema)}" for schema in schemas)
        statements = [
            f"CREATE CATALOG IF NOT EXISTS {scratch}",
            *(f"GRANT {grant} TO `<application id of a new service principal>`" for grant in grants),
        ]
        return ";\n".join(statements) + ";"

    def history(self, user: str, start: datetime, end: datetime) -> list[PastStatement]:
        rows = self.rows(
            "SELECT statement_text, session_id FROM system.query.history "
            f"WHERE executed_by = {literal(user, self.dialect)} AND execution_status = 'FINISHED' "
            f"AND start_time BETWEEN {_instant(start)} AND {_instant(end)} ORDER BY start_time"
        )
        texts = ((row["statement_text"] or "", row["session_id"]) for row in rows)
        hidden = ("", "<REDACTED>")
        return [PastStatement(text, session, is_cut=text.upper() in hidden) for text, session in texts]

    def _replacing_a_clone(self, sql: str) -> tuple[TableName, str] | None:
        """The clone, and all of the statement that follows its name."""
        if not self.clones or "REPLACE" not in sql.upper():
            return None
        tokens = tokenize(sql, self.dialect)
        for opening in (["CREATE", "OR", "REPLACE", "TABLE"], ["REPLACE", "TABLE"]):
            name = tokens[len(opening) :][:3]
            if [word(token) for token in tokens[: len(opening)]] == opening and len(name) == 3:
                table = TableName(name[2].text.lower(), name[0].text.lower())
                if table in self.clones and self.columns(table) is not None:
                    return table, sql[name[2].end + 1 :]
        return None

    def _rebuild(self, clone: TableName, definition: str, run: Callable[[str], Result]) -> Result:
        """Under another name first, since the definition may read the clone, or fail."""
        old, new = self.quoted(clone), self.quoted(replace(clone, name=f"harness_{secrets.token_hex(4)}"))
        result = run(f"CREATE TABLE {new}{definition}")
        try:
            self.execute(f"DROP TABLE {old}")
            self.execute(f"ALTER TABLE {new} RENAME TO {old}")
        except StepFailed as problem:
            raise CannotRun(f"the clone {clone} cannot be replaced: {problem.cause}") from None
        self.clones.discard(clone)
        return result

    def _shown(self, objects: str) -> list[str]:
        return [next(iter(row.values())) for row in self.rows(f"SHOW {objects}")]

    def _latest(self, column: str, table: TableName, where: str) -> Any:
        asked = f"SELECT MAX({column}) AS latest FROM (DESCRIBE HISTORY {self.quoted(table)}) WHERE {where}"
        found = self._if_possible(lambda: self.rows(asked))
        return found[0]["latest"] if found else None

    def _legacy_grants(self) -> list[tuple[str, TableName]]:
        """The Hive metastore shows no grants in the information schema, so nothing in it is proved safe."""
        if "hive_metastore" not in self.catalogs():
            return []
        schemas = self.schemas("hive_metastore")
        places = (TableName("", schema, "hive_metastore") for schema in schemas)
        shown = (place for place in places if self._if_possible(partial(self.listing, place)))
        return [("unchecked access", place) for place in shown]

    def _settle(self) -> None:
        """The first statements of a new session."""
        here = self._rows("SELECT current_catalog() AS c, current_schema() AS s, version() AS v")[0]
        self.home = TableName("", here["s"], here["c"])
        self.description = f"{self.label} (Spark {here['v'].split()[0]})"
        self.scratch_catalog = (
            self.side.scratch_catalog.lower() or self.side.default_catalog.lower() or here["c"]
        )
        if self.scratch_catalog != here["c"]:
            self._execute(f"USE CATALOG {quote(self.scratch_catalog, self.dialect)}")

    def _enter(self, schema: str) -> None:
        self._execute(f"USE {quote(schema, self.dialect)}")

    def _read_settings(self) -> Mapping[str, str]:
        settings = {ours: self._rows(f"SET {theirs}")[0]["value"] for ours, theirs in self._SETTINGS}
        return {"timezone": self._rows("SELECT current_timezone() AS zone")[0]["zone"], **settings}

    def _execute(self, sql: str) -> Effect:
        counts = {}
        for page in self._send(sql).pages:
            if page.column_names[:1] == [_COUNTS[0]] and len(page):
                counts = page.to_pylist()[0]
        return Effect(*map(counts.get, _COUNTS))

    def _all_rows(self, relation: str) -> Reply:
        columns = self._describe(f"SELECT * FROM {relation}")
        as_text = {Kind.JSON: "to_json({0}) AS {0}", Kind.INTERVAL: "CAST({0} AS STRING) AS {0}"}
        selected = (as_text.get(c.type.kind, "{0}").format(quote(c.name, self.dialect)) for c in columns)
        reply = self._send(f"SELECT {', '.join(selected)} FROM {relation}")
        fields = (
            field.with_type(pa.json_()) if column.type.kind is Kind.JSON else field
            for field, column in zip(reply.schema, columns, strict=True)
        )
        return replace(reply, schema=pa.schema(fields))


def reply_of(first: pa.Table, rest: Iterable[pa.Table], variants: Iterable[int] = ()) -> Reply:
    """The first page gives the schema, even where it has no rows."""
    columns = [Column(field.name, _type_of(field.type)) for field in first.schema]
    for index in variants:
        columns[index] = Column(columns[index].name, ColumnType(Kind.JSON, "VARIANT"))
    fields = [
        pa.field(field.name, pa.timestamp("us", "UTC") if column.type.kind is Kind.INSTANT else field.type)
        for field, column in zip(first.schema, columns, strict=True)
    ]
    return Reply(columns, pa.schema(fields), chain([first], rest))


def _instant(instant: datetime) -> str:
    return f"TIMESTAMP '{instant.isoformat(' ')}'"


def _type_of(type_: pa.DataType) -> ColumnType:
    with suppress(TypeError):
        return column_type(from_arrow_type(type_, prefer_timestamp_ntz=True))
    return ColumnType(Kind.INTERVAL if pa.types.is_interval(type_) else Kind.UNKNOWN)


def statement_problem(message: str) -> Problem:
    text = re.split(r"\n(?:JVM stacktrace:|== SQL|\tat |\s*['+]\S* ?\w+ )", message.strip())[0]
    if _NOT_FOUND.search(text):
        return NotFound(" ".join(text.split()))
    if re.search(ONLY_FOR_A_CLONE, text):
        return CannotRun(f"{' '.join(text.split())} The table is a shallow clone of production's.")
    state = _STATE.search(message)
    is_refusal = "PERMISSION_DENIED" in text or "INSUFFICIENT_PERMISSIONS" in text
    return problem_for("42501" if is_refusal else state[1] if state else "", text)
