"""Applies the waivers of configs/ to an output that differs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from harness.certify.planning.pairing import is_meant
from harness.certify.planning.plan import Plan
from harness.config.project import Configuration
from harness.config.waivers import Waiver, gap_size, read_waivers, row_limit
from harness.model.columns import Kind
from harness.model.comparison import Comparison
from harness.model.names import TableName
from harness.model.problems import Problem
from harness.model.record import OutputResult, RunRecord, Verdict
from harness.model.rules import Selector

_UNPAIRED = ("missing", "extra")


def waived(plan: Plan, output: OutputResult, written: Sequence[TableName] = ()) -> OutputResult:
    """`written` has the tables that were found only by running."""
    tables = [*dict.fromkeys([*written, *plan.reading.outputs])]
    return apply_waivers(plan.configuration, plan.name, output, tables)


def apply_waivers(
    configuration: Configuration, pipeline: str, output: OutputResult, tables: Sequence[TableName] = ()
) -> OutputResult:
    """The output passes only if every one of its differences is within some waiver's bound."""
    comparison = output.comparison
    if output.verdict is not Verdict.DIFFERENT or comparison is None or not comparison.rows.differing:
        return output
    try:
        waivers = [one for one in _waivers_of(configuration, pipeline) if _is_for(one, output, tables)]
    except Problem as problem:
        return _refused(output, f"No waiver was applied: {problem}")
    if not waivers:
        return output
    relevant = [waiver for waiver in waivers if _claims(waiver, comparison)]
    faults = {waiver: list(_faults(waiver, comparison)) for waiver in relevant}
    holding = [waiver for waiver in relevant if not faults[waiver]]
    if not comparison.schema and not _unclaimed(holding, comparison):
        terms = tuple(waiver.terms for waiver in holding)
        if output.diagnosis and not all(one.compared_through for one in output.diagnosis.unrepeatable):
            note = "Its differences are waived, but what the original cannot repeat was not compared."
            return _noted(replace(output, verdict=Verdict.INCONCLUSIVE, waived=terms), note)
        return _noted(replace(output, verdict=Verdict.EQUIVALENT, waived=terms), "It passes under a waiver.")
    notes = [f"The waiver does not hold: {fault}." for found in faults.values() for fault in found]
    notes += [f"No waiver covers {what}." for what in _unclaimed(relevant, comparison)]
    notes += ["No waiver covers columns that do not pair."] if comparison.schema else []
    return _refused(output, " ".join(notes))


def unused_waivers(configuration: Configuration, record: RunRecord) -> tuple[str, ...]:
    outputs = [output for judgement in record.judgements for output in judgement.outputs]
    used = {terms for output in outputs for terms in output.waived}
    with suppress(Problem):  # A broken file is reported on each output that it might have waived.
        waivers = _waivers_of(configuration, record.pipeline)
        return tuple(str(waiver.terms) for waiver in waivers if waiver.terms not in used)
    return ()


def _waivers_of(configuration: Configuration, pipeline: str) -> list[Waiver]:
    return [waiver for waiver in read_waivers(configuration.root) if waiver.pipeline == pipeline]


def _is_for(waiver: Waiver, output: OutputResult, tables: Sequence[TableName]) -> bool:
    return is_meant(TableName.parse(waiver.table), TableName.parse(output.name), tables)


def _refused(output: OutputResult, why: str) -> OutputResult:
    return _noted(replace(output, not_waived=why), why)


def _noted(output: OutputResult, note: str) -> OutputResult:
    return replace(output, note=f"{output.note} {note}".strip())


def _columns(waiver: Waiver, comparison: Comparison) -> list[str]:
    return [
        name
        for name in comparison.columns
        if any(Selector(pattern).selects(name, Kind.UNKNOWN, Kind.UNKNOWN) for pattern in waiver.columns)
    ]


def _claims(waiver: Waiver, comparison: Comparison) -> list[str]:
    """The differences that a waiver speaks of, whether or not they are within its bound."""
    rows = [f"{kind} rows" for kind in _UNPAIRED if getattr(waiver, kind) and getattr(comparison.rows, kind)]
    return [*(f"the column {name}" for name in _columns(waiver, comparison)), *rows]


def _unclaimed(waivers: Sequence[Waiver], comparison: Comparison) -> list[str]:
    claimed = {what for waiver in waivers for what in _claims(waiver, comparison)}
    found = [f"the column {name}" for name in comparison.columns]
    found += ["changed rows"] if comparison.rows.changed and not found else []
    found += [f"{kind} rows" for kind in _UNPAIRED if getattr(comparison.rows, kind)]
    return [what for what in found if what not in claimed]


def _faults(waiver: Waiver, comparison: Comparison) -> Iterator[str]:
    # The real date, since a pinned clock would keep a waiver alive for ever.
    if waiver.expires < datetime.now(UTC).date():
        yield f"it expired on {waiver.expires}"
    rows, columns = comparison.rows, _columns(waiver, comparison)
    # Which cells share a row is not known, so this errs on the large side.
    changed = min(rows.changed, sum(comparison.columns[name] for name in columns))
    for kind, count, bound in (
        ("changed", changed, waiver.rows),
        ("missing", rows.missing, waiver.missing),
        ("extra", rows.extra, waiver.extra),
    ):
        if bound and count > (limit := row_limit(bound, of=rows.source)):
            yield f"it allows {limit:,} {kind} rows, and there are {count:,}"
    for name in columns if waiver.gap else ():
        if name not in comparison.largest_gaps or comparison.unmeasured.get(name):
            yield f"{name} has a change with no size, as in text or from NULL"
        elif not _is_within(comparison.largest_gaps[name], waiver.gap):
            yield f"{name} changes by more than its gap"


def _is_within(gap: str, bound: str) -> bool:
    (size, is_time), (allowed, allows_time) = gap_size(gap), gap_size(bound)
    return is_time == allows_time and size <= allowed
