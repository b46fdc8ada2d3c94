"""The DuckDB connection, which only ever sees SQL that the translator wrote."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb.func import FunctionNullHandling

from harness.model.interrupts import stoppable
from harness.model.problems import CannotRun, Problem, StepFailed, Unsupported
from harness.warehouses.embedded.source.values import FAILED, NO_ERROR, REFUSED

if TYPE_CHECKING:
    import pyarrow as pa

_DEEPEST = 4_000  # levels of one expression; a few thousand more overflow DuckDB's stack
# DuckDB's errors that the real warehouses give too. Any other is taken for a limit of ours.
_SHARED_ERRORS = {
    r"Division by zero": "Division by zero",
    r"More than one row returned by a subquery": "Single-row subquery returns more than one row",
    r'column "?(.*?)"? must appear in the GROUP BY': r"\1 is neither aggregated nor in the GROUP BY clause",
    r"Overflow in \w+ of INT(?:16|32|64)\b": "Integer out of range",
    r"Overflow in \w+ of DECIMAL\(38\)": "Number out of representable range",
    r"aggregate function calls cannot be nested": "Aggregate functions cannot be nested",
    r"(\w+) clause cannot contain (aggregates|window functions)": r"\1 cannot contain \2",
    r"cannot take (?:square root|logarithm) of [a-z ]+": r"Invalid floating point operation: \g<0>",
}


class Engine:
    def __init__(self) -> None:
        self._spill = TemporaryDirectory(prefix="harness-source-")
        self._db = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": self._spill.name,
            }
        )
        self._db.execute(
            f"SET TimeZone = 'UTC'; SET max_expression_depth = {_DEEPEST}; SET enable_progress_bar = false;"
            f"CREATE MACRO {NO_ERROR}(message) AS NULL"
        )
        self._functions: dict[Hashable, str] = {}
        self._raised: Problem | None = None

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        with self._explained():
            return stoppable(lambda: self._db.execute(sql).fetchall(), self.interrupt)

    def count(self, sql: str) -> int:
        """Run a statement that answers with one number."""
        return int(self.run(sql)[0][0])

    def arrow(self, sql: str) -> pa.Table:
        with self._explained():
            return stoppable(lambda: self._db.sql(sql).to_arrow_table(), self.interrupt)

    def shape(self, sql: str) -> list[tuple[str, Any]]:
        """The names and DuckDB types of a query's columns, which proves that it binds."""
        with self._explained():
            relation = self._db.sql(sql)
            return list(zip(relation.columns, relation.types, strict=True))

    @contextmanager
    def atomically(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            yield
        except BaseException:
            self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    def function(self, key: Hashable, body: Callable[..., Any], parameters: list[str], returns: str) -> str:
        """The SQL name of a Python function, which is registered on its first use."""

        def call(*arguments: Any) -> Any:
            try:
                return body(*arguments)
            except Problem as problem:
                self._raised = problem
                raise

        if key not in self._functions:
            name = f"rowwise_{len(self._functions)}"
            # DuckDB counts the parameters in the signature.
            positional = [Parameter(f"p{i}", Parameter.POSITIONAL_ONLY) for i in range(len(parameters))]
            call.__signature__ = Signature(positional)  # type: ignore[attr-defined]
            types: list[Any] = [duckdb.sqltype(parameter) for parameter in parameters]
            self._db.create_function(
                name, call, types, duckdb.sqltype(returns), null_handling=FunctionNullHandling.SPECIAL
            )
            self._functions[key] = name
        return self._functions[key]

    def interrupt(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()
        self._spill.cleanup()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        self._raised = None
        try:
            yield
        except duckdb.Error as error:
            raised_it = self._raised and "Python exception" in str(error)
            raise (self._raised if raised_it and self._raised else _problem(error)) from None


def _problem(error: duckdb.Error) -> Problem:
    # The translator numbers every column name, to keep apart those that differ only in case.
    message = re.sub(r"#\d+", "", str(error).partition("\n")[0].partition("Error: ")[2] or str(error))
    for prefix, kind in ((FAILED, StepFailed), (REFUSED, Unsupported)):
        if message.startswith(prefix):
            return kind(message.removeprefix(prefix))
    for pattern, wording in _SHARED_ERRORS.items():
        if found := re.search(pattern, message):
            return StepFailed(found.expand(wording))
    if "expression depth" in message:
        return Unsupported("an expression has too long a chain of operations for the embedded source")
    if isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException):
        return CannotRun(message)
    return Unsupported(f"the embedded source cannot run this statement: {message[:300]}")
