"""Snowflake, through snowflake-connector-python."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import snowflake.connector
from snowflake.connector import errors
from snowflake.connector.config_manager import CONFIG_MANAGER
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata, SnowflakeCursor

from harness.config.connections import Snowflake
from harness.config.source import SourceSettings
from harness.model.columns import Column, ColumnType, Kind
from harness.model.names import TableName
from harness.model.problems import CannotRun, MissingInput, Problem, StepFailed, Unsupported
from harness.model.trace import Effect
from harness.sql.parse import fold, literal, quote
from harness.warehouses.live.base import IDENTITY, SCRATCH_CATALOG, LiveWarehouse, NotFound, problem_for
from harness.warehouses.live.inserting import insert_rows
from harness.warehouses.live.replies import Reply, all_of, arrow_type
from harness.warehouses.live.stored import Form, PastStatement, Stored

_CHANGE_RESULTS = [
    *(name.upper() for name in vars(SourceSettings())),
    *("TIMESTAMP_LTZ_OUTPUT_FORMAT", "TIMESTAMP_TZ_OUTPUT_FORMAT", "TIMESTAMP_DAY_IS_ALWAYS_24H"),
    *("BINARY_INPUT_FORMAT", "BINARY_OUTPUT_FORMAT", "TRANSACTION_ABORT_ON_ERROR"),
]
_PAGE_ROWS = 10_000
_HISTORY_TEXT = 100_000
_NOT_FOUND, _UNKNOWN_FUNCTION, _SESSION_ERRORS = (2003, 2043), range(2140, 2144), range(390_000, 400_000)
_OUT_OF_CREDITS = 90_073  # its SQLSTATE is that of an error in the data
_READ_ONLY = {"USAGE", "SELECT", "REFERENCES", "MONITOR", "READ", "OPERATE", "IMPORTED PRIVILEGES"}
_TYPES = {
    "REAL": (Kind.FLOAT, "FLOAT"),
    "BOOLEAN": (Kind.BOOLEAN, "BOOLEAN"),
    "BINARY": (Kind.BINARY, "BINARY"),
    "DATE": (Kind.DATE, "DATE"),
    "TIME": (Kind.TIME, "TIME"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_NTZ"), (Kind.TIMESTAMP, "TIMESTAMP_NTZ")),
    **{name: (Kind.INSTANT, name) for name in ("TIMESTAMP_LTZ", "TIMESTAMP_TZ")},
    **{name: (Kind.JSON, name) for name in ("VARIANT", "OBJECT", "ARRAY", "MAP", "GEOGRAPHY", "GEOMETRY")},
}
_LOADED = {
    Kind.BOOLEAN: ("BOOLEAN", ""),
    Kind.INTEGER: ("NUMBER(38,0)", ""),
    Kind.FLOAT: ("FLOAT", ""),
    Kind.TEXT: ("VARCHAR", ""),
    Kind.BINARY: ("BINARY", "TO_BINARY({}, 'HEX')"),
    # A cast would read the text by the input formats of Matillion's user.
    Kind.DATE: ("DATE", "TO_DATE({}, 'AUTO')"),
    Kind.TIME: ("TIME", "TO_TIME({}, 'AUTO')"),
    Kind.TIMESTAMP: ("TIMESTAMP_NTZ", "TO_TIMESTAMP_NTZ({}, 'AUTO')"),
    Kind.INSTANT: ("TIMESTAMP_TZ", "TO_TIMESTAMP_TZ({}, 'AUTO')"),
    Kind.JSON: ("VARIANT", "PARSE_JSON({})"),
}
_MOMENTS = (Kind.TIME, Kind.TIMESTAMP, Kind.INSTANT)


class SnowflakeWarehouse(LiveWarehouse):
    dialect, label = "snowflake", "Snowflake"
    side: Snowflake
    TELLS_ROW_COUNT = True

    def load(self, table: TableName, parquet: Path) -> Effect:
        return insert_rows(self, table, parquet, _LOADED)

    def lookup(self, table: TableName) -> Stored | None:
        for objects, form in (("TABLES", Form.TABLE), ("VIEWS", Form.VIEW), ("STREAMS", Form.STREAM)):
            show = partial(self._shown, objects, table)
            # A stream that is not found is never read, whereas an output that is not found starts empty.
            if found := self._if_possible(show) if form is Form.STREAM else show():
                is_plain = not any(
                    found.get(f"is_{kind}") == "Y" for kind in ("external", "dynamic", "hybrid")
                )
                return Stored(table, form, form is Form.TABLE and is_plain, found.get("text") or "")
        return None

    def listing(self, schema: TableName) -> list[str]:
        try:
            return sorted(row["name"] for row in self.rows(f"SHOW OBJECTS IN SCHEMA {self.quoted(schema)}"))
        except NotFound:
            return []

    def schemas(self) -> list[str]:
        database = quote(self.scratch_catalog, self.dialect)
        return [row["name"] for row in self.rows(f"SHOW SCHEMAS IN DATABASE {database}")]

    def as_of(self, table: TableName, instant: datetime) -> str | None:
        past = f"{self.quoted(table)} AT (TIMESTAMP => {_instant(instant)})"
        return past if self._if_possible(lambda: self.describe(f"SELECT * FROM {past}")) else None

    def last_change(self, table: TableName, until: datetime | None = None) -> datetime | None:
        """LAST_ALTERED would also move when Snowflake reclusters the table."""
        asked = (
            f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({literal(self.quoted(table), self.dialect)}) AS changed"
        )
        found = self._if_possible(lambda: self.rows(asked))
        nanoseconds = found[0]["changed"] if found else None
        return datetime.fromtimestamp(int(nanoseconds) / 1e9, UTC) if nanoseconds else None

    def clone(self, table: Stored, to: TableName, relation: str) -> bool:
        # A transient table's clone must be transient, and any other's may be.
        clone = f"CREATE TRANSIENT TABLE {self.quoted(to)} CLONE {relation}"
        if self._if_possible(lambda: self.execute(clone)) is None:
            return False
        try:
            self._detach_sequences(to)
        except Problem:
            self.execute(f"DROP TABLE {self.quoted(to)}")  # a later step would find it, and write to it
            raise
        return True

    def select_all(self, table: Stored, relation: str) -> str:
        """An unread view may hide a stream, which a write would consume. A stored result consumes none."""
        if table.form is not Form.VIEW or table.definition:
            return super().select_all(table, relation)
        ran = self._repeatably(lambda: self._connection.cursor().execute(f"SELECT * FROM {relation}"))
        return f"SELECT * FROM TABLE(RESULT_SCAN('{ran and ran.sfqid}'))"

    def copy_sequence(self, sequence: TableName, to: TableName) -> None:
        found = self._shown("SEQUENCES", sequence)
        if not found:
            raise MissingInput(f"there is no sequence {sequence}, or this role may not use it")
        steps = f"START WITH {int(found['next_value'])} INCREMENT BY {int(found['interval'])}"
        self.execute(f"CREATE SEQUENCE IF NOT EXISTS {self.quoted(to)} {steps}")

    def write_grants(self) -> list[tuple[str, TableName]]:
        """Those of the session's primary and secondary roles, and of every role that they inherit."""
        roles = self.rows("SELECT CURRENT_ROLE() AS first, CURRENT_SECONDARY_ROLES() AS others")[0]
        others = filter(None, json.loads(roles["others"])["roles"].split(","))
        pending, seen, grants = [TableName(role) for role in (roles["first"], *others, "PUBLIC")], set(), []
        while pending:
            if (role := pending.pop()) in seen:
                continue
            seen.add(role)
            for grant in self.rows(
                f"SHOW GRANTS TO {'DATABASE ' * bool(role.schema)}ROLE {self.quoted(role)}"
            ):
                parts = _parts(grant["name"])
                if grant["granted_on"] in ("ROLE", "DATABASE_ROLE"):
                    if parts[:-1] != ["SNOWFLAKE"]:  # that database is shared, and cannot be written
                        pending.append(TableName(*reversed(parts)))
                elif grant["privilege"] not in _READ_ONLY or grant["granted_on"] == "PROCEDURE":
                    catalog, schema, name = [*parts, "", ""][:3]
                    grants.append((grant["privilege"], TableName(name, schema, catalog)))
        return grants

    def identity_sql(self, schemas: Sequence[TableName]) -> str:
        scratch = quote(fold(self.side.scratch_catalog or SCRATCH_CATALOG, self.dialect), self.dialect)
        grants = ["USAGE ON WAREHOUSE <warehouse>", f"USAGE, CREATE SCHEMA ON DATABASE {scratch}"]
        grants += dict.fromkeys(f"USAGE ON DATABASE {quote(one.catalog, self.dialect)}" for one in schemas)
        for schema in map(self.quoted, schemas):
            grants.append(f"USAGE ON SCHEMA {schema}")
            grants += (
                f"{privilege} ON {which} {objects} IN SCHEMA {schema}"
                for privilege, objects in (("SELECT", "TABLES"), ("SELECT", "VIEWS"), ("USAGE", "SEQUENCES"))
                for which in ("ALL", "FUTURE")
            )
        if user := self.side.matillion_user:
            grants.append(f"MONITOR ON USER {quote(fold(user, self.dialect), self.dialect)}")
        statements = [
            f"CREATE ROLE IF NOT EXISTS {IDENTITY}",
            f"CREATE TRANSIENT DATABASE IF NOT EXISTS {scratch}",
            *(f"GRANT {grant} TO ROLE {IDENTITY}" for grant in grants),
            f"CREATE USER {IDENTITY} TYPE = SERVICE DEFAULT_ROLE = {IDENTITY} RSA_PUBLIC_KEY = '<key>'",
            f"GRANT ROLE {IDENTITY} TO USER {IDENTITY}",
        ]
        return ";\n".join(statements) + ";"

    def history(self, user: str, start: datetime, end: datetime) -> list[PastStatement]:
        rows = self.rows(
            "SELECT query_text, session_id, database_name, schema_name "
            "FROM snowflake.account_usage.query_history "
            f"WHERE UPPER(user_name) = UPPER({literal(user, self.dialect)}) AND execution_status = 'SUCCESS' "
            f"AND start_time BETWEEN {_instant(start)} AND {_instant(end)} ORDER BY start_time"
        )
        return [
            PastStatement(
                row["query_text"],
                str(row["session_id"]),
                TableName("", row["schema_name"], row["database_name"]) if row["schema_name"] else None,
                is_cut=len(row["query_text"]) >= _HISTORY_TEXT,
            )
            for row in rows
        ]

    def _shown(self, objects: str, name: TableName) -> dict[str, Any] | None:
        schema = self.quoted(replace(name, name=""))
        try:
            rows = self.rows(f"SHOW {objects} LIKE {literal(name.name, self.dialect)} IN SCHEMA {schema}")
        except NotFound:
            return None
        return next((row for row in rows if row["name"] == name.name), None)

    def _detach_sequences(self, clone: TableName) -> None:
        """A clone's columns go on drawing from production's sequences."""
        for column in self.rows(f"DESCRIBE TABLE {self.quoted(clone)}"):
            default = column["default"] or ""
            if drawn := re.fullmatch(r'(?i)((?:"[^"]*"|[\w$.])+)\.NEXTVAL', default):
                sequence = TableName(*reversed(_parts(drawn[1])))
                own = replace(clone, name=f"{sequence.schema} {sequence.name}")
                self.copy_sequence(sequence, own)
                self.execute(
                    f"ALTER TABLE {self.quoted(clone)} ALTER COLUMN {quote(column['name'], self.dialect)} "
                    f"SET DEFAULT {self.quoted(own)}.NEXTVAL"
                )
            elif re.search(r"(?i)\.NEXTVAL\b", default):
                raise Unsupported(
                    f"the default of {clone.name}.{column['name']} draws on production's sequence inside an "
                    "expression, which Snowflake cannot alter. Create the table in the pipeline's `setup`"
                )

    def _connect(self) -> None:
        self._connection = snowflake.connector.connect(**self._options())
        self._connection.telemetry_enabled = False
        here = self._rows("SELECT CURRENT_DATABASE() AS db, CURRENT_SCHEMA() AS s, CURRENT_VERSION() AS v")[0]
        self.description, self.home = (
            f"Snowflake {here['v']}",
            TableName("", here["s"] or "", here["db"] or ""),
        )
        self.scratch_catalog = fold(self.side.scratch_catalog, self.dialect) or self.home.catalog
        if not self.scratch_catalog:
            raise CannotRun("the Snowflake connection names no database: give it one, or a `scratch_catalog`")
        self._execute(f"USE DATABASE {quote(self.scratch_catalog, self.dialect)}")
        # Otherwise a bare name is also looked for in PUBLIC. Snowflake does not take this one at sign-in.
        self._execute("ALTER SESSION SET SEARCH_PATH = '$current'")
        # The original's answers depend on the settings of the user that Matillion signs in as.
        user = self.side.matillion_user
        theirs = self._parameters(f"IN USER {quote(fold(user, self.dialect), self.dialect)}") if user else {}
        for name, value in (theirs | {name.lower(): v for name, v in self.side.settings.items()}).items():
            is_bare = re.fullmatch(r"(?i)\d+|true|false", value)
            self._execute(f"ALTER SESSION SET {name} = {value if is_bare else literal(value, self.dialect)}")

    def _options(self) -> dict[str, Any]:
        named: dict[str, Any] = {"connection_name": self.side.connection} if self.side.connection else {}
        if not named and not self.side.options:
            named = {"connection_name": CONFIG_MANAGER["default_connection_name"]}
        parameters = {
            "QUERY_TAG": self.tag,
            "STATEMENT_TIMEOUT_IN_SECONDS": self.side.timeout_seconds,
            "CLIENT_TELEMETRY_ENABLED": False,
            "ABORT_DETACHED_QUERY": True,
            # An account may cap results, which then look whole, or send JSON, which drops nanoseconds.
            "ROWS_PER_RESULTSET": 0,
            "PYTHON_CONNECTOR_QUERY_RESULT_FORMAT": "ARROW",
        }
        needed = {"arrow_number_to_decimal": True, "autocommit": True, "session_parameters": parameters}
        patience = {"login_timeout": 60, "network_timeout": self.side.timeout_seconds + 60}
        return {**patience, **named, **self.side.client_options(), **needed}

    def _disconnect(self) -> None:
        self._connection.close(retry=False)

    def _cancel(self) -> None:
        self._connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self._connection.session_id})")

    def _enter(self, schema: str) -> None:
        self._execute(f"USE SCHEMA {quote(schema, self.dialect)}")

    def _read_settings(self) -> Mapping[str, str]:
        return self._parameters("IN SESSION")

    def _parameters(self, scope: str) -> dict[str, str]:
        rows = self._rows(f"SHOW PARAMETERS {scope}")
        return {
            row["key"].lower(): row["value"] for row in rows if row["key"] in _CHANGE_RESULTS and row["value"]
        }

    def _execute(self, sql: str) -> Effect:
        cursor = self._connection.cursor()
        cursor.execute(sql)
        if not (cursor.description and cursor.description[0].name.startswith("number of rows")):
            return Effect()
        counts = [*zip((column.name for column in cursor.description), cursor.fetchone() or (), strict=False)]
        inserted, updated, deleted = (
            sum(int(count) for name, count in counts if name.startswith(f"number of rows {what}"))
            for what in ("inserted", "updated", "deleted")
        )
        return Effect(inserted + updated + deleted, inserted, updated, deleted)

    def _describe(self, sql: str) -> Sequence[Column]:
        return [_column(column) for column in self._connection.cursor().describe(sql) or ()]

    def _send(self, sql: str, exactly: bool = False) -> Reply:
        cursor = self._connection.cursor()
        cursor.execute(sql)
        columns = [_column(column) for column in cursor.description or ()]
        fine = self._using_nanoseconds(sql, columns) if exactly and cursor.rowcount else ()
        schema = pa.schema((c.name, arrow_type(c.type, at in fine)) for at, c in enumerate(columns))
        return Reply(columns, schema, _pages(cursor, schema))

    def _send_exactly(self, sql: str) -> Reply:
        return self._send(sql, exactly=True)

    def _using_nanoseconds(self, sql: str, columns: Sequence[Column]) -> list[int]:
        """Only a column that uses nanoseconds gets them, since they do not reach the year 9999.

        The connector cannot tell us: it silently drops them from any batch that has such a year.
        """
        fine = [at for at, c in enumerate(columns) if c.type.kind in _MOMENTS and (c.type.scale or 0) > 6]
        tests = ", ".join(f"COUNT_IF(c{at} <> DATE_TRUNC(MICROSECOND, c{at})) AS c{at}" for at in fine)
        named = ", ".join(f"c{at}" for at in range(len(columns)))
        used = self._rows(f"SELECT {tests} FROM (\n{sql}\n) AS result ({named})")[0] if fine else {}
        return [at for at in fine if used[f"c{at}"]]

    def _problem(self, error: Exception) -> Problem:
        if not isinstance(error, errors.Error):
            return self._lost(error)
        message, state = str(error.raw_msg or error), error.sqlstate or ""
        is_refusal = not self._connected and not isinstance(error, errors.OperationalError)
        if is_refusal:  # trying again could lock the account
            return CannotRun(f"Snowflake did not accept the connection: {' '.join(message.split())}")
        if error.errno in _NOT_FOUND:
            return NotFound(" ".join(message.split()))
        if error.errno in _UNKNOWN_FUNCTION:
            return problem_for("42883", message)
        if error.errno == _OUT_OF_CREDITS:
            return CannotRun(message)
        is_the_statements = isinstance(error, errors.ProgrammingError | errors.IntegrityError)
        if error.errno in _SESSION_ERRORS or not is_the_statements:
            return self._lost(message)
        problem = problem_for(state, message)
        return StepFailed(problem.cause) if isinstance(error, errors.IntegrityError) else problem


