"""Streaks as terminal text and JSON."""

from collections.abc import Sequence
from typing import Any

from harness.evidence.policy import Standing
from harness.evidence.runs import Run, State
from harness.model.phrases import listed
from harness.report.comparison import table
from harness.report.wording import REHEARSAL

MARKS = {
    State.EQUIVALENT: "=",
    State.WAIVED: "w",
    State.DIFFERENT: "X",
    State.INCONCLUSIVE: "?",
    State.NOT_READY: "n",
    State.MISSED: "-",
    State.PARTIAL: "p",
    State.REHEARSAL: "r",
    State.PENDING: ".",
}
_SLOTS_SHOWN = 30


def progress(standing: Standing) -> str:
    return f"{standing.streak:,}" + f" of {standing.required}" * (standing.streak <= standing.required)


def about(run: Run) -> str:
    """What went wrong in it, as far as its brief says."""
    causes = f" ({', '.join(run.causes)})" if run.causes else ""
    return listed(run.failed, most=3) + causes


def as_text(standings: Sequence[Standing], damage: Sequence[str], each_run: bool) -> str:
    rows = [["pipeline", "schedule", "streak", "scheduled runs", "last run", ""]]
    states = set()
    for standing in standings:
        history, runs = standing.history, standing.pipeline.runs
        shown = [slot.state for slot in history.slots[-_SLOTS_SHOWN:]]
        states.update(shown)
        rows.append(
            [
                standing.name,
                history.schedule.text,
                progress(standing),
                "".join(MARKS[state] for state in shown) or "none",
                f"{runs[-1].day} {_outcome(runs[-1])}" if runs else "never",
                f"since {history.broken_by}" if history.broken_by else "",
            ]
        )
    notes = ["  " + "  ".join(f"{mark} {state}" for state, mark in MARKS.items() if state in states)] * bool(
        states
    )
    notes += [REHEARSAL] * any(standing.is_only_rehearsed for standing in standings)
    notes += [f"NOT INTACT: {listed(damage)}. See `harness verify`."] * bool(damage)
    sections = [*(map(_each_run, standings) if each_run else ()), table(rows), notes]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _outcome(run: Run) -> str:
    return f"{run.verdict} ({run.state})" if run.state in (State.REHEARSAL, State.PARTIAL) else run.state


def _each_run(standing: Standing) -> list[str]:
    slots = standing.history.slots
    streaks = {slot.run.path: str(slot.streak) for slot in slots if slot.run}
    rows = [
        [str(run.day), _outcome(run), streaks.get(run.path, ""), run.path, about(run)]
        for run in standing.pipeline.runs
    ]
    rows += [[str(slot.first), str(slot.state), "0", "", ""] for slot in slots if slot.state is State.MISSED]
    rows.sort(key=lambda row: row[0])
    return table([["business date", "result", "streak", "record", ""], *rows])


def summary(standing: Standing) -> dict[str, Any]:
    history = standing.history
    return {
        "name": standing.name,
        "schedule": history.schedule.text,
        "streak": standing.streak,
        "required": standing.required,
        "since": history.broken_by,
        "missed": [str(slot.first) for slot in history.slots if slot.state is State.MISSED],
        "restarts": [{"date": one.day and str(one.day), "changed": one.changed} for one in history.restarts],
    }


def as_json(standing: Standing) -> dict[str, Any]:
    counted = {run.path for run in standing.history.streak}
    return summary(standing) | {
        "scheduled": [
            {"from": str(slot.first), "to": str(slot.last), "state": slot.state, "streak": slot.streak}
            for slot in standing.history.slots
        ],
        "runs": [
            {
                "business_date": str(run.day),
                "started": run.started.isoformat(),
                "verdict": run.verdict,
                "state": run.state,
                "live": run.state is not State.REHEARSAL,
                "counts": run.path in counted,
                "record": run.path,
            }
            for run in standing.pipeline.runs
        ],
    }
