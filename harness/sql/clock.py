"""Replacing every call of the clock by one instant. No engine lets a session set its own time."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from sqlglot.tokenizer_core import Token

from harness.model.problems import Unsupported
from harness.sql.parse import Edit, closing_parenthesis, word

_DATE = "CAST('{local:%Y-%m-%d}' AS DATE)"
_TIME = "CAST('{local:%H:%M:%S}' AS TIME)"


def _instant(type_name: str) -> str:
    return "CAST('{utc:%Y-%m-%d %H:%M:%S}+00:00' AS " + type_name + ")"


def _wall_clock(type_name: str) -> str:
    return "CAST('{local:%Y-%m-%d %H:%M:%S}' AS " + type_name + ")"


# A name that ends in "(" reads the clock only when it is called.
_CLOCKS: dict[str, dict[str, str]] = {
    # From numbers, since text would be read in the session's input formats.
    "snowflake": {
        **dict.fromkeys(
            ["CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "GETDATE(", "SYSTIMESTAMP("],
            "CAST(TO_TIMESTAMP_LTZ({seconds}) AS TIMESTAMP_LTZ)",
        ),
        "SYSDATE(": "CAST(TO_TIMESTAMP_NTZ({seconds}) AS TIMESTAMP_NTZ)",
        "CURRENT_DATE": "DATE_FROM_PARTS({local.year}, {local.month}, {local.day})",
        **dict.fromkeys(
            ["CURRENT_TIME", "LOCALTIME"], "TIME_FROM_PARTS({local.hour}, {local.minute}, {local.second})"
        ),
    },
    "redshift": {
        **dict.fromkeys(["CURRENT_TIMESTAMP", "NOW("], _instant("TIMESTAMPTZ")),
        **dict.fromkeys(["SYSDATE", "GETDATE(", "LOCALTIMESTAMP"], _wall_clock("TIMESTAMP")),
        "CURRENT_DATE": _DATE,
        "CURRENT_TIME": _TIME,
        "LOCALTIME": _TIME,
    },
    "bigquery": {
        "CURRENT_TIMESTAMP": _instant("TIMESTAMP"),
        "CURRENT_DATETIME": _wall_clock("DATETIME"),
        "CURRENT_DATE": _DATE,
        "CURRENT_TIME": _TIME,
    },
    "databricks": {
        **dict.fromkeys(["CURRENT_TIMESTAMP", "NOW(", "GETDATE("], _instant("TIMESTAMP")),
        # Spark works these out in the session's zone, which a conversion may change as it runs.
        **dict.fromkeys(["CURRENT_DATE", "CURDATE("], f"CAST({_instant('TIMESTAMP')} AS DATE)"),
        "LOCALTIMESTAMP": f"CAST({_instant('TIMESTAMP')} AS TIMESTAMP_NTZ)",
        "UNIX_TIMESTAMP(": f"unix_seconds({_instant('TIMESTAMP')})",
    },
}


def pin_clock(sql: str, tokens: list[Token], dialect: str, clock: datetime, zone: str) -> Iterator[Edit]:
    """The clock is pinned to a whole second, so a precision argument changes nothing."""
    clocks = _CLOCKS[dialect]
    words = [*map(word, tokens), ""]
    for index, token in enumerate(tokens):
        called = words[index + 1] == "("
        template = clocks.get(words[index]) or (clocks.get(words[index] + "(") if called else None)
        if not template or words[index - 1] == "." or (words[index - 1] == "AS" and not called):
            continue
        last = closing_parenthesis(tokens, index + 1) if called else index
        has_argument = last > index + 2
        if has_argument and words[index] == "UNIX_TIMESTAMP":
            continue
        if has_argument and dialect == "bigquery":
            zone_argument = sql[tokens[index + 2].start : tokens[last].start]
            template = f"{words[index].removeprefix('CURRENT_')}({_instant('TIMESTAMP')}, {{argument}})"
        else:
            zone_argument = ""
        utc, local, seconds = clock.astimezone(UTC), _in_zone(clock, zone), int(clock.timestamp())
        text = template.format(utc=utc, local=local, seconds=seconds, argument=zone_argument)
        yield Edit(token.start, tokens[last].end + 1, text)


def _in_zone(clock: datetime, zone: str) -> datetime:
    try:
        return clock.astimezone(ZoneInfo(zone))
    except (KeyError, ValueError):
        raise Unsupported(f"the clock cannot be pinned in the time zone '{zone}'") from None
