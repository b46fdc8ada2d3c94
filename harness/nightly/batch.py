"""A whole estate in one go: each pipeline after those that it reads from, on several workers."""

import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from harness.certify.running.spark import start_spark
from harness.config.project import Configuration
from harness.evidence import store
from harness.model.interrupts import out_of_time
from harness.model.morning import Entry, Morning, State
from harness.model.problems import Problem
from harness.model.record import RunRecord
from harness.model.schedule import Schedule
from harness.nightly.messages import Batch, Done, Survey, Work
from harness.nightly.order import Links, Needs, in_order, needs_of
from harness.nightly.sorting import entry_for, state_of
from harness.nightly.workers import Lost, Workers
from harness.warehouses.embedded.target.server import shared_server

Kind = Literal["run", "observation"]
_FEWEST_LOOKS, _LONGEST_PAUSE = 10, timedelta(minutes=5)


@dataclass(frozen=True)
class Choices:
    """What the command line says. Each wins over configs/."""

    pipelines: Sequence[str] = ()
    kind: Kind | None = None
    workers: int = 1
    time_limit: timedelta | None = None
    wait: timedelta = timedelta()


@dataclass(frozen=True)
class _Turn:
    kind: Kind
    time_limit: timedelta


def work_through(
    batch: Batch, choices: Choices, progress: Callable[[Entry, int, int], None] = lambda *_: None
) -> Morning:
    """`progress` hears of each result, with how many there are so far and in all."""
    configuration = Configuration(batch.root, batch.environment)
    chosen = {
        name: _turn(configuration, name, batch, choices) for name in configuration.select(choices.pipelines)
    }
    turns = {name: turn for name, turn in chosen.items() if turn}
    runs = any(turn.kind == "run" for turn in turns.values())
    if runs and batch.night.end <= datetime.now(UTC):
        raise Problem(
            f"A run reads today's inputs, so it cannot stand for {batch.night.date}. "
            "Leave out --date, or add --observe."
        )
    spark = start_spark(configuration) if runs else None
    with (
        TemporaryDirectory(prefix="harness-nightly-", ignore_cleanup_errors=True) as folder,
        closing(Workers(batch.opening, min(choices.workers, len(turns)), Path(folder))) as workers,
    ):
        needs = _survey(workers, configuration, turns)
        if spark:
            with suppress(Problem):  # Each pipeline that needs it reports that it is gone.
                shared_server().wait()
        estate = _Estate(batch, turns, needs, spark or "")
        order, notices = in_order(needs, turns)
        for entry in estate.results(order, workers, choices.wait):
            progress(entry, len(estate.entries), len(turns))
    entries = tuple(estate.entries[name] for name in sorted(turns))
    not_due = tuple(name for name in chosen if name not in turns)
    return Morning(batch.night.date, batch.environment, entries, not_due, tuple(notices))


def _turn(configuration: Configuration, name: str, batch: Batch, choices: Choices) -> _Turn | None:
    """None where the pipeline is not due. One whose settings are broken takes its turn, to say so."""
    limit = configuration.settings.nightly.time_limit
    with suppress(Problem):
        settings = configuration.pipeline(name)
        is_named = name in choices.pipelines
        if not is_named and not Schedule.parse(settings.schedule or "daily").is_due(batch.night.date):
            return None
        observes = not settings.can_run or (settings.observe and not choices.kind)
        kind = "observation" if observes else choices.kind or "run"
        return _Turn(kind, choices.time_limit or settings.time_limit or limit)
    return _Turn(choices.kind or "observation", limit)


def _survey(workers: Workers, configuration: Configuration, turns: dict[str, _Turn]) -> Needs:
    """Of every pipeline, since one that was not chosen may lie between two that were."""
    links = dict.fromkeys(configuration.pipeline_files, Links())
    waiting = deque(links if turns and len(links) > 1 else ())
    while waiting or workers.are_busy:
        while waiting and workers.have_room:
            name = waiting.popleft()
            limit = turns[name].time_limit if name in turns else configuration.settings.nightly.time_limit
            workers.start(Survey(name), limit.total_seconds())
        links |= {task.name: found for task, found in workers.finished() if not isinstance(found, Lost)}
    return needs_of(links)


class _Estate:
    def __init__(self, batch: Batch, turns: dict[str, _Turn], needs: Needs, spark: str) -> None:
        self._batch, self._turns, self._needs, self._spark = batch, turns, needs, spark
        self._started: dict[str, float] = {}
        self._roots: dict[str, tuple[str, ...]] = {}
        self.entries: dict[str, Entry] = {}

    def results(self, order: TopologicalSorter[str], workers: Workers, wait: timedelta) -> Iterator[Entry]:
        """What is not ready is looked at again until `wait` is over, and those after it wait too."""
        last_look = time.monotonic() + wait.total_seconds()
        pause = min(wait / _FEWEST_LOOKS, _LONGEST_PAUSE).total_seconds()
        waiting: list[tuple[float, str]] = []  # a heap, by when each may start
        ended: list[tuple[Work, Done | Lost]] = []
        while order.is_active():
            while names := order.get_ready():
                for name in names:
                    heappush(waiting, (0, name)) if name in self._turns else order.done(name)
            while waiting and waiting[0][0] <= time.monotonic() and workers.have_room:
                self._start(heappop(waiting)[1], workers)
            if not ended:
                # These are saved on the next round, when their workers are busy again.
                ended = list(workers.finished(waiting[0][0] if waiting and workers.have_room else None))
                continue
            while ended:
                task, result = ended.pop(0)
                is_ready = isinstance(result, Lost) or state_of(result.record) is not State.NOT_READY
                if is_ready or self._started[task.name] >= last_look:
                    yield self._finish(task, result)
                    order.done(task.name)
                else:
                    heappush(waiting, (min(time.monotonic() + pause, last_look), task.name))

    def _start(self, name: str, workers: Workers) -> None:
        turn = self._turns[name]
        self._started[name] = time.monotonic()
        work = Work(name, turn.kind, tuple(self._needs[name]), self._spark)
        workers.start(work, turn.time_limit.total_seconds())

    def _finish(self, task: Work, result: Done | Lost) -> Entry:
        """Only this process saves, so a pipeline that ran out of time can leave no second record."""
        done = Done(self._unfinished(task, result)) if isinstance(result, Lost) else result
        if not done.is_resumed:
            store.save(done.record, self._batch.evidence)
        alike = {State.NOT_READY} if done.record.observation else {State.DIFFERENT, State.INCONCLUSIVE}
        failing = {
            name: tables
            for name, tables in self._needs[task.name].items()
            if name in self.entries and self.entries[name].state in alike
        }
        entry = entry_for(done.record, self._batch.evidence, failing, self._roots)
        if entry.state is not State.EQUIVALENT and all(finding.upstream for finding in entry.findings):
            self._roots[task.name] = tuple(root for finding in entry.findings for root in finding.upstream)
        self.entries[task.name] = replace(entry, resumed=done.is_resumed)
        return self.entries[task.name]

    def _unfinished(self, task: Work, lost: Lost) -> RunRecord:
        from harness.certify.certify import could_not_run

        batch, limit = self._batch, self._turns[task.name].time_limit
        why = "Its worker process died."
        if lost.ran_out_of_time:
            why = out_of_time(limit)
        elif lost.exit_code == -signal.SIGKILL:
            why += " It was killed, as happens when memory runs out."
        record = could_not_run(task.name, Configuration(batch.root, batch.environment), why).record
        seconds = round(time.monotonic() - self._started[task.name], 2)
        return replace(record, seconds=seconds, kind=task.kind, business_date=batch.night.date)
