"""A relay that lets redshift-connector talk to PostgreSQL, and injects faults."""

import re
import socket
import socketserver
import struct
import threading
from contextlib import suppress

import psycopg

from tests.warehouses.live.loopback import Loopback

KNOWN_AT_START = (b"user", b"database", b"application_name")
LACKS = {
    r"^SET query_group": "SET application_name",
    r"AS IDENTITY\((-?\d+), (-?\d+)\)": r"AS IDENTITY (START \1 INCREMENT \2 MINVALUE -999 MAXVALUE 999999)",
    r"(?i)\bNVL\(": "COALESCE(",
    r'DATEDIFF\(day, ("\w+"), ("\w+")\)': r"(CAST(\2 AS DATE) - CAST(\1 AS DATE))",
    r"FROM svv_all_tables .*": "WHERE FALSE",
    r"GRANT SELECT FOR TABLES": "GRANT SELECT ON ALL TABLES",
    r"DATEDIFF\(microsecond,": "microseconds_between(",
}
REDSHIFTS_OWN = """
    ALTER DATABASE redshift SET standard_conforming_strings = off;
    CREATE DOMAIN pg_catalog.super AS json;
    CREATE DOMAIN pg_catalog.varbyte AS bytea;
    CREATE FUNCTION pg_catalog.json_parse(text) RETURNS json RETURN $1::json;
    CREATE FUNCTION pg_catalog.from_hex(text) RETURNS bytea RETURN decode($1, 'hex');
    CREATE FUNCTION pg_catalog.strtol(text, int) RETURNS bigint
        RETURN ('x' || lpad($1, 16, '0'))::bit(64)::bigint;
    CREATE FUNCTION pg_catalog.microseconds_between(timestamp, timestamp) RETURNS bigint
        RETURN (extract(epoch FROM $2) - extract(epoch FROM $1)) * 1000000;
"""
JSON, SUPER = struct.pack("!ih", 114, -1), struct.pack("!ih", 4000, -1)
BYTEA, VARBYTE = struct.pack("!ih", 17, -1), struct.pack("!ih", 6551, -1)
TOO_MANY = "Fetch size {} exceeds the limit of 1000 for a single node configuration."


class RedshiftServer(Loopback):
    def __init__(self, postgres_port):
        super().__init__()
        self.postgres_port = postgres_port

    def reset(self):
        super().reset()
        self.single_node = False

    def __enter__(self):
        with self.administrator("postgres") as connection:
            connection.execute("CREATE DATABASE redshift")
        with self.administrator() as connection:
            connection.execute(REDSHIFTS_OWN)
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay)
        self._server.daemon_threads, self._server.owner = True, self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def administrator(self, database="redshift"):
        address = {"host": "127.0.0.1", "port": self.postgres_port}
        return psycopg.connect(**address, user="postgres", dbname=database, autocommit=True)

    @property
    def side(self):
        address = {"host": "127.0.0.1", "port": self._server.server_address[1], "database": "redshift"}
        options = {"ssl": "false", "password": "${LOOPBACK_SECRET}"}
        return {"type": "redshift", "user": "postgres", **address, "options": options}


def messages(stream):
    while len(head := stream.read(5)) == 5:
        yield head[:1], stream.read(struct.unpack("!i", head[1:])[0] - 4)


def message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


def in_bare_hex(row):
    """PostgreSQL starts a binary value with a backslash and an x. Redshift sends only the digits."""
    cells, at = [row[:2]], 2
    while at < len(row):
        (size,) = struct.unpack_from("!i", row, at)
        cell = row[at : (at := at + 4 + max(size, 0))]
        is_binary = re.fullmatch(rb"\\x(?:[0-9a-f]{2})*", cell[4:])
        cells.append(struct.pack("!i", size - 2) + cell[6:] if is_binary else cell)
    return b"".join(cells)


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    fault = declared = ""

    def handle(self):
        owner = self.server.owner
        start = self.rfile.read(struct.unpack("!i", self.rfile.read(4))[0] - 4)
        words = start[4:].split(b"\0")
        kept = (
            b"%s\0%s\0" % pair
            for pair in zip(words[::2], words[1::2], strict=False)
            if pair[0] in KNOWN_AT_START
        )
        with socket.create_connection(("127.0.0.1", owner.postgres_port)) as postgres, suppress(OSError):
            postgres.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            postgres.sendall(message(b"", start[:4] + b"".join(kept) + b"\0"))
            threading.Thread(target=self.answer, args=(postgres,), daemon=True).start()
            for kind, body in messages(self.rfile):
                postgres.sendall(message(kind, self.statement(body) if kind == b"P" else body))
            postgres.shutdown(socket.SHUT_RDWR)

    def statement(self, body):
        owner = self.server.owner
        name, text, rest = body.split(b"\0", 2)
        sql = text.decode()
        self.declared = sql if sql.startswith("DECLARE") else self.declared
        text = f"{sql} {self.declared}" if sql.startswith("FETCH") else sql  # so a fault can choose its query
        self.fault = next((kind for kind in ("drop", "short", "hang") if owner.strikes(kind, text)), "")
        if "pg_cancel_backend" in sql:
            owner.cancelled.set()
        if owner.single_node and (page := re.match(r"FETCH FORWARD (\d+)", sql)) and int(page[1]) > 1000:
            sql = f"DO $$ BEGIN RAISE SQLSTATE '0A000' USING MESSAGE = '{TOO_MANY.format(page[1])}'; END $$"
        sql = "SELECT pg_sleep(20)" if self.fault == "hang" else owner.rewritten(sql, LACKS)
        return b"\0".join([name, sql.encode(), rest])

    def answer(self, postgres):
        with suppress(OSError, ValueError), postgres.makefile("rb") as stream:
            pending, has_binary = [], False
            for kind, body in messages(stream):
                if kind == b"S" and body.startswith(b"server_version\0"):
                    body = b"server_version\x008.0.2\0"
                if kind == b"2" and self.fault == "hang":
                    self.server.owner.hanging.set()
                if kind == b"D" and self.fault == "short":
                    self.fault = ""
                    continue
                if kind == b"Z" and self.fault == "drop" and any(part[:1] == b"C" for part in pending):
                    self.request.shutdown(socket.SHUT_RDWR)
                if kind == b"T":
                    has_binary, body = BYTEA in body, body.replace(JSON, SUPER).replace(BYTEA, VARBYTE)
                pending.append(message(kind, in_bare_hex(body) if kind == b"D" and has_binary else body))
                if kind in b"ZRE":
                    self.wfile.write(b"".join(pending))
                    pending = []
