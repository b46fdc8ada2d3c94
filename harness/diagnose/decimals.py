"""Whether a float is computed from exact numbers that may themselves differ between the sides."""

from collections.abc import Iterator
from functools import cache

from sqlglot import exp

from harness.diagnose.trail import Step, Trail
from harness.model.columns import Kind
from harness.model.problems import Location, Problem
from harness.sql.lineage import Field, Version

_GIVES_FLOAT = (
    exp.Sqrt,
    exp.Ln,
    exp.Log,
    exp.Exp,
    exp.Pow,
    exp.ToDouble,
    exp.Corr,
    exp.Stddev,
    exp.StddevPop,
)
_QUOTIENTS = (exp.Div, exp.Avg)
_SETS_DIGITS = (*_QUOTIENTS, exp.Round, exp.Trunc, exp.Floor, exp.Ceil, exp.Cast, exp.Add, exp.Sub, exp.Mul)


def rests_on_other_decimals(ours: Trail, name: str, theirs: Trail, their_name: str) -> bool:
    """Each engine gives an exact quotient its own scale. Other exact steps differ only if reworded."""
    own, other = list(_exact_parts(ours, name)), list(_exact_parts(theirs, their_name))
    if ours.program.dialect != "bigquery" and any(isinstance(node, _QUOTIENTS) for node in own):
        return True
    return set(map(_outline, own)) != set(map(_outline, other))


def _outline(node: exp.Expr) -> tuple[str, ...]:
    parts = [*node.iter_expressions(), *(node.to.expressions if isinstance(node, exp.Cast) else ())]
    return node.key, *(part.name for part in parts if isinstance(part, exp.Literal | exp.DataTypeParam))


def _exact_parts(trail: Trail, name: str) -> Iterator[exp.Expr]:
    @cache
    def is_float(field: Field) -> bool:
        if field.expression and _has_float(field.expression):
            return True
        if isinstance(field.relation, Version) and trail.input_of(field) is not None:
            return _is_stored_as_float(trail, field.relation, field.name)
        return False

    def is_exact(step: Step, node: exp.Expr) -> bool:
        fields = trail.behind(step.select.fields_in(node)) if step.select else ()
        return bool(fields) and not _has_float(node) and not any(map(is_float, fields))

    for step in trail.steps_behind([trail.column(name)]):
        parts = (part for node in step.nodes for part in node.find_all(*_SETS_DIGITS))
        yield from (part for part in parts if is_exact(step, part))


def _has_float(node: exp.Expr) -> bool:
    return any(
        isinstance(part, _GIVES_FLOAT)
        or (isinstance(part, exp.DataType) and part.is_type("float", "double"))
        or (isinstance(part, exp.Literal) and part.is_number and "e" in part.name.lower())
        for part in node.walk()
    )


def _is_stored_as_float(trail: Trail, table: Version, name: str) -> bool:
    """One whose type cannot be had may be."""
    try:
        columns = trail.program.session.columns(table.table, Location()) or ()
    except Problem:
        return True
    return next(
        (one.type.kind is Kind.FLOAT for one in columns if one.name.casefold() == name.casefold()), True
    )
