"""Options that several commands take. Those that pytest has too mean the same there."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

from harness.model.durations import duration_option


def add_pipelines(parser: ArgumentParser, summary: str = "a name or a glob; repeats (default: all)") -> None:
    parser.add_argument("--pipeline", action="append", default=[], metavar="NAME", help=summary)


def add_environment(parser: ArgumentParser, summary: str = "an environment of configs/harness.yaml") -> None:
    parser.add_argument("--env", default="", metavar="NAME", help=summary)


def add_variables(parser: ArgumentParser, summary: str = "set a Matillion variable; repeats") -> None:
    parser.add_argument("--var", action="append", default=[], metavar="NAME=VALUE", help=summary)


def add_dialect(parser: ArgumentParser, dialects: Iterable[str]) -> None:
    parser.add_argument("--dialect", choices=dialects, help="for exports that do not name their warehouse")


def add_evidence(parser: ArgumentParser, summary: str = "the folder of records") -> None:
    parser.add_argument("--evidence", type=Path, metavar="DIR", help=f"{summary} (default: evidence)")


def add_time_limit(parser: ArgumentParser, summary: str) -> None:
    parser.add_argument("--time-limit", type=duration_option, metavar="20min", help=summary)
