"""What a user allows when two tables are compared. With no rules, nothing is allowed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from fnmatch import fnmatchcase

from harness.model.columns import Kind
from harness.model.problems import Problem, did_you_mean

SECONDS = {
    "d": Decimal(86400),
    "h": Decimal(3600),
    "min": Decimal(60),
    "s": Decimal(1),
    "ms": Decimal("1e-3"),
    "us": Decimal("1e-6"),
    "ns": Decimal("1e-9"),
}
_AMOUNT = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*(%|{'|'.join(SECONDS)})?")


@dataclass(frozen=True)
class Selector:
    """Columns by name or glob in any letter case, or by their (source, target) types."""

    name: str = "*"
    types: tuple[Kind, Kind] | None = None

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Read `amount`, `*_at` or `decimal->float`."""
        source, arrow, target = (part.strip() for part in text.partition("->"))
        return cls(types=(_kind(source), _kind(target))) if arrow else cls(source)

    def selects(self, name: str, source: Kind, target: Kind) -> bool:
        name, pattern = name.casefold(), self.name.casefold()
        return self.types in (None, (source, target)) and (name == pattern or fnmatchcase(name, pattern))

    @property
    def is_pattern(self) -> bool:
        return "*" in self.name or "?" in self.name

    def __str__(self) -> str:
        if self.types is None:
            return "every column" if self.name == "*" else self.name
        pair = "{} against {}".format(*self.types)
        return pair if self.name == "*" else f"{self.name} ({pair})"


@dataclass(frozen=True)
class Tolerance:
    """Two values are equal when their gap is within any one of the bounds."""

    columns: Selector
    absolute: Decimal = Decimal(0)
    relative: Decimal = Decimal(0)  # a share of the larger magnitude
    seconds: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> "Tolerance":
        """Read `amount=0.01`, `rate=0.5%`, `*_at=2s` or `decimal->float=0.001 or 0.1%`."""
        columns, _, amounts = text.rpartition("=")
        if not columns.strip():
            raise Problem(f"The tolerance '{text}' names no column. Write it as COLUMN=0.01.")
        return cls.of(columns, amounts)

    @classmethod
    def of(cls, columns: str, amounts: object) -> "Tolerance":
        """The same, from the key and the value of a mapping."""
        bounds = dict(_bound(amount, columns) for amount in str(amounts).lower().split(" or "))
        return cls(Selector.parse(columns), **bounds)

    def __str__(self) -> str:
        bounds = {"": self.absolute, "%": self.relative * 100, " s": self.seconds}
        allowed = " or ".join(f"{size.normalize():f}{unit}" for unit, size in bounds.items() if size)
        return f"{self.columns} may differ by {allowed or 0}"


class Normalisation(StrEnum):
    """Changes to text before it is compared, in this order."""

    TRIM = "trim"
    CASE = "case"
    EMPTY_AS_NULL = "empty-as-null"


_IN_WORDS = {
    Normalisation.TRIM: "spaces around text are ignored",
    Normalisation.CASE: "letter case is ignored",
    Normalisation.EMPTY_AS_NULL: "empty text counts as NULL",
}


@dataclass(frozen=True)
class Rules:
    """Columns go by their names in the source. A rule that selects no column does nothing."""

    key: tuple[str, ...] = ()
    tolerances: tuple[Tolerance, ...] = ()  # of those that suit a column, the last one counts
    ignore: tuple[Selector, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)  # source name: target name
    where: str = ""  # a SQL condition that rows of both sides must meet
    normalise: Mapping[Normalisation, tuple[Selector, ...]] = field(default_factory=dict)
    may_be_view: bool = False  # on one side, where the other has a table

    def describe(self) -> tuple[str, ...]:
        """Each relaxation in words, for reports."""
        return (
            *(str(tolerance) for tolerance in self.tolerances),
            *(f"{columns} is ignored" for columns in self.ignore),
            *(f"{source} is called {target} in the target" for source, target in self.renamed.items()),
            *([f"only rows where {self.where}"] if self.where else []),
            *(f"{_IN_WORDS[how]} in {_listed(where)}" for how, where in self.normalise.items() if where),
            *(["one side may make a view in place of the table"] if self.may_be_view else []),
        )


def _listed(selectors: Iterable[Selector]) -> str:
    return ", ".join(map(str, selectors))


def _kind(name: str) -> Kind:
    try:
        return Kind(name.lower())
    except ValueError:
        raise Problem(f"'{name}' is not a column type.{did_you_mean(name, Kind)}") from None


def _bound(amount: str, columns: str) -> tuple[str, Decimal]:
    found = _AMOUNT.fullmatch(amount.strip())
    if not found:
        raise Problem(
            f"The tolerance of {columns}, '{amount}', is not a number (0.01), a share (0.5%) "
            f"or a time (2s; the units are {', '.join(SECONDS)})."
        )
    size, unit = Decimal(found[1]), found[2]
    if unit != "%":
        return ("seconds", size * SECONDS[unit]) if unit else ("absolute", size)
    if size >= 100:
        raise Problem(f"A tolerance of {amount} lets {columns} hold anything. Ignore the column instead.")
    return "relative", size / 100
