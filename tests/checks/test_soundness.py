"""No derived expectation ever fails on the original's own output."""

import os
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

from hypothesis import given, note, settings

from harness.checks import Subject, find_checks, validate
from harness.config.flow import FlowSettings
from harness.matillion.flow.outline import outline
from harness.matillion.flow.run import run_job
from harness.model.checks import CheckKind
from harness.model.problems import Location
from harness.model.trace import Status
from harness.sandbox import Defaults, Session
from harness.warehouses.embedded import open_embedded
from tests.checks.generated import DEFINITION, PIPELINES, ROWS

CLOCK = datetime(2026, 1, 1, tzinfo=UTC)
EXAMPLES = int(os.environ.get("HARNESS_EXAMPLES", "100"))


def results_on_the_original(project, checks, rows):
    with closing(open_embedded("snowflake")) as engine, Session(engine, None, CLOCK, Defaults()) as session:
        for table, own in zip("AB", rows, strict=True):
            values = ", ".join(f"({', '.join(row)})" for row in own)
            session.execute(f"CREATE TABLE {table} {DEFINITION}", Location())
            session.execute(f"INSERT INTO {table} VALUES {values}", Location())
        set_up = len(session.trace.statements)
        run_job(project, project.find("main"), session, None, FlowSettings(), ())
        if session.trace.gaps or session.trace.status is Status.FAILURE:
            return

        def locate(table):
            place = session.place(table)
            return Subject(engine, place) if engine.columns(place) else None

        written = {table for one in session.trace.statements[set_up:] for table in one.writes}
        for table in {check.table for check in checks} & written:
            own = [check for check in checks if check.table == table]
            if subject := locate(table):
                yield from zip(own, validate(own, subject, locate), strict=True)


def test_no_derived_expectation_fails_on_the_originals_own_output(exported):
    held = Counter()

    @settings(max_examples=EXAMPLES)
    @given(PIPELINES, ROWS, ROWS)
    def holds(jobs, a, b):
        project = exported(*jobs)
        planned = outline(project, project.find("main"))
        note(";\n".join(planned.statements))
        checks = find_checks(planned).carried
        for check, result in list(results_on_the_original(project, checks, (a, b))) if checks else ():
            assert result.passed, f"{check.id}: {check.sentence} {result.observed}"
            held[check.kind] += bool(result.examined)

    holds()
    assert all(held[kind] for kind in CheckKind)
