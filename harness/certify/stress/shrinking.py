"""Narrows a difference on generated input to the few rows that show it, in as few runs as it can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.certify.judging.diagnosing import diagnosed
from harness.certify.replaying.fixtures import Replayer
from harness.certify.running.pair import Pair
from harness.certify.stress.inputs import Subject
from harness.certify.stress.trials import Refusal, Trials
from harness.diagnose.inputs.cases import Case, rows_of
from harness.diagnose.inputs.constraints import has_its_parents
from harness.diagnose.inputs.suspects import Clue, quoted_in, suspects
from harness.model.comparison import Difference, SampleRow
from harness.model.names import TableName
from harness.model.record import Judgement, Verdict

_MOST_RUNS = 30
_ORDERS = 4  # in which the original must give one result, before the conversion is blamed

# An output and its changed column. No column stands for whole rows, and no output for the job's outcome.
Symptom = tuple[str, str]


@dataclass(frozen=True)
class Outcome:
    cases: Sequence[Case]
    trials: Trials  # with the padding that the cases need
    judgement: Judgement
    day: int


@dataclass
class Runner:
    replayer: Replayer
    runs: int = 0

    def run(
        self,
        cases: Sequence[Case],
        trials: Trials,
        explain: bool = False,
        prepare: Callable[[Pair], None] = lambda pair: None,
        finish: Callable[[Pair], None] = lambda pair: None,
    ) -> Outcome:
        plan = self.replayer.plan
        with (
            trials.written(rows_of(cases)) as days,
            self.replayer.run(days, plan.clock, prepare) as (pair, judgement, day),
        ):
            self.runs += day
            finish(pair)
            return Outcome(cases, trials, diagnosed(plan, pair, judgement) if explain else judgement, day)


def symptoms_of(judgement: Judgement) -> list[Symptom]:
    if any(reason.verdict is Verdict.DIFFERENT for reason in judgement.reasons):
        return [("", "")]
    found = []
    for output in (one for one in judgement.outputs if one.verdict is Verdict.DIFFERENT):
        changed = list(output.comparison.columns) if output.comparison is not None else []
        lost = not changed or (output.comparison is not None and _has_whole_rows(output.comparison.sample))
        found += [(output.name, column) for column in [*[""] * lost, *changed]]
    return found


def companions(symptom: Symptom, judgement: Judgement) -> set[Symptom]:
    """Columns that change in no row without it."""
    own = list(_rows_with(symptom, judgement))
    others = ((symptom[0], column) for row in own for column in row.changed)
    return {other for other in others if all(row in own for row in _rows_with(other, judgement))}


def _has_whole_rows(sample: Sequence[SampleRow]) -> bool:
    return any(row.difference is not Difference.CHANGED for row in sample)


@dataclass(frozen=True)
class Shrinker:
    subject: Subject
    runner: Runner

    def shrink(self, whole: Outcome, symptom: Symptom) -> Outcome | tuple[Sequence[Case], Refusal]:
        """Or else the cases that seemed to show it, where the original cannot repeat itself on them."""
        everything = list(dict.fromkeys([*whole.cases, *whole.trials.padding]))
        varied = {str(slot) for slot in self.subject.origins(*symptom)} if symptom[1] else set()
        likely = suspects(everything, _clues(whole.judgement, symptom, self.subject), varied)
        for case in likely[:2]:
            alone = [self._feeding(case, symptom[0])]
            trials = _least_padded(alone, whole.trials)
            if (refusal := trials.refusal(alone, _ORDERS)) and whole.trials.refusal([case], _ORDERS):
                return [case], refusal
            if not refusal and _shows(found := self.runner.run(alone, trials, explain=True), symptom):
                return found
        cases = self._halved(list(dict.fromkeys([*likely, *whole.cases])), len(likely), whole.trials, symptom)
        for trials in (_least_padded(cases, whole.trials), whole.trials):
            if refusal := trials.refusal(cases, _ORDERS):
                return cases, refusal
            if _shows(found := self.runner.run(cases, trials, explain=True), symptom):
                return found
        # The conversion does not repeat its own result.
        refusal = whole.trials.refusal(whole.cases, _ORDERS)
        return (cases, refusal) if refusal else whole

    def _halved(self, cases: list[Case], likely: int, trials: Trials, symptom: Symptom) -> list[Case]:
        """Finds the shortest start of the list that shows it. Its last case is needed, and maybe others."""
        last_run = self.runner.runs + _MOST_RUNS

        def shows(part: list[Case]) -> bool:
            is_sound = self.runner.runs < last_run and not trials.failure(part)
            return is_sound and _shows(self.runner.run(part, trials), symptom)

        needed: list[Case] = []
        while cases and self.runner.runs < last_run and not (needed and shows(needed)):
            too_few, enough = 0, len(cases)
            while enough - too_few > 1 and self.runner.runs < last_run:
                size = likely if too_few < likely < enough // 2 else (too_few + enough) // 2
                too_few, enough = (too_few, size) if shows([*needed, *cases[:size]]) else (size, enough)
            needed, cases = [*needed, cases[enough - 1]], cases[: enough - 1]
        return needed if self.runner.runs < last_run else [*needed, *cases]

    def _feeding(self, case: Case, output: str) -> Case:
        """Without the rows that lineage shows to have no part in the output."""
        tables = self.subject.feeding.get(TableName.parse(output)) if output else None
        rows = tuple(row for row in case.rows if not tables or row.table in tables)
        return replace(case, rows=rows) if has_its_parents(rows) else case


def _least_padded(cases: Sequence[Case], trials: Trials) -> Trials:
    """No padding, if the original then still succeeds and writes the same tables."""
    if not trials.padding:
        return trials
    bare = replace(trials, padding=())
    without = bare.outputs(cases)
    if isinstance(without, Refusal):
        return trials
    padded = trials.outputs(cases)
    return bare if not isinstance(padded, Refusal) and without.keys() == padded.keys() else trials


def _shows(outcome: Outcome, symptom: Symptom) -> bool:
    """With fewer rows, the same difference may be told by another key, so any in the output counts."""
    return any(output == symptom[0] for output, _ in symptoms_of(outcome.judgement))


def _clues(judgement: Judgement, symptom: Symptom, subject: Subject) -> Iterator[list[Clue]]:
    if not symptom[0]:
        yield from (quoted_in(failure.text) for failure in judgement.target.failures)
    for row in _rows_with(symptom, judgement):
        cells = dict.fromkeys([*row.source.items(), *row.target.items()])
        yield [(value, subject.origins(symptom[0], name)) for name, value in cells]


def _rows_with(symptom: Symptom, judgement: Judgement) -> Iterator[SampleRow]:
    name, column = symptom
    for output in judgement.outputs:
        if output.name == name and output.comparison is not None:
            yield from (row for row in output.comparison.sample if column in (row.changed or [""]))
