"""A Databricks workspace on loopback: a SQL warehouse (Thrift), volumes and jobs, backed by local Spark."""

import json
import re
import tempfile
import threading
import uuid
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa

from harness.model.names import TableName
from harness.model.problems import Problem, StepFailed
from tests.warehouses.live.databricks_jobs import Jobs
from tests.warehouses.live.delta_tables import DeltaTables
from tests.warehouses.live.loopback import Dropped, HttpLoopback

# isort: split
from databricks.sql.thrift_api.TCLIService import TCLIService
from databricks.sql.thrift_api.TCLIService import ttypes as t
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)
NAME = r"(`[^`]+`\.`[^`]+`)"
AS_NAME = str.maketrans("/-", "__")
CATALOGS = ["main", "shop", "shop_dev", "harness_scratch"]
# Local Spark has one catalog, and no Delta.
LACKS = {
    rf"`(?:{'|'.join(CATALOGS)})`\.": "",
    r" VERSION AS OF \d+": "",
    r"^CREATE TABLE (\S+) (?:SHALLOW|DEEP) CLONE (\S+)": r"CREATE TABLE \1 AS SELECT * FROM \2",
}


def table_named(quoted):
    return TableName.parse(quoted.replace("`", ""))


def one(**values):
    return pa.table({name: [value] for name, value in values.items()})


def texts(**columns):
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


