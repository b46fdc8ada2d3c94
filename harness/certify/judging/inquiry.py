"""Gives the diagnosis what it needs from a run: both sides' lineage, and the rows as they were compared."""

import sys
import time
from dataclasses import replace
from functools import cached_property

from harness.certify.judging.outputs import paired_outputs
from harness.certify.judging.programs import compared_rows, conversion_of, original_of
from harness.certify.judging.twins import Twins
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.diagnose.explain import Shared, explain
from harness.diagnose.failures import explain_failure
from harness.diagnose.program import Program
from harness.diagnose.trail import Trail
from harness.model.diagnosis import Diagnosis
from harness.model.names import TableName
from harness.model.problems import explain as in_words
from harness.model.record import OutputResult, Verdict
from harness.sql.lineage import Version, ancestors

# Queries that a diagnosis can do without start only while it has taken less than half as long as the run.
_LEAST_SECONDS = 20


class Inquiry:
    """Give it the outputs in the order in which the original wrote them."""

    def __init__(self, plan: Plan, pair: Pair) -> None:
        self._plan, self._pair = plan, pair
        self._deadline = time.monotonic() + max(pair.seconds / 2, _LEAST_SECONDS)
        self._tables = {
            str(source): (source, target) for source, target in paired_outputs(pair, Twins(pair)) if source
        }
        self._earlier: list[OutputResult] = []

    @cached_property
    def _programs(self) -> tuple[Program, Program]:
        return original_of(self._plan, self._pair.source), conversion_of(self._plan, self._pair.target)

    def diagnosed(self, output: OutputResult) -> OutputResult:
        if output.verdict is Verdict.DIFFERENT:
            try:
                diagnosis = self._failure(output) or self._difference(output)
            except Exception as error:  # The verdict stands, whatever becomes of its explanation.
                if sys.flags.dev_mode:
                    raise
                diagnosis = Diagnosis(note=f"No cause was looked for. {in_words(error)}")
            if diagnosis and output.diagnosis:
                diagnosis = replace(diagnosis, unrepeatable=output.diagnosis.unrepeatable)
            output = replace(output, diagnosis=diagnosis or output.diagnosis)
        self._earlier.append(output)
        return output

    def _failure(self, output: OutputResult) -> Diagnosis | None:
        label = self._programs[not output.source].label(TableName.parse(output.name))
        original, conversion = self._programs
        ours, theirs = original.written(label), conversion.written(label)
        failures = {one: one.failure for one in self._programs if one.failure}
        failed = [one for one, failure in failures.items() if label in map(one.label, failure.writes)]
        if not output.source and not failed and [*failures] == [original]:
            # It stopped before this table, perhaps in staging that the conversion does without.
            failed, labels = [original], map(original.label, failures[original].writes)
            ours = next(filter(None, map(original.written, labels)), None)
        if not (ours and theirs and len(failed) == 1):
            return None
        error = failures[failed[0]].error
        return explain_failure(*self._trails(ours, theirs, []), error, is_ours=failed[0] is original)

    def _difference(self, output: OutputResult) -> Diagnosis | None:
        versions = self._versions(output)
        if not versions or output.comparison is None:
            return None
        behind = [set(ancestors(version)) for version in versions]
        shared = [
            Shared(*both, earlier.comparison, earlier.diagnosis)
            for earlier in self._earlier
            if earlier.comparison is not None
            and (both := self._versions(earlier))
            and all(version in side for version, side in zip(both, behind, strict=True))
        ]
        trails = self._trails(*versions, shared)
        shared = [one for one in shared if one.ours in trails[0].relations]
        compared = compared_rows(self._plan, self._pair, versions[0].table, versions[1].table)
        return explain(compared, output.comparison, trails, shared, lambda: time.monotonic() < self._deadline)

    def _versions(self, output: OutputResult) -> tuple[Version, Version] | None:
        source, target = self._tables.get(output.source, (None, None))
        if not (source and target):
            return None
        ours, theirs = self._programs[0].lineage.table(source), self._programs[1].lineage.table(target)
        return (ours, theirs) if isinstance(ours, Version) and isinstance(theirs, Version) else None

    def _trails(self, ours: Version, theirs: Version, shared: list[Shared]) -> tuple[Trail, Trail]:
        original, conversion = self._programs
        return Trail(original, ours, [one.ours for one in shared]), Trail(
            conversion, theirs, [one.theirs for one in shared]
        )
