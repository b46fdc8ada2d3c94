"""fakesnow, behind a front that pages results, keeps session parameters and injects faults."""

import base64
import gzip
import json
import logging
import re
from contextlib import ExitStack
from http.client import HTTPConnection
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import fakesnow
import pyarrow as pa
from fakesnow.arrow import timestamp_to_sf_struct

from tests.warehouses.live.loopback import Dropped, HttpLoopback

NOTHING = "SELECT 'done' AS status"
LACKS = {
    r"^ALTER SESSION SET .*": NOTHING,
    r" AT \(TIMESTAMP => TO_TIMESTAMP_TZ\('[^']*', '[^']*'\)\)": "",
    r"TO_(DATE|TIME|TIMESTAMP_N?TZ)\(([^(),]+), 'AUTO'\)": r"CAST(\2 AS \1)",
    r"TO_NUMBER\((SUBSTRING\(.*?, \d+, \d+\)), 'X+'\)": r"CAST('0x' || \1 AS BIGINT)",
    r"DATE_PART\(epoch_nanosecond, (\w+)\)": r"(CAST(epoch_us(\1) AS DECIMAL(38, 0)) * 1000)",
}


def _failure(code, state, message):
    return {"success": False, "code": code, "message": message, "data": {"sqlState": state}}


def _keeping_nulls(moments):
    """fakesnow would send a NULL timestamp as 1970."""
    parts = timestamp_to_sf_struct(moments)
    return pa.StructArray.from_arrays(
        parts.flatten(), fields=list(parts.type), mask=pa.array(moments.is_null())
    )