class DatabricksServer(HttpLoopback):
    def __init__(self, spark_server):
        self.engine, self.lock = DeltaTables(spark_server), threading.RLock()
        self.sessions, self._results = [], {}
        super().__init__()

    def reset(self):
        super().reset()
        self.jobs = Jobs(self)
        self.prepared = {}  # the rows of some queries, which Spark is then spared
        self.grants = [("CREATE_SCHEMA", "main", "", "")]

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.files = Path(self._folder.name)
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.engine.close()
        self._folder.cleanup()

    @property
    def side(self):
        options = {"host": self.url, "token": "${LOOPBACK_SECRET}", "auth_type": "pat"}
        options |= {"_retry_stop_after_attempts_count": "2"}
        return {"type": "databricks", "warehouse_id": "w1", "options": options}

    def respond(self, method, path, headers, body):
        route = unquote(urlsplit(path).path)
        text = route + body[:2000].decode(errors="ignore")
        if self.strikes("throttle", text):
            return 429, b"{}"
        if self.strikes("expire", text):
            return 403, b'{"error_code": "PERMISSION_DENIED", "message": "Token is expired"}'
        status, content = (
            (200, self._thrift(body))
            if route.startswith("/sql/")
            else self._rest(method, route, path, headers, body)
        )
        if self.strikes("drop", text):
            raise Dropped
        return status, content

    def _rest(self, method, route, path, headers, body):
        if method == "PUT" and route.startswith("/api/2.0/fs/files/"):
            file = self.files / route.removeprefix("/api/2.0/fs/files/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(body)
            return 200, b"{}"
        if route == "/.well-known/databricks-config":
            return 200, b"{}"
        if answer := getattr(self.jobs, re.sub(r"^/api/[\d.]+/", "", route).translate(AS_NAME), None):
            is_json = "json" in headers.get("Content-Type", "")
            given = json.loads(body) if is_json and body else {"form": (headers, body)} if body else {}
            return 200, json.dumps(answer(**given, **dict(parse_qsl(urlsplit(path).query)))).encode()
        return 404, b'{"error_code": "NOT_FOUND", "message": "no such endpoint"}'

    def _thrift(self, body):
        reply = TMemoryBuffer()
        TCLIService.Processor(self).process(TBinaryProtocol(TMemoryBuffer(body)), TBinaryProtocol(reply))
        return reply.getvalue()

    def run(self, sql):
        for query, rows in self.prepared.items():
            if query in sql.splitlines():
                return one(n=len(rows)) if sql.startswith("SELECT COUNT") else rows
        answers = {
            r"SELECT current_catalog\(\).*": lambda: one(c="main", s="default", v="4.1.0 abc"),
            r"SELECT current_timezone\(\).*": lambda: one(zone="UTC"),
            r"SET ANSI_MODE": lambda: one(value="true"),
            r"SET LEGACY_TIME_PARSER_POLICY": lambda: one(value="EXCEPTION"),
            r"(?:USE|CREATE VOLUME) .*": lambda: pa.table({}),
            r"SELECT CURRENT_TIMESTAMP AS instant": lambda: one(instant=datetime.now(UTC)),
            r"SELECT current_user\(\) AS me": lambda: one(me="tester"),
            r"SHOW CATALOGS": lambda: pa.table({"catalog": CATALOGS}),
            r"SHOW SCHEMAS IN .*": lambda: texts(databaseName=sorted(self.engine.schemas)),
            r"SHOW TABLES IN `(.*)`": self._tables,
            r"((SELECT COUNT)?.*system\.information_schema.*)": self._grants,
            rf"DESCRIBE TABLE EXTENDED {NAME}": self._details,
            rf"(.*)\(DESCRIBE HISTORY {NAME}\)(.*)": self._history,
            rf"INSERT INTO {NAME} BY NAME SELECT \* FROM parquet\.`/(.*)`": self._load,
        }
        with self.lock:
            for pattern, answer in answers.items():
                if found := re.fullmatch(pattern, sql, re.DOTALL):
                    return answer(*found.groups())
            return self.engine.query(sql).read_all()

    def _tables(self, schema):
        names = self.engine.tables(schema) if schema in self.engine.schemas else []
        return texts(tableName=names).append_column("isTemporary", pa.array([False] * len(names), pa.bool_()))

    def _grants(self, sql, counted):
        """A grant may end with the one view that lists it."""
        grants = [row for row in self.grants if all(f"information_schema.{view} " in sql for view in row[4:])]
        columns = {name: [row[at] for row in grants] for at, name in enumerate(("privilege", "c", "s", "t"))}
        return one(n=len(grants)) if counted else texts(**columns)

    def _history(self, before, name, after):
        table = table_named(name)
        return self.engine.ask_history(table, f"{before}history{after}", self.changed.get(str(table)))

    def _details(self, name):
        if self.engine.columns(table_named(name)) is None:
            raise StepFailed(f"[TABLE_OR_VIEW_NOT_FOUND] The table or view {name} cannot be found.")
        if table_named(name) not in self.engine.history:
            return self.engine.query(f"DESCRIBE TABLE EXTENDED {name}").read_all()
        return pa.table({"col_name": ["Type", "Provider"], "data_type": ["MANAGED", "delta"]})

    def _load(self, name, folder):
        return one(num_affected_rows=self.engine.load(table_named(name), self.files / folder).rows)

    # The Thrift service.

    def OpenSession(self, request):
        self.sessions.append(request.configuration)
        version = t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7
        return t.TOpenSessionResp(OK, version, t.TSessionHandle(self._identifier()))

    def ExecuteStatement(self, request):
        handle = t.TOperationHandle(self._identifier(), t.TOperationType.EXECUTE_STATEMENT, True)
        result = {"state": t.TOperationState.FINISHED_STATE, "offset": 0, "pages": [], "message": None}
        self._results[handle.operationId.guid] = result
        result["schema"] = pa.schema([])
        if self.strikes("timeout", request.statement):
            result["state"] = t.TOperationState.TIMEDOUT_STATE
            return t.TExecuteStatementResp(OK, handle)
        if self.strikes("hang", request.statement):
            result["state"] = t.TOperationState.RUNNING_STATE
            return t.TExecuteStatementResp(OK, handle)
        try:
            rows = self.run(self.rewritten(request.statement, LACKS))
        except Problem as problem:
            state = "42000" if isinstance(problem, StepFailed) else "0A000"
            result |= {"state": t.TOperationState.ERROR_STATE, "message": f"{problem} SQLSTATE: {state}"}
            return t.TExecuteStatementResp(OK, handle)
        if cloned := re.match(rf"CREATE TABLE {NAME} SHALLOW CLONE", request.statement):
            self.engine.clones.add(table_named(cloned[1]))
        pages = rows.to_batches(self.page_rows)
        if len(pages) > 1:  # the service may also send an empty page that is not the last
            pages = [
                pages[0],
                pages[0][:0],
                *pages[1 : -1 if self.strikes("short", request.statement) else None],
            ]
        result |= {"schema": rows.schema, "pages": pages}
        return t.TExecuteStatementResp(OK, handle)

    def GetOperationStatus(self, request):
        result = self._results[request.operationHandle.operationId.guid]
        if result["state"] == t.TOperationState.RUNNING_STATE:
            self.hanging.set()
            if self.cancelled.wait(0.05):
                result["state"] = t.TOperationState.CANCELED_STATE
        return t.TGetOperationStatusResp(OK, result["state"], errorMessage=result["message"])

    def GetResultSetMetadata(self, request):
        schema = self._results[request.operationHandle.operationId.guid]["schema"]
        text = t.TTypeDesc([t.TTypeEntry(t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE))])
        columns = [t.TColumnDesc(name, text, index) for index, name in enumerate(schema.names)]
        variant = {"Spark:DataType:SqlName": "VARIANT"}
        fields = (
            pa.field(f.name, pa.string(), metadata=variant) if f.type == pa.json_() else f for f in schema
        )
        return t.TGetResultSetMetadataResp(
            OK,
            t.TTableSchema(columns),
            resultFormat=t.TSparkRowSetType.ARROW_BASED_SET,
            arrowSchema=pa.schema(fields).serialize().to_pybytes(),
        )

    def FetchResults(self, request):
        result = self._results[request.operationHandle.operationId.guid]
        pages, result["pages"] = result["pages"][:1], result["pages"][1:]
        batches = [t.TSparkArrowBatch(page.serialize().to_pybytes(), len(page)) for page in pages]
        rows = t.TRowSet(result["offset"], [], arrowBatches=batches)
        result["offset"] += sum(map(len, pages))
        return t.TFetchResultsResp(OK, bool(result["pages"]), rows, self.GetResultSetMetadata(request))

    def CancelOperation(self, request):
        self.cancelled.set()
        return t.TCancelOperationResp(OK)

    def CloseOperation(self, request):
        return t.TCloseOperationResp(OK)

    def CloseSession(self, request):
        return t.TCloseSessionResp(OK)

    @staticmethod
    def _identifier():
        return t.THandleIdentifier(uuid.uuid4().bytes, b"secret")
