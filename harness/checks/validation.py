"""Runs expectations on one side's table. The engine computes their metrics, and Great Expectations judges."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from harness.checks.engines import Engine, Locate, Rows, Subject, engine_for
from harness.checks.expectations import expectation_of
from harness.checks.metrics import Figure, Incomparable, Metric, NotInSql, figure, query_tables
from harness.checks.stock import run_in_pandas
from harness.model.checks import Check, CheckResult
from harness.model.names import TableName, folded
from harness.model.phrases import counted
from harness.model.problems import CannotRun, Problem

_ROW_COUNT = Figure("COUNT(*)")
_ONE_COLUMN, _SEVERAL_COLUMNS = ("column", "column_A", "column_B"), ("column_list", "column_set")


@dataclass
class _Task:
    id: str
    generated: bool
    expectation: Any = None
    figures: dict[Any, Figure] = field(default_factory=dict)  # by the metric's id
    known: dict[Any, Any] = field(default_factory=dict)
    result: CheckResult | None = None


def validate(
    checks: Sequence[Check], subject: Subject, locate: Locate = lambda table: None
) -> list[CheckResult]:
    """One table's checks, in one query. `locate` finds another table of the same side."""
    tasks = [_Task(check.id, generated=not check.expectation) for check in checks]
    # Queries are in Databricks SQL, which folds names, so the job's own spelling is kept beside it.
    spelt = {folded(check.other_table): check.other_table for check in checks if check.other_table}
    others: dict[TableName, Subject] = {}
    for task, check in zip(tasks, checks, strict=True):
        try:
            task.expectation = expectation_of(check)
            for name in _tables_of(task):
                others[name] = others.get(name) or locate(spelt.get(name, name)) or _missing(name)
        except Problem as problem:
            _give_up(task, problem)
    try:
        with engine_for([subject, *others.values()]) as engine:
            _run(tasks, engine, subject, {name: engine.rows(one) for name, one in others.items()})
    except Problem as problem:
        for task in tasks:
            _give_up(task, problem)
    return [task.result for task in tasks if task.result]


def _run(tasks: list[_Task], engine: Engine, subject: Subject, others: dict[TableName, Rows]) -> None:
    rows, in_sql = engine.rows(subject), []
    for task in (one for one in tasks if not one.result):
        try:
            try:
                _plan(task, rows, engine.dialect, others)
                in_sql.append(task)
            except NotInSql:
                count = _compute(engine, rows, [])[_ROW_COUNT]
                task.result = _result(task, run_in_pandas(task.expectation, engine, rows, count), count)
        except Problem as problem:
            _give_up(task, problem)
    with suppress(Problem):
        _judge(in_sql, engine, rows)
    # One expectation that the engine refuses must not hide the others.
    for task in (one for one in in_sql if not one.result):
        try:
            _judge([task], engine, rows)
        except Problem as problem:
            _give_up(task, problem)


def _plan(task: _Task, rows: Rows, dialect: str, others: dict[TableName, Rows]) -> None:
    task.expectation = _in_own_spelling(task.expectation, rows)
    wanted = task.expectation.get_validation_dependencies(runtime_configuration=_counts_only())
    for name, metric in wanted.metric_configurations.items():
        if name.endswith((".unexpected_values", "unexpected_rows_query.table")):
            task.known[metric.id] = []  # no row leaves the engine
        elif name == "table.columns":
            task.known[metric.id] = [column.name for column in rows.columns]
        elif name == "table.column_count":
            task.known[metric.id] = len(rows.columns)
        else:
            arguments = {**metric.metric_domain_kwargs, **metric.metric_value_kwargs}
            task.figures[metric.id] = figure(name, Metric(rows, dialect, arguments, others))


def _judge(tasks: list[_Task], engine: Engine, rows: Rows) -> None:
    values = _compute(engine, rows, [one for task in tasks for one in task.figures.values()]) if tasks else {}
    for task in tasks:
        metrics = task.known | {key: values[one] for key, one in task.figures.items()}
        try:
            judged = task.expectation.metrics_validate(metrics, runtime_configuration=_counts_only())
        except (TypeError, ValueError) as error:
            raise CannotRun(f"Great Expectations could not judge it: {error}") from None
        task.result = _result(task, judged, values[_ROW_COUNT])


def _compute(engine: Engine, rows: Rows, figures: list[Figure]) -> dict[Figure, Any]:
    names = {one: f"figure_{number}" for number, one in enumerate(dict.fromkeys([_ROW_COUNT, *figures]))}
    aggregates = ", ".join(f"{one.sql} AS {name}" for one, name in names.items() if one.aggregate)
    entries = ", ".join(name if one.aggregate else f"({one.sql}) AS {name}" for one, name in names.items())
    found = engine.arrow(f"SELECT {entries} FROM (SELECT {aggregates} FROM {rows.sql} AS batch) AS totals")
    return {one: _plain(column[0].as_py()) for one, column in zip(names, found.columns, strict=True)}


def _result(task: _Task, judged: Any, row_count: int) -> CheckResult:
    found = judged.result
    examined = found.get("element_count", row_count) - (found.get("missing_count") or 0)
    unexpected = found.get("unexpected_count")
    if hasattr(task.expectation, "unexpected_rows_query"):
        unexpected = found["observed_value"]
    if "row_count" in task.expectation.expectation_type:
        observed, examined = counted(found.get("observed_value", row_count), "row"), row_count
    elif not examined:
        observed = "examined no row" + (
            f": the column is NULL in all {counted(row_count, 'row')}" if row_count else ""
        )
    elif unexpected is None:
        observed = (
            f"observed {found.get('observed_value', 'nothing amiss' if judged.success else 'otherwise')}"
        )
    else:
        observed = f"{unexpected:,} unexpected in {counted(examined, 'row')}"
    return CheckResult(task.id, bool(judged.success), observed, examined, unexpected)


def _give_up(task: _Task, problem: Problem) -> None:
    if task.generated and isinstance(problem, Incomparable):
        # The warehouse converted one to the other's type, which no expectation does.
        task.result = CheckResult(task.id, True, f"examined no row: {problem.cause}", examined=0)
    task.result = task.result or CheckResult(task.id, None, problem.cause)


def _in_own_spelling(expectation: Any, rows: Rows) -> Any:
    def own(name: str) -> str:
        return found.name if (found := rows.find(name)) else name

    names: dict[str, Any] = {
        key: own(name) for key in _ONE_COLUMN if isinstance(name := getattr(expectation, key, None), str)
    }
    for key in _SEVERAL_COLUMNS:
        if isinstance(listed := getattr(expectation, key, None), list | tuple | set):
            names[key] = [own(name) for name in listed]
    return expectation.copy(update=names)


def _tables_of(task: _Task) -> list[TableName]:
    query = getattr(task.expectation, "unexpected_rows_query", None)
    return query_tables(query) if isinstance(query, str) else []


def _missing(table: TableName) -> Subject:
    raise CannotRun(f"its query reads {table}, which this side neither read nor wrote")


def _counts_only() -> dict[str, Any]:
    return {"result_format": {"result_format": "BASIC"}}


def _plain(value: Any) -> Any:
    """Great Expectations does its arithmetic in floats."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value
