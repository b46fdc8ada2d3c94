"""The fixtures with which QA engineers write tests of their own."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.certify.planning.pairing import closest
from harness.model.names import TableName
from harness.model.problems import did_you_mean
from harness.model.record import RunRecord

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import DataFrame


class Outputs:
    """The tables that one side wrote.

    A table answers to either side's name for it, in any letter case, and its columns come in lower
    case, so that one expression serves both sides.
    """

    def __init__(self, side: str, rows: Mapping[str, Path], record: RunRecord) -> None:
        self._side, self._record = side, record
        self.tables = list(rows)
        self._rows = {TableName.parse(name): path for name, path in rows.items()}
        for output in record.judgement.outputs:
            own, other = (
                (output.source, output.target) if side == "source" else (output.target, output.source)
            )
            if own in rows and other and not closest(TableName.parse(other), list(self._rows)):
                self._rows[TableName.parse(other)] = rows[own]

    def arrow(self, table: str) -> pa.Table:
        import pyarrow.parquet as pq

        rows = pq.read_table(self._parquet(table))
        return rows.rename_columns([name.lower() for name in rows.column_names])

    def pandas(self, table: str) -> pd.DataFrame:
        """Backed by Arrow, so that decimals, and integers beside NULLs, stay exact."""
        import pandas as pd

        return self.arrow(table).to_pandas(types_mapper=pd.ArrowDtype)

    def spark(self, table: str) -> DataFrame:
        from pyspark.sql import SparkSession

        from harness.warehouses.embedded.target.server import shared_server

        server = shared_server()
        server.wait()
        session: Any = SparkSession.builder.remote(server.url).getOrCreate()
        # Either can hang Python as it exits: the threads that reattach, or retries to a stopped server.
        session.client.disable_reattachable_execute().set_retry_policies([])
        frame: DataFrame = session.read.parquet(str(self._parquet(table)))
        return frame.toDF(*(name.lower() for name in frame.columns))

    def _parquet(self, table: str) -> Path:
        if found := closest(TableName.parse(table), list(self._rows)):
            return self._rows[found]
        reasons = " ".join(reason.text for reason in self._record.judgement.reasons)
        hint = reasons or did_you_mean(table, self.tables).strip() or f"It wrote {', '.join(self.tables)}."
        pytest.fail(f"The {self._side} side wrote no single table '{table}'. {hint}", pytrace=False)
