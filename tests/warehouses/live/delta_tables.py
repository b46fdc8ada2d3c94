"""Local Spark, with what Delta and Unity Catalog would remember of its tables and schemas."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import sqlglot

from harness.model.names import TableName
from harness.model.problems import Problem, StepFailed
from harness.sql.parse import parse
from harness.sql.tables import Access, table_uses
from harness.warehouses.embedded.target.warehouse import EmbeddedTarget

OPERATIONS = {Access.CREATE: "CREATE OR REPLACE TABLE AS SELECT", Access.EMPTY: "TRUNCATE"}


class DeltaTables(EmbeddedTarget):
    def __init__(self, server):
        super().__init__(server)
        self.schemas, self.history, self.clones = set(), {}, set()

    def execute(self, sql):
        self._refuse_replacing_a_clone(sql)
        return self._noting(sql, super().execute(sql))

    def query(self, sql):
        self._refuse_replacing_a_clone(sql)
        if found := re.fullmatch(r"(CREATE|DROP) SCHEMA (?:IF EXISTS )?`(\w+)`( CASCADE)?", sql):
            (self.create_schema if found[1] == "CREATE" else self.drop_schema)(found[2])
            return pa.table({}).to_reader()
        return self._noting(sql, super().query(sql))

    def create_schema(self, schema):
        super().create_schema(schema)
        self.schemas.add(schema)

    def drop_schema(self, schema):
        super().drop_schema(schema)
        self.schemas.discard(schema)
        self.history = {table: commits for table, commits in self.history.items() if table.schema != schema}

    def load(self, table, parquet):
        effect = super().load(table, parquet)
        self.commit(table, "WRITE")
        return effect

    def commit(self, table, operation):
        self.history.setdefault(table, []).append((datetime.now(UTC), operation))

    def ask_history(self, table, sql, changed=None):
        if table not in self.history:
            raise StepFailed(f"[DELTA_MISSING_DELTA_TABLE] {table} is not a Delta table.")
        commits = [(changed, "WRITE")] if changed else self.history[table]
        history = {
            "version": range(len(commits)),
            "timestamp": [at for at, _ in commits],
            "operation": [operation for _, operation in commits],
            "operationParameters": pa.array([{}] * len(commits), pa.map_(pa.string(), pa.string())),
        }
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.register("history", pa.table(history))
            return connection.sql(sqlglot.transpile(sql, "databricks", "duckdb")[0]).to_arrow_table()

    def _refuse_replacing_a_clone(self, sql):
        found = re.search(r"(?i)REPLACE TABLE (?:\S+\.)?`?(\w+)`?\.`?(\w+)", sql)
        if found and TableName(found[2], found[1]) in self.clones:
            raise StepFailed(
                "[INVALID_PARAMETER_VALUE.UPDATE_TABLE_TYPE] Changing table_type is not supported."
            )

    def _noting(self, sql, result):
        with suppress(Problem):
            tree = None if sql.startswith("SELECT") else parse(sql, self.dialect)
            for use in table_uses(tree, self.dialect) if tree and tree.args.get("kind") != "VIEW" else ():
                table = TableName(use.name.name, use.name.schema)
                if use.access in (Access.DROP, Access.DROP_IF_EXISTS):
                    self.history.pop(table, None)
                    self.clones.discard(table)
                elif use.access.writes and not (use.access is Access.ENSURE and table in self.history):
                    self.commit(table, OPERATIONS.get(use.access, "WRITE"))
        return result
