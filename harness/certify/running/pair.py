"""One repeatable run: both sides, at the same time, on the same inputs, variables and clock."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from harness.certify.planning.api_loads import typed_seeds
from harness.certify.planning.plan import Plan
from harness.certify.planning.reading import Reading, Variables
from harness.certify.running.copied_inputs import CopiedInputs
from harness.certify.running.engines import defaults_on, open_warehouse
from harness.certify.running.jobs import require_finished, run_conversions, run_converted_setup, run_originals
from harness.certify.running.same_inputs import InputComparison, known_inputs, pin_ahead
from harness.certify.running.side import Side
from harness.config.connections import Live
from harness.config.connections import Side as Engine
from harness.matillion.job import Job
from harness.model.checks import Findings
from harness.model.comparison import Comparison
from harness.model.names import TableName, folded
from harness.model.problems import Location
from harness.model.trace import Remark, Status
from harness.sandbox import Defaults, Session
from harness.sandbox.inputs import Inputs
from harness.sandbox.production import ProductionInputs
from harness.sandbox.seeds import Seed, SeededInput, SeededInputs, find_seeds
from harness.sql.spelling import ColumnSpelling
from harness.warehouses.protocol import as_live

Progress = Callable[[str], None]


class SourceRun(NamedTuple):
    jobs: Sequence[Job]
    inputs: Inputs
    variables: Variables
    clock: datetime


@dataclass
class Pair:
    plan: Plan
    source: Side
    target: Side
    work: Path
    progress: Progress
    findings: Findings = field(default_factory=Findings)  # the checks, with this run's thresholds
    source_runs: list[SourceRun] = field(default_factory=list)  # the set-up, and then each run
    seconds: float = 0  # that the last run took
    input_differences: dict[TableName, Comparison] = field(default_factory=dict)
    _set_up: dict[TableName, Seed] = field(default_factory=dict)
    _copied: CopiedInputs | None = None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    def run(self, data: Sequence[Path], variables: Variables, clock: datetime) -> None:
        """Run both sides once more. What earlier runs wrote is the starting state."""
        plan, source, target, started = self.plan, self.source, self.target, time.monotonic()
        reading, is_first = plan.read(variables, clock), not self.source_runs
        if source.session.defaults != reading.defaults:  # a live connection has named the default schema
            reading = replace(reading, defaults=source.session.defaults)
        self.findings = reading.findings
        data = folders_for(plan, source, data)
        seeds = find_seeds(data, plan.dialect)
        inputs = source_inputs(plan, source, reading, seeds, data, self.work)
        if plan.setup and is_first:
            self.source_runs.append(SourceRun(plan.setup, inputs, variables, clock))
            run_setup(plan, source, inputs, variables, clock)
            left = ((folded(table), source.rows(table)) for table in source.session.written())
            self._set_up = {table: Seed(table, rows) for table, rows in left if rows}
        self.source_runs.append(SourceRun(plan.originals, inputs, variables, clock))
        theirs = self._target_inputs(reading, seeds, data)
        if is_first and plan.settings.converted_setup:
            run_converted_setup(plan, target.session, theirs, variables, reading.parameters, clock)
        for side, given in ((source, inputs), (target, theirs)):
            side.forget_rows()
            side.session.next_run(given, clock)
        if target.warehouse.live:
            named = [
                *known_inputs(reading),
                *reading.outputs,
                *map(TableName.parse, plan.settings.tables.values()),
            ]
            target.session.likely_tables = {table.name.lower() for table in named}
        if source.production:
            self._run_live(reading, variables, is_first)
        else:
            self._run_both(reading, variables)
        self.seconds = time.monotonic() - started

    def _run_live(self, reading: Reading, variables: Variables, is_first: bool) -> None:
        comparison = InputComparison(self.plan, self.source, self.target, self.input_differences)
        if is_first:
            self.progress("pinning and comparing the inputs")
            pin_ahead(self.source, reading)
            takes_its_own = not (self._copied or self.plan.settings.converted_setup)
            if takes_its_own and not comparison.before_running():
                return
        self._run_both(reading, variables)
        comparison.after_running()
        for table, given in self.source.session.pinned.items():
            if isinstance(given, SeededInput):
                text = f"production's rows of {table}, since a file stood in for them"
                self.source.trace.unverified.append(Remark(Location(), text))

    def _run_both(self, reading: Reading, variables: Variables) -> None:
        # The conversion stays on this thread, so that Ctrl-C reaches its subprocesses at once.
        with ThreadPoolExecutor(1, "original") as pool:
            original = pool.submit(
                run_originals, self.plan, self.plan.originals, self.source.session, variables
            )
            try:
                if self._copied:
                    original.result()
                run_conversions(self.plan, self.target.session, variables, reading.parameters)
                original.result()
            except BaseException:
                self.source.warehouse.cancel()
                raise

    def _target_inputs(self, reading: Reading, seeds: dict[TableName, Seed], data: Sequence[Path]) -> Inputs:
        """What the set-up jobs leave on the source is given to the target as input."""
        plan, settings = self.plan, self.plan.configuration.environment.target
        used = [*known_inputs(reading), *reading.outputs] if plan.configuration.settings.schemas else []
        files = SeededInputs(
            seeds | typed_seeds(plan, seeds, self.work) | self._set_up,
            data,
            self.work,
            spell=lambda _, name: name,
            default_schema=self.source.session.defaults.schema_in(plan.dialect),
            rename=lambda table: plan.renames.to_original(table, [*used, *seeds, *self._set_up]),
        )
        if not self.source.production:
            return files
        own = _over_production(self.target, files)
        if isinstance(settings, Live) and not settings.copy_inputs:
            return own
        self._copied = self._copied or CopiedInputs(plan, self.source, self.work)
        self._copied.own = own
        return self._copied


def folders_for(plan: Plan, source: Side, data: Sequence[Path]) -> Sequence[Path]:
    """A rehearsal's files never pass for a live source's tables, unless its own environment names them."""
    configuration = plan.configuration
    chosen = configuration.settings.environments.get(configuration.environment_name, configuration.settings)
    if not source.warehouse.live or chosen.data:
        return data
    return [folder for folder in data if folder not in plan.data]


def source_inputs(
    plan: Plan, source: Side, reading: Reading, seeds: dict[TableName, Seed], data: Sequence[Path], work: Path
) -> Inputs:
    spelling = ColumnSpelling(plan.dialect, reading.statements)
    schema = source.session.defaults.schema_in(plan.dialect)
    return _over_production(source, SeededInputs(seeds, data, work, spelling, schema))


def _over_production(side: Side, files: SeededInputs) -> Inputs:
    if not (live := as_live(side.warehouse)):
        return files
    side.production = side.production or ProductionInputs(live, side.session.in_full)
    side.production.files = files
    return side.production


def run_setup(plan: Plan, source: Side, inputs: Inputs, variables: Variables, clock: datetime) -> None:
    session = source.session
    session.next_run(inputs, clock)
    run_originals(plan, plan.setup, session, variables)
    require_finished(session.trace, "the set-up")


@contextmanager
def run_pair(
    plan: Plan,
    data: Sequence[Path],
    variables: Variables,
    clock: datetime,
    work: Path,
    progress: Progress = lambda step: None,
    prepare: Callable[[Pair], None] = lambda pair: None,
    run_id: str = "",
) -> Iterator[Pair]:
    """Both sides' scratch tables last as long as the block. Files go under `work`."""
    engine, tag = plan.configuration.environment.target, f"{plan.name} {run_id}"
    with (
        _open(
            "the conversion", engine, "databricks", plan.target_defaults, tag, clock, work, progress
        ) as target,
        open_source(plan, clock, work, progress, run_id) as source,
    ):
        source.remember_starting_rows()
        if source.warehouse.live:
            target.remember_starting_rows()
        pair = Pair(plan, source, target, work, progress)
        prepare(pair)
        pair.run(data, variables, clock)
        yield pair


