"""Points the names in code and parameters at scratch, by their text alone.

A name that this misses cannot be written, since the identity has no such grant.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from harness.converted.outline import Outline
from harness.converted.sources import Source
from harness.model.names import TableName
from harness.model.problems import Unsupported
from harness.sandbox import Session
from harness.sandbox.production import NotPinned
from harness.sandbox.unguarded import Unguarded

_PART = r"(?:`[\w-]+`|\w+)"
_PLACE = rf"(?P<place>{_PART}(?:\.{_PART})?)"
_KIND = r"(?P<kind>catalog|schema|database|(?<![a-z])db(?![a-z]))"
# The table's part is left out where it is computed.
_TABLE = re.compile(
    rf"(?<![\w`])(?:(?P<catalog>{_PART})\.)?(?P<schema>{_PART})\.(?=(?P<table>{_PART})|`?[{{$%'\"])"
)
_IN_SQL = re.compile(
    rf"(?i)\b(?:USE\s+(?!{_KIND}\s)|(?P<named>catalog|schema|database)\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?'?){_PLACE}"
)
_REPLACES = re.compile(r"(?i)REPLACE\s+TABLE|Replace\(\s*\)|overwrite")
_IN_PYTHON = re.compile(rf"""(?i){_KIND}\w*["']?\s*(?::\s*str\s*)?[=,:(]\s*["']{_PLACE}(?=["'])""")


class ScratchNames:
    def __init__(
        self,
        session: Session,
        door: Unguarded,
        outline: Outline,
        sources: Iterable[Source],
        values: Sequence[tuple[str, str]],
    ) -> None:
        """`values` are the parameters that the tasks are given, each with its name."""
        self._door, engine = door, session.job_engine
        self.catalog = engine.scratch_catalog
        code = "\n".join(cell.text for source in sources for cell in source.cells if cell.language != "md")
        given = " ".join(value for _, value in values)
        self._named = {*outline.reads, *outline.writes}
        self._words = _words(f"{code} {given}") | session.likely_tables
        self._catalogs = set(engine.catalogs())
        self._schemas_in = cache(lambda catalog: set(engine.schemas(catalog)))
        self._tables_in = cache(lambda schema: set(engine.listing(schema)))
        default = session.current
        # Where a name gives no catalog in its own text: the parameters', else the code's, else the default.
        set_in_code = " ".join(
            found["place"] for one in (_IN_SQL, _IN_PYTHON) for found in one.finditer(code)
        )
        self._likely = [sorted(_words(text) & self._catalogs) for text in (given, set_in_code)]
        self._likely.append([default.catalog])
        self._admitted: dict[TableName, str] = {}
        self._only_read = {table.name for table in outline.reads} - {table.name for table in outline.writes}
        self._replaces = bool(_REPLACES.search(f"{code} {given}"))
        self.replaceable: list[TableName] = []  # the pinned tables that the code may make afresh
        self.default_schema = self._scratch(TableName("", default.schema, default.catalog))

    def in_text(self, text: str) -> str:
        """In SQL, or in a string of Python."""
        return _IN_SQL.sub(self._moved_place, _TABLE.sub(self._moved_table, text))

    def in_settings(self, code: str) -> str:
        """In Python such as `SCHEMA = "raw"`."""
        return _IN_PYTHON.sub(self._moved_place, code)

    def in_parameter(self, name: str, value: str) -> str:
        kind = re.search(_KIND, name, re.IGNORECASE)
        if kind and re.fullmatch(_PLACE, value):
            return self._place(kind[0], value, must_exist=False)
        is_schema = (parts := _parts(value))[0] in self._catalogs and len(parts) == 2
        return self._place("schema", value) if is_schema else self.in_text(value)

    def _moved_table(self, found: re.Match[str]) -> str:
        catalog, schema, table = (_parts(part or "")[0] for part in found.group("catalog", "schema", "table"))
        is_catalog = catalog in self._catalogs
        if not catalog and schema in self._catalogs and not self._is_schema(schema):
            return found[0] if table else f"{self.catalog}."  # the schema is computed
        if not (is_catalog or self._is_schema(schema)):
            return found[0]
        home = TableName("", schema, catalog if is_catalog else self._catalog_of(schema))
        is_table = not table or TableName(table, schema) in self._named or table in self._tables_in(home)
        if not (is_table or is_catalog) or schema == "information_schema" or catalog == "system":
            return found[0]
        before = f"{self.catalog}." if is_catalog else f"{found['catalog']}." if catalog else ""
        return f"{before}{self._scratch(home)}."

    def _moved_place(self, found: re.Match[str]) -> str:
        kind = found.groupdict().get("named") or found["kind"] or "schema"
        return found[0].removesuffix(found["place"]) + self._place(kind, found["place"])

    def _place(self, kind: str, text: str, must_exist: bool = True) -> str:
        *catalog, last = _parts(text)
        if catalog:
            is_known = catalog[0] in self._catalogs
            return f"{self.catalog}.{self._scratch(TableName('', last, catalog[0]))}" if is_known else text
        kind = kind.lower()
        if kind != "catalog" and (self._is_schema(last) or (kind == "schema" and not must_exist)):
            return self._scratch(TableName("", last, self._catalog_of(last)))
        return self.catalog if last in self._catalogs else text

    def _is_schema(self, name: str) -> bool:
        if name == "information_schema" or name in self._admitted.values():
            return False
        listed = (self._schemas_in(catalog) for catalogs in self._likely for catalog in catalogs)
        return any(table.schema == name for table in self._named) or any(name in known for known in listed)

    def _catalog_of(self, schema: str) -> str:
        for catalogs in self._likely:
            having = [catalog for catalog in catalogs if schema in self._schemas_in(catalog)]
            if len(having) > 1:
                raise Unsupported(
                    f"the code names the schema {schema} without its catalog, and both {having[0]} and "
                    f"{having[1]} have one. Spell the catalog out, or use a `spark` target"
                )
            if having:
                return having[0]
        return next(catalog for catalogs in self._likely for catalog in catalogs)

    def _scratch(self, schema: TableName) -> str:
        """Of the schema's tables, it holds all whose names occur anywhere."""
        if schema not in self._admitted:
            self._admitted[schema] = self._door.admit(schema)
            for name in sorted(self._tables_in(schema) & self._words):
                is_needed = any(table.name == name for table in self._named)
                with suppress(*() if is_needed else (NotPinned,)):
                    self._door.pin(schema, name)
                    if self._replaces and name not in self._only_read:
                        self.replaceable.append(replace(schema, name=name))
        return self._admitted[schema]


def moved_parameters(names: ScratchNames, values: Mapping[str, str]) -> dict[str, str]:
    return {name: names.in_parameter(name, value) for name, value in values.items()}


def _words(text: str) -> set[str]:
    return {word for pattern in (r"\w+", r"[\w-]+") for word in re.findall(pattern, text.lower())}


def _parts(dotted: str) -> list[str]:
    return dotted.replace("`", "").lower().split(".")
