"""Behaviour beyond one run: reruns, sequences of days, other variables, and input that must fail."""

from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from harness.certify.judging.diagnosing import diagnosed
from harness.certify.judging.judge import Expectation, judge
from harness.certify.planning.plan import Plan
from harness.certify.planning.reading import Variables
from harness.certify.running.pair import Progress, run_pair
from harness.config.settings import Run, Scenario
from harness.model.problems import Problem
from harness.model.record import Judgement, Reason, ScenarioResult, Verdict


def run_scenario(
    plan: Plan, name: str, staging: Collection[str], work: Path, progress: Progress
) -> ScenarioResult:
    """Every run is judged, since a later one could overwrite what an earlier one got wrong."""
    scenario = plan.settings.scenarios[name]
    runs = list(_runs(plan, scenario))
    number = 1
    try:
        with run_pair(plan, *runs[0], work, lambda step: progress(f"scenario {name}: {step}")) as pair:
            while True:
                last = number == len(runs)
                must_fail = last and scenario.expect == "failure"
                judgement = judge(plan, pair, Expectation(must_fail, change=number == 1, staging=staging))
                if last or judgement.verdict is not Verdict.EQUIVALENT:
                    break
                number += 1
                pair.run(*runs[number - 1])
            judgement = diagnosed(plan, pair, judgement)
    except Problem as problem:
        judgement = Judgement((Reason(Verdict.INCONCLUSIVE, str(problem)),))
    return ScenarioResult(name, judgement, number, len(runs))


def _runs(plan: Plan, scenario: Scenario) -> Iterator[tuple[list[Path], Variables, datetime]]:
    data, variables, clock = list(plan.data), plan.variables, plan.clock
    for change in (scenario, *(scenario.runs or [Run()])):
        data = [*data, *map(plan.configuration.path, change.data)]
        variables, clock = {**variables, **change.variables}, change.clock or clock
        if change is not scenario:
            yield from [(data, variables, clock)] * scenario.repeat
