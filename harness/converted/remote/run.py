"""One submitted run, from its files to its place in the trace."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from harness.converted.conversion import Conversion
from harness.converted.remote.copies import Copies
from harness.converted.remote.names import ScratchNames
from harness.converted.remote.tasks import Tasks
from harness.converted.task import Run
from harness.model.names import TableName
from harness.model.problems import Location, shown
from harness.model.trace import Gap, Remark, Statement, Status, Trace
from harness.sandbox import Session
from harness.sandbox.production import NotPinned, ProductionInput
from harness.sandbox.transaction import own_work
from harness.sandbox.unguarded import Unguarded
from harness.warehouses.live.delta import ONLY_FOR_A_CLONE
from harness.warehouses.live.stored import TaskEnd

_SUCCEEDED = ("SUCCESS", "SUCCESS_WITH_FAILURES")
_NOT_STARTED = ("EXCLUDED", "DISABLED", "UPSTREAM_FAILED")
# The copy, or the identity that it runs as, may be to blame for these.
_MAY_BE_OURS = re.compile(
    r"PERMISSION_DENIED|INSUFFICIENT_PERMISSIONS|UNAUTHORIZED_ACCESS|does not have|Permission ?denied"
    r"|(TABLE_OR_VIEW|SCHEMA|CATALOG|PATH|VOLUME)_NOT_FOUND|NO_SUCH_CATALOG|DELTA_MISSING_DELTA_TABLE"
    r"|UNRESOLVED_ROUTINE|(File|Module)NotFoundError|Notebook not found|Secret does not exist|NOT_AVAILABLE"
    rf"|{ONLY_FOR_A_CLONE}",
    re.IGNORECASE,
)


def run_as_job(conversion: Conversion, session: Session, parameters: Mapping[str, str]) -> None:
    """The outcome is in `session.trace`: no step's failure is raised."""
    run, at = Run(session, parameters), Location(shown(conversion.files[0]))
    run.attempt(lambda: _run(conversion, run, at), at)


def _run(conversion: Conversion, run: Run, at: Location) -> None:
    session, engine = run.session, run.session.job_engine
    tasks = Tasks(conversion, run, engine.side)
    door = Unguarded(session, engine, at)
    names = ScratchNames(session, door, conversion.outline, tasks.sources, tasks.values)
    copies = Copies(tasks.sources, names, engine.job_folder(names.default_schema), session.clock)
    job = tasks.settings(copies, names)
    run.trace.statements += (Statement(Location(shown(path)), text) for path, text in copies.recorded())
    for table in names.replaceable:
        _make_replaceable(session, session.identify(table))
    door.begin()
    ends = engine.run_job(
        names.default_schema, copies.files, job, lambda keys: session.tell(replace(at, component=keys))
    )
    door.end({table.name for table in conversion.outline.reads})
    run.notice(at, f"it ran as a Databricks job, from a recorded copy of its files: {ends[0].url}")
    cleaned = [replace(end, error=session.in_users_names(end.error)) for end in ends]
    _trace_ends(cleaned, tasks.places, run.trace, at)


def _make_replaceable(session: Session, table: TableName) -> None:
    """A table that is too large stays a clone, which does for every other kind of write."""
    given, engine = session.pinned.get(table), session.job_engine
    if isinstance(given, ProductionInput) and (clone := session.place(table)) in engine.clones:
        with suppress(NotPinned), own_work(f"{table} cannot be copied"):
            given.production.allow_copy(given.stored.name, engine.quoted(clone))
            engine.deepen(clone)


def _trace_ends(ends: Sequence[TaskEnd], places: Mapping[str, Location], trace: Trace, at: Location) -> None:
    whole, *tasks = ends
    said = len(trace.gaps), len(trace.failures)
    for end in tasks:
        place = places.get(end.key, at)
        if end.error and not _MAY_BE_OURS.search(end.error):
            trace.failures.append(Remark(place, f"{end.error} ({end.url})"))
        elif end.state not in (*_SUCCEEDED, *_NOT_STARTED):
            trace.gaps.append(Gap(place, _ended("the task", end)))
    for key in places.keys() - {end.key for end in tasks}:
        trace.gaps.append(Gap(places[key], f"Databricks did not say how the task ended ({whole.url})"))
    if whole.state in _SUCCEEDED or len(trace.gaps) > said[0]:
        return
    if whole.state == "FAILED" and len(trace.failures) > said[1]:
        trace.status = Status.FAILURE
    else:
        trace.gaps.append(Gap(at, _ended("the run", whole)))


def _ended(what: str, end: TaskEnd) -> str:
    return f"on Databricks, {what} ended as {end.state}: {end.error or end.message} ({end.url})"
