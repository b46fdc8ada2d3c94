"""One pipeline, from its plan to its record."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from harness.certify.judging.diagnosing import diagnosed
from harness.certify.judging.judge import Expectation, judge
from harness.certify.planning.plan import Plan
from harness.certify.provenance import fit_to_keep, with_sides
from harness.certify.replaying.fixtures import Replayer, fixtures_of
from harness.certify.replaying.probes import Probes, probed_checks
from harness.certify.replaying.scenarios import run_scenario
from harness.certify.running.coverage import Meter
from harness.certify.running.pair import Pair, Progress, run_pair
from harness.certify.running.side import Side
from harness.config.project import Configuration
from harness.evidence.store import new_id
from harness.model.problems import Problem, explain
from harness.model.record import Judgement, Reason, RunRecord, Verdict
from harness.model.stress import STRESS, Stress

if TYPE_CHECKING:
    from harness.certify.stress.inputs import Subject


@dataclass(frozen=True)
class Certified:
    record: RunRecord
    # Each output as Parquet, by "source" or "target" and then by its name on that side.
    rows: dict[str, dict[str, Path]] = field(default_factory=dict)


def certify(
    plan: Plan,
    work: Path,
    progress: Progress = lambda step: None,
    skipped_scenarios: Collection[str] = (),
    keep_rows: bool = True,
) -> Certified:
    """The outputs stay under `work`, which is the caller's to remove."""
    started, timer = datetime.now(UTC), time.monotonic()
    record = RunRecord(
        plan.name,
        new_id(started),
        started,
        seconds=0,
        judgement=Judgement(),
        environment=plan.configuration.environment_name,
        clock=plan.clock,
        variables=plan.reading.parameters,
        untranslated=plan.reading.findings.untranslated,
    )
    rows, probes, subject, meter = {}, None, None, Meter(plan)
    run = plan.data, plan.variables, plan.clock
    try:
        with run_pair(plan, *run, work, progress, meter.watch, record.id) as pair:
            record = replace(record, coverage=meter.coverage())
            judgement = judge(plan, pair, Expectation(stands_for_later_runs=True))
            record = with_sides(replace(record, judgement=diagnosed(plan, pair, judgement)), plan, pair)
            rows = {"source": _rows(pair.source), "target": _rows(pair.target)} if keep_rows else {}
            if record.verdict is Verdict.EQUIVALENT:
                probes = Probes(pair, [one for one in probed_checks(plan) if one.id not in skipped_scenarios])
            if plan.stress and STRESS not in skipped_scenarios:
                record, subject = _before_stress(record, pair)
    except Problem as problem:
        record = replace(record, judgement=Judgement((Reason(Verdict.INCONCLUSIVE, str(problem)),)))
    staging = [output.name for output in record.judgement.outputs if output.staging]
    chosen = [name for name in plan.settings.scenarios if name not in skipped_scenarios]
    scenarios = {name: run_scenario(plan, name, staging, work, progress) for name in chosen}
    for name, folder in fixtures_of(plan).items():
        if name not in skipped_scenarios:
            scenarios[name] = Replayer(plan, staging, work, progress, name).replay(folder)
    if subject:
        from harness.certify.stress.search import stress

        result, found = stress(subject, Replayer(plan, staging, work, progress, STRESS))
        record, scenarios = replace(record, stress=result), scenarios | {one.name: one for one in found}
    record = replace(record, probes=tuple(probes.run(staging, progress)) if probes else ())
    record = replace(record, scenarios=tuple(scenarios.values()), seconds=round(time.monotonic() - timer, 2))
    return Certified(fit_to_keep(record, plan), rows)


def could_not_run(pipeline: str, configuration: Configuration, why: str) -> Certified:
    started = datetime.now(UTC)
    judgement = Judgement((Reason(Verdict.INCONCLUSIVE, why),))
    record = RunRecord(pipeline, new_id(started), started, 0, judgement, configuration.environment_name)
    return Certified(fit_to_keep(record, configuration))


def _before_stress(record: RunRecord, pair: Pair) -> tuple[RunRecord, "Subject | None"]:
    """The generator takes the inputs' schemas from the run, while its tables are still there."""
    from harness.certify.stress.inputs import BadConstraint, subject_of

    judgement = record.judgement
    if judgement.verdict is Verdict.DIFFERENT:
        return replace(record, stress=Stress(note="the sides already differ on the usual input")), None
    try:
        return record, subject_of(pair)
    except BadConstraint as problem:
        reasons = (*judgement.reasons, Reason(Verdict.INCONCLUSIVE, str(problem)))
        return replace(record, judgement=replace(judgement, reasons=reasons)), None
    except Exception as error:  # Input that could not be made is no fault of the conversion's.
        return replace(record, stress=Stress(note=explain(error))), None


def _rows(side: Side) -> dict[str, Path]:
    return {str(table): rows for table in side.session.written() if (rows := side.rows(table))}
