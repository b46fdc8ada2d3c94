"""Runs a side's jobs in order. Like a schedule, it stops at the first that does not finish."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from harness.certify.planning.plan import MovedJob, Plan
from harness.certify.planning.reading import Variables
from harness.converted import Conversion, run_conversion
from harness.matillion.flow.run import run_job
from harness.matillion.job import Job
from harness.model.problems import CannotRun, Location
from harness.model.trace import Gap, Status, Trace
from harness.sandbox import Session
from harness.sandbox.inputs import Inputs


def run_originals(plan: Plan, jobs: Sequence[Job], session: Session, variables: Variables) -> None:
    for index, job in enumerate(jobs):
        if index and not _may_go_on(session, job.at):
            return
        run_job(plan.project, job, session, variables, plan.flow, plan.overrides)


def run_conversions(
    plan: Plan, session: Session, variables: Variables, parameters: Mapping[str, str]
) -> None:
    _run_converted(
        plan, zip(plan.settings.converted, plan.conversions, strict=True), session, variables, parameters
    )


def run_converted_setup(
    plan: Plan,
    session: Session,
    inputs: Inputs,
    variables: Variables,
    parameters: Mapping[str, str],
    clock: datetime,
) -> None:
    """What it makes is there when the conversion starts, and is no output."""
    if not plan.converted_setup:
        return
    session.next_run(inputs, clock)
    steps = zip(plan.settings.converted_setup, plan.converted_setup, strict=True)
    _run_converted(plan, steps, session, variables, parameters)
    require_finished(session.trace, "the conversion's set-up")
    filled = {table for step in session.trace.statements if step.rows for table in step.writes}
    for table in session.written():
        if table not in filled and table not in session.pinned:
            session.only_defined(table)


def require_finished(trace: Trace, what: str) -> None:
    if trace.gaps or trace.status is Status.FAILURE:
        why = (trace.gaps or trace.failures[-1:])[0]
        raise CannotRun(f"{what} did not finish: {why.text}", why.at)


def _run_converted(
    plan: Plan,
    steps: Iterable[tuple[str, Conversion | MovedJob]],
    session: Session,
    variables: Variables,
    parameters: Mapping[str, str],
) -> None:
    renamed = plan.settings.parameters
    parameters = {renamed.get(name, name): value for name, value in parameters.items()}
    for index, (spec, conversion) in enumerate(steps):
        if index and not _may_go_on(session, Location(spec)):
            return
        if isinstance(conversion, MovedJob):
            given = {renamed.get(name, name): value for name, value in variables.items()}
            session.begin_task()
            run_job(conversion.project, conversion.job, session, given, plan.flow)
        else:
            run_conversion(conversion, session, parameters)


def _may_go_on(session: Session, following: Location) -> bool:
    if session.trace.gaps:
        session.trace.gaps.append(Gap(following, "it was not started, since a step before it did not run"))
    return not session.trace.gaps and session.trace.status is Status.SUCCESS
