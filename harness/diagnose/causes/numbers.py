"""Causes in arithmetic, rounding and the types of numbers."""

import re

from sqlglot import exp

from harness.diagnose.causes.rule import ONE_NULL, Clue, Proof, Rule

_SLACK = "1.000001"  # for a unit that is a binary float
ROUNDED = f"ps <> pt AND abs(a - b) <= unit / 2 * {_SLACK}"
SHORTER = "ps <> pt AND abs(a - b) < unit"
CUT = f"{SHORTER} AND (abs(a) < abs(b)) = (ps < pt)"
LAST_DIGIT = f"abs(a - b) <= pow(10, -greatest(ps, pt)) * {_SLACK}"
_RELATIVE = "abs(x - y) / greatest(abs(x), abs(y))"
FLOATS_NEAR = f"ks = 'float' AND kt = 'float' AND {_RELATIVE} < 1e-8"
_INTEGER_LIMITS = {"TINYINT": 2**7, "SMALLINT": 2**15, "INT": 2**31, "BIGINT": 2**63}
_DIVISIONS = r"/|DIV0|DIV0NULL|SAFE_DIVIDE"
_TO_NUMBER = r"(TRY_)?TO_(NUMBER|DECIMAL|NUMERIC)"


def _type(clue: Clue) -> exp.DataType:
    """What the conversion casts to."""
    node = clue.theirs.node
    return node.to if isinstance(node, exp.Cast) else exp.DataType.build("unknown")


def _is_integer(clue: Clue) -> bool:
    return _type(clue).is_type(*exp.DataType.INTEGER_TYPES) or clue.theirs.says(r"'\w*(int|long)\w*'\s*\)$")


def _limit(clue: Clue) -> int:
    type_ = _type(clue)
    if not type_.is_type("decimal"):
        return _INTEGER_LIMITS.get(type_.this.name, 0)
    precision, *scale = [int(size.name) for size in type_.expressions] or [10]
    return int(10 ** (precision - sum(scale)))


def _cast(clue: Clue, type_: str, value: str = "") -> str:
    function = "TRY_CAST" if isinstance(clue.theirs.node, exp.TryCast) else "CAST"
    return f"{function}({value or clue.theirs.args[0]} AS {type_})"


def _rounded_to_integer(clue: Clue) -> str:
    if clue.theirs.name == "CAST":
        return _cast(clue, "BIGINT", f"round({clue.theirs.args[0]})")
    return f"{clue.theirs.name.lower()}({', '.join(clue.theirs.args[:2])}, 'decimal(38,0)')"


def _widened(clue: Clue) -> str:
    if clue.theirs.name == "CAST":
        sizes = _type(clue).expressions
        return _cast(clue, f"DECIMAL(38, {sizes[1].name if len(sizes) > 1 else 0})")
    return clue.theirs.with_argument(0, "CAST({} AS DECIMAL(38, 0))")


def _scaled(clue: Clue) -> str:
    """Redshift drops the digits that it has no room for, and the others round."""
    theirs, places = clue.theirs, clue.facts.places
    quotient = (
        f"sum({theirs.args[0]}) / count({theirs.args[0]})" if theirs.name in ("AVG", "MEAN") else theirs.text
    )
    if clue.dialect == "redshift":
        return f"CAST(sign({quotient}) AS INT) * floor(abs({quotient}), {places})"
    return f"round({quotient}, {places})"


def _whole_quotient(clue: Clue) -> str:
    one, *other = clue.theirs.args
    return f"{one} DIV {other[0]}" if other else f"sum({one}) DIV count({one})"


def _guarded(clue: Clue) -> str:
    one, other = clue.theirs.args[:2]
    if clue.ours.name.startswith("DIV0"):
        is_zero = f"{other} = 0" if clue.ours.name == "DIV0" else f"coalesce({other}, 0) = 0"
        return f"if({is_zero}, 0, {one} / {other})"
    if clue.ours.name == "IEEE_DIVIDE":
        return f"if({other} = 0, sign({one}) * double('inf'), {one} / {other})"
    return f"try_divide({one}, {other})" if clue.ours.name == "SAFE_DIVIDE" else f"{one} / {other}"


