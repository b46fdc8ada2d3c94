"""All that is known of a pipeline before an engine starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from harness.certify.planning.pairing import Renames, closest, is_meant
from harness.certify.planning.reading import Reading, Variables, read_jobs
from harness.checks.suites import PROJECT_FOLDER, Suite
from harness.config.comparing import OutputSettings, rules_from
from harness.config.flow import FlowSettings
from harness.config.overrides import SqlOverride
from harness.config.project import Configuration
from harness.config.settings import PipelineSettings, Probing
from harness.converted import Conversion
from harness.matillion.flow.outline import exported_defaults
from harness.matillion.job import Job
from harness.matillion.project import Project
from harness.matillion.registry import DIALECTS
from harness.model.names import TableName
from harness.model.rules import Rules
from harness.sandbox import Defaults


@dataclass(frozen=True)
class MovedJob:
    """A conversion that is itself a Matillion job, for Databricks."""

    project: Project
    job: Job


@dataclass(frozen=True)
class Plan:
    name: str
    configuration: Configuration
    settings: PipelineSettings
    project: Project
    setup: Sequence[Job]
    originals: Sequence[Job]  # none where the pipeline is only observed
    conversions: Sequence[Conversion | MovedJob]
    variables: Variables
    clock: datetime
    data: Sequence[Path]
    flow: FlowSettings
    overrides: Sequence[SqlOverride]
    # Names a job outside this pipeline that reads a table, if there is one.
    other_reader_of: Callable[[TableName], str]
    suites: Sequence[Suite]  # all that gx/ holds
    probes: Probing
    made: datetime  # files were read from then on
    stress: bool = False
    converted_setup: Sequence[Conversion | MovedJob] = ()

    @property
    def dialect(self) -> str:
        if self.originals:
            return self.originals[0].dialect
        engine = self.configuration.environment.source.type
        return self.configuration.settings.dialect or (engine if engine in DIALECTS else "snowflake")

    @cached_property
    def source_defaults(self) -> Defaults:
        source = self.configuration.environment.source
        exported = exported_defaults(self.originals[0], self.variables) if self.originals else Defaults()
        return Defaults(source.default_catalog or exported.catalog, source.default_schema or exported.schema)

    @property
    def target_defaults(self) -> Defaults:
        target = self.configuration.environment.target
        return Defaults(target.default_catalog, target.default_schema)

    @property
    def sources(self) -> list[Path]:
        """The files and folders that it was made from."""
        configuration = self.configuration
        converted = (
            [one.project.path] if isinstance(one, MovedJob) else one.files
            for one in (*self.converted_setup, *self.conversions)
        )
        return [
            configuration.file,
            configuration.pipeline_files[self.name],
            configuration.root / PROJECT_FOLDER,
            configuration.path(self.settings.stress.fixtures) / self.name,
            self.project.path,
            *(override.sql for override in self.overrides),
            *(file for files in converted for file in files),
        ]

    @cached_property
    def renames(self) -> Renames:
        return Renames(self.configuration.settings.schemas, self.settings.tables)

    @cached_property
    def reading(self) -> Reading:
        return self._read(self.variables, self.clock)

    def read(self, variables: Variables, clock: datetime) -> Reading:
        return (
            self.reading
            if (variables, clock) == (self.variables, self.clock)
            else self._read(variables, clock)
        )

    def rules_for(self, table: TableName) -> Rules:
        keys = self.reading.findings.keys
        configured = {TableName.parse(name): output for name, output in self.settings.outputs.items()}
        meant = [name for name in configured if is_meant(name, table, self.reading.outputs)]
        own, keyed = closest(table, meant), closest(table, list(keys))
        output = configured[own] if own else OutputSettings.model_construct()
        return rules_from([self.configuration.settings.compare], output, keys[keyed] if keyed else ())

    def _read(self, variables: Variables, clock: datetime) -> Reading:
        return read_jobs(
            self.project,
            self.dialect,
            self.setup,
            self.originals,
            variables,
            clock,
            self.flow,
            self.source_defaults,
            self.overrides,
        )
