"""What a worker does with one pipeline."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.certify.certify import certify, could_not_run
from harness.certify.planning import fingerprints
from harness.certify.planning.plan import Plan
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration
from harness.model.names import TableName, folded
from harness.model.problems import Problem, did_you_mean, explain
from harness.model.record import RunRecord, Verdict
from harness.nightly.messages import Batch, Done, Survey, Work
from harness.nightly.observe import observe
from harness.nightly.order import Links
from harness.nightly.sorting import like
from harness.nightly.subjects import read_by, subjects_of, written_by
from harness.nightly.systems import Systems, open_systems
from harness.sandbox.scratch import Names
from harness.warehouses.embedded.target.server import URL_VARIABLE


@contextmanager
def working_on(batch: Batch) -> Iterator[Callable[[Survey | Work], Links | Done]]:
    planner = Planner(Configuration(batch.root, batch.environment))
    with suppress(Problem):  # The exports are read once, on no pipeline's time. Each reports their faults.
        planner.project  # noqa: B018
    with open_systems(planner.configuration, batch.night) as systems:
        worker = _Worker(batch, planner, systems)
        yield lambda task: worker.survey(task.name) if isinstance(task, Survey) else worker.work(task)


class _Worker:
    def __init__(self, batch: Batch, planner: Planner, systems: Systems) -> None:
        self._batch, self._planner, self._systems = batch, planner, systems

    def survey(self, name: str) -> Links:
        try:
            plan = self._planner.plan(name)
            names = Names(plan.dialect, plan.source_defaults)

            def in_full(table: TableName) -> TableName:
                return folded(names.in_full(names.identify(table)))

            reads = read_by(plan)
            writes = [*written_by(plan), *(subject.source for subject in subjects_of(plan)[0])]
            return Links(frozenset(map(in_full, reads)), frozenset(map(in_full, writes)), plan.settings.after)
        except Exception:  # It fails again, and is reported, when its turn comes.
            return Links()

    def work(self, task: Work) -> Done:
        batch, configuration = self._batch, self._planner.configuration
        try:
            plan = self._planner.plan(task.name)
            self._require_known(plan)
            if batch.resume and (kept := self._kept(plan, task)):
                return Done(kept, is_resumed=True)
            with TemporaryDirectory(prefix="harness-") as work:
                return Done(
                    self._observed(plan, task, Path(work))
                    if task.observes
                    else self._ran(plan, task, Path(work))
                )
        except Exception as error:  # One broken pipeline never stops the others.
            record = could_not_run(task.name, configuration, explain(error)).record
            return Done(replace(record, kind=task.kind, business_date=batch.night.date))

    def _observed(self, plan: Plan, task: Work, work: Path) -> RunRecord:
        batch = self._batch
        upstream = [record for name in task.upstream if (record := self._tonight(name, task))]
        state = batch.folder / "differences" / plan.name
        return observe(plan, batch.night, self._systems, upstream, state, work)

    def _ran(self, plan: Plan, task: Work, work: Path) -> RunRecord:
        if not plan.settings.can_run:
            raise Problem("It has no `converted`, so it can only be observed.")
        if task.spark:
            os.environ[URL_VARIABLE] = task.spark
        return replace(certify(plan, work).record, business_date=self._batch.night.date)

    def _tonight(self, name: str, task: Work) -> RunRecord | None:
        batch = self._batch
        records = like(batch.evidence, name, batch.environment)
        # Older records cannot be for this night.
        recent = takewhile(lambda record: record.started >= batch.night.start, records)
        return next((one for one in recent if (one.day, one.kind) == (batch.night.date, task.kind)), None)

    def _kept(self, plan: Plan, task: Work) -> RunRecord | None:
        """Tonight's verdict, if it has one that still holds."""
        record = self._tonight(plan.name, task)
        if not record or record.verdict is Verdict.INCONCLUSIVE or (record.left_out and not task.observes):
            return None
        made_from = record.provenance.fingerprint, record.provenance.configuration
        now = fingerprints.fingerprint(plan), fingerprints.configuration_digest(plan)
        return record if made_from == now else None

    def _require_known(self, plan: Plan) -> None:
        configuration = plan.configuration
        for index, name in enumerate(plan.settings.after):
            if name not in (known := configuration.pipeline_files):
                at = configuration.at(known[plan.name], ["after", index])
                raise Problem(f"there is no pipeline '{name}'.{did_you_mean(name, known)}", at)
