"""Finds ordinary rows on which the original succeeds, with the padding that its row counts ask for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from harness.certify.planning.plan import Plan
from harness.certify.stress.inputs import evaluate
from harness.certify.stress.trials import Refusal, Trials, sift
from harness.diagnose.inputs.cases import Case
from harness.diagnose.inputs.generator import Generator
from harness.diagnose.inputs.solving import Solver
from harness.diagnose.inputs.survey import Survey
from harness.model.checks import CheckKind
from harness.model.problems import CannotRun

_MOST_PADDING = 50_000
_GUESSED_PADDING = 2_000  # for a row count that the job's checks do not show
_ROUTES_TRIED = 6
_SAMPLE = 3
_CASES_OF_A_ROUTE = 12


def start(plan: Plan, survey: Survey, work: Path) -> tuple[Generator, Trials, list[Case]]:
    """The generator keeps only the routes that the original lets rows take, and the cases are on those."""
    if not survey.tables:
        raise CannotRun("the pipeline reads no table that rows could be generated for")
    errors = []
    for generator, trials, sample in _beginnings(plan, survey, work):
        if isinstance(changing := trials.changing(sample), Refusal):
            errors.append(changing.error)
            continue
        trials.never_repeating = changing
        by_route = [
            [
                replace(case, subject=f"route {number}")
                for case in generator.ordinary(route, _CASES_OF_A_ROUTE)
            ]
            for number, route in enumerate(generator.routes, 1)
        ]
        kept = sift(trials.allowed([case for cases in by_route for case in cases]), trials.failure)[0]
        taken = zip(generator.routes, by_route, strict=True)
        generator.routes = [route for route, cases in taken if set(cases).intersection(kept)]
        if generator.routes:
            return generator, trials, kept
    raise CannotRun(": ".join(["no generated input was found on which the original succeeds", *errors[:1]]))


def _beginnings(plan: Plan, survey: Survey, work: Path) -> Iterator[tuple[Generator, Trials, list[Case]]]:
    settings, needed = plan.settings.stress, _row_count(plan)
    chance, bare = Random(settings.seed), Trials(plan, survey.tables, work)
    solver = Solver(survey, partial(evaluate, plan), settings.cases + needed, chance)
    for size, modest in ((needed, False), (needed, True), (max(needed * 2, _GUESSED_PADDING), False)):
        generator = Generator(survey, solver, chance, modest)
        for route in generator.routes[:_ROUTES_TRIED]:
            if made := bare.allowed(generator.ordinary(route, _SAMPLE + size)):
                yield generator, replace(bare, padding=made[_SAMPLE:]), made[:_SAMPLE]


def _row_count(plan: Plan) -> int:
    """The most rows that a check asks for, and a few to spare."""
    checks = (one for one in plan.reading.findings.found if one.kind is CheckKind.ROW_COUNT)
    least = [one.threshold.minimum for one in checks if one.threshold]
    most = max((int(count) for count in least if isinstance(count, int | float)), default=0)
    if most > _MOST_PADDING:
        raise CannotRun(f"a check of the job asks for {most:,} rows, and at most {_MOST_PADDING:,} are made")
    return most and most + most // 50 + 1
