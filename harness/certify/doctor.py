"""Checks that an environment can run pipelines, and says how to put right what cannot."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.certify.planning.plan import MovedJob, Plan
from harness.certify.running.engines import defaults_on, open_warehouse
from harness.certify.running.same_inputs import known_inputs, named_by_conversions
from harness.config.connections import Databricks, Embedded, Live, Side
from harness.config.settings import Environment
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.reconcile import WarehouseTable, reconcile
from harness.sandbox import Defaults, Session
from harness.sandbox.leftovers import left_over
from harness.sandbox.scratch import Names
from harness.sandbox.unguarded import writes_outside_scratch
from harness.sql.parse import fold
from harness.warehouses.embedded.target.jvm import find_java
from harness.warehouses.live.base import LiveWarehouse
from harness.warehouses.protocol import as_live

_SIGN_IN = {
    "snowflake": "Check `connection` against connections.toml; `snow connection test` tries the same entry.",
    "redshift": "Check `host`, `port`, `database` and `user`, and PGPASSWORD or the AWS `profile`.",
    "databricks": "Check `profile` against ~/.databrickscfg, and that it may use the `warehouse_id`.",
    "spark": "Check `url`, and that the Spark Connect server is running.",
}
_EDGES = {
    "amount": pa.array([Decimal("9" * 28 + "." + "9" * 10), Decimal("-0.5"), None], pa.decimal128(38, 10)),
    "words": pa.array(["a|b 'é'", "", None]),
    "flag": pa.array([True, False, None]),
    "born": pa.array([date(1900, 2, 28), date(9999, 12, 31), None]),
    "seen": pa.array([datetime(2024, 2, 29, 13, 4, 5, 120001), datetime(1969, 12, 31, 23, 59), None]),
    "instant": pa.array([datetime(2024, 3, 10, 9, 30, tzinfo=UTC), None, None]),
}


class State(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str
    fix: str = ""
    side: str = ""
    sql: str = ""  # for an administrator to run


def examine(environment: Environment, plans: Sequence[Plan]) -> Iterator[Finding]:
    sides = {"source": environment.source, "target": environment.target}
    on_spark = isinstance(environment.source, Embedded) and any(p.dialect == "databricks" for p in plans)
    yield _java(is_needed=on_spark or isinstance(environment.target, Embedded))
    settings: dict[str, Mapping[str, str]] = {}
    for role, side in sides.items():
        if not isinstance(side, Live):
            yield Finding("connection", State.OK, "embedded, so runs are rehearsals", side=role)
            continue
        try:
            with closing(open_warehouse(side, "", "doctor")) as warehouse:
                live = as_live(warehouse)
                assert live
                settings[role] = live.settings
                yield from (replace(one, side=role) for one in _on(live, role, plans))
        except Problem as problem:
            yield Finding("connection", State.FAILED, str(problem), _SIGN_IN[side.type], role)
    if len(settings) == len(sides):
        yield _zones(settings["source"]["timezone"], settings["target"]["timezone"])


def _java(is_needed: bool) -> Finding:
    try:
        return Finding("Java", State.OK, str(find_java()))
    except Problem as problem:
        detail, _, fix = problem.cause.rpartition(": ")
        if is_needed:
            return Finding("Java", State.FAILED, detail, fix[:1].upper() + fix[1:])
        return Finding("Java", State.OK, "none, and this environment needs none")


def _on(warehouse: LiveWarehouse, role: str, plans: Sequence[Plan]) -> Iterator[Finding]:
    yield Finding("connection", State.OK, warehouse.description)
    tables = _tables(warehouse, role, plans)
    schemas = sorted({replace(table, name="") for table in tables})
    needs_jobs = role == "target" and _needs_jobs(warehouse.side, plans)
    grants = [_scratch(warehouse), _reading(warehouse, tables), _writing(warehouse, needs_jobs)]
    wanting = [one for one in grants if one.state is not State.OK]
    # The one script puts all of them right, so it is shown once.
    sql = warehouse.identity_sql(schemas) if warehouse.side.type != "spark" else ""
    yield from (replace(one, sql=sql) if one is (wanting or grants)[-1] else one for one in grants)
    yield from _settings(warehouse, role)
    if left := left_over(warehouse.schemas()):
        yield Finding(
            "leftovers", State.WARNING, f"scratch schemas of ended runs: {len(left)}", "Run `harness clean`."
        )


def _tables(warehouse: LiveWarehouse, role: str, plans: Sequence[Plan]) -> list[TableName]:
    tables: set[TableName] = set()
    for plan in plans:
        if role == "target":
            names = Names.on(warehouse, defaults_on(warehouse, plan.target_defaults))
            written = {
                table for one in plan.conversions if not isinstance(one, MovedJob) for table in one.writes
            }
            named = [full for table, full in named_by_conversions(plan).items() if table not in written]
        elif plan.dialect == warehouse.dialect:
            names = Names.on(warehouse, defaults_on(warehouse, plan.source_defaults))
            named = known_inputs(plan.reading)
        else:
            continue
        tables.update(names.in_full(names.identify(table)) for table in named)
    return sorted(tables)


def _needs_jobs(side: Side, plans: Sequence[Plan]) -> bool:
    conversions = [one for plan in plans for one in plan.conversions if not isinstance(one, MovedJob)]
    return isinstance(side, Databricks) and any(map(side.takes_job, (c.runs_python for c in conversions)))


def _scratch(warehouse: LiveWarehouse) -> Finding:
    """Awkward values go into a scratch table, and are compared with what was sent."""
    with tempfile.TemporaryDirectory() as folder, Session(warehouse, defaults=Defaults()) as session:
        file = Path(folder) / "edges.parquet"
        pq.write_table(pa.table({fold(n, warehouse.dialect): values for n, values in _EDGES.items()}), file)
        try:
            table = session.place(TableName(fold("edges", warehouse.dialect)))
            warehouse.load(table, file)
            comparison = reconcile(file, WarehouseTable(warehouse, table))
        except Problem as problem:
            fix = (
                f"Let this identity create schemas in {warehouse.scratch_catalog}, or set `scratch_catalog`."
            )
            return Finding("scratch", State.FAILED, str(problem), fix)
    if not comparison.matches:
        fix = "Do not trust this engine's results. Upgrade its client library, and check `options`."
        return Finding("scratch", State.FAILED, "test values did not come back exactly", fix)
    return Finding("scratch", State.OK, f"made in {warehouse.scratch_catalog}; test values came back exactly")


def _reading(warehouse: LiveWarehouse, tables: Sequence[TableName]) -> Finding:
    unread = []
    for table in tables:
        try:
            warehouse.rows(f"SELECT 1 AS one FROM {warehouse.quoted(table)} LIMIT 0")
        except Problem:
            unread.append(str(table))
    if not unread:
        return Finding("reading", State.OK, f"all {len(tables)} known inputs can be read")
    fix = (
        "Check `default_catalog` and `default_schema`, or grant SELECT. A first run's outputs may be absent."
    )
    return Finding("reading", State.WARNING, f"absent, or not granted: {', '.join(unread)}", fix)


def _writing(warehouse: LiveWarehouse, needs_jobs: bool) -> Finding:
    try:
        grants = writes_outside_scratch(warehouse)
        detail = grants and f"this identity could write outside scratch: it has {grants}"
    except Problem as problem:
        detail = f"this identity's grants cannot be listed: {problem}"
    if not detail:
        return Finding("writing", State.OK, "this identity can write nothing but scratch")
    if needs_jobs:
        return Finding(
            "writing", State.FAILED, detail, "Databricks jobs run only as an identity that cannot."
        )
    return Finding(
        "writing", State.WARNING, detail, "Only the guard protects production. Add a second barrier."
    )


def _settings(warehouse: LiveWarehouse, role: str) -> Iterator[Finding]:
    settings, side = warehouse.settings, warehouse.side
    shown = ", ".join(
        f"{name} {settings[name]}" for name in ("timezone", "week_start", "ansi_mode") if name in settings
    )
    if role == "source" and warehouse.dialect != "databricks" and not (side.matillion_user or side.settings):
        fix = "Set `matillion_user` to the user that Matillion signs in as, or give its `settings`."
        yield Finding("settings", State.WARNING, f"{shown}: this user's, which may not be Matillion's", fix)
    else:
        yield Finding("settings", State.OK, shown)
    if settings.get("week_start", "0") not in ("0", "1") or settings.get("week_of_year_policy", "0") != "0":
        fix = "The conversion must shift its dates: Databricks has no such setting."
        yield Finding(
            "week start", State.WARNING, "weeks are not ISO weeks from Monday, as on Databricks", fix
        )
    if settings.get("ansi_mode", "true").lower() != "true":
        name = "spark.sql.ansi.enabled" if side.type == "spark" else "ANSI_MODE"
        fix = f"If production runs with it on, set `settings: {{{name}: true}}`."
        yield Finding(
            "ANSI mode", State.WARNING, "off, so a bad cast or division gives NULL, not an error", fix
        )


def _zones(source: str, target: str) -> Finding:
    if source.removeprefix("Etc/") == target.removeprefix("Etc/"):
        return Finding("time zone", State.OK, f"{source} on both sides")
    detail = f"{source} on the source and {target} on the target, so dates of instants may differ"
    fix = "Give the target's `settings` the zone that the conversion has in production. Leave the source's."
    return Finding("time zone", State.WARNING, detail, fix)
