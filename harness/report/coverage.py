"""How strong a pass is, in words."""

from collections.abc import Iterator
from textwrap import shorten

from harness.model.coverage import Aspect, Coverage, Point
from harness.model.phrases import listed

_LONGEST_SQL = 60


def shares(coverage: Coverage) -> str:
    counts = ((aspect, *coverage.share(aspect)) for aspect in Aspect)
    return ", ".join(f"{done} of {total} {aspect}" for aspect, done, total in counts if total)


def what_is_missed(point: Point) -> str:
    return f"not counted whether it {point.outcome}" if point.rows is None else f"never {point.outcome}"


def gaps(coverage: Coverage | None) -> Iterator[str]:
    """What a reader of the verdict must also know."""
    if not coverage:
        return
    unreached = {point.at for point in coverage.missed if point.aspect is Aspect.COMPONENT}
    # That a component was not reached says enough about the branches inside it.
    missed = [one for one in coverage.missed if one.aspect is Aspect.COMPONENT or one.at not in unreached]
    if missed:
        yield f"Not exercised by the data: {listed([*dict.fromkeys(map(_in_brief, missed))], most=3)}"
    if coverage.null_columns:
        yield f"NULL throughout, so their values are not verified: {listed(coverage.null_columns)}"


def summary(coverage: Coverage | None) -> Iterator[str]:
    if coverage and coverage.points:
        yield f"Coverage: {shares(coverage)}"
    yield from gaps(coverage)


def _in_brief(point: Point) -> str:
    sql = f" ({shorten(point.sql, _LONGEST_SQL, placeholder=' …')})" if point.aspect is Aspect.BRANCH else ""
    return f"'{point.at.component}' {what_is_missed(point)}{sql}"
