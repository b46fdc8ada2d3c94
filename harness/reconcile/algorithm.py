"""Fingerprint, narrow, join: the one algorithm, on any engine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.model.comparison import Comparison, Outcome, RowCounts
from harness.model.rules import Rules
from harness.reconcile.engine import Engine
from harness.reconcile.keys import suggest_key
from harness.reconcile.layout import Field, Layout
from harness.reconcile.pairing import Pairing, pair_columns
from harness.reconcile.rows import Paired, pair_rows
from harness.reconcile.sample import export, sample
from harness.reconcile.settle import settle
from harness.reconcile.survey import Survey, buckets_for, busy_columns, survey
from harness.reconcile.tally import KINDS, Tally, measures
from harness.warehouses.files.database import Table

_WORTH_KEEPING = 10  # rows are stored for reuse when they are at most one in so many


def compare_tables(
    engine: Engine, tables: Sequence[Table], rules: Rules, zone: str, differences: Path | None = None
) -> Comparison:
    pairing = pair_columns(tables[0].columns, tables[1].columns, rules)
    layout = Layout.of(engine, tables, pairing, rules, zone)
    size = engine.quick_count(tables[0].sql)
    layout = replace(layout, buckets=buckets_for(size))
    busy = [] if differences else busy_columns(layout, size)
    found = survey(layout, busy)
    result = conclude(pairing, rules, RowCounts(*found.rows), engine.name)
    if not layout.fields or not (found.anywhere or found.in_busy_columns or differences):
        return result
    tally = Tally()
    # Every differing row of an export has to take the general way, which knows rows by their ids.
    paired = pair_rows(layout.within(found.anywhere) if differences else _narrow(layout, found, busy, tally))
    named = measures(paired.layout.fields)
    tally.add(list(named), engine.rows(f"SELECT {', '.join(named.values())} FROM {paired.table}")[0])
    if differences:
        export(paired, differences)
    return _explained(result, layout, paired, tally)


def conclude(pairing: Pairing, rules: Rules, rows: RowCounts, method: str) -> Comparison:
    """The result when no two rows were found to differ."""
    verdict, reason = Outcome.MISMATCH if pairing.schema else Outcome.MATCH, ""
    if not pairing.pairs:
        rows = replace(
            rows, missing=max(rows.source - rows.target, 0), extra=max(rows.target - rows.source, 0)
        )
        if rows.differing:
            verdict = Outcome.MISMATCH
        elif not pairing.schema:
            verdict, reason = Outcome.INCONCLUSIVE, "every column is ignored, so nothing was compared."
    empty = ("Neither side has a row, so no value was compared.",) * (rows.source == rows.target == 0)
    return Comparison(
        verdict,
        rows,
        schema=pairing.schema,
        notices=pairing.notices + empty,
        reason=reason,
        rules=rules.describe(),
        key=pairing.key,
        compared={pair.name: str(pair.source.type.kind) for pair in pairing.pairs},
        method=method,
    )


def _narrow(layout: Layout, found: Survey, busy: Sequence[Field], tally: Tally) -> Layout:
    """Count what a plain join can count, and return the rows that need more than that."""
    few_rows = layout.engine.few_rows
    differing = found.in_busy_columns | found.anywhere
    if not (layout.joins_on_key and found.key_is_nearly_unique) or sum(differing.values()) <= few_rows:
        return layout.within(differing)
    if sum(differing.values()) * _WORTH_KEEPING <= max(found.rows):
        layout = layout.within(differing).kept()
    sampled: set[int] = set()
    unsettled: set[int] = set()
    for narrowed, buckets in ((layout.only(busy), found.in_busy_columns), (layout, found.anywhere)):
        if sum(buckets.values()) > few_rows:
            keys_agree = buckets is found.in_busy_columns
            repeats, for_sample = settle(narrowed.within(buckets), found, tally, keys_agree)
            unsettled |= repeats
            sampled |= for_sample
        else:
            unsettled |= buckets.keys()
    return (layout if found.anywhere or unsettled else layout.only(busy)).within(sampled | unsettled)


def _explained(result: Comparison, layout: Layout, paired: Paired, tally: Tally) -> Comparison:
    rows = replace(result.rows, **{kind: tally.counts[kind] for kind in KINDS})
    named = {field.pair.name: field for field in layout.fields}
    result = replace(
        result, rows=rows, tolerated={n: cells for n, f in named.items() if (cells := tally.tolerated(f))}
    )
    if not rows.differing:
        return result
    notices = list(result.notices)
    if paired.repeated_keys:
        notices.append("The key repeats. Rows that share one were paired in order of value.")
    verdict, reason = Outcome.MISMATCH, ""
    if paired.doubt.rows:
        doubt = "Too many rows lie within the tolerance of each other to try every pairing"
        notices.append(f"{doubt}, so the counts may be too high.")
        nothing_else = not result.schema and paired.doubt.rows == rows.differing + rows.changed
        if nothing_else and paired.doubt.could_pair_all:
            verdict, reason = Outcome.INCONCLUSIVE, f"{doubt.lower()}. A unique key would settle it."
    return replace(
        result,
        verdict=verdict,
        reason=reason,
        columns={name: cells for name, field in named.items() if (cells := tally.changed(field))},
        largest_gaps={name: gap for name, field in named.items() if (gap := tally.gap(field))},
        unmeasured={name: cells for name, field in named.items() if (cells := tally.unmeasured(field))},
        notices=tuple(notices),
        sample=sample(paired),
        suggested_key=() if layout.key else suggest_key(layout, (rows.source, rows.target)),
    )
