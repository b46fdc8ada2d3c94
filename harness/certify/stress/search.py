"""--stress: runs both sides on generated input, to find the differences that the usual data hides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.certify.planning.pairing import closest
from harness.certify.replaying.fixtures import Replayer, save_fixture, scenario_of
from harness.certify.running.coverage import Meter
from harness.certify.running.pair import Pair
from harness.certify.stress.inputs import Subject
from harness.certify.stress.shrinking import Outcome, Runner, Shrinker, Symptom, companions, symptoms_of
from harness.certify.stress.start import start
from harness.certify.stress.trials import FAILS, Outputs, Refusal, Refused, Trials
from harness.diagnose.inputs.cases import Case, Row, rows_of
from harness.diagnose.inputs.values import Family
from harness.model.columns import Kind
from harness.model.coverage import Aspect
from harness.model.names import TableName
from harness.model.problems import Problem, explain, shown
from harness.model.record import Judgement, ScenarioResult, Verdict
from harness.model.stress import FIXTURE, Finding, GivenRow, SetAside, Stress
from harness.reconcile import reconcile

_MOST_FINDINGS = 3
_ROWS_SHOWN = 12
_BAD_VALUES = (Family.ZERO, Family.UNREADABLE)


def stress(subject: Subject, replayer: Replayer) -> tuple[Stress, list[ScenarioResult]]:
    """Each finding is saved as a fixture, and comes with the scenario that replays it."""
    search = _Search(subject, replayer)
    try:
        search.run()
    except Exception as error:  # Input that could not be made is no fault of the conversion's.
        search.result = replace(search.result, note=explain(error))
    return replace(search.result, runs=search.runner.runs), search.scenarios


class _Search:
    def __init__(self, subject: Subject, replayer: Replayer) -> None:
        self._subject, self._plan, self._progress = subject, replayer.plan, replayer.progress
        self._settings = self._plan.settings.stress
        self.runner = Runner(replayer)
        self.result = Stress(self._settings.seed)
        self.scenarios: list[ScenarioResult] = []

    def run(self) -> None:
        self._progress("generating input")
        generator, trials, ordinary = start(self._plan, self._subject.survey, self.runner.replayer.work)
        self._progress("trying the input on the original")
        cases, refused = self._admitted(trials, [*ordinary, *generator.unusual(self._settings.cases)])
        meter = Meter(self._plan)

        def measure(pair: Pair) -> None:
            self.result = replace(self.result, coverage=meter.coverage())

        # These would hide all other cases, so they have a run of their own.
        vetoes = [case for case in cases if any(map(case.has_null_in, self._subject.survey.vetoing))]
        usual = [case for case in cases if case not in vetoes]
        self._explain(self.runner.run(usual, trials, prepare=meter.watch, finish=measure))
        if vetoes and not self.scenarios:
            self._explain(self.runner.run([*vetoes, *ordinary], trials))
        if not self.scenarios and self._needs_two_days():
            two_days = replace(trials, days=2)
            self._explain(self.runner.run(self._admitted(two_days, generator.two_days())[0], two_days))
        bad = [
            group[0] for group, refusal in refused if refusal.why == FAILS and group[0].family in _BAD_VALUES
        ]
        for case in bad[:_MOST_FINDINGS]:
            if not self.scenarios:
                self._must_fail(case, trials)

    def _needs_two_days(self) -> bool:
        """Where no generated row can stand for an earlier run's, as with a key that is a hash."""
        subject, coverage = self._subject, self.result.coverage
        joined = {slot.table.name for slot in subject.survey.slots if slot.is_joined}
        unmatched = coverage and any(point.aspect is not Aspect.COMPONENT for point in coverage.missed)
        return bool(subject.accumulating - joined or (subject.accumulating and unmatched))

    def _admitted(self, trials: Trials, cases: Sequence[Case]) -> tuple[list[Case], Refused]:
        kept, refused = trials.admit(cases)
        for group, refusal in refused:
            self._set_aside(group, refusal)
        before = self.result
        self.result = replace(before, cases=before.cases + len(kept), rows=before.rows + len(rows_of(kept)))
        return kept, refused

    def _set_aside(self, cases: Sequence[Case], refusal: Refusal) -> None:
        groups = list(dict.fromkeys(f"{case.family} in {case.subject}" for case in cases))
        what = cases[0].title if len(cases) == 1 else groups[0] + " and others" * (len(groups) > 1)
        one = SetAside(what, refusal.why, refusal.error, len(cases))
        self.result = replace(self.result, set_aside=(*self.result.set_aside, one))

    def _explain(self, whole: Outcome) -> None:
        """One finding for each symptom that no earlier finding accounts for."""
        shrinker, explained = Shrinker(self._subject, self.runner), set[Symptom]()
        for _ in range(_MOST_FINDINGS * 2):
            left = [one for one in symptoms_of(whole.judgement) if one not in explained]
            if not left or len(self.scenarios) == _MOST_FINDINGS:
                break
            self._progress("shrinking a difference")
            found = shrinker.shrink(whole, left[0])
            if isinstance(found, Outcome):
                self._keep(found)
                shown_there = [*symptoms_of(found.judgement), *companions(left[0], whole.judgement)]
                # Where whole rows are missing or extra, changed totals say nothing more.
                later = _built_from(left[0][0], whole.judgement) - ({left[0][0]} if left[0][1] else set())
                explained |= {left[0], *shown_there, *(one for one in left if one[0] in later)}
            else:
                self._set_aside(*found)
                rest = [case for case in whole.cases if case not in found[0]]
                whole = self.runner.run(rest, whole.trials)
        if not self.scenarios and whole.judgement.verdict is not Verdict.EQUIVALENT:
            self.result = replace(self.result, note=_why_unsettled(whole.judgement))

    def _must_fail(self, case: Case, trials: Trials) -> None:
        """The original stops at this value. A conversion that writes something for it differs."""
        without = trials.outputs([])
        if isinstance(without, Refusal) or not trials.failure([case]):
            return
        wrote_more: list[TableName] = []

        def compare(pair: Pair) -> None:
            wrote_more.extend(_changed_outputs(pair, without))

        outcome = self.runner.run([case], trials, explain=True, finish=compare)
        if outcome.judgement.verdict is Verdict.DIFFERENT and wrote_more:
            self._keep(outcome)

    def _keep(self, found: Outcome) -> None:
        rows, trials = rows_of(found.cases), found.trials
        title = found.cases[0].title if len(found.cases) == 1 else f"{len(found.cases)} cases together"
        folder = ""
        name = f"{FIXTURE}{len(self.scenarios) + 1}, not saved"
        try:
            with trials.written(rows) as days:
                saved = save_fixture(self._plan, title, days)
            name, folder = scenario_of(saved), shown(saved)
        except Problem as problem:
            self.result = replace(self.result, note=str(problem))
        given = tuple(_given(row, trials.days) for row in rows[:_ROWS_SHOWN])
        finding = Finding(name, title, folder, given, len(rows), len(rows_of(trials.padding)))
        if name not in (one.name for one in self.scenarios):
            self.result = replace(self.result, findings=(*self.result.findings, finding))
            self.scenarios.append(ScenarioResult(name, found.judgement, found.day, trials.days))


def _built_from(output: str, judgement: Judgement) -> set[str]:
    later = {output}
    for statement in judgement.source.statements:
        if later.intersection(map(str, statement.reads)):
            later.update(map(str, statement.writes))
    return later


def _changed_outputs(pair: Pair, before: Outputs) -> Iterator[TableName]:
    renames = pair.plan.renames
    for table in pair.target.session.written():
        original = closest(renames.to_original(table, before), list(before))
        rows = pair.target.rows(table)
        if (
            original
            and rows
            and reconcile(before[original], rows, pair.plan.rules_for(original)).rows.differing
        ):
            yield original


def _given(row: Row, days: int) -> GivenRow:
    cells = {name: None if value is None else str(value) for name, value in row.cells.items()}
    kinds = {slot.column: Kind.TEXT if slot.is_text else slot.kind for slot in row.table.slots}
    return GivenRow(str(row.table.name), cells, kinds, row.days if days > 1 else ())


def _why_unsettled(judgement: Judgement) -> str:
    notes = [
        *(one.text for one in judgement.reasons),
        *(one.note for one in judgement.outputs if one.verdict is Verdict.INCONCLUSIVE),
    ]
    return next(filter(None, notes), "the sides differ only where the original cannot repeat its own result")
