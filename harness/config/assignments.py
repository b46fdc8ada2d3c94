"""Variables as they are typed on a command line."""

from collections.abc import Iterable

from harness.model.problems import Problem


def parse_assignments(typed: Iterable[str], option: str = "--var") -> dict[str, str]:
    values = {}
    for assignment in typed:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise Problem(f"{option} takes NAME=VALUE, and was given '{assignment}'.")
        values[name.strip()] = value
    return values
