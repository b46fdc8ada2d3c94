"""API Extract lands raw JSON pages, where Databricks loads their records as typed columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.certify.planning.pairing import could_be_same
from harness.certify.planning.plan import Plan
from harness.matillion.flow.responses import RAW_COLUMNS, records_file
from harness.model.names import TableName
from harness.sandbox.seeds import Seed


@dataclass(eq=False)
class _TypedSeed(Seed):
    fixture: str = ""

    def __str__(self) -> str:
        return self.fixture


def typed_seeds(plan: Plan, seeds: Mapping[TableName, Seed], work: Path) -> dict[TableName, Seed]:
    """The conversion's form of each fixture that the original lands raw."""
    return {
        name: _TypedSeed(
            name, records_file(seed.file, plan.flow.records_in(name.name), work), fixture=str(seed)
        )
        for name, seed in seeds.items()
        if seed.file and seed.file.suffix.lower().startswith((".json", ".ndjson")) and is_raw(plan, name)
    }


def as_records(plan: Plan, table: TableName, rows: Path, target_columns: list[str], work: Path) -> Path:
    """The original's rows in the form that the conversion's table has, so that a lost page shows."""
    both_raw = {name.casefold() for name in target_columns} <= {
        raw.casefold() for raw in RAW_COLUMNS.values()
    }
    if both_raw or not is_raw(plan, table):
        return rows
    return records_file(rows, plan.flow.records_in(table.name), work)


def is_raw(plan: Plan, table: TableName) -> bool:
    steps = plan.reading.originals.steps if plan.dialect in RAW_COLUMNS else ()
    return any(
        could_be_same(table, landed) for step in steps if step.lands_responses for landed in step.lands
    )
