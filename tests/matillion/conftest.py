from contextlib import ExitStack

import pytest

from harness.certify.running.engines import open_session
from harness.matillion.flow.variables import static_resolver
from harness.matillion.project import load_project
from harness.matillion.transform import compile_transformation, run_transformation
from harness.model.problems import Location
from tests.matillion.builders import transformation, write_metl


class Designer:
    """Builds a transformation, exports it and runs it on an embedded engine."""

    def __init__(self, folder, session):
        self.folder, self.session, self.dialect = folder, session, session.dialect

    def sql(self, text):
        """SQL written with double-quoted names, in this warehouse's quotes."""
        return text.replace('"', "`") if self.dialect in ("bigquery", "databricks") else text

    def load(self, *steps, **declared):
        write_metl(self.folder, transformation("job", *steps, **declared), dialect=self.dialect)
        return load_project(self.folder).find("job")

    def result(self, *steps, **declared):
        """The names and rows that come out of the last step."""
        job = self.load(*steps, **declared)
        output = compile_transformation(job, static_resolver(job), self.session).outputs[-1]
        if output.problem:
            raise output.problem
        table = self.session.query(output.query, output.at)
        return [name.lower() for name in table.column_names], _rows(table)

    def rows(self, *steps, **declared):
        return self.result(*steps, **declared)[1]

    def run(self, *steps, overrides=(), **declared):
        job = self.load(*steps, **declared)
        return run_transformation(job, static_resolver(job), self.session, overrides)

    def execute(self, *statements):
        for statement in statements:
            self.session.execute(self.sql(statement), Location())

    def table(self, name):
        return _rows(self.session.query(self.sql(f'SELECT * FROM "{name}"'), Location()))


def _rows(table):
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return sorted(rows, key=lambda row: [(cell is None, str(cell)) for cell in row])


@pytest.fixture
def designer_for(request, tmp_path):
    with ExitStack() as sessions:

        def open_designer(dialect):
            if dialect == "databricks":
                request.getfixturevalue("spark_server")
            return Designer(tmp_path, sessions.enter_context(open_session(dialect)))

        yield open_designer


@pytest.fixture(
    params=["snowflake", "redshift", "bigquery", pytest.param("databricks", marks=pytest.mark.spark)]
)
def anywhere(request, designer_for):
    return designer_for(request.param)


@pytest.fixture
def snowflake(designer_for):
    return designer_for("snowflake")


@pytest.fixture
def redshift(designer_for):
    return designer_for("redshift")
