from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

import pytest

from harness.certify.running.engines import open_session
from harness.config.flow import FlowSettings
from harness.matillion.flow.outline import outline
from harness.matillion.flow.run import run_job
from harness.matillion.project import load_project
from harness.model.problems import Location
from harness.model.trace import Trace
from tests.matillion.builders import write_dpc, write_metl

CLOCK = datetime(2026, 3, 31, 22, 15, 5, tzinfo=UTC)


@dataclass
class Ran:
    trace: Trace
    log: list
    rows: list

    @property
    def status(self):
        assert not self.trace.gaps, self.trace.gaps
        return self.trace.status

    @property
    def gap(self):
        [gap] = self.trace.gaps
        return gap


@pytest.fixture
def export(tmp_path):
    numbers = count()

    def write(*jobs, cloud=False, dialect="snowflake"):
        folder = tmp_path / f"export{next(numbers)}"
        return write_dpc(folder, *jobs) if cloud else write_metl(folder, *jobs, dialect=dialect)

    return write


@pytest.fixture
def run(export, tmp_path):
    """Run the job `main`. `data` maps file names to their text, and `then` is a query to read afterwards."""

    def run(
        *jobs,
        variables=None,
        cloud=False,
        dialect="snowflake",
        data=None,
        then=None,
        path=None,
        overrides=(),
        **settings,
    ):
        project = load_project(path or export(*jobs, cloud=cloud, dialect=dialect))
        folder = tmp_path / "data"
        folder.mkdir(exist_ok=True)
        for name, text in (data or {}).items():
            (folder / name).write_text(text)
        with open_session(dialect, [folder], CLOCK) as session:

            def read(sql):
                return [tuple(row.values()) for row in session.query(sql, Location()).to_pylist()]

            session.execute("CREATE TABLE LOG (N INT, MARK TEXT)", Location())
            run_job(project, project.find("main"), session, variables, FlowSettings(**settings), overrides)
            marks = [mark for (mark,) in read("SELECT MARK FROM LOG ORDER BY N")]
            return Ran(session.trace, marks, read(then) if then else [])

    return run


@pytest.fixture
def outlined(export):
    def outlined(*jobs, variables=None, cloud=False, follow_calls=True, **settings):
        project = load_project(export(*jobs, cloud=cloud))
        return outline(
            project, project.find("main"), variables, CLOCK, FlowSettings(**settings), None, follow_calls
        )

    return outlined


@pytest.fixture(params=[False, True], ids=["etl", "cloud"])
def cloud(request):
    return request.param
