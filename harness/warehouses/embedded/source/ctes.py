"""WITH clauses, and the renaming of a relation's columns that they share with aliases."""

from dataclasses import replace

from sqlglot import exp

from harness.model.problems import StepFailed, Unsupported
from harness.sql.types import model as t
from harness.sql.types.model import SNOWFLAKE, Family, Type
from harness.warehouses.embedded.source.casts import cast
from harness.warehouses.embedded.source.parsing import only
from harness.warehouses.embedded.source.scope import Relation, Scope
from harness.warehouses.embedded.source.values import refuses, stored

_MOST_RECURSIVE_ROWS = 1_000_000
_MOST_CTES = 1_500  # twice as many, each reading the last, overflow DuckDB's stack


def renamed(relation: Relation, names: list[str]) -> Relation:
    if len(names) > len(relation.fields):
        raise StepFailed(f"{len(names)} column names are given for {len(relation.fields)} columns")
    named = (replace(field, name=name) for field, name in zip(relation.fields, names, strict=False))
    return Relation(relation.sql, (*named, *relation.fields[len(names) :]))


def alias_of(node: exp.Expr, scope: Scope) -> tuple[str, list[str]]:
    """A relation's alias, and the names that it gives to the columns."""
    alias = node.args.get("alias")
    if alias is None:
        return "", []
    return scope.session.fold(alias.this) if alias.this else "", [
        scope.session.fold(name) for name in alias.columns
    ]


def with_clause(node: exp.Expr, scope: Scope) -> str:
    """Add the node's CTEs to a scope that has no columns yet, and give their SQL."""
    clause = node.args.get("with_")
    if clause is None:
        return ""
    only(clause, "expressions", "recursive")
    if len(clause.expressions) > _MOST_CTES:
        raise Unsupported(
            f"the embedded source runs up to {_MOST_CTES:,} components or CTEs in one statement"
        )
    recursive = False
    for cte in clause.expressions:
        (name, columns), sql_name = alias_of(cte, scope), scope.session.fresh("cte")
        key = scope.session.key(name)
        # Snowflake needs no RECURSIVE.
        if (clause.args.get("recursive") or scope.dialect is SNOWFLAKE) and _recurs(
            cte.this.unnest(), key, scope
        ):
            body, recursive = _recursion(cte.this.unnest(), key, columns, sql_name, scope), True
        else:
            body = renamed(scope.relation(cte.this), columns)
        scope.definitions.append(f"{sql_name} AS {body.sql}")
        scope.ctes[key] = Relation(sql_name, body.fields)
    return f"WITH {'RECURSIVE ' * recursive}{', '.join(scope.definitions)} "


def _recurs(body: exp.Expr, key: str, scope: Scope) -> bool:
    def reads_it(part: exp.Expr) -> bool:
        tables = (
            table
            for table in part.find_all(exp.Table)
            if not table.db and isinstance(table.this, exp.Identifier)
        )
        return any(scope.session.key(scope.session.fold(table.this)) == key for table in tables)

    return isinstance(body, exp.Union) and reads_it(body.expression) and not reads_it(body.this)


def _recursion(union: exp.Expr, key: str, columns: list[str], sql_name: str, scope: Scope) -> Relation:
    only(union, "this", "expression")
    first = renamed(scope.relation(union.this), columns)
    roomy = [
        (field.name, stored(value, _roomy(field.type)))
        for field, value in zip(first.fields, first.values, strict=True)
    ]
    anchor = scope.select(roomy, f"FROM {first.sql}")
    scope.ctes[key] = Relation(sql_name, anchor.fields)
    step = scope.relation(union.expression)
    if len(step.fields) != len(anchor.fields):
        raise StepFailed(f"the two parts of {key} have different numbers of columns")
    if any(
        later.type.scale > field.type.scale or field.type == t.NULL
        for later, field in zip(step.fields, anchor.fields, strict=True)
    ):
        raise Unsupported(
            f"the embedded source needs the first part of {key} to have the types of the second"
        )
    values = (
        cast(scope.session, value, field.type).sql
        for value, field in zip(step.values, anchor.fields, strict=True)
    )
    counter, refusal = (
        scope.session.new_sequence(),
        refuses(f"{key} recurs for over {_MOST_RECURSIVE_ROWS:,} rows"),
    )
    guard = f"CASE WHEN nextval('{counter}') > {_MOST_RECURSIVE_ROWS} THEN {refusal} ELSE true END"
    return Relation(
        f"({anchor.sql} UNION ALL SELECT {', '.join(values)} FROM {step.sql} WHERE {guard})", anchor.fields
    )


def _roomy(type_: Type) -> Type:
    if type_.family is Family.DECIMAL:
        return t.decimal(t.MAX_DIGITS, type_.scale)
    return t.TEXT if type_.family is Family.TEXT else type_
