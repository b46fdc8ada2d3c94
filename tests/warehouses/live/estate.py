"""The example estate's inputs as production tables, on the loopback servers."""

import os
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from harness.certify.running.engines import open_warehouse
from harness.config.settings import Environment
from harness.model.names import TableName
from harness.sql.parse import fold
from tests.live_fixtures import SECRET
from tests.projects import CHECKOUT

SCHEMAS = {"snowflake": ["raw", "staging", "mart"], "redshift": ["logistics"]}
SCHEMAS["databricks"] = [*SCHEMAS["snowflake"], *SCHEMAS["redshift"]]


class Production:
    """An administrator's own connection to one server."""

    def __init__(self, server, warehouse):
        self.server, self.warehouse, self.dialect = server, warehouse, warehouse.dialect

    def table(self, dotted):
        return TableName.parse(fold(dotted, self.dialect))

    def run(self, *statements):
        for sql in statements:
            self.warehouse.execute(sql)

    def rows(self, query):
        return [tuple(row.values()) for row in self.warehouse.rows(query)]

    def load(self, dotted, file):
        if self.dialect == "snowflake":  # INSERT statements would take fakesnow minutes
            self.run(f"CREATE TABLE {dotted} AS SELECT * FROM read_parquet('{file}')")
        else:
            self.warehouse.load(self.table(dotted), file)

    def contents(self):
        """Every table outside scratch, with all its rows."""
        schemas = sorted(set(map(str.lower, self.warehouse.schemas())) - {"information_schema"})
        own = [fold(one, self.dialect) for one in schemas if not one.startswith(("pg_", "harness_"))]
        tables = [TableName(name, schema) for schema in own for name in self.warehouse.tables(schema)]
        whole = {
            t: self.warehouse.query(f"SELECT * FROM {self.warehouse.quoted(t)}").read_all() for t in tables
        }
        ordered = {
            t: rows.sort_by([(name, "ascending") for name in rows.column_names]) for t, rows in whole.items()
        }
        return own, ordered

    def scratch(self):
        return [schema for schema in self.warehouse.schemas() if schema.lower().startswith("harness_")]


@contextmanager
def production_on(server, schemas):
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, LOOPBACK_SECRET=SECRET, DATABRICKS_CONFIG_FILE=os.devnull))
        side = Environment(source=server.side).source
        warehouse = stack.enter_context(closing(open_warehouse(side, "")))
        for schema in schemas:
            warehouse.execute(f"CREATE SCHEMA {warehouse.quoted(TableName(fold(schema, warehouse.dialect)))}")
            stack.callback(warehouse.drop_schema, fold(schema, warehouse.dialect))
        yield Production(server, warehouse)


@contextmanager
def example_production_on(server, folder):
    schemas = SCHEMAS[server.side["type"]]
    with production_on(server, schemas) as production:
        for file in sorted((CHECKOUT / "examples/data").glob("*/*")):
            if file.parent.name in schemas:
                if file.suffix == ".csv":
                    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True, column_types=CSV_TYPES)
                    pq.write_table(pyarrow.csv.read_csv(file, convert_options=nulls), folder / "rows.parquet")
                rows = folder / "rows.parquet" if file.suffix == ".csv" else file
                production.load(f"{file.parent.name}.{file.stem}", rows)
        yield production


CSV_TYPES = {"LIST_PRICE": pyarrow.decimal128(10, 2), "SKU": pyarrow.string()}


def configure(project, source=None, target=None, name="qa"):
    """Add an environment. A side is a server, or a server with further settings."""
    sides = {"source": source, "target": target}
    given = {role: side if isinstance(side, tuple) else (side, {}) for role, side in sides.items() if side}
    settings = yaml.safe_load((project.root / "configs/harness.yaml").read_text())
    settings.setdefault("environments", {})[name] = {
        role: one.side | own for role, (one, own) in given.items()
    }
    project.write("configs/harness.yaml", yaml.safe_dump(settings))
