"""Makes plans from configs/. The exports are read once, however many pipelines there are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from harness.certify.planning.pairing import Renames, closest, could_be_same
from harness.certify.planning.plan import MovedJob, Plan
from harness.certify.planning.reading import uses_in
from harness.checks.suites import PROJECT_FOLDER, Suite, read_suites
from harness.config.project import Configuration
from harness.config.reading import Keys
from harness.config.settings import PipelineSettings
from harness.converted import Conversion, load_conversion
from harness.matillion.flow.outline import outline
from harness.matillion.formats.files import BUILD_VERSION
from harness.matillion.formats.parsing import ONLY_EXPORTS
from harness.matillion.job import Job
from harness.matillion.project import Project, load_project
from harness.model.names import TableName
from harness.model.problems import Problem, did_you_mean
from harness.sql.tables import Access

_EXPORT_FILES = (*ONLY_EXPORTS, ".json", ".zip", ".mp")


class Planner:
    def __init__(self, configuration: Configuration, variables: Mapping[str, str] | None = None) -> None:
        """`variables` win over all that configs/ gives."""
        self.configuration, self._variables = configuration, dict(variables or {})
        self.probe_all = self.stress = False
        self._made = datetime.now(UTC)
        self._now = self._made.replace(microsecond=0)
        self._moved_projects: dict[Path, Project] = {}
        self._reached: dict[str, set[Job]] = {}

    @cached_property
    def project(self) -> Project:
        configuration = self.configuration
        with self._blaming(configuration.file, ["matillion"]):
            if not configuration.settings.matillion:
                raise Problem("`matillion` is missing: give the folder or file of the exports")
            return load_project(
                configuration.path(configuration.settings.matillion), configuration.settings.dialect
            )

    @cached_property
    def _suites(self) -> list[Suite]:
        return read_suites(self.configuration.root / PROJECT_FOLDER)

    def plan(self, name: str) -> Plan:
        configuration = self.configuration
        settings, shared, environment = (
            configuration.pipeline(name),
            configuration.settings,
            configuration.environment,
        )
        flow = shared.orchestration.merged(settings.orchestration)
        if flow.migration_mapping:
            flow = replace(flow, migration_mapping=configuration.root / flow.migration_mapping)
        plan = Plan(
            name=name,
            configuration=configuration,
            settings=settings,
            project=self.project if settings.original else Project(configuration.root),
            setup=self._jobs(name, "setup", settings.setup),
            originals=self._jobs(name, "original", settings.original),
            conversions=self._conversions(name, "converted"),
            converted_setup=self._conversions(name, "converted_setup"),
            variables=environment.variables | settings.variables | self._variables,
            clock=settings.clock or shared.clock or self._now,
            data=[configuration.path(folder) for folder in (*environment.data, *settings.data)],
            flow=flow,
            overrides=[
                replace(one, sql=configuration.root / one.sql)
                for one in (*settings.overrides, *shared.overrides)
            ],
            other_reader_of=partial(self._other_reader, name),
            suites=self._suites,
            probes="all" if self.probe_all else settings.probes or shared.probes,
            made=self._made,
            stress=self.stress,
        )
        self._reached[name] = set(plan.reading.jobs)
        self._refuse_unknown_outputs(plan)
        return plan

    def refuse_unused_variables(self, plans: Sequence[Plan]) -> None:
        """A misspelt --var would leave the default in force, and certify a run that nobody asked for."""
        known: set[str] = set()
        for plan in plans if self._variables else ():
            known.update(
                name for one in plan.conversions if isinstance(one, Conversion) for name in one.parameters
            )
            for job in plan.reading.jobs:
                known.update(job.variables, job.grids, job.export.variables)
                known.update(
                    re.findall(r"\w+", str([component.raw for component in job.components.values()]))
                )
        for name in self._variables:
            if name not in known:
                declared = [name for plan in plans for name in plan.reading.parameters]
                raise Problem(
                    f"--var {name}: no selected pipeline has that variable.{did_you_mean(name, declared)}"
                )

    def _jobs(self, pipeline: str, key: str, references: tuple[str, ...]) -> list[Job]:
        jobs = []
        for index, reference in enumerate(references):
            with self._blaming(self.configuration.pipeline_files[pipeline], [key, index]):
                from_root = self.configuration.path(reference)
                jobs.append(self.project.find(str(from_root) if from_root.is_file() else reference))
        return jobs

    def _refuse_unknown_outputs(self, plan: Plan) -> None:
        outputs = plan.reading.outputs
        for name in (
            plan.settings.outputs if plan.reading.knows_all_outputs and not plan.settings.observe else ()
        ):
            if not closest(TableName.parse(name), outputs):
                at = self.configuration.at(self.configuration.pipeline_files[plan.name], ["outputs", name])
                raise Problem(
                    f"the original writes no single table '{name}'.{did_you_mean(name, map(str, outputs))}",
                    at,
                )

    def _conversions(self, pipeline: str, key: str) -> list[Conversion | MovedJob]:
        settings = self.configuration.pipeline(pipeline)
        return [self._conversion(pipeline, key, n, settings) for n in range(len(getattr(settings, key)))]

    def _conversion(
        self, pipeline: str, key: str, index: int, settings: PipelineSettings
    ) -> Conversion | MovedJob:
        spec = getattr(settings, key)[index]
        with self._blaming(self.configuration.pipeline_files[pipeline], [key, index]):
            return self._moved_job(spec) or load_conversion(
                spec,
                self.configuration.root,
                target=settings.bundle.target,
                variables=settings.bundle.variables,
            )

    def _moved_job(self, spec: str) -> MovedJob | None:
        file, _, name = spec.partition("#")
        path = self.configuration.path(file)
        is_export = path.name.lower().endswith(_EXPORT_FILES) or (name and (path / BUILD_VERSION).is_file())
        if not is_export:
            return None
        # The jobs that it calls lie in the same repository or, failing that, beside it.
        beside = path.parent if path.name.lower().endswith(ONLY_EXPORTS) else path
        home = next(
            (folder for folder in (path, *path.parents) if (folder / BUILD_VERSION).is_file()), beside
        )
        if home not in self._moved_projects:
            self._moved_projects[home] = load_project(home, "databricks")
        project = self._moved_projects[home]
        job = project.find(name or str(path))
        if job.dialect != "databricks":
            raise Problem(
                f"the job '{job.name}' is for {job.dialect.title()}, so it is no conversion to Databricks"
            )
        return MovedJob(project, job)

    def _other_reader(self, pipeline: str, table: TableName) -> str:
        for job, reads in self._reads.items():
            if job not in self._reached[pipeline] and any(could_be_same(table, read) for read in reads):
                return f"the job '{job.name}'"
        for other, reads in self._converted_reads.items():
            if other != pipeline and any(could_be_same(table, read) for read in reads):
                return f"the conversion of '{other}'"
        return ""

    @cached_property
    def _converted_reads(self) -> dict[str, set[TableName]]:
        """Under the originals' names. A pipeline that cannot be loaded reports that itself."""
        configuration, reads = self.configuration, {}
        for name in configuration.pipeline_files:
            with suppress(Problem):
                renames = Renames(configuration.settings.schemas, configuration.pipeline(name).tables)
                code = [one for one in self._conversions(name, "converted") if isinstance(one, Conversion)]
                own = {table for one in code for table in one.writes}
                reads[name] = {renames.to_original(table) for one in code for table in one.reads - own}
        return reads

    @cached_property
    def _reads(self) -> dict[Job, set[TableName]]:
        variables = self.configuration.environment.variables
        reads = {}
        for job in self.project.jobs:
            own = outline(self.project, job, variables, self._now, follow_calls=False)
            uses = uses_in(own.statements, job.dialect)
            reads[job] = {use.name for use, _ in uses if use.access is Access.READ}
            reads[job].update(table for step in own.steps for table in step.reads)
        return reads

    @contextmanager
    def _blaming(self, file: Path, keys: Keys) -> Iterator[None]:
        """A problem with no place of its own is that of the line which led to it."""
        try:
            yield
        except Problem as problem:
            raise problem.locate(self.configuration.at(file, keys)) from None
