"""Runs each pipeline once, whichever test or xdist worker asks first."""

import json
import os
import shutil
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from filelock import FileLock

from harness.certify.certify import Certified, certify, could_not_run
from harness.certify.planning.plan import Plan
from harness.certify.planning.planner import Planner
from harness.certify.running.pair import Progress
from harness.certify.running.warming import start_imports
from harness.evidence import store
from harness.model.interrupts import time_limit
from harness.model.problems import explain
from harness.model.record import RunRecord
from harness.model.stress import STRESS
from harness.plugin.assertions import scenarios_of
from harness.warehouses.embedded.target.server import URL_VARIABLE

_ONLY_OBSERVED = "This pipeline has no `converted`, so it can only be observed: run `harness nightly`."


class Runs:
    """`shared` is a folder that all of a pytest run's processes see, and that ends with it."""

    def __init__(self, planner: Planner, evidence: Path, shared: Path, limit: timedelta | None) -> None:
        self._limit = limit
        self.planner, self.evidence, self.shared = planner, evidence, shared
        self._planned: tuple[str, Plan | str] = ("", "")  # only the latest, so that memory stays flat
        self.left_out: dict[str, list[str]] = {}
        self.wanted_rows: set[str] = set()  # the pipelines whose outputs users' own tests read
        self._latest: Certified | None = None

    def plan(self, pipeline: str) -> Plan | None:
        if self._planned[0] != pipeline:
            try:
                runnable = self.planner.configuration.pipeline(pipeline).can_run
                self._planned = pipeline, self.planner.plan(pipeline) if runnable else _ONLY_OBSERVED
            except Exception as error:  # One broken pipeline never stops the others.
                self._planned = pipeline, explain(error)
        plan = self._planned[1]
        return plan if isinstance(plan, Plan) else None

    def result(self, pipeline: str, progress: Progress = lambda step: None) -> Certified:
        if not self._latest or self._latest.record.pipeline != pipeline:
            folder = self.shared / "runs" / pipeline
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                done = folder / "done.json"
                self._latest = _read(done) if done.exists() else self._run(pipeline, done, progress)
        return self._latest

    def has_run(self, pipeline: str) -> bool:
        return (self.shared / "runs" / pipeline / "done.json").exists()

    def records(self) -> list[RunRecord]:
        return [_read(done).record for done in sorted(self.shared.glob("runs/*/done.json"))]

    def share_spark(self, url: str) -> None:
        store.write_whole(self.shared / "spark", url.encode())

    def _run(self, pipeline: str, done: Path, progress: Progress) -> Certified:
        if (self.shared / "spark").exists():
            os.environ[URL_VARIABLE] = (self.shared / "spark").read_text()
        work = done.with_name("work")
        work.mkdir(exist_ok=True)
        left_out = self.left_out.get(pipeline, [])
        certified = self._certify(pipeline, work, progress, left_out)
        record = replace(certified.record, left_out=tuple(left_out))
        if pipeline not in self.wanted_rows:
            shutil.rmtree(work)
        where = {"record": store.save(record, self.evidence), "rows": certified.rows}
        store.write_whole(done, json.dumps(where, default=str).encode())
        return Certified(record, certified.rows)

    def _certify(self, pipeline: str, work: Path, progress: Progress, left_out: Collection[str]) -> Certified:
        configuration = self.planner.configuration
        plan = self.plan(pipeline)
        if not plan:
            return could_not_run(pipeline, configuration, str(self._planned[1]))
        skipped = [name for name in scenarios_of(plan) if f"scenario[{name}]" in left_out]
        skipped += [name for name in left_out if name.startswith("probe[") or name == STRESS]
        try:
            start_imports(plan)
            with time_limit(self._limit):
                return certify(plan, work, progress, skipped, keep_rows=pipeline in self.wanted_rows)
        except Exception as error:  # As above.
            return could_not_run(pipeline, configuration, explain(error))


def _read(done: Path) -> Certified:
    where = json.loads(done.read_bytes())
    rows = {
        side: {name: Path(path) for name, path in tables.items()} for side, tables in where["rows"].items()
    }
    return Certified(store.load(Path(where["record"])), rows)
