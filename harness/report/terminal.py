"""Run records as terminal text."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from textwrap import indent

from harness.model.phrases import counted
from harness.model.record import (
    CheckOutcome,
    Judgement,
    OutputResult,
    ProbeResult,
    RunRecord,
    ScenarioResult,
    Verdict,
)
from harness.report import comparison, coverage, diagnosis, stress
from harness.report.wording import REHEARSAL, in_brief, mode, not_verified, of_run

_COLOURS = {Verdict.EQUIVALENT: "green", Verdict.INCONCLUSIVE: "yellow", Verdict.DIFFERENT: "red"}
_MOST_PASSES_LISTED = 10


def output_text(output: OutputResult) -> str:
    why = diagnosis.render(output.diagnosis, output.comparison) if output.diagnosis else ""
    if output.comparison is None:
        return f"{output.verdict}: {output.note}\n\n{why}".rstrip()
    text = comparison.render(output.comparison, rows=3 if why else 5, why=why)
    return f"{output.verdict}: {output.note}\n\n{text}" if output.note else text


def check_text(outcome: CheckOutcome) -> str:
    check = outcome.check
    lines = [
        f"{outcome.verdict}: {outcome.note}",
        f"  check:      {check.sentence}",
        f"  from:       {check.origin}",
    ]
    sides = (("original:  ", outcome.source), ("conversion:", outcome.target))
    return "\n".join([*lines, *(f"  {side} {result.observed}" for side, result in sides if result)])


def scenario_text(scenario: ScenarioResult, record: RunRecord) -> str:
    heading = f"{scenario.judgement.verdict}{of_run(scenario)}"
    if finding := stress.finding_for(scenario.name, record):
        heading = f"{stress.finding_text(finding)}\n\n{heading}"
    return "\n".join([heading, *_faults(scenario.judgement, shown_elsewhere=())])


def probe_text(probe: ProbeResult) -> str:
    check = probe.check
    lines = [
        f"different: the conversion does not keep a check that {check.action} in the original",
        f"  check:      {check.sentence}",
        f"  from:       {check.origin}",
        f"  given:      {probe.given}",
    ]
    return "\n".join([*lines, *(_faults(probe.judgement, shown_elsewhere=()) if probe.judgement else ())])


def verdict_text(record: RunRecord, shown_elsewhere: Collection[str] = ()) -> str:
    """An output that has a test of its own gets one line here."""
    lines = [f"{record.pipeline} is {record.verdict}", *_faults(record.judgement, shown_elsewhere)]
    for scenario in record.scenarios:
        if scenario.judgement.verdict is not Verdict.EQUIVALENT:
            lines.append(f"  - scenario {scenario.name}: {scenario.judgement.verdict}{of_run(scenario)}")
    for probe in record.probes:
        if probe.judgement and probe.judgement.verdict is not Verdict.EQUIVALENT:
            lines.append(_bullet(probe_text(probe)))
    return "\n".join(lines)


def _faults(judgement: Judgement, shown_elsewhere: Collection[str]) -> Iterator[str]:
    reasons = [reason.text for reason in judgement.reasons if reason.verdict is not Verdict.EQUIVALENT]
    yield from map(_bullet, reasons)
    for output in judgement.outputs:
        if output.verdict is Verdict.EQUIVALENT:
            continue
        if output.name not in shown_elsewhere:
            yield _bullet(f"{output.name}: {output_text(output)}")
        elif output.verdict is Verdict.DIFFERENT and output.comparison is not None:
            yield _bullet(f"{output.name}: {comparison.headline(output.comparison)}")
        elif not reasons:
            yield _bullet(f"{output.name}: {output.note or output_text(output)}")
    for outcome in judgement.checks:
        if outcome.verdict is Verdict.DIFFERENT or (outcome.verdict is Verdict.INCONCLUSIVE and not reasons):
            yield _bullet(f"{outcome.check.id}: {outcome.note}")


def _bullet(text: str) -> str:
    return "  - " + indent(text, "    ").lstrip()


def causes_of(record: RunRecord) -> list[str]:
    outputs = (output for judgement in record.judgements for output in judgement.outputs)
    names = (name for one in outputs if one.diagnosis for name in diagnosis.cause_names(one.diagnosis))
    return list(dict.fromkeys(names))


def summary(records: Sequence[RunRecord]) -> Iterator[tuple[str, str]]:
    """Lines, each with its colour."""
    for record in sorted(records, key=lambda record: list(Verdict).index(record.verdict)):
        if record.verdict is Verdict.EQUIVALENT and len(records) > _MOST_PASSES_LISTED:
            continue
        yield (
            f"{record.pipeline}: {record.verdict} ({mode(record)}): {in_brief(record)}",
            _COLOURS[record.verdict],
        )
        causes = [f"Causes: {', '.join(names)}"] if (names := causes_of(record)) else []
        details = (
            *causes,
            *not_verified(record),
            *coverage.summary(record.coverage),
            *stress.summary(record.stress),
        )
        yield from ((f"  {line}", "") for line in details)
    if len(records) > 1:
        counts = Counter(record.verdict for record in records)
        totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        yield f"{counted(len(records), 'pipeline')}: {totals}", ""
    if not all(record.live for record in records):
        yield REHEARSAL, ""
