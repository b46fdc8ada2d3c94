from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from harness.certify.running.engines import open_session
from harness.model.problems import Location
from harness.sql.parse import split

AT = Location("job.json", 7, component="Script")
CLOCK = datetime(2026, 3, 1, 2, 30, tzinfo=UTC)


class Job:
    """A session, driven by scripts."""

    def __init__(self, session):
        self.session = session

    def run(self, script):
        for piece in split(script, self.session.dialect):
            self.session.execute(piece.sql, AT)

    def rows(self, query):
        columns = self.session.query(query, AT).to_pydict().values()
        return sorted(zip(*columns, strict=True))

    @property
    def written(self):
        return [str(table).lower() for table in self.session.written()]


@pytest.fixture
def job(tmp_path):
    """Start a job on the embedded source, with ORDERS and SALES.RATES as its inputs."""
    (tmp_path / "sales").mkdir()
    (tmp_path / "orders.csv").write_text("id,status\n1,new\n2,paid\n")
    (tmp_path / "sales" / "rates.csv").write_text("id,rate\n1,10\n")
    with ExitStack() as stack:
        yield lambda dialect="snowflake", **given: Job(
            stack.enter_context(open_session(dialect, [tmp_path], CLOCK, **given))
        )
