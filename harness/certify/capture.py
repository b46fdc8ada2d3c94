"""The SQL that Matillion really ran for a pipeline, picked out of the warehouse's query history."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.certify.planning.pairing import could_be_same
from harness.certify.planning.plan import Plan
from harness.certify.running.same_inputs import known_inputs
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.secrets import redact
from harness.sandbox.commands import Action, recognise
from harness.sandbox.leftovers import ScratchSchema
from harness.sql.parse import parse, quote_table, tokenize, without_comments
from harness.sql.tables import Access, table_uses
from harness.warehouses.live.stored import PastStatement

_SETS = re.compile(r"(?i)\s*(ALTER\s+SESSION|SET)\s(?!.*query_(tag|group))")
_TRANSACTION = re.compile(
    r"(?i)\s*(?:(?P<opens>BEGIN|START)|(?P<undoes>ROLLBACK|ABORT)|COMMIT|END)\b[\w\s;]*$"
)
# These commit the open transaction, so that a later ROLLBACK undoes nothing.
_COMMITS = {
    "snowflake": re.compile(r"(?i)\s*(CREATE|DROP|ALTER(?!\s+SESSION))\s"),
    "redshift": re.compile(r"(?i)\s*TRUNCATE\s"),
}


@dataclass(frozen=True)
class _Read:
    statement: PastStatement
    reads: list[TableName]
    writes: list[TableName] | None  # None where the text cannot be understood
    drops: bool = False


def captured_script(plan: Plan, history: Sequence[PastStatement]) -> list[str]:
    """The statements that led to the pipeline's outputs. The same user's other work is left out."""
    statements = [_read(one, plan.dialect) for one in _lasting(history, plan.dialect)]
    outputs = [*plan.reading.outputs, *plan.reading.originals.landed]
    inputs = [table for table in known_inputs(plan.reading) if not _among(table, outputs)]
    needed, kept = list(outputs), set()
    for number, one in reversed(list(enumerate(statements))):
        if one.writes is None:
            is_needed = any(table.name.casefold() in one.statement.sql.casefold() for table in needed)
        else:
            is_needed = any(_among(table, needed) for table in one.writes)
        if one.statement.is_cut and (is_needed or not one.statement.sql.startswith(("SELECT", "select"))):
            raise Problem(
                "the history hides one statement's text, or holds only a part, so it cannot be run again"
            )
        if is_needed:
            kept.add(number)
            needed += (table for table in one.reads if not _among(table, inputs))
    # Matillion drops its own views afterwards, and they would otherwise pass for outputs.
    kept |= {
        n
        for n, one in enumerate(statements)
        if one.drops and any(_among(t, needed) for t in one.writes or ())
    }
    sessions = {statements[number].statement.session for number in kept}
    chosen = [
        one.statement
        for number, one in enumerate(statements)
        if number in kept or (one.statement.session in sessions and _SETS.match(one.statement.sql))
    ]
    return [redact(sql, plan.reading.secrets) for sql in _in_their_schemas(chosen, plan.dialect)]


def _lasting(history: Sequence[PastStatement], dialect: str) -> list[PastStatement]:
    """Without what was rolled back. Sessions interleave, so the transactions themselves go too."""
    undone: set[int] = set()
    pending: dict[str, list[int]] = defaultdict(list)
    for number, one in enumerate(history):
        if control := _TRANSACTION.match(one.sql):
            earlier = pending.pop(one.session, [])
            undone |= {number, *(earlier if control["undoes"] else ())}
            if control["opens"]:
                pending[one.session] = earlier
        elif dialect in _COMMITS and _COMMITS[dialect].match(one.sql):
            pending.pop(one.session, None)
        elif one.session in pending:
            pending[one.session].append(number)
    return [one for number, one in enumerate(history) if number not in undone]


def _read(statement: PastStatement, dialect: str) -> _Read:
    def placed(table: TableName) -> TableName:
        return replace(table, schema=table.schema or (statement.place.schema if statement.place else ""))

    with suppress(Problem):
        if command := recognise(statement.sql, tokenize(statement.sql, dialect), dialect):
            return _Read(
                statement,
                [],
                [placed(command.name)] if command.name and command.action is Action.LOAD else [],
            )
        tree = parse(statement.sql, dialect)
        uses = [(placed(use.name), use.access) for use in table_uses(tree, dialect)]
        uses = [use for use in uses if not ScratchSchema.named(use[0].schema)]
        if tree.key != "command" and not statement.is_cut:
            reads, writes = (
                [t for t, access in uses if access is Access.READ],
                [t for t, access in uses if access.writes],
            )
            return _Read(statement, reads, writes, drops=tree.key == "drop")
    return _Read(statement, [], None)


def _among(table: TableName, tables: Sequence[TableName]) -> bool:
    return any(could_be_same(table, other) for other in tables)


def _in_their_schemas(statements: Sequence[PastStatement], dialect: str) -> Iterator[str]:
    place = None
    for one in statements:
        if one.place and one.place != place:
            yield f"USE SCHEMA {quote_table(place := one.place, dialect)}"
        yield without_comments(one.sql, tokenize(one.sql, dialect)).strip()
