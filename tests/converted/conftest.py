from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from textwrap import dedent

import pytest

from harness.certify.running.engines import open_session
from harness.converted import load_conversion, run_conversion
from harness.model.problems import Location
from harness.sandbox import Session

CLOCK = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)
ORDERS = "id,customer,amount\n1,ann,10\n2,bob,20\n3,ann,30\n"


@dataclass
class Outcome:
    session: Session

    def __getattr__(self, name):
        return getattr(self.session.trace, name)

    @property
    def problems(self):
        return [str(remark) for remark in (*self.failures, *self.gaps)]

    @property
    def written(self):
        return [str(table) for table in self.session.written()]

    def rows(self, table, columns="*"):
        rows = self.session.query(f"SELECT {columns} FROM {table}", Location()).to_pylist()
        return sorted((tuple(row.values()) for row in rows), key=repr)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into a folder that is also the working directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").mkdir()

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(content).lstrip("\n"), encoding="utf-8")
        return tmp_path

    return write


@pytest.fixture
def convert(project, spark_server):
    """Runs the first of `files`, or `spec`. The table raw.orders is always among the inputs."""
    with ExitStack() as sessions:

        def run(files, spec=None, variables=None, clean=True, again=None, **options):
            root = project(files | {"data/raw/orders.csv": ORDERS})
            session = (
                again.session
                if again
                else sessions.enter_context(open_session("databricks", [root / "data"], CLOCK))
            )
            run_conversion(
                load_conversion(spec or next(iter(files)), root, **options), session, variables or {}
            )
            outcome = Outcome(session)
            if clean:
                assert not outcome.problems, "\n".join(outcome.problems)
            return outcome

        yield run


@pytest.fixture
def notebook():
    """The source form of a Python notebook with these cells."""

    def source(*cells):
        texts = [dedent(cell).strip("\n") for cell in cells]
        magic = ["\n".join(f"# MAGIC {line}" for line in t.split("\n")) if t[0] == "%" else t for t in texts]
        return "# Databricks notebook source\n" + "\n\n# COMMAND ----------\n\n".join(magic) + "\n"

    return source
