"""What each configured pipeline is today, so that a sign-off sees code that changed after its last run."""

from collections.abc import Mapping
from contextlib import suppress

from harness.certify.planning.fingerprints import fingerprint
from harness.certify.planning.plan import Plan
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration
from harness.evidence.runs import Pipeline
from harness.evidence.scope import Configured
from harness.model.problems import Problem, explain
from harness.model.record import RunRecord


class Present:
    def __init__(self, configuration: Configuration) -> None:
        self.planner = Planner(configuration)
        self._planners = {configuration.environment_name: self.planner}

    def pipelines(self, recorded: Mapping[str, Pipeline]) -> dict[str, Configured]:
        names = self.planner.configuration.pipeline_files
        return {name: self._pipeline(name, recorded.get(name, Pipeline(name)).planned) for name in names}

    def _pipeline(self, name: str, last: RunRecord | None) -> Configured:
        schedule, jobs = "", tuple[str, ...]()
        try:
            settings = self.planner.configuration.pipeline(name)
            schedule, jobs = settings.schedule or "", settings.original
            plan = self._plan(name, last)
            jobs = tuple(map(plan.project.reference, plan.originals))
            return Configured(schedule, fingerprint(plan), jobs, tuple(map(str, plan.reading.outputs)))
        except Exception as error:  # One broken pipeline never stops the others.
            return Configured(schedule, entry_jobs=jobs, problem=explain(error))

    def _plan(self, name: str, last: RunRecord | None) -> Plan:
        """As for its last run, whose environment and --var can decide which jobs it reaches."""
        known = self.planner.configuration.settings.environments
        environment = last.environment if last and last.environment in known else ""
        if environment not in self._planners:
            self._planners[environment] = self._planner(environment, {})
        try:
            return self._planners[environment].plan(name)
        except Problem:
            if not (last and last.variables):
                raise
        scalars = {variable: value for variable, value in last.variables.items() if not value.startswith("[")}
        return self._planner(environment, scalars).plan(name)

    def _planner(self, environment: str, variables: Mapping[str, str]) -> Planner:
        planner = Planner(Configuration(self.planner.configuration.root, environment), variables)
        with suppress(Problem):
            planner.project = self.planner.project
        return planner
