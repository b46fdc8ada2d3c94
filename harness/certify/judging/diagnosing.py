"""Adds to each differing output why it differs. No verdict changes here."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from harness.model.record import Judgement, Verdict

if TYPE_CHECKING:
    from harness.certify.planning.plan import Plan
    from harness.certify.running.pair import Pair


def diagnosed(plan: Plan, pair: Pair, judgement: Judgement) -> Judgement:
    if all(output.verdict is not Verdict.DIFFERENT for output in judgement.outputs):
        return judgement
    from harness.certify.judging.inquiry import Inquiry

    pair.progress("finding out why")
    inquiry = Inquiry(plan, pair)
    return replace(judgement, outputs=tuple(map(inquiry.diagnosed, judgement.outputs)))
