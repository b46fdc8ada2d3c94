"""Each pipeline's records, cut down to what a history needs, so that years of them fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path

from harness.evidence import store
from harness.model.problems import Problem
from harness.model.provenance import Fingerprint
from harness.model.record import RunRecord, Verdict
from harness.model.waivers import Waived


class State(StrEnum):
    """Of one run, or of one date."""

    EQUIVALENT = "equivalent"
    WAIVED = "waived"
    DIFFERENT = "different"
    INCONCLUSIVE = "inconclusive"
    NOT_READY = "not ready"
    MISSED = "missed"
    PARTIAL = "partial"
    REHEARSAL = "rehearsal"
    PENDING = "pending"

    @property
    def passed(self) -> bool:
        return self in (State.EQUIVALENT, State.WAIVED)

    @property
    def is_result(self) -> bool:
        return self.passed or self in (State.DIFFERENT, State.INCONCLUSIVE)


@dataclass(frozen=True, slots=True)
class Run:
    path: str
    started: datetime
    day: date
    state: State
    verdict: Verdict
    observed: bool
    environment: str
    fingerprint: Fingerprint | None  # None where it could not be planned
    compared: tuple[str, ...]
    staging: tuple[str, ...]  # the original's, where the conversion did as well without them
    failed: tuple[str, ...]  # outputs
    causes: tuple[str, ...]
    waived: tuple[Waived, ...]
    windowed: bool
    differing_rows: int


@dataclass
class Pipeline:
    name: str
    runs: list[Run] = field(default_factory=list)
    telling: RunRecord | None = None  # the newest live result or, failing that, the newest record
    planned: RunRecord | None = None  # the newest that says what the pipeline is
    calibration: RunRecord | None = None

    def add(self, path: str, record: RunRecord) -> None:
        if record.kind == "calibration":
            is_open = self.calibration and self.calibration.verdict is Verdict.DIFFERENT
            if not (is_open and record.verdict is Verdict.INCONCLUSIVE):  # That settles nothing.
                self.calibration = record
            return
        run = _brief(path, record)
        if run.state.is_result or not (self.telling and _state(self.telling).is_result):
            self.telling = record
        if run.fingerprint:
            self.planned = record
        self.runs.append(run)


def read_pipelines(
    records: Iterable[tuple[str, bytes]], folder: Path
) -> tuple[dict[str, Pipeline], list[str]]:
    """Also, for each file that cannot be read as a record, why not."""
    pipelines: dict[str, Pipeline] = {}
    unreadable = []
    for path, content in records:
        try:
            record = store.parse(content, folder)
        except Problem as problem:
            unreadable.append(f"{path}: {problem.cause}")
        else:
            pipelines.setdefault(record.pipeline, Pipeline(record.pipeline)).add(path, record)
    return pipelines, unreadable


def _state(record: RunRecord) -> State:
    if not record.live:
        return State.REHEARSAL
    if record.observation and not record.observation.ready:
        return State.NOT_READY
    verdict = record.verdict
    if record.left_out and verdict is not Verdict.DIFFERENT:
        return State.PARTIAL
    return State.WAIVED if verdict is Verdict.EQUIVALENT and _waived(record) else State(verdict.value)


def _waived(record: RunRecord) -> tuple[Waived, ...]:
    outputs = (output for judgement in record.judgements for output in judgement.outputs)
    return tuple(dict.fromkeys(terms for output in outputs for terms in output.waived))


def _brief(path: str, record: RunRecord) -> Run:
    outputs, fingerprint = record.judgement.outputs, record.provenance.fingerprint
    counts = [output.comparison.rows for output in outputs if output.comparison is not None]
    is_proved = record.judgement.verdict is Verdict.EQUIVALENT
    return Run(
        path,
        record.started,
        record.day,
        _state(record),
        record.verdict,
        observed=record.kind == "observation",
        environment=record.environment,
        fingerprint=fingerprint if fingerprint.rules else None,
        compared=tuple(output.name for output in outputs if output.comparison is not None),
        staging=tuple(one.source for one in outputs if one.staging and one.source and is_proved),
        failed=tuple(output.name for output in outputs if output.verdict is not Verdict.EQUIVALENT),
        causes=tuple(dict.fromkeys(c.name for one in outputs if one.diagnosis for c in one.diagnosis.causes)),
        waived=_waived(record),
        windowed=bool(record.observation and any(table.window for table in record.observation.tables)),
        differing_rows=sum(rows.differing for rows in counts),
    )