@contextmanager
def run_original(
    plan: Plan,
    data: Sequence[Path],
    variables: Variables,
    clock: datetime,
    work: Path,
    prepare: Callable[[Side], None] = lambda source: None,
    then: Sequence[Sequence[Path]] = (),
) -> Iterator[Side]:
    """The original alone, after its set-up. `then` has the data of further runs, while they succeed."""
    with open_source(plan, clock, work) as source:
        reading = plan.read(variables, clock)
        for number, given in enumerate([data, *then]):
            if source.trace.gaps or source.trace.status is Status.FAILURE:
                break
            folders = folders_for(plan, source, given)
            inputs = source_inputs(plan, source, reading, find_seeds(folders, plan.dialect), folders, work)
            if not number:
                prepare(source)
                if plan.setup:
                    run_setup(plan, source, inputs, variables, clock)
            source.forget_rows()
            source.session.next_run(inputs, clock)
            run_originals(plan, plan.originals, source.session, variables)
        yield source


def open_source(
    plan: Plan, clock: datetime, work: Path, progress: Progress = lambda step: None, run_id: str = ""
) -> AbstractContextManager[Side]:
    engine, tag = plan.configuration.environment.source, f"{plan.name} {run_id}"
    return _open("the original", engine, plan.dialect, plan.source_defaults, tag, clock, work, progress)


@contextmanager
def _open(
    role: str,
    engine: Engine,
    dialect: str,
    defaults: Defaults,
    tag: str,
    clock: datetime,
    work: Path,
    progress: Progress,
) -> Iterator[Side]:
    def on_step(at: Location) -> None:
        if at.component or at.line:
            progress(f"running {role}: {at.component or at}")

    keep = isinstance(engine, Live) and engine.keep_scratch
    with (
        closing(open_warehouse(engine, dialect, tag)) as warehouse,
        Session(warehouse, None, clock, defaults_on(warehouse, defaults), on_step, keep) as session,
    ):
        yield Side(role, warehouse, session, work)