def _pages(cursor: SnowflakeCursor, schema: pa.Schema) -> Iterator[pa.Table]:
    try:
        pages: Iterator[pa.Table] = cursor.fetch_arrow_batches()
    except errors.NotSupportedError:  # SHOW and DML answer in JSON
        for rows in iter(lambda: cursor.fetchmany(_PAGE_ROWS), []):
            yield pa.table([pa.array(values) for values in zip(*rows, strict=True)], names=schema.names)
    else:
        yield from all_of(pages, cursor.rowcount, SnowflakeWarehouse.label)


def _instant(instant: datetime) -> str:
    text = instant.astimezone(UTC).isoformat(" ", "microseconds")
    return f"TO_TIMESTAMP_TZ('{text}', 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM')"


def _column(column: ResultMetadata) -> Column:
    name, precision, scale = FIELD_ID_TO_NAME[column.type_code], column.precision, column.scale
    if name == "FIXED":
        return Column(column.name, ColumnType(Kind.DECIMAL, f"NUMBER({precision},{scale})", precision, scale))
    if name == "TEXT":
        length = column.internal_size
        return Column(
            column.name, ColumnType(Kind.TEXT, f"VARCHAR({length})" if length else "VARCHAR", length)
        )
    kind, sql = _TYPES.get(name, (Kind.UNKNOWN, name))
    return Column(column.name, ColumnType(kind, sql, scale=scale if kind in _MOMENTS else None))


def _parts(dotted: str) -> list[str]:
    """A name as SHOW and DESCRIBE spell it."""
    found = re.findall(r'"((?:[^"]|"")*)"|([^."]+)', dotted)
    return [quoted.replace('""', '"') or bare for quoted, bare in found]
