"""The Jobs API of Databricks. The SDK's waiter returns normally for a failed run, so it is not used."""

import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from databricks.sdk import WorkspaceClient
from databricks.sdk.service.jobs import (
    BaseRun,
    JobEnvironment,
    Run,
    RunLifeCycleState,
    RunState,
    RunTask,
    SubmitTask,
    TerminationCodeCode,
)
from databricks.sdk.service.workspace import ImportFormat

from harness.model.problems import CannotRun
from harness.warehouses.live.stored import JobRun, TaskEnd

_ENDED = ("TERMINATED", "SKIPPED", "INTERNAL_ERROR")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 5


def upload(workspace: WorkspaceClient, path: str, text: str) -> None:
    """Like a deployment, this makes a notebook of a file that is one, and drops that file's extension."""
    workspace.workspace.mkdirs(path.rpartition("/")[0])
    workspace.workspace.upload(path, text.encode(), format=ImportFormat.AUTO, overwrite=True)


def submit(workspace: WorkspaceClient, name: str, token: str, seconds: int, job: Mapping[str, Any]) -> int:
    waiter = workspace.jobs.submit(
        run_name=name,
        idempotency_token=token,
        timeout_seconds=seconds,
        tasks=[SubmitTask.from_dict(task) for task in job["tasks"]],
        environments=[JobEnvironment.from_dict(one) for one in job["environments"]] or None,
    )
    return int(waiter.run_id)


def follow(get_run: Callable[[], Run], on_task: Callable[[str], None]) -> Run:
    """Until it ends, which its own time limit sees to."""
    pause: float = _SHORTEST_PAUSE
    while not _has_ended((run := get_run()).state):
        if running := [task.task_key for task in run.tasks or () if _state(task.state) == "RUNNING"]:
            on_task(", ".join(running))
        time.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    return run


def ends_of(workspace: WorkspaceClient, run: Run) -> list[TaskEnd]:
    """The run's own end, and then each task's."""
    ends = [TaskEnd("", _state(run.state), run.run_page_url or "", message=_message(run.state))]
    for task in run.tasks or ():
        state, error = _state(task.state), ""
        if state == "FAILED" and task.run_id and not task.for_each_task:
            error = workspace.jobs.get_run_output(task.run_id).error or ""
        # A cluster that does not start is an INTERNAL_ERROR. Only its code tells of a driver that died.
        ran = task.state is not None and task.state.life_cycle_state is RunLifeCycleState.TERMINATED
        ran = ran and _cause(task) in (None, TerminationCodeCode.RUN_EXECUTION_ERROR)
        url = task.run_page_url or ends[0].url
        ends.append(TaskEnd(task.task_key, state, url, error if ran else "", error or _message(task.state)))
    return ends


def runs_of(workspace: WorkspaceClient, job: str, since: datetime) -> list[JobRun]:
    found = [int(job)] if job.isdecimal() else [one.job_id for one in workspace.jobs.list(name=job)]
    if len(found) != 1:
        raise CannotRun(f"Databricks shows {len(found) or 'no'} jobs called '{job}'. Give the job's id")
    runs = workspace.jobs.list_runs(job_id=found[0], start_time_from=int(since.timestamp() * 1000))
    return sorted(map(_job_run, runs), key=lambda run: run.started, reverse=True)


def _job_run(run: BaseRun) -> JobRun:
    started, ended = (datetime.fromtimestamp((ms or 0) / 1000, UTC) for ms in (run.start_time, run.end_time))
    state = _state(run.state)
    return JobRun(
        run.run_id or 0, started, ended if _has_ended(run.state) else None, state == "SUCCESS", state
    )


def _cause(task: RunTask) -> TerminationCodeCode | None:
    details = task.status and task.status.termination_details
    return details.code if details else None


def _has_ended(state: RunState | None) -> bool:
    return bool(state and state.life_cycle_state and state.life_cycle_state.value in _ENDED)


def _state(state: RunState | None) -> str:
    known = state and (state.result_state or state.life_cycle_state)
    return str(known.value) if known else "UNKNOWN"


def _message(state: RunState | None) -> str:
    return (state and state.state_message) or ""
