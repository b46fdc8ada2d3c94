"""A domain is the common form in which the values of two column types are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from harness.model.columns import ColumnType, Kind

TEXT = ColumnType(Kind.TEXT, "STRING")

Unary = Callable[[str], str]
Binary = Callable[[str, str], str]


def unchanged(value: str) -> str:
    return value


@dataclass(frozen=True)
class Domain:
    """Two values are equal when their common forms are identical, or `close`. Functions build SQL."""

    type: ColumnType
    forms: tuple[Unary, Unary] = (unchanged, unchanged)  # of a source value and of a target value
    close: Binary | None = None
    # Where values lie on a line: their place on it, and a test that holds between any two that are close.
    place: Unary | None = None
    near: Binary | None = None
    gap: Binary | None = None
    show_gap: Callable[[Decimal | float], str] = str

    @property
    def is_as_stored(self) -> bool:
        """Whether values are equal just when the engine finds them so."""
        return self.close is None and all(form("value") == "value" for form in self.forms)

    def equal(self, one: str, other: str) -> str:
        """Never NULL."""
        same = f"{one} IS NOT DISTINCT FROM {other}"
        return f"({same} OR coalesce({self.close(one, other)}, false))" if self.close else f"({same})"
