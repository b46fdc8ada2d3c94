"""Whether the original can repeat its result. What it cannot is no fault of the conversion, and no pass."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.model.trace import Status
from harness.sandbox.production import ProductionInput
from harness.sandbox.seeds import SeededInput

if TYPE_CHECKING:
    from harness.certify.judging.twins import TablePair
    from harness.certify.planning.plan import Plan
    from harness.certify.running.pair import Pair
    from harness.certify.running.side import Side
    from harness.model.names import TableName
    from harness.model.record import OutputResult

# Most pipelines have none of these words, and then nothing is parsed or run.
_MAY_VARY = re.compile(
    r"(?i)\b(ROW_NUMBER|NTILE|(FIRST|LAST|NTH|ANY)_VALUE|LAG|LEAD|ROWS|LISTAGG|\w+_AGG|COLLECT_\w+|M(IN|AX)_BY|MODE"
    r"|\w*UUID\w*|RAND\w*|UNIFORM|NORMAL|NEXTVAL|SEQ\d|MONOTONICALLY\w+|IDENTITY|AUTOINCREMENT|LIMIT|TOP)\b"
)


def in_view_of_chance(
    plan: Plan, pair: Pair, outputs: Mapping[TablePair, OutputResult], reruns: bool = True
) -> Mapping[TablePair, OutputResult]:
    """Without `reruns`, only surrogate keys are seen to."""
    trace, definitions = pair.source.trace, _definitions(pair.source)
    texts = [*(one.sql for one in trace.statements if one.writes), *definitions.values()]
    is_declared = any(output.surrogate for output in plan.settings.outputs.values())
    if trace.gaps or trace.status is Status.FAILURE or not (is_declared or any(map(_MAY_VARY.search, texts))):
        return outputs
    from harness.certify.judging.chances import Chances

    return {**outputs, **Chances(plan, pair, outputs, definitions).settled(reruns)}


def _definitions(source: Side) -> dict[TableName, str]:
    """The CREATE TABLE statements of the given tables that the run writes to."""
    found, written = {}, source.session.written()
    for table, given in source.session.pinned.items():
        if table in written and isinstance(given, SeededInput) and given.seed.definition:
            found[table] = given.seed.definition.sql
        elif table in written and isinstance(given, ProductionInput):
            found[table] = given.stored.definition
    return found
