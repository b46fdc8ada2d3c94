"""Judges again the outputs in which the original leaves something to chance."""

import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from sqlglot import exp

from harness.certify.judging.outputs import compare_rows
from harness.certify.judging.programs import STEADIED, compared_rows, original_of
from harness.certify.judging.twins import TablePair
from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.rerun import ORDERS, rerun
from harness.diagnose.hazards import hazards_of, ties_query
from harness.diagnose.trail import Trail
from harness.diagnose.unsteady import Unsteady, steady
from harness.model.comparison import Outcome
from harness.model.diagnosis import Diagnosis
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import OutputResult, Verdict
from harness.reconcile import reconcile
from harness.sql.lineage import Version
from harness.sql.parse import parse
from harness.warehouses.files.database import open_database

_CANNOT_REPEAT = "The original cannot repeat its own result here, which is no fault of the conversion."


class Chances:
    def __init__(
        self,
        plan: Plan,
        pair: Pair,
        outputs: Mapping[TablePair, OutputResult],
        definitions: Mapping[TableName, str],
    ) -> None:
        self._plan, self._pair, self._outputs = plan, pair, outputs
        self._program = original_of(plan, pair.source)
        self._definitions: dict[TableName, exp.Expr] = {}
        for table, sql in definitions.items():
            with suppress(Problem):
                self._definitions[table] = parse(sql, plan.dialect)
        self._fetch = cache(self._program.fetch)

    def settled(self, reruns: bool) -> dict[TablePair, OutputResult]:
        STEADIED.pop(self._pair.source, None)
        found = {
            tables: one for tables, result in self._outputs.items() if (one := self._unsteady(tables, result))
        }
        if not any(one.hazards or one.declared for one in found.values()):
            return {}
        found = {
            tables: one
            for tables, one in found.items()
            if one.hazards or one.declared or one.referred(found.values())
        }
        try:
            self._confirm(found.values() if reruns else ())
        except Problem as problem:
            note = f"The original may not repeat this result, and could not be run again to see: {problem}"
            return {
                tables: replace(result, verdict=Verdict.INCONCLUSIVE, note=note)
                for tables, one in found.items()
                if one.hazards and (result := self._outputs[tables]).verdict is Verdict.EQUIVALENT
            }
        if not any(one.moved or one.declared or not one.comparison.matches for one in found.values()):
            return {}
        with open_database() as database:
            steady(database, list(found.values()), Path(tempfile.mkdtemp(dir=self._pair.work)))
        return {
            tables: self._judged(self._outputs[tables], one) for tables, one in found.items() if one.findings
        }

    def _unsteady(self, tables: TablePair, result: OutputResult) -> Unsteady | None:
        (source, target), pair = tables, self._pair
        version = self._program.lineage.table(source) if source else None
        if not (source and target and isinstance(version, Version)) or result.comparison is None:
            return None
        if result.verdict is Verdict.INCONCLUSIVE:
            return None
        trail, ties = Trail(self._program, version), {}
        hazards = []
        for hazard in hazards_of(trail, list(result.comparison.compared), self._definitions):
            with suppress(Problem):  # Where the data cannot be asked for its ties, a second run must tell.
                if hazard.window:
                    ties[hazard] = self._fetch(ties_query(hazard, trail))
            if hazard not in ties or len(ties[hazard]):
                hazards.append(hazard)
        configured = {TableName.parse(name): output for name, output in self._plan.settings.outputs.items()}
        own = closest(source, list(configured))
        is_renewed = any(source in one.renews for one in pair.source.trace.statements)

        rows = cache(partial(compared_rows, self._plan, pair, source, target))
        before = None if is_renewed else pair.source.starting_rows.get(source)
        return Unsteady(
            trail, result.comparison, hazards, ties, configured[own].surrogate if own else {}, rows, before
        )

    def _confirm(self, found: Collection[Unsteady]) -> None:
        """Another order is tried only where the data is known to hold ties that the first did not show."""
        for order in ORDERS:
            doubtful = {one.trail.output.table: one for one in found if one.hazards and not one.moved}
            if not any(one.ties.keys() & set(one.hazards) or order == ORDERS[0] for one in doubtful.values()):
                return
            self._pair.progress("running the original again, on reordered input")
            with rerun(self._plan, self._pair, order) as again:
                for table, one in doubtful.items():
                    first, second = self._pair.source.table(table), again.table(table)
                    if first and second:
                        rules = replace(self._plan.rules_for(table), renamed={}, key=one.comparison.key)
                        counts = reconcile(first, second, rules).rows
                        one.moved = counts.changed + max(counts.missing, counts.extra)
                        one.again = again.rows(table) if one.moved else None

    def _judged(self, result: OutputResult, one: Unsteady) -> OutputResult:
        diagnosis = Diagnosis(unrepeatable=tuple(one.findings))
        if one.steadied is None:
            verdict = Verdict.DIFFERENT if one.comparison.schema else Verdict.INCONCLUSIVE
            return replace(result, verdict=verdict, note=_CANNOT_REPEAT, diagnosis=diagnosis)
        STEADIED.setdefault(self._pair.source, {})[one.trail.output.table] = one.steadied
        comparison = compare_rows(
            one.steadied.source, one.steadied.target, one.steadied.rules, one.steadied.zone
        )
        comparison = replace(comparison, schema=one.comparison.schema or comparison.schema)
        keys = [name for finding in one.findings if finding.compared_through for name in finding.columns]
        if comparison.schema or comparison.verdict is Outcome.MISMATCH:
            comparison, verdict, note = replace(comparison, verdict=Outcome.MISMATCH), Verdict.DIFFERENT, ""
        elif comparison.matches and all(finding.compared_through for finding in one.findings):
            verdict, note = (
                Verdict.EQUIVALENT,
                f"{', '.join(keys)} was compared through its natural key, not by value.",
            )
        else:
            verdict, note = (
                Verdict.INCONCLUSIVE,
                f"{_CANNOT_REPEAT}{' All else matches.' * comparison.matches}",
            )
        return replace(result, verdict=verdict, comparison=comparison, note=note, diagnosis=diagnosis)
