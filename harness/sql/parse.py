"""Reading SQL text, and editing it in place so that the rest stays as its author wrote it."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from harness.model.names import TableName
from harness.model.problems import Unsupported

# sqlglot logs a statement that it does not know, secrets and all. We report those ourselves.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

STREAM = "stream"  # in the `meta` of a tree that stands for CREATE STREAM
NAME = r"""(?:"[^"]+"|`[^`]+`|[\w$#]|\.)+"""
# Clauses that name no table and that sqlglot cannot read. They are blanked, so offsets still hold.
_UNREADABLE = re.compile(
    r"(?i)(?:(?<=\bMERGE)|(?<=\bINSERT))\s+WITH\s+SCHEMA\s+EVOLUTION\b"
    r"""|(?<=\s)REPLACE\s+USING\s*\([^()'"`/-]*\)|(?<=\s)DEEP(?=\s+CLONE\b)"""
    r"|(?<=\s)(?:DISTKEY|SORTKEY)(?=\s*[,)]|\s+(?:NOT|NULL|ENCODE|PRIMARY|DISTKEY|SORTKEY)\b)"
    r"|(?<=\s)REMOVE\s+DUPLICATES\s*;?\s*$"
)
_LISTS_COLUMNS = re.compile(rf"(?i)\bTABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?{NAME}\s*\(")
# Statements that sqlglot does not know, and ones that it does with the same names at the same offsets.
_READ_AS = [
    (re.compile(pattern.replace(" ", r"\s"), re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"(ALTER +TABLE +{NAME} +)APPEND( +)FROM( +{NAME})[\w ]*", r"\1SWAP  \2WITH\3"),
        (
            rf"(ALTER +TABLE +(?:IF +EXISTS +)?{NAME}) +(?:DROP|ALTER|CHANGE|MODIFY|UNSET|CLUSTER)\b[^;]*",
            r"\1 ADD x INT",
        ),
        (
            rf"(CREATE +(?:OR +REPLACE +)?)STREAM( +(?:IF +NOT +EXISTS +)?{NAME} +)ON( +)TABLE( +{NAME})"
            r"(?: +\w+ *= *(?:\w+|'[^']*'))*",
            r"\1TABLE \2  \3LIKE \4",
        ),
        (rf"(CREATE[\w ]*? TABLE +(?:IF +NOT +EXISTS +)?{NAME} +)SHALLOW( +CLONE +{NAME})", r"\1       \2"),
        (rf"(DROP +)STREAM( +(?:IF +EXISTS +)?{NAME})", r"\1TABLE \2"),
        (r"SET +TIME +ZONE +(?:'[^']*'|LOCAL)|(?:UNSET|RESET)\b[\w ,.()`]*", "SET x = 1"),
        (r"DROP +TEMP(?:ORARY)? +VAR(?:IABLE)? +[\w .`]+", "SET x = 1"),
        (r"START +TRANSACTION[\w ,]*", "BEGIN"),
        (r"ABORT(?: +WORK| +TRANSACTION)?", "ROLLBACK"),
    )
]
_LITERALS = {TokenType.STRING, TokenType.RAW_STRING, TokenType.HEREDOC_STRING, TokenType.IDENTIFIER}
_AFTER_BEGIN_OF_TRANSACTION = {";", "", "TRANSACTION", "WORK", "NAME", "ISOLATION", "READ"}
_AFTER_END_OF_INNER_BLOCK = {"IF", "FOR", "LOOP", "WHILE", "REPEAT"}


class Edit(NamedTuple):
    start: int
    end: int  # exclusive
    text: str


@dataclass(frozen=True)
class Piece:
    """One statement of a script, and the line of the script on which it starts."""

    sql: str
    line: int


@lru_cache(maxsize=4)  # Each stage that a statement passes asks for its tokens.
def tokenize(sql: str, dialect: str) -> list[Token]:
    try:
        return sqlglot.tokenize(sql, dialect)
    except TokenError:
        raise Unsupported("the SQL cannot be read: a quote or a comment is never closed") from None


def word(token: Token) -> str:
    """A keyword, bare name or symbol in upper case. Text and quoted names are never words."""
    return "'" if token.token_type in _LITERALS else token.text.upper()


