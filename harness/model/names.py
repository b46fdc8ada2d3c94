"""Names of tables."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class TableName:
    """Each part is spelt as the engine stores it: unquoted, with its case already folded.

    An empty schema or catalog stands for the side's default one.
    """

    name: str
    schema: str = ""
    catalog: str = ""

    @classmethod
    def parse(cls, dotted: str) -> "TableName":
        """Read `table`, `schema.table` or `catalog.schema.table`, as typed in configuration."""
        return cls(*reversed(dotted.split(".", 2)))

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in (self.catalog, self.schema, self.name) if part)

    def __str__(self) -> str:
        if self.catalog and not self.schema:
            return f"{self.catalog}..{self.name}"
        return ".".join(self.parts)


def folded(table: TableName) -> TableName:
    return TableName(table.name.casefold(), table.schema.casefold(), table.catalog.casefold())
