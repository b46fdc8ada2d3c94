import os
import secrets
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.certify.running.engines import open_warehouse
from harness.config.project import Configuration
from harness.config.settings import Environment
from harness.model.names import TableName
from harness.sql.parse import fold, quote_table
from tests.warehouses.live.estate import production_on

SCHEMAS = ["sales", "totals"]


class Bench:
    """An engine with a new schema of its own, for which `$s` stands in SQL."""

    def __init__(self, warehouse, server, side):
        self.warehouse, self.server, self.side = warehouse, server, side
        self.schema = fold(f"bench_{secrets.token_hex(4)}", warehouse.dialect)
        warehouse.create_schema(self.schema)

    def table(self, name):
        return TableName(fold(name, self.warehouse.dialect), self.schema)

    def sql(self, text):
        return text.replace("$s", quote_table(TableName(self.schema), self.warehouse.dialect))

    def run(self, *statements):
        return [self.warehouse.execute(self.sql(statement)) for statement in statements][-1]

    def rows(self, query):
        columns = self.warehouse.query(self.sql(query)).read_all().to_pydict().values()
        return sorted(zip(*columns, strict=True))


@pytest.fixture
def bench_on(request):
    with ExitStack() as stack:

        def open_bench(engine, **settings):
            server, dialect = None, "databricks" if engine in ("spark", "embedded-target") else engine
            if engine.startswith("real-"):
                configuration = Configuration(Path.cwd(), os.environ["HARNESS_REAL_ENVIRONMENT"])
                side = getattr(configuration.environment, engine.removeprefix("real-"))
                dialect = "databricks" if side.type == "spark" else side.type
            elif engine.startswith("embedded-"):
                if engine == "embedded-target":
                    request.getfixturevalue("spark_server")
                side, dialect = Environment().source, dialect.removeprefix("embedded-")
            elif engine == "spark":
                request.getfixturevalue("spark_server")
                side = Environment(target={"type": "spark", "url": "${HARNESS_SPARK_URL}", **settings}).target
            else:
                server = request.getfixturevalue(f"{engine}_server")
                server.page_rows = 100
                side = Environment(source=server.side | settings).source
            warehouse = stack.enter_context(closing(open_warehouse(side, dialect, "contract")))
            bench = Bench(warehouse, server, side)
            stack.callback(warehouse.drop_schema, bench.schema)
            if server:
                stack.callback(server.reset)
            return bench

        yield open_bench


@pytest.fixture
def production(request):
    """Open a server's production, with the schemas `sales` and `totals`, and run statements there."""
    with ExitStack() as stack:

        def open_production(engine, *statements):
            opened = stack.enter_context(production_on(request.getfixturevalue(f"{engine}_server"), SCHEMAS))
            opened.run(*statements)
            return opened

        yield open_production