def parse(sql: str, dialect: str) -> exp.Expr:
    """One statement's tree, for analysis. Its identifiers carry their offsets in `sql`."""
    try:
        trees = sqlglot.parse(_UNREADABLE.sub(_blanked, sql), dialect)
    except ParseError as error:
        if another := _read_as_another(sql, dialect):
            return another
        raise Unsupported(_describe(error, dialect)) from None
    except TokenError:
        raise Unsupported("the SQL cannot be read: a quote or a comment is never closed") from None
    except RecursionError:
        raise Unsupported("the SQL is nested too deeply to be read") from None
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(statements) != 1:
        raise Unsupported(f"one SQL statement was expected, and there are {len(statements)}")
    tree = statements[0]
    is_unknown = isinstance(tree, exp.Command | exp.Alias | exp.Column | exp.Aliases | exp.Anonymous)
    return (_read_as_another(sql, dialect) or tree) if is_unknown else tree


def without_comments(sql: str, tokens: list[Token]) -> str:
    """Comments are blanked, so offsets still hold. Those at the end go, with the semicolon."""
    parts, position = [], 0
    for token in tokens:
        start = max(token.start, position)
        gap = sql[position:start]
        is_comment = gap.lstrip().startswith(("--", "/*", "//", "#"))
        parts += [" " * len(gap) if is_comment else gap, sql[start : token.end + 1]]
        position = max(position, token.end + 1)
    return "".join(parts).rstrip("; \t\r\n")


def _blanked(clause: re.Match[str]) -> str:
    text = clause[0].upper()
    if text.startswith("REMOVE"):
        return " WHEN MATCHED THEN DELETE" if "MERGE" in clause.string.upper() else clause[0]
    is_a_name = text.endswith("KEY") and not _LISTS_COLUMNS.search(clause.string)
    return clause[0] if is_a_name else re.sub(r"\S", " ", text)


def _read_as_another(sql: str, dialect: str) -> exp.Expr | None:
    tokens = tokenize(sql, dialect)
    start, text = tokens[0].start, without_comments(sql, tokens)
    for pattern, replacement in _READ_AS:
        if found := pattern.fullmatch(text, start):
            tree = parse(" " * start + found.expand(replacement), dialect)
            if isinstance(tree, exp.Create):
                tree.meta[STREAM] = True
            return tree
    return None


def _describe(error: ParseError, dialect: str) -> str:
    first = error.errors[0] if error.errors else {}
    place = f" at '{first['highlight']}' (line {first['line']} of the statement)" if first.get("line") else ""
    return f"the SQL cannot be read as {dialect.title()} SQL{place}"


def split(script: str, dialect: str) -> list[Piece]:
    """Cut at each `;` that is outside strings, comments and BEGIN … END blocks."""
    tokens = tokenize(script, dialect)
    words = [*map(word, tokens), ""]
    pieces: list[Piece] = []
    start: int | None = None
    depth = counted_to = first = 0
    line = 1
    for index, token in enumerate([*tokens, None]):
        if token is None or (token.token_type is TokenType.SEMICOLON and not depth):
            if start is not None:
                line += script.count("\n", counted_to, start)
                counted_to = start
                pieces.append(Piece(script[start : token.start if token else None].rstrip(), line))
            start = None
            continue
        if start is None:
            start, first = token.start, index
        depth += _block_step(words, index, depth, first)
    return pieces


def _block_step(words: list[str], index: int, depth: int, first: int) -> int:
    current, following = words[index], words[index + 1]
    if current == "BEGIN" and (depth or _may_open_block(words, index, first)):
        return following not in _AFTER_BEGIN_OF_TRANSACTION
    if current == "CASE" and depth:
        return words[index - 1] != "END"
    return -(current == "END" and depth > 0 and following not in _AFTER_END_OF_INNER_BLOCK)


def _may_open_block(words: list[str], index: int, first: int) -> bool:
    """At a statement's start, after its label, or as a procedure's body."""
    is_labelled = index == first + 2 and words[index - 1] == ":"
    return (
        index == first
        or is_labelled
        or (words[index - 1] == "AS" and "PROCEDURE" in words[first : first + 4])
    )


def closing_parenthesis(tokens: list[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(tokens)):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(tokens[index].token_type, 0)
        if not depth:
            return index
    raise Unsupported("the SQL cannot be read: a parenthesis is never closed")


def splice(sql: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(set(edits)):
        parts += [sql[position : edit.start], edit.text]
        position = edit.end
    return "".join([*parts, sql[position:]])


def quote(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


def quote_table(table: TableName, dialect: str) -> str:
    return ".".join(quote(part, dialect) for part in table.parts)


def literal(text: str, dialect: str) -> str:
    return exp.Literal.string(text).sql(dialect)


def fold(name: str, dialect: str, quoted: bool = False) -> str:
    """A table's or schema's name as the engine stores it."""
    if dialect == "snowflake":
        return name if quoted else name.upper()
    return name if dialect == "bigquery" else name.lower()