RULES = (
    Rule(
        "divide-by-zero",
        "The two sides answer a zero divisor differently.",
        f"{_DIVISIONS}|IEEE_DIVIDE|MOD|%",
        "/|TRY_DIVIDE|MOD|%|TRY_MOD|DIV",
        f"{ONE_NULL} AND (coalesce(x, y) = 0 OR NOT isfinite(coalesce(x, y)))",
        _guarded,
        error=r"_BY_ZERO|[Dd]ivi\w+ by zero",
    ),
    Rule(
        "overflow",
        "The value fits the original's type, and not the narrower one that Databricks gives that name.",
        f"CAST|{_TO_NUMBER}",
        "CAST",
        lambda clue: f"t IS NULL AND abs(x) >= {_limit(clue)}",
        _widened,
        when=_limit,
        error="CAST_OVERFLOW|NUMERIC_VALUE_OUT_OF_RANGE",
        fix_is_proof=False,
    ),
    Rule(
        "overflow",
        "The result fits {source}'s integers, and not the 32 or 64 bits that Databricks computes in.",
        r"\*|\+|SUM|ABS",
        r"\*|\+|(TRY_)?SUM|TRY_(ADD|MULTIPLY|SUBTRACT)|ABS",
        "abs(x) >= pow(2, 31) AND (t IS NULL OR (s::HUGEINT - t::HUGEINT) % 4294967296 = 0)",
        _widened,
        error="ARITHMETIC_OVERFLOW",
        fix_is_proof=False,
    ),
    Rule(
        "float-precision",
        "FLOAT and REAL hold 32 bits in Databricks, which is about seven digits.",
        "ALL",
        "CAST",
        f"{_RELATIVE} < 1e-6",
        lambda clue: _cast(clue, "DOUBLE"),
        when=lambda clue: _type(clue).is_type("float"),
    ),
    Rule(
        "float-precision",
        "A number written with a decimal point is a float in {source}, and an exact decimal in Databricks.",
        "ALL",
        fix=lambda clue: re.sub(
            r"'[^']*'|\b(\d+\.\d+)\b", lambda one: one[0] + "D" * bool(one[1]), clue.theirs.text
        ),
        proof=Proof.FIX,
        dialects="bigquery",
    ),
    Rule(
        "float-order",
        "Floats were added up in another order, which changes only the last digits.",
        r"SUM|AVG|STDDEV\w*|VAR\w*|COVAR\w*|CORR",
        test=FLOATS_NEAR,
        fix=lambda clue: "",
        advice="tolerance",
    ),
    Rule(
        "cast-truncation",
        "{source} rounds when it casts to an integer, and Databricks drops the fraction.",
        f"CAST|ROUND|{_TO_NUMBER}",
        r"CAST|(TRY_)?VARIANT_GET",
        "ps = 0 AND pt = 0 AND abs(a) - abs(b) = 1",
        _rounded_to_integer,
        when=lambda clue: _is_integer(clue) and not isinstance(clue.theirs.node.this, exp.Round),
    ),
    Rule(
        "cast-truncation",
        "The original rounds, and the conversion cuts the digits off.",
        "ROUND|CAST",
        "FLOOR|TRUNC",
        f"{LAST_DIGIT} AND b < a",
        lambda clue: f"round({', '.join(clue.theirs.args)})",
    ),
    Rule(
        "integer-division",
        "{source} divides integers without a remainder, and Databricks keeps the fraction.",
        "/|AVG",
        "/|AVG|MEAN",
        f"ps = 0 AND {CUT}",
        _whole_quotient,
        dialects="redshift",
    ),
    Rule(
        "integer-division",
        "The original divides without a remainder, and the conversion keeps or floors the fraction.",
        "DIV",
        "/",
        "ps = 0 AND abs(a - b) <= 1",
        _whole_quotient,
    ),
    Rule(
        "integer-division",
        "DIV drops the fraction that the original keeps.",
        f"{_DIVISIONS}|AVG",
        "DIV",
        f"pt = 0 AND {CUT}",
        "{0} / {1}",
    ),
    Rule(
        "rounding",
        "The conversion rounds halves to the even digit, and the original away from zero.",
        "ROUND",
        "BROUND|RINT",
        LAST_DIGIT,
        lambda clue: f"round({', '.join(clue.theirs.args)})",
    ),
    Rule(
        "rounding",
        "The two sides round a value at or near a half in opposite directions.",
        "ROUND",
        "ROUND",
        f"ps = pt AND {LAST_DIGIT}",
        lambda clue: (
            f"bround({', '.join(clue.theirs.args)})"
            if clue.ours.says("EVEN") or len(clue.theirs.args) == 1
            else "round(({0}) * 1e{1}) / 1e{1}".format(*clue.theirs.args)
        ),
    ),
    Rule(
        "rounding",
        "The two sides round to different numbers of decimals.",
        "ROUND",
        "ROUND",
        f"ps <> pt AND abs(a - b) <= unit * {_SLACK}",
        lambda clue: f"round({clue.theirs.args[0]}, {[*clue.ours.args, 0][1]})",
        when=lambda clue: clue.ours.args[1:2] != clue.theirs.args[1:2],
    ),
    Rule(
        "rounding",
        "The original rounds the value, and the conversion keeps more of it.",
        f"ROUND|{_TO_NUMBER}",
        test=f"ps < pt AND {ROUNDED}",
        fix="round({this}, {places})",
    ),
    Rule(
        "decimal-scale",
        "DECIMAL with no scale has no decimals in Databricks, and the original's type keeps them.",
        f"CAST|{_TO_NUMBER}",
        "CAST",
        f"pt < ps AND {ROUNDED}",
        lambda clue: _cast(clue, f"DECIMAL(38, {9 if clue.dialect == 'bigquery' else clue.facts.places})"),
        when=lambda clue: _type(clue).is_type("decimal") and not _type(clue).expressions,
    ),
    Rule(
        "decimal-scale",
        "{source} and Databricks give this result different numbers of decimals.",
        rf"{_DIVISIONS}|AVG|\*|MEDIAN|RATIO_TO_REPORT|PERCENTILE_CONT",
        r"/|TRY_DIVIDE|AVG|MEAN|\*|MEDIAN|PERCENTILE\w*",
        f"{SHORTER} AND NOT (least(ps, pt) > 9 AND 'float' IN (ks, kt) AND {_RELATIVE} < 1e-15)",
        _scaled,
        when=lambda clue: (
            clue.ours.node.find_ancestor(exp.Round) or not clue.theirs.node.find_ancestor(exp.Round)
        ),
    ),
    Rule(
        "decimal-scale",
        "The two sides cast to types with different numbers of decimals.",
        "CAST",
        "CAST",
        SHORTER,
        when=lambda clue: _type(clue).is_type("decimal"),
    ),
    Rule(
        "float-precision",
        "The values agree as far as a 32-bit float holds them, which is about seven digits.",
        test=f"'float' IN (ks, kt) AND {_RELATIVE} >= 1e-9 AND x::FLOAT = y::FLOAT "
        "AND least(ps, pt) NOT BETWEEN 1 AND 4",
        proof=Proof.PATTERN,
        advice="Use DOUBLE in the conversion where it has FLOAT or REAL.",
    ),
    Rule(
        "float-order",
        "Only the last digits of floats differ, as when they are added up in another order.",
        test=f"ks = 'float' AND kt = 'float' AND {_RELATIVE} < 1e-9",
        proof=Proof.PATTERN,
        advice="tolerance",
    ),
    Rule(
        "float-precision",
        "One side computes in binary floats and the other in exact decimals, so the last digits differ.",
        test=f"(ks = 'float') <> (kt = 'float') AND {_RELATIVE} < 1e-13",
        proof=Proof.PATTERN,
        advice="Cast the operands to the type that the original computes in.",
    ),
    Rule(
        "decimal-scale",
        "One side keeps fewer decimals than the other.",
        test=f"least(ps, pt) >= 4 AND {SHORTER}",
        fix="round({this}, {places})",
        proof=Proof.PATTERN,
    ),
    Rule(
        "rounding",
        "The original's values are the conversion's, rounded.",
        test=f"ps < pt AND {ROUNDED}",
        fix="round({this}, {places})",
        proof=Proof.PATTERN,
    ),
    Rule(
        "rounding",
        "The conversion's values are the original's, rounded.",
        test=f"pt < ps AND {ROUNDED}",
        proof=Proof.PATTERN,
        advice="Keep {places} decimals in the conversion's types and calls of round.",
    ),
    Rule(
        "cast-truncation",
        "One side's values are the other's with the last digits cut off.",
        test=CUT,
        proof=Proof.PATTERN,
        advice="Look for a cast, floor or DIV that only one side has.",
    ),
    Rule(
        "rounding",
        "The values differ by one in their last decimal.",
        test=f"ps = pt AND ps > 1 AND cells > 2 AND {LAST_DIGIT}",
        proof=Proof.PATTERN,
        advice="Round at the same step as the original, in the same way.",
    ),
    Rule(
        "decimal-scale",
        "One side's values are the other's with the decimal point moved.",
        test="ks <> 'text' AND x <> y AND abs(log10(y / x) - round(log10(y / x))) < 1e-12 "
        "AND (cells > 2 OR length(trim(replace(s, '.', ''), '-0')) > 2)",
        proof=Proof.PATTERN,
        advice="Look for a factor such as 100 that only one side applies.",
    ),
    Rule(
        "decimal-scale",
        "The numbers are equal, and are written with different numbers of decimals.",
        test=r"a = b AND regexp_full_match(s || t, '[-\d.]+') AND contains(s || t, '.') AND t <> s || '.0'",
        proof=Proof.PATTERN,
        advice="Cast the number to the original's scale before it becomes text.",
    ),
)
