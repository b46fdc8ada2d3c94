"""What a project or one output allows when tables are compared."""

from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from harness.config.values import ColumnNames, Settings
from harness.model.problems import Problem
from harness.model.rules import Normalisation, Rules, Selector, Tolerance


class Allowances(Settings):
    """Columns go by name, by glob (`*_at`) or by a pair of types (`decimal->float`)."""

    tolerance: dict[str, str] = {}
    ignore: ColumnNames = ()
    normalise: dict[Normalisation, ColumnNames] = {}

    @model_validator(mode="after")
    def _readable(self) -> Self:
        try:
            rules_from([self], OutputSettings.model_construct())
        except Problem as problem:
            raise ValueError(problem.cause) from None
        return self


class OutputSettings(Allowances):
    key: ColumnNames = ()
    rename: dict[str, str] = {}
    where: str = ""
    may_be_view: bool = False
    surrogate: dict[str, ColumnNames] = {}  # each generated key, and the natural key that it stands for


def rules_from(general: Sequence[Allowances], output: OutputSettings, key: tuple[str, ...] = ()) -> Rules:
    """`key` is the one that the job implies. The output's own settings come last, so they win."""
    layers = [*general, output]
    return Rules(
        key=output.key or key,
        tolerances=tuple(Tolerance.of(*entry) for layer in layers for entry in layer.tolerance.items()),
        ignore=tuple(Selector.parse(name) for layer in layers for name in layer.ignore),
        renamed=output.rename,
        where=output.where,
        may_be_view=output.may_be_view,
        normalise={
            how: selectors
            for how in Normalisation
            if (
                selectors := tuple(
                    Selector.parse(n) for layer in layers for n in layer.normalise.get(how, ())
                )
            )
        },
    )
