"""A DataFrame write as the SQL statement that does the same."""

from harness.converted.messages import Write
from harness.converted.task import Task
from harness.converted.words import full_name, name, table_named
from harness.model.columns import Column
from harness.model.problems import Location, Unsupported

_CREATES = {
    "create": "CREATE TABLE",
    "ignore": "CREATE TABLE IF NOT EXISTS",
    "replace": "CREATE OR REPLACE TABLE",
}
_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"


def write_table(task: Task, write: Write, at: Location) -> None:
    table = table_named(write.table)
    target, rows = full_name(table), f"SELECT * FROM {write.view}"
    if "txnappid" in write.options:
        task.run.notice(at, "txnAppId is not applied: the write runs as if it were the first of its version")
    replaces = write.mode == "overwrite" and _is_on(write, "overwriteschema") and _is_whole(task, write)
    mode = "replace" if replaces else write.mode
    existing = task.session.columns(table, at) if mode != "replace" else None
    if mode in _CREATES or (existing is None and not write.must_exist):
        partitions = f" PARTITIONED BY ({', '.join(map(name, write.partitions))})" if write.partitions else ""
        # An append would keep earlier rows, and the trace must show that.
        create = _CREATES.get("ignore" if mode == "append" else mode, "CREATE TABLE")
        task.execute(f"{create} {target}{partitions} AS {rows}", at)
        return
    if existing and not write.must_exist:
        _note_conversions(task, write, existing, at)
    _insert(task, write, target, rows, at)


def _insert(task: Task, write: Write, target: str, rows: str, at: Location) -> None:
    insert = "INSERT WITH SCHEMA EVOLUTION" if _is_on(write, "mergeschema") else "INSERT"
    target += " BY NAME" if write.by_name else ""
    if write.mode == "append":
        task.execute(f"{insert} INTO {target} {rows}", at)
    elif condition := write.options.get("replacewhere"):
        task.execute(f"{insert} INTO {target} REPLACE WHERE {condition} {rows}", at)
    elif unknown := {"replaceusing", "replaceon"} & write.options.keys():
        raise Unsupported(f"the write option {unknown.pop()} is not run")
    else:
        usual, wanted = task.settings.get(_OVERWRITE_MODE, "static").lower(), _overwrite_mode(task, write)
        if wanted != usual:
            task.configure(_OVERWRITE_MODE, wanted, at)
        try:
            task.execute(f"{insert} OVERWRITE {target} {rows}", at)
        finally:
            if wanted != usual:
                task.configure(_OVERWRITE_MODE, usual, at)


def _overwrite_mode(task: Task, write: Write) -> str:
    if write.mode == "overwrite_partitions":
        return "dynamic"
    return (
        write.options.get("partitionoverwritemode") or task.settings.get(_OVERWRITE_MODE, "static")
    ).lower()


def _is_whole(task: Task, write: Write) -> bool:
    return "replacewhere" not in write.options and _overwrite_mode(task, write) == "static"


def _is_on(write: Write, option: str) -> bool:
    return write.options.get(option, "").lower() == "true"


def _note_conversions(task: Task, write: Write, existing: list[Column], at: Location) -> None:
    """saveAsTable is stricter than INSERT, but the types of a rehearsal's tables may be guesses."""
    types = {column.name.casefold(): column.type for column in existing}
    for column in task.session.describe(f"SELECT * FROM {write.view}", at):
        held, given = types.get(column.name.casefold(), column.type), column.type
        if held.kind is not given.kind and given.sql.lower() != "void":
            task.run.unverified(
                at,
                f"'{column.name}' is {given.sql} in the DataFrame and {held.sql} in {write.table}: "
                "it was cast, where Delta may refuse the write",
            )
