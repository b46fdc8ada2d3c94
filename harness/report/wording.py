"""Sentences that every view of a record shares."""

from collections.abc import Iterator

from harness.model.phrases import counted, listed
from harness.model.record import RunRecord, ScenarioResult, Verdict
from harness.model.trace import Status

REHEARSAL = "A rehearsal runs on stand-in engines, and does not count toward cutover."


def mode(record: RunRecord) -> str:
    kind = "live" if record.live else "rehearsal"
    if record.observation:
        kind = "observed" if record.live else "observed rehearsal"
    return f"partial {kind}" if record.left_out else kind


def of_run(scenario: ScenarioResult) -> str:
    return f" in run {scenario.run} of {scenario.runs}" if scenario.runs > 1 else ""


def in_brief(record: RunRecord) -> str:
    """What the verdict rests on, in one line."""
    judgement = record.judgement
    if reasons := [reason for reason in judgement.reasons if reason.verdict is record.verdict]:
        return reasons[0].text.partition("\n")[0]
    compared = [output for output in judgement.outputs if not output.staging]
    parts = {
        "output": {output.name: output.verdict for output in compared},
        "check": {outcome.check.id: outcome.verdict for outcome in judgement.checks},
        "scenario": {scenario.name: scenario.judgement.verdict for scenario in record.scenarios},
        "probe": {one.check.id: one.judgement.verdict for one in record.probes if one.judgement},
    }
    if record.verdict is not Verdict.EQUIVALENT:
        named = ((noun, name, verdict) for noun, found in parts.items() for name, verdict in found.items())
        return listed(
            [f"{noun} {name}" for noun, name, verdict in named if verdict is record.verdict], most=3
        )
    rows = sum(output.comparison.rows.source for output in compared if output.comparison is not None)
    counts = [counted(len(found), noun) for noun, found in parts.items() if found]
    return ", ".join([*counts[:1], counted(rows, "row"), *counts[1:]])


def not_verified(record: RunRecord) -> Iterator[str]:
    """What a reader of the verdict must also know."""
    judgement = record.judgement
    comparisons = [output.comparison for output in judgement.outputs if output.comparison is not None]
    lists = {
        "Tests left out": record.left_out,
        "Not compared, as one side's own staging": [out.name for out in judgement.outputs if out.staging],
        "Allowed by configs/": list(dict.fromkeys(rule for one in comparisons for rule in one.rules)),
        "Compared through natural keys": [
            f"{output.name}.{column}"
            for output in judgement.outputs
            for one in (output.diagnosis.unrepeatable if output.diagnosis else ())
            if one.compared_through
            for column in one.columns
        ],
        "Waived": [str(waiver) for output in judgement.outputs for waiver in output.waived],
        "Waivers that this run did not use": record.unused_waivers,
        "Steps that failed, after which their job went on": [
            failure.at.component or str(failure.at)
            for trace in (judgement.source, judgement.target)
            if trace.status is Status.SUCCESS
            for failure in trace.failures
        ],
        "Steps not verified": [
            remark.at.component or str(remark.at)
            for remark in (*judgement.source.unverified, *judgement.target.unverified)
        ],
        "Checks that could not be probed": [one.check.id for one in record.probes if not one.judgement],
        "Checks that the data fails on both sides": [
            outcome.check.id
            for outcome in judgement.checks
            if outcome.source and outcome.target and outcome.source.passed is outcome.target.passed is False
        ],
    }
    for heading, names in lists.items():
        if names:
            yield f"{heading}: {listed(names)}"
    if record.masked:
        yield "Cell values are withheld (•••), except in the columns under evidence.show_columns."
    if record.observation:
        yield from record.observation.limits()
