"""The pytest plugin. It declares options, and loads the rest only in a project that has configs/."""

from __future__ import annotations

from pathlib import Path

import pytest


class Pipelines:
    """Stands, in a test module, for the tests of every selected pipeline."""


def pipelines() -> Pipelines:
    """`test_pipelines = pipelines()` gives a test for each output and each check, and one for the verdict."""
    return Pipelines()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "Matillion to Databricks")
    group.addoption(
        "--pipeline",
        action="append",
        default=[],
        metavar="NAME",
        help="certify this pipeline; repeats, and takes globs (default: all of configs/pipelines)",
    )
    group.addoption("--env", default="", metavar="NAME", help="an environment of configs/harness.yaml")
    group.addoption(
        "--var", action="append", default=[], metavar="NAME=VALUE", help="set a Matillion variable; repeats"
    )
    group.addoption("--probe", action="store_true", help="also give both sides input that breaks each check")
    group.addoption("--stress", action="store_true", help="also run both sides on generated edge cases")
    group.addoption(
        "--data-docs", action="store_true", help="build Great Expectations' Data Docs for the run"
    )
    group.addoption("--time-limit", type=_duration, metavar="20min", help="for each pipeline (default: none)")
    group.addoption("--evidence", metavar="DIR", help="where records and reports go (default: evidence)")


def _duration(typed: str) -> object:
    from harness.model.durations import duration_option

    return duration_option(typed)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "pipeline(name): the test looks at this pipeline's outputs")
    if root := _project_root(config):
        from harness.plugin.hooks import register

        register(config, root)
    elif config.getoption("pipeline"):
        raise pytest.UsageError(
            "--pipeline needs a configs/ folder, here or above. `harness init` writes one."
        )


def _project_root(config: pytest.Config) -> Path | None:
    here = config.invocation_params.dir
    starts = [*((here / argument.partition("::")[0]).resolve() for argument in config.args), here]
    folders = (folder for start in starts for folder in (start, *start.parents))
    ours = ("configs/pipelines", "configs/harness.yaml", "configs/harness.yml")
    return next((folder for folder in folders if any((folder / part).exists() for part in ours)), None)


@pytest.hookimpl(trylast=True)
def pytest_pycollect_makeitem(obj: object) -> None:
    if isinstance(obj, Pipelines):
        raise pytest.Collector.CollectError(
            "There is no configs/ folder, here or above. `harness init` writes one."
        )
