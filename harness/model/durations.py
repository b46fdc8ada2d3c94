"""Lengths of time, as people type them."""

import re
from argparse import ArgumentTypeError
from datetime import timedelta

from harness.model.rules import SECONDS

_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) *(d|h|min|m|s)")
_LONGEST = timedelta(days=7)


def parse_duration(typed: object) -> timedelta:
    found = _DURATION.fullmatch(str(typed).strip().lower())
    if not found:
        raise ValueError(f"'{typed}' is not a length of time, such as 90s, 20min or 2h")
    length = timedelta(seconds=float(found[1]) * int(SECONDS["min" if found[2] == "m" else found[2]]))
    if length > _LONGEST:
        raise ValueError(f"'{typed}' is longer than {_LONGEST.days} days")
    return length


def duration_option(typed: str) -> timedelta:
    try:
        return parse_duration(typed)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
