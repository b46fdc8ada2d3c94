"""Fixtures: the few rows on which the sides once differed, which every later run replays."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import yaml
from pydantic import Field

from harness.certify.judging.diagnosing import diagnosed
from harness.certify.judging.judge import Expectation, judge
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair, Progress, run_pair
from harness.config.reading import read
from harness.config.values import Clock, Settings
from harness.model.problems import Location, Problem, shown
from harness.model.record import Judgement, Reason, ScenarioResult, Verdict
from harness.model.stress import FIXTURE
from harness.model.trace import Status

_FORMAT = 1
_NOTES = "fixture.yaml"
_LONGEST_NAME = 70
_BOTH_FAIL = (
    "Both sides fail on these rows, so they agree. If the inputs' columns have changed, delete the fixture."
)


class _Notes(Settings):
    format: int = Field(default=_FORMAT, le=_FORMAT)
    shows: str = ""
    clock: Clock | None = None


@dataclass(frozen=True)
class Replayer:
    """Runs both sides on made-up input, a folder for each day."""

    plan: Plan
    staging: Collection[str]
    work: Path
    on_step: Progress
    name: str

    def progress(self, step: str) -> None:
        self.on_step(f"{self.name}: {step}")

    @contextmanager
    def run(
        self, days: Sequence[Path], clock: datetime, prepare: Callable[[Pair], None] = lambda pair: None
    ) -> Iterator[tuple[Pair, Judgement, int]]:
        """Up to the first day on which the sides do not agree, which is the number given."""
        plan, day = self.plan, 1
        with run_pair(
            plan, [*plan.data, days[0]], plan.variables, clock, self.work, self.progress, prepare
        ) as pair:
            while True:
                both_fail = all(side.trace.status is Status.FAILURE for side in pair.sides)
                judgement = judge(plan, pair, Expectation(both_fail, False, self.staging, checks=False))
                if both_fail and not any(side.trace.gaps for side in pair.sides):
                    # What each side wrote before it failed depends on the order of its steps.
                    judgement = replace(
                        judgement, reasons=(Reason(Verdict.EQUIVALENT, _BOTH_FAIL),), outputs=()
                    )
                if day == len(days) or both_fail or judgement.verdict is not Verdict.EQUIVALENT:
                    break
                day += 1
                pair.run([*plan.data, *days[:day]], plan.variables, clock)
            yield pair, judgement, day

    def replay(self, folder: Path) -> ScenarioResult:
        days, day = sorted(folder.glob("day-*")), 1
        try:
            notes = read(folder / _NOTES, _Notes, shown(folder / _NOTES))
            if not days:
                raise Problem("the fixture has no folder day-1", Location(shown(folder)))
            with self.run(days, notes.clock or self.plan.clock) as (pair, judgement, day):
                judgement = diagnosed(self.plan, pair, judgement)
        except Problem as problem:
            judgement = Judgement((Reason(Verdict.INCONCLUSIVE, str(problem)),))
        return ScenarioResult(self.name, judgement, day, len(days) or 1)


def fixtures_of(plan: Plan) -> dict[str, Path]:
    """By the names of their scenarios."""
    return {scenario_of(notes.parent): notes.parent for notes in sorted(_home(plan).glob(f"*/{_NOTES}"))}


def scenario_of(folder: Path) -> str:
    return FIXTURE + folder.name


def save_fixture(plan: Plan, title: str, days: Sequence[Path]) -> Path:
    """One of the same name is never replaced, since it may show another fault."""
    name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:_LONGEST_NAME].strip("-")
    folder, notes = _home(plan) / name, {"format": _FORMAT, "shows": title, "clock": plan.clock.isoformat()}
    for number in range(2, 1_000):
        if not folder.exists() or _content(sorted(folder.glob("day-*"))) == _content(days):
            break
        folder = folder.with_name(f"{name}-{number}")
    try:
        for day in days:
            shutil.copytree(day, folder / day.name, dirs_exist_ok=True)
        # Last, since it is what makes the folder a fixture.
        (folder / _NOTES).write_text(yaml.safe_dump(notes, sort_keys=False, allow_unicode=True), "utf-8")
    except OSError as error:
        raise Problem(f"the fixture cannot be written: {error.strerror}", Location(shown(folder))) from None
    return folder


def _content(days: Sequence[Path]) -> list[bytes]:
    return [file.read_bytes() for day in days for file in sorted(day.rglob("*")) if file.is_file()]


def _home(plan: Plan) -> Path:
    return plan.configuration.path(plan.settings.stress.fixtures) / plan.name