class SnowflakeServer(HttpLoopback):
    def reset(self):
        super().reset()
        self.rows_per_resultset = 0  # the account's

    def __enter__(self):
        self._stack = ExitStack()
        self._stack.enter_context(patch("fakesnow.arrow.timestamp_to_sf_struct", _keeping_nulls))
        # fakesnow would sum decimals as floats.
        self._stack.enter_context(patch("fakesnow.transforms.numeric_agg_implicit_cast", lambda node: node))
        self._behind = self._stack.enter_context(fakesnow.server())["port"]
        for name in ("uvicorn.access", "fakesnow.server"):  # they would print among a command's output
            logging.getLogger(name).disabled = True
        self.logins, self._parameters, self._replies, self._chunks = [], {}, {}, []
        self._ran = {}
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self._stack.close()

    @property
    def side(self):
        options = {"host": "127.0.0.1", "port": str(self.port), "protocol": "http", "account": "loopback"}
        options |= {"user": "tester", "password": "${LOOPBACK_SECRET}", "database": "DB", "schema": "PUBLIC"}
        return {"type": "snowflake", "options": options | {"network_timeout": "20"}}

    def respond(self, method, path, headers, body):
        if path.startswith("/chunks/"):
            return 200, self._chunks[int(path.split("/")[2].split("?")[0])]
        request = json.loads(gzip.decompress(body) if headers.get("Content-Encoding") else body or "{}")
        if "login-request" in path:
            self.logins.append(request["data"])
            if "SEARCH_PATH" in request["data"].get("SESSION_PARAMETERS", {}):
                return 200, json.dumps(_failure("390100", "08001", "SEARCH_PATH needs a session")).encode()
        if "query-request" not in path:
            return 200, json.dumps(self._forward(path, headers, request)).encode()
        sql = request["sqlText"]
        if self.strikes("throttle", sql):
            return 429, b""
        if self.strikes("expire", sql):
            expired = {"success": False, "code": "390114", "message": "Authentication token has expired."}
            return 200, json.dumps(expired | {"data": None}).encode()
        # Like Snowflake, it carries out a request that is sent again only once.
        identity = parse_qs(urlsplit(path).query)["requestId"][0]
        reply = self._replies.pop(identity, None) or self._answer(path, headers, request)
        if self.strikes("drop", sql):
            self._replies[identity] = reply
            raise Dropped
        return 200, json.dumps(reply).encode()

    def _answer(self, path, headers, request):
        sql = request["sqlText"]
        parameters = self._parameters.setdefault(headers["Authorization"], {"TIMEZONE": "Etc/UTC"})
        if "SYSTEM$CANCEL_ALL_QUERIES" in sql:
            self.cancelled.set()
            sql = NOTHING
        if self.strikes("hang", sql):
            self.hang()
            return _failure("000604", "57014", "SQL execution canceled")
        if self.strikes("quota", sql):
            return _failure("090073", "22000", "Warehouse 'W' cannot be resumed: 'M' has exceeded its quota.")
        for kind, types in (("DATE", "DATE"), ("TIMESTAMP", r"TIMESTAMP\w*")):
            is_cast = re.search(rf"CAST\((?:'\d{{4}}-[^']*'|column\d+) AS {types}\)", sql)
            if is_cast and parameters.get(f"{kind}_INPUT_FORMAT", "AUTO") != "AUTO":
                return _failure("100035", "22007", f"{kind.title()} is not recognized")
        if setting := re.fullmatch(r"(?i)ALTER SESSION SET (\w+) = '?(.*?)'?", sql):
            parameters[setting[1].upper()] = setting[2]
        if asked := re.search(r"""LAST_CHANGE_COMMIT_TIME\('.*?"([^"]+)"\."([^"]+)"'\)""", sql):
            changed = self.changed.get(f"{asked[1]}.{asked[2]}".lower())
            sql = f"SELECT {int(changed.timestamp() * 1e6) * 1000 if changed else 'NULL'} AS changed"
        rows = " UNION ALL ".join(f"SELECT '{k}' AS key, '{v}' AS value" for k, v in parameters.items())
        rows = rows.replace("$", "' || CHR(36) || '")  # fakesnow would see a variable
        request["sqlText"] = self.rewritten(sql, LACKS | {"^SHOW PARAMETERS IN SESSION": rows})
        scanned = r"TABLE\(RESULT_SCAN\('(.*?)'\)\)"
        request["sqlText"] = re.sub(scanned, lambda found: f"({self._ran[found[1]]})", request["sqlText"])
        reply = self._forward(path, headers, request)
        self._ran[(reply["data"] or {}).get("queryId")] = request["sqlText"]
        cap = self.logins[-1].get("SESSION_PARAMETERS", {}).get("ROWS_PER_RESULTSET", self.rows_per_resultset)
        if cap and sql.startswith("SELECT"):
            reply = self._forward(
                path, headers, {"sqlText": f"SELECT * FROM ({request['sqlText']}) LIMIT {cap}"}
            )
        if (reply["data"] or {}).get("total", 0) > self.page_rows:
            self._page(reply["data"], short=self.strikes("short", sql))
        return reply

    def _page(self, data, short):
        rows = pa.ipc.open_stream(base64.b64decode(data["rowsetBase64"])).read_all()
        data["chunks"], data["chunkHeaders"], data["rowsetBase64"] = [], {"x-loopback": "1"}, ""
        for start in range(0, len(rows), self.page_rows)[: -1 if short else None]:
            page, sink = rows.slice(start, self.page_rows).combine_chunks(), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, page.schema) as writer:
                writer.write_table(page)
            self._chunks.append(sink.getvalue().to_pybytes())
            sizes = dict.fromkeys(("uncompressedSize", "compressedSize"), len(self._chunks[-1]))
            url = f"{self.url}/chunks/{len(self._chunks) - 1}"
            data["chunks"].append({"url": url, "rowCount": len(page), **sizes})

    def _forward(self, path, headers, request):
        behind = HTTPConnection("127.0.0.1", self._behind)
        behind.request("POST", path, json.dumps(request), {"Authorization": headers.get("Authorization", "")})
        response = behind.getresponse()
        content = response.read()
        behind.close()
        if response.status == 500:  # the client would send it again for ever
            return _failure("000002", "0A000", content.decode())
        return json.loads(content) if response.status != 404 else {"success": True, "data": None}
