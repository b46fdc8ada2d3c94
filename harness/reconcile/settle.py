"""The quick way through many rows: a plain join on the key, counted bucket by bucket."""

from harness.reconcile.layout import SIDES, SOURCE, TARGET, Layout
from harness.reconcile.sample import SAMPLE_ROWS
from harness.reconcile.survey import Survey
from harness.reconcile.tally import KINDS, Tally, is_gap, judged, measures


def settle(layout: Layout, survey: Survey, tally: Tally, keys_agree: bool) -> tuple[set[int], set[int]]:
    """Add the differences to the tally, but for those in the two sets of buckets that are returned.

    The first hold a repeated key, which a join counts wrongly. The second are wanted for the sample.
    """
    engine = layout.engine
    values = [field for field in layout.fields if field not in layout.key]
    # Where both sides are known to have the same keys, an inner join does, with the target's bucket.
    ids = ["0" if keys_agree else layout.bucket(SOURCE), layout.bucket(TARGET)]
    source, target = (layout.read(side, layout.fields, f"{ids[side]} AS id") for side in SIDES)
    join = f"{source} s {'INNER' if keys_agree else 'FULL'} JOIN {target} t ON {layout.same_key()}"
    pairs = judged(values, join, "coalesce(t.id, s.id) AS bucket")
    named = measures(values)
    columns = ", ".join(f"{measure} AS {name}" for name, measure in named.items())
    counted = engine.keep(
        "SELECT counted.*, pairs - extra <> source_rows OR pairs - missing <> target_rows AS repeats "
        f"FROM (SELECT bucket, count(*) AS pairs, {columns} FROM {pairs} GROUP BY bucket) counted "
        f"JOIN {survey.table} surveyed ON counted.bucket = surveyed.bucket"
    )
    listed = f"SELECT bucket, repeats FROM {counted} WHERE"
    firsts = (f"({listed} {kind} > 0 ORDER BY bucket LIMIT {SAMPLE_ROWS})" for kind in KINDS)
    left = dict(engine.rows(" UNION ALL ".join([f"{listed} repeats", *firsts])))
    totals = ", ".join(f"{'max' if is_gap(name) else 'sum'}({name})" for name in named)
    settled = f"NOT {engine.among('bucket', left, layout.buckets)}"
    tally.add(list(named), engine.rows(f"SELECT {totals} FROM {counted} WHERE {settled}")[0])
    return {bucket for bucket, repeats in left.items() if repeats}, set(left)
