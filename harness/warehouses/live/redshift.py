"""Redshift, through redshift-connector."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import redshift_connector
from redshift_connector.error import ProgrammingError

from harness.config.connections import Redshift
from harness.model.columns import Column, Kind
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem
from harness.model.trace import Effect
from harness.sql.parse import literal, quote
from harness.warehouses.live.base import IDENTITY, LiveWarehouse, NotFound, problem_for
from harness.warehouses.live.inserting import insert_rows
from harness.warehouses.live.redshift_values import columns_of, page_of, read_exactly
from harness.warehouses.live.replies import Reply, arrow_type
from harness.warehouses.live.stored import Form, PastStatement, Stored

_PAGE_ROWS = 20_000
_SINGLE_NODE_PAGE_ROWS = 1_000
_CURSOR = "harness_rows"
_IS_QUERY = re.compile(r"(?is)[\s(]*(?:SELECT|WITH)\b(?!.*\b(?:INTO|UPDATE|DELETE)\b)")
_IDENTITY = re.compile(r'"?(?:(?:default_)?identity|nextval)\b')
_SEED_AND_STEP = re.compile(r"'(-?\d+),\s*(-?\d+)'")
_CHANGE_RESULTS = ("timezone", "datestyle", "enable_case_sensitive_identifier")
_LOADED = {
    Kind.BOOLEAN: ("BOOLEAN", ""),
    Kind.INTEGER: ("BIGINT", ""),
    Kind.FLOAT: ("DOUBLE PRECISION", ""),
    Kind.TEXT: ("VARCHAR(65535)", "{}"),  # a cast would cut it short
    Kind.BINARY: ("VARBYTE", "FROM_HEX({})"),
    Kind.DATE: ("DATE", ""),
    Kind.TIME: ("TIME", ""),
    Kind.TIMESTAMP: ("TIMESTAMP", ""),
    Kind.INSTANT: ("TIMESTAMPTZ", ""),
    Kind.JSON: ("SUPER", "JSON_PARSE({})"),
}
_RELATIONS = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
_USERS_SCHEMA = "LEFT(n.nspname, 3) <> 'pg_' AND n.nspname <> 'information_schema'"


class RedshiftWarehouse(LiveWarehouse):
    dialect, label = "redshift", "Redshift"
    side: Redshift
    _largest_page = 0  # until a fetch has shown it

    def load(self, table: TableName, parquet: Path) -> Effect:
        return insert_rows(self, table, parquet, _LOADED)

    def columns(self, table: TableName) -> list[Column] | None:
        # Asking for a table that is not there would abort the job's transaction.
        return super().columns(table) if self.lookup(table) else None

    def quoted(self, table: TableName) -> str:
        return super().quoted(TableName(table.name, table.schema) if self._is_here(table) else table)

    def lookup(self, table: TableName) -> Stored | None:
        name = literal(table.name, self.dialect)
        if self._is_here(table) and (
            found := self.rows(
                "SELECT CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END AS definition "
                f"FROM {_RELATIONS} WHERE {self._in(table)} AND c.relname = {name}"
            )
        ):
            definition = found[0]["definition"] or ""
            return Stored(table, Form.VIEW if definition else Form.TABLE, definition=definition)
        # External tables, and those of other databases, are known only by their rows.
        elsewhere = table.catalog and self.rows(
            f"SELECT 1 FROM svv_all_tables WHERE database_name = {literal(table.catalog, self.dialect)} "
            f"AND schema_name = {literal(table.schema, self.dialect)} AND table_name = {name}"
        )
        return Stored(table, Form.VIEW, definition="SELECT 1") if elsewhere else None

    def listing(self, schema: TableName) -> list[str]:
        rows = self.rows(f"SELECT c.relname FROM {_RELATIONS} WHERE {self._in(schema)}")
        return sorted(row["relname"] for row in rows)

    def schemas(self) -> list[str]:
        return [row["nspname"] for row in self.rows("SELECT nspname FROM pg_catalog.pg_namespace")]

    @contextmanager
    def snapshot(self, writing: bool = False) -> Iterator[bool]:
        held = self._holds_state
        self.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE READ {'WRITE' if writing else 'ONLY'}")
        try:
            yield True
            if writing:
                self.execute("COMMIT")
        finally:
            self._holds_state = held
            if self._connected and self._connection.in_transaction:
                with self._reporting():
                    self._run("ROLLBACK")

    def create_copy(self, table: Stored, to: TableName, relation: str) -> None:
        """CREATE TABLE AS would lose defaults, NOT NULL and IDENTITY."""
        if table.form is Form.VIEW:
            super().create_copy(table, to, relation)
            return
        source = self.quoted(table.name)
        declared = self.rows(
            "SELECT column_default, is_nullable FROM information_schema.columns "
            f"WHERE table_schema = {literal(table.name.schema, self.dialect)} "
            f"AND table_name = {literal(table.name.name, self.dialect)} ORDER BY ordinal_position"
        )
        definition = f"LIKE {source} INCLUDING DEFAULTS"
        if any(_IDENTITY.match(column["column_default"] or "") for column in declared):
            columns = zip(self.describe(f"SELECT * FROM {source}"), declared, strict=True)
            definition = ", ".join(self._definition(source, column, **own) for column, own in columns)
        self.execute(f"CREATE TABLE {self.quoted(to)} ({definition})")
        self.execute(f"INSERT INTO {self.quoted(to)} SELECT * FROM {source}")

    def _definition(self, source: str, column: Column, column_default: str | None, is_nullable: str) -> str:
        name = quote(column.name, self.dialect)
        if _IDENTITY.match(column_default or ""):
            # Only this form of IDENTITY takes the values that the rows already have.
            declared = _SEED_AND_STEP.search(column_default or "")
            seed, step = map(int, declared.groups()) if declared else (1, 1)
            last = self.rows(f"SELECT {'MAX' if step > 0 else 'MIN'}({name}) AS last FROM {source}")[0][
                "last"
            ]
            start = seed if last is None else last + step
            return f"{name} BIGINT GENERATED BY DEFAULT AS IDENTITY({start}, {step})"
        default = f" DEFAULT {column_default}" if column_default else ""
        return f"{name} {column.type.sql}{default}{' NOT NULL' if is_nullable == 'NO' else ''}"

    def write_grants(self) -> list[tuple[str, TableName]]:
        checks = [
            f"SELECT CAST('{privilege}' AS VARCHAR(6)) AS privilege, n.nspname, c.relname FROM {_RELATIONS} "
            f"WHERE c.relkind = 'r' AND {_USERS_SCHEMA} AND has_table_privilege(c.oid, '{privilege}')"
            for privilege in ("INSERT", "UPDATE", "DELETE")
        ]
        checks.append(
            "SELECT 'CREATE', n.nspname, '' FROM pg_catalog.pg_namespace n "
            f"WHERE {_USERS_SCHEMA} AND has_schema_privilege(n.oid, 'CREATE')"
        )
        rows = self.rows(" UNION ALL ".join(checks))
        return [(row["privilege"], TableName(row["relname"], row["nspname"])) for row in rows]

    def identity_sql(self, schemas: Sequence[TableName]) -> str:
        grants = [f"CREATE, TEMPORARY ON DATABASE {quote(self.scratch_catalog, self.dialect)}"]
        for schema in (quote(one.schema, self.dialect) for one in schemas):
            # ON ALL TABLES would be lost with each table that a job drops and makes again.
            grants += [f"USAGE ON SCHEMA {schema}", f"SELECT FOR TABLES IN SCHEMA {schema}"]
        statements = [
            f"CREATE USER {IDENTITY} PASSWORD '<password>'",
            *(f"GRANT {grant} TO {IDENTITY}" for grant in grants),
        ]
        return ";\n".join(statements) + ";"

    def history(self, user: str, start: datetime, end: datetime) -> list[PastStatement]:
        first, last = (f"'{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}'" for moment in (start, end))
        pieces = self.rows(
            'SELECT h.query_id, h.session_id, t."sequence", t."text" FROM sys_query_history h '
            "JOIN sys_query_text t ON t.query_id = h.query_id JOIN pg_user u ON u.usesysid = h.user_id "
            f"WHERE u.usename = {literal(user, self.dialect)} AND TRIM(h.status) = 'success' "
            f'AND h.start_time BETWEEN {first} AND {last} ORDER BY h.start_time, h.query_id, t."sequence"'
        )
        statements = (list(group) for _, group in groupby(pieces, lambda piece: piece["query_id"]))
        return [
            PastStatement(
                _unescaped("".join(piece["text"] for piece in own)),
                str(own[0]["session_id"]),
                is_cut=own[-1]["sequence"] != len(own) - 1,
            )
            for own in statements
        ]

    def _is_here(self, table: TableName) -> bool:
        return table.catalog in ("", self.home.catalog)

    def _in(self, table: TableName) -> str:
        return f"c.relkind IN ('r', 'v') AND n.nspname = {literal(table.schema, self.dialect)}"

    def _new_connection(self) -> Any:
        side = self.side
        given: dict[str, Any] = {"host": side.host, "port": side.port, "database": side.database}
        if side.cluster or side.workgroup:
            given |= {"iam": True, "profile": side.profile, "region": side.region, "db_user": side.user}
            given |= {"cluster_identifier": side.cluster, "serverless_work_group": side.workgroup}
            given |= {"is_serverless": bool(side.workgroup)}
        else:
            given |= {"user": side.user, "password": os.environ.get("PGPASSWORD", "")}
        options: dict[str, Any] = {name: value for name, value in given.items() if value} | {
            "timeout": side.timeout_seconds + 60
        }
        # The binary protocol rounds decimals to 28 digits and moves dates before 1582. A cached
        # statement would outlive the cursor that it fetches from.
        exact: dict[str, Any] = {
            "client_protocol_version": 0,
            "numeric_to_float": False,
            "max_prepared_statements": 0,
        }
        connection = redshift_connector.connect(**(options | side.client_options() | exact))
        connection.autocommit = True
        read_exactly(connection)
        return connection

    def _connect(self) -> None:
        self._connection = self._new_connection()
        self._reading: list[str] = []  # what ends the result that is being read
        self._execute(f"SET query_group TO {literal(self.tag, self.dialect)}")
        self._execute(f"SET statement_timeout TO {self.side.timeout_seconds * 1000}")
        for name, value in (self._settings_of(self.side.matillion_user) | self.side.settings).items():
            self._execute(f"SET {name} TO {literal(value, self.dialect)}")
        here = self._run(
            "SELECT current_database(), current_schema(), version(), pg_backend_pid()"
        ).fetchone()
        self.home, self._process = TableName("", here[1] or "", here[0]), int(here[3])
        self.scratch_catalog = self.home.catalog
        self.description = (re.search(r"Redshift [\d.]+", here[2]) or [here[2].split(" on ")[0]])[0]
        # A view's definition is shown without the schemas that are on the search path.
        self._enter("pg_catalog")

    def _settings_of(self, user: str) -> dict[str, str]:
        name = literal(user, self.dialect)
        listed = f"SELECT array_to_string(useconfig, '|') FROM pg_user WHERE usename = {name}"
        own = self._run(listed).fetchone() if user else None
        if user and not own:
            raise CannotRun(f"Redshift shows this identity no user '{user}'. Check `matillion_user`")
        pairs = (setting.partition("=") for setting in ((own and own[0]) or "").split("|"))
        return {name.lower(): value for name, _, value in pairs if name.lower() in _CHANGE_RESULTS}

    def _disconnect(self) -> None:
        self._connection.close()

    def _cancel(self) -> None:
        with closing(self._new_connection()) as other:
            other.cursor().execute(f"SELECT pg_cancel_backend({self._process})")

    def _enter(self, schema: str) -> None:
        self._execute(f"SET search_path TO {quote(schema, self.dialect)}")

    def _read_settings(self) -> Mapping[str, str]:
        return {name: self._run(f"SHOW {name}").fetchone()[0] for name in _CHANGE_RESULTS[:2]}

    def _run(self, sql: str) -> Any:
        self._stop_reading()
        return self._connection.cursor().execute(sql)

    def _stop_reading(self) -> None:
        """A session has one cursor, so a result that nobody finished reading is closed first."""
        ending, self._reading = self._reading, []
        for sql in ending:
            self._connection.cursor().execute(sql)

    def _execute(self, sql: str) -> Effect:
        count = self._run(sql).rowcount
        verb = (sql.split(None, 1) or [""])[0].upper()
        part = {"INSERT": "inserted", "UPDATE": "updated", "DELETE": "deleted"}.get(verb)
        return Effect() if count < 0 else Effect(rows=count, **({part: count} if part else {}))

    def _rows(self, sql: str) -> list[dict[str, Any]]:
        # Catalog queries run on the leader node alone, and need no cursor.
        cursor = self._run(sql)
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def _describe(self, sql: str) -> Sequence[Column]:
        return columns_of(self._run(f"SELECT * FROM (\n{sql}\n) AS described LIMIT 0"), ())

    def _send(self, sql: str) -> Reply:
        """The client keeps a whole result in memory, so a query is read through a cursor."""
        is_query = bool(_IS_QUERY.match(sql))
        cursor = self._declare(sql) if is_query else self._run(sql)
        rows = cursor.fetchall() if cursor.description else ()
        columns = columns_of(cursor, rows)
        schema = pa.schema(
            (c.name, pa.float32() if c.type.sql == "REAL" else arrow_type(c.type)) for c in columns
        )
        return Reply(columns, schema, self._pages(rows, columns, schema, self._reading))

    def _declare(self, query: str) -> Any:
        self._stop_reading()
        # Inside the job's own transaction, the cursor must not end it.
        ending = f"CLOSE {_CURSOR}" if self._connection.in_transaction else "ROLLBACK"
        if ending == "ROLLBACK":
            self._run("BEGIN")
        # A single node refuses a large page, and that would abort a transaction which is not the cursor's.
        self._page_rows = self._largest_page or (
            _PAGE_ROWS if ending == "ROLLBACK" else _SINGLE_NODE_PAGE_ROWS
        )
        try:
            self._run(f"DECLARE {_CURSOR} CURSOR FOR {query}")
            cursor = self._fetch()
        except ProgrammingError as error:
            if ending != "ROLLBACK":
                raise
            self._run(ending)
            if self._page_rows == _SINGLE_NODE_PAGE_ROWS or "single node" not in str(error).replace("-", " "):
                raise
            self._largest_page = _SINGLE_NODE_PAGE_ROWS
            return self._declare(query)
        if ending == "ROLLBACK":
            self._largest_page = self._page_rows
        self._reading = [ending]
        return cursor

    def _fetch(self) -> Any:
        return self._connection.cursor().execute(f"FETCH FORWARD {self._page_rows} FROM {_CURSOR}")

    def _pages(
        self, rows: Any, columns: list[Column], schema: pa.Schema, reading: list[str]
    ) -> Iterator[pa.Table]:
        while rows:
            yield page_of(rows, columns, schema)
            if reading and self._reading is not reading:
                raise CannotRun("another statement was sent before a result was read to its end")
            rows = self._fetch().fetchall() if reading else ()
        if self._reading is reading:
            self._stop_reading()

    def _problem(self, error: Exception) -> Problem:
        fields = error.args[0] if error.args and isinstance(error.args[0], dict) else None
        if not fields or fields["C"].startswith(("08", "57P")):
            is_misconfigured = not self._connected and "communication error" not in str(error)
            if is_misconfigured and not isinstance(error, OSError) and not fields:
                return CannotRun(f"the connection to Redshift cannot be made: {error}")
            return self._lost(fields["M"] if fields else error)
        message = " ".join(filter(None, (fields["M"], fields.get("D"))))
        return NotFound(message) if fields["C"] in ("42P01", "3F000") else problem_for(fields["C"], message)


def _unescaped(logged: str) -> str:
    """The log spells a line break as a backslash and a letter. Inside quotes, that means the same."""
    breaks = {r"\n": "\n", r"\r": "\r"}
    parts = r"""--.*?(?=\\n|\n|$)|'(?:[^'\\]|\\.)*'|\\[nr]"""
    return re.sub(parts, lambda found: breaks.get(found[0], found[0]), logged)
