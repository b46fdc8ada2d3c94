"""What is wrong in a record, in words that pipelines with one cause share."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.model.morning import Finding
from harness.model.observation import ObservedTable
from harness.model.phrases import listed
from harness.model.record import Judgement, OutputResult, RunRecord, Verdict

_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|\"[^\"]*\"|`[^`]*`|\S*[\d_/]\S*|\w+\.\w\S*")
_PLACE = re.compile(r"^(?:[^\s:,]+\.\w+(?::\d+)?(?:, (?:job )?'[^']*')*: )+")
_SHAPES = ("values differ", "rows are", "the columns do not pair")
_FILE = re.compile(r"\S*/\S*")
_LONGEST_CAUSE = 100
Mark = tuple[str, ...]


def marks_of(record: RunRecord) -> set[Mark]:
    """What is wrong, without the counts that vary from night to night."""
    marks: set[Mark] = {(finding.subject, finding.cause) for finding in findings_of(record, None)}
    for output in _failing_outputs(record):
        if (found := output.comparison) is not None:
            kinds = [kind for kind in ("missing", "extra") if getattr(found.rows, kind)]
            marks |= {(output.name, "differs", what) for what in (*found.columns, *found.schema, *kinds)}
    return {mark for mark in marks if not mark[1].startswith(_SHAPES)}


def _judgements(record: RunRecord) -> Iterator[tuple[str, Judgement]]:
    yield "", record.judgement
    yield from ((f"scenario {one.name}", one.judgement) for one in record.scenarios)


def _failing_outputs(record: RunRecord) -> Iterator[OutputResult]:
    outputs = (output for _, judgement in _judgements(record) for output in judgement.outputs)
    return (output for output in outputs if output.verdict is not Verdict.EQUIVALENT)


def findings_of(record: RunRecord, upstream: Mapping[str, Sequence[str]] | None) -> Iterator[Finding]:
    """With `upstream` None, each has its own cause even where it comes from another pipeline."""
    observation = record.observation
    if observation and not observation.ready:
        for role, side in (("source", observation.source), ("target", observation.target)):
            if not side.ready:
                yield Finding(
                    f"the {role} is not ready", "", f"it {side.why}", upstream=tuple(upstream or ())
                )
        return
    observed = {table.name: table for table in observation.tables} if observation else {}
    found = [
        one for where, judgement in _judgements(record) for one in _of(judgement, where, observed, upstream)
    ]
    found += (
        Finding("the conversion drops a check", probe.check.id, probe.note or probe.check.sentence)
        for probe in record.probes
        if probe.judgement and probe.judgement.verdict is not Verdict.EQUIVALENT
    )
    yield from found
    if not found and record.verdict is not Verdict.EQUIVALENT:
        yield Finding("the sides differ on generated input", "", "`harness report` shows the input")


def _of(
    judgement: Judgement,
    where: str,
    observed: Mapping[str, ObservedTable],
    upstream: Mapping[str, Sequence[str]] | None,
) -> Iterator[Finding]:
    reasons = [reason.text for reason in judgement.reasons if reason.verdict is not Verdict.EQUIVALENT]
    for text in reasons:
        # A run pins its inputs, so another pipeline reaches it only through one that differs or is missing.
        words = set(re.findall(r"[\w$]+", _FILE.sub("", text).casefold())) if "input" in text else set()
        about = (name for name, tables in (upstream or {}).items() if words.intersection(tables))
        yield Finding(_in_general(text), where, text.partition("\n")[0], upstream=tuple(about))
    for output in judgement.outputs:
        if output.verdict is Verdict.DIFFERENT or (output.verdict is Verdict.INCONCLUSIVE and not reasons):
            table = observed.get(output.name, ObservedTable(output.name))
            yield from _of_output(
                output, table if upstream is not None else replace(table, upstream=()), where
            )
    for outcome in judgement.checks:
        if outcome.verdict is Verdict.DIFFERENT or (outcome.verdict is Verdict.INCONCLUSIVE and not reasons):
            yield Finding(
                f"a check is {outcome.verdict}", f"{outcome.check.id} {where}".strip(), outcome.note
            )


def _of_output(output: OutputResult, table: ObservedTable, where: str) -> Iterator[Finding]:
    subject, found = f"{output.name} in {where}" if where else output.name, output.comparison
    if found is None or output.verdict is not Verdict.DIFFERENT:
        why = output.note or (found.reason if found is not None else "")
        yield Finding(_in_general(why), subject, why.partition("\n")[0])
        return
    counts = [f"{n:,} {kind}" for kind in ("missing", "extra", "changed") if (n := getattr(found.rows, kind))]
    parts = [f"{', '.join(counts)} of {found.rows.source:,} rows" if counts else "", *found.schema[:2]]
    parts[0] += f", in {listed(list(found.columns), 3)}" if found.columns else ""
    detail = "; ".join(part.rstrip(".") for part in (*parts, output.note) if part)
    causes = [cause.name for cause in output.diagnosis.causes] if output.diagnosis else []
    age = table.inheritance
    tonight, inherited = (age.tonight, age.inherited) if age else (None, None)
    for cause in [*dict.fromkeys(causes)] if causes and not table.upstream else [_shape(output)]:
        yield Finding(cause, subject, detail, tonight, inherited, table.upstream)


def _shape(output: OutputResult) -> str:
    """The cause, as far as the counts tell it."""
    found = output.comparison
    if found is None or found.schema:
        return "the columns do not pair"
    if found.columns:
        return f"values differ in {listed([name.upper() for name in found.columns], 3)}"
    return "rows are " + " and ".join(kind for kind in ("missing", "extra") if getattr(found.rows, kind))


def _in_general(message: str) -> str:
    """Its first sentence, without the places, names and numbers that set one pipeline's apart."""
    sentence = re.split(r"\.(?: |$)|\n", _PLACE.sub("", message), maxsplit=1)[0]
    general = re.sub(r"…(?:[ ,:]*…)+", "…", _PARTICULARS.sub("…", sentence))
    return (general[:1].lower() + general[1:])[:_LONGEST_CAUSE]
