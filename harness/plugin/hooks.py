"""Collects the pipelines, runs each before its first test, and sums up."""

from __future__ import annotations

import secrets
import shutil
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.model.interrupts import terminated_like_ctrl_c
from harness.model.problems import Problem, did_you_mean, shown
from harness.plugin import Pipelines
from harness.plugin.items import Pipeline
from harness.plugin.listing import Listing

if TYPE_CHECKING:
    from harness.config.project import Configuration
    from harness.model.record import RunRecord
    from harness.plugin.frames import Outputs
    from harness.plugin.runs import Runs

_SHARED = "harness_shared_folder"


def register(config: pytest.Config, root: Path) -> None:
    hooks = Hooks(config, root)
    config.pluginmanager.register(hooks, "harness-pipelines")
    if config.getoption("pipeline"):
        hooks.selected  # noqa: B018  An unknown name is refused before any worker starts.


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise pytest.UsageError(str(problem)) from None


def _pipeline_of(item: pytest.Item) -> str | None:
    marker = item.get_closest_marker("pipeline")
    return str(marker.args[0]) if marker and marker.args else None


class Hooks:
    def __init__(self, config: pytest.Config, root: Path) -> None:
        self._config, self._root = config, root
        self._worker: dict[str, Any] = getattr(config, "workerinput", {})
        self._tests: dict[str, list[str]] = {}
        own = Path(tempfile.gettempdir(), f"harness-{secrets.token_hex(8)}")
        self._shared = Path(self._worker.get(_SHARED, own))

    @cached_property
    def configuration(self) -> Configuration:
        from harness.config.project import Configuration

        return Configuration(self._root, self._config.getoption("env"))

    @cached_property
    def selected(self) -> list[str]:
        with _as_usage_error():
            self._variables  # noqa: B018
            return self.configuration.select(self._config.getoption("pipeline"))

    @cached_property
    def _variables(self) -> dict[str, str]:
        from harness.config.assignments import parse_assignments

        return parse_assignments(self._config.getoption("var"))

    @cached_property
    def runs(self) -> Runs:
        from harness.certify.planning.planner import Planner
        from harness.evidence.store import DEFAULT_FOLDER
        from harness.plugin.runs import Runs

        chosen = self._config.getoption("evidence")
        evidence = self._config.invocation_params.dir / chosen if chosen else self._root / DEFAULT_FOLDER
        self._shared.mkdir(mode=0o700, exist_ok=True)
        planner = Planner(self.configuration, self._variables)
        planner.probe_all = self._config.getoption("probe")
        planner.stress = self._config.getoption("stress")
        return Runs(planner, evidence, self._shared, self._config.getoption("time_limit"))

    # Collection

    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, obj: object
    ) -> list[pytest.Collector] | None:
        if not isinstance(obj, Pipelines):
            return None
        if not self._worker and not self._config.getoption("collectonly"):
            self._start_spark()
        try:
            listing = Listing(self._config)
            self._tests = {name: self._tests_of(name, listing) for name in self.selected}
            listing.save()
        except pytest.UsageError as error:
            raise collector.CollectError(str(error)) from None
        return [
            Pipeline.from_parent(collector, name=name, tests=tests, run=self._record_of)
            for name, tests in self._tests.items()
        ]

    def _tests_of(self, name: str, listing: Listing) -> list[str]:
        if tests := listing.recall(name):
            return tests
        with suppress(Problem):
            if not (name in self._config.getoption("pipeline") or self.configuration.pipeline(name).can_run):
                return []  # It is left to the nightly run.
        from harness.plugin.assertions import names_of_tests

        plan = self.runs.plan(name)
        tests = list(names_of_tests(plan))
        if plan:
            listing.remember(name, tests, plan.sources)
        return tests

    def _record_of(self, name: str) -> RunRecord:
        return self.runs.result(name).record

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Users' own tests are kept only for the selected pipelines."""
        ours = {item: name for item in items if (name := _pipeline_of(item))}
        for item, name in ours.items():
            if name not in (known := self.configuration.pipeline_files):
                raise pytest.UsageError(
                    f"{item.nodeid}: there is no pipeline '{name}'.{did_you_mean(name, known)}"
                )
        others = [item for item, name in ours.items() if name not in self.selected]
        if others:
            self._config.hook.pytest_deselected(items=others)
            items[:] = [item for item in items if item not in others]
        if self._config.getoption("pipeline") and len(others) == len(ours) and not session.testsfailed:
            raise pytest.UsageError(
                "--pipeline found no pipeline's tests. Run `pytest suites/ --pipeline=NAME`."
            )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        ours = [(item, name) for item in session.items if (name := _pipeline_of(item))]
        if not ours or self._config.getoption("collectonly"):
            return
        runs = self.runs
        chosen: dict[str, set[str]] = {name: set() for _, name in ours}
        for item, name in ours:
            chosen[name].add(item.name)
        runs.wanted_rows = {name for item, name in ours if isinstance(item, pytest.Function)}
        for name, tests in chosen.items():
            # Where only a user's own file was collected, the pipeline's tests were never listed.
            listed = self._tests.get(name) or self._tests_of(name, Listing(self._config))
            runs.left_out[name] = [test for test in listed if test not in tests]
        plans = [plan for name in chosen if self._variables and (plan := runs.plan(name))]
        if len(plans) == len(chosen):
            with _as_usage_error():
                runs.planner.refuse_unused_variables(plans)

    # xdist

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHARED] = str(self._shared)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: object) -> object:
        """A pipeline's tests stay on the worker that ran it."""
        from xdist.scheduler import LoadScopeScheduling

        return LoadScopeScheduling(config, log) if config.getoption("dist") == "load" else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        scopes = {name for nodeid in ids for name in nodeid.split("::")[1:2]}
        if scopes.intersection(self.configuration.pipeline_files) and (url := self._start_spark()):
            self.runs.share_spark(url)

    def _start_spark(self) -> str | None:
        from harness.certify.running.spark import start_spark

        return start_spark(self.configuration)

    # Running

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Between tests nothing is captured, so this is where progress can show."""
        name = _pipeline_of(item)
        if name and not self.runs.has_run(name) and not self._config.getoption("setupplan"):
            from harness.plugin.progress import ProgressLine

            terminal = self._config.pluginmanager.get_plugin("terminalreporter")
            with _as_usage_error(), terminated_like_ctrl_c():
                if self._worker or not terminal:
                    self.runs.result(name)
                else:
                    with ProgressLine(terminal, name) as progress:
                        self.runs.result(name, progress)
        return (yield)

    @pytest.fixture
    def record(self, request: pytest.FixtureRequest) -> RunRecord:
        """The run record of the pipeline that the test is marked with."""
        name = _pipeline_of(request.node)
        if not name:
            pytest.fail('Mark the test with its pipeline: @pytest.mark.pipeline("NAME")', pytrace=False)
        return self._record_of(name)

    @pytest.fixture
    def source(self, record: RunRecord) -> Outputs:
        """What the original wrote: `source.pandas("mart.sales")`, `.spark(…)` or `.arrow(…)`."""
        return self._outputs("source", record)

    @pytest.fixture
    def target(self, record: RunRecord) -> Outputs:
        """What the conversion wrote: `target.pandas("mart.sales")`, `.spark(…)` or `.arrow(…)`."""
        return self._outputs("target", record)

    def _outputs(self, side: str, record: RunRecord) -> Outputs:
        from harness.plugin.frames import Outputs

        return Outputs(side, self.runs.result(record.pipeline).rows.get(side, {}), record)

    # Summing up

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, object, object]:
        """After pytest's own summary, so that the verdict and the report are the last lines."""
        result = yield
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if not self._worker and self._shared.exists() and (records := self.runs.records()):
            from harness.checks.data_docs import build_data_docs
            from harness.report.html import save_report
            from harness.report.terminal import summary

            wants_docs = self._config.getoption("data_docs")
            docs = build_data_docs(records, self.runs.evidence) if wants_docs else None
            report = save_report(records, self.runs.evidence, docs)
            for line, colour in [*summary(records), (f"Report: {shown(report)}", "")]:
                if terminal:
                    terminal.write_line(line, **({colour: True, "bold": True} if colour else {}))
        return result

    def pytest_unconfigure(self) -> None:
        if not self._worker:
            shutil.rmtree(self._shared, ignore_errors=True)
