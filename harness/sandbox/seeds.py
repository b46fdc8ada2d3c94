"""Input rows from a folder of files, which stands in for production in a rehearsal."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from harness.model.names import TableName, folded
from harness.model.problems import Location, Problem, did_you_mean, shown
from harness.model.trace import Effect
from harness.sandbox.definitions import Definition, read_definitions
from harness.sql.parse import fold
from harness.warehouses.files import SUFFIXES
from harness.warehouses.protocol import Warehouse

Spelling = Callable[[TableName, str], str]
# Passed over, such a file would leave its table to start empty. Reading it says which formats work.
_OTHER_DATA = (".xls", ".xlsb", ".ods", ".avro", ".orc")


@dataclass(eq=False)
class Seed:
    """One table's rows, its CREATE TABLE statement, or both."""

    name: TableName  # in lower case
    file: Path | None = None
    definition: Definition | None = None
    _typed: Path | None = None
    _lock: Lock = field(default_factory=Lock)

    def __str__(self) -> str:
        return shown(self.file) if self.file else self.definition.at.file if self.definition else ""

    @property
    def is_untyped(self) -> bool:
        return not self.definition and self.file is not None and self.file.suffix.lower() != ".parquet"

    def put(
        self, warehouse: Warehouse, scratch: TableName, work: Path, spell: Callable[[str], str]
    ) -> Effect:
        from harness.warehouses.files import as_parquet

        columns = warehouse.columns(scratch)
        if columns is None and self.definition:
            if warehouse.dialect != self.definition.dialect:
                return self._put_as_defined(warehouse, scratch, work)
            warehouse.execute(self.definition.sql_for(scratch))
            columns = warehouse.columns(scratch)
        if not self.file:
            return Effect(rows=0)
        declared = {column.name.casefold(): column.name for column in columns or ()}
        parquet = as_parquet(self.file, work, columns or (), lambda n: declared.get(n.casefold()) or spell(n))
        return warehouse.load(scratch, parquet)

    def rows(self, work: Path) -> Path:
        """The rows as Parquet, with the types that the definition gives them on the source."""
        from harness.warehouses.embedded.source import EmbeddedSource
        from harness.warehouses.files import as_parquet

        with self._lock:
            if not self._typed and self.definition and self.definition.dialect != "databricks":
                engine, folder = EmbeddedSource(self.definition.dialect), Path(tempfile.mkdtemp(dir=work))
                table = TableName(fold("seed", engine.dialect))
                self.put(engine, table, work, str)
                engine.export(table, folder / "rows")
                engine.close()
                self._typed = folder / "rows"
            elif not self._typed and self.file:
                self._typed = as_parquet(self.file, work)
            return self._typed or work

    def _put_as_defined(self, warehouse: Warehouse, scratch: TableName, work: Path) -> Effect:
        effects = [warehouse.load(scratch, part) for part in sorted(self.rows(work).glob("*.parquet"))]
        return Effect(rows=sum(effect.rows or 0 for effect in effects))


def find_seeds(folders: Iterable[Path], dialect: str) -> dict[TableName, Seed]:
    """A later folder's file replaces an earlier one's. Definitions are in the source's dialect."""
    seeds: dict[TableName, Seed] = {}
    for folder in folders:
        if not folder.is_dir():
            raise Problem("there is no such folder of input data", Location(shown(folder)))
        for name, file in _data_files(folder).items():
            seeds.setdefault(name, Seed(name)).file = file
        for script in _visible(folder, "*.[sS][qQ][lL]"):
            for name, definition in read_definitions(script, dialect):
                seeds.setdefault(folded(name), Seed(folded(name))).definition = definition
    return seeds


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Without the hidden and lock files that editors, Excel and Spark leave behind."""
    found = sorted(folder.rglob(pattern))
    return [
        p for p in found if not any(part.startswith((".", "~$", "_")) for part in p.relative_to(folder).parts)
    ]


def _data_files(folder: Path) -> dict[TableName, Path]:
    files: dict[TableName, Path] = {}
    others: dict[TableName, Path] = {}
    for path in _visible(folder, "*"):
        parts = path.relative_to(folder).parts
        inside_dataset = any(part.lower().endswith(".parquet") for part in parts[:-1])
        unpacked = Path(path.stem) if path.suffix.lower() == ".gz" else path
        if unpacked.suffix.lower() in (*SUFFIXES, *_OTHER_DATA) and not inside_dataset:
            name = folded(TableName.parse(".".join([*parts[:-1], unpacked.stem])))
            found = files if unpacked.suffix.lower() in SUFFIXES else others
            if found.setdefault(name, path) != path and found is files:
                raise Problem(f"this file and {shown(files[name])} both hold {name}", Location(shown(path)))
    return others | files


@dataclass(frozen=True)
class SeededInput:
    seed: Seed
    work: Path
    spell: Callable[[str], str]

    @property
    def origin(self) -> str:
        return str(self.seed)

    def put(self, warehouse: Warehouse, scratch: TableName) -> Effect:
        return self.seed.put(warehouse, scratch, self.work, self.spell)


class SeededInputs:
    """One side's view of the seeds. `rename` gives a table's name in the original."""

    def __init__(
        self,
        seeds: Mapping[TableName, Seed],
        folders: Sequence[Path],
        work: Path,
        spell: Spelling,
        default_schema: str,
        rename: Callable[[TableName], TableName] = lambda table: table,
    ) -> None:
        self._seeds, self._folders, self._work = seeds, folders, work
        self._spell, self._rename = spell, rename
        self._default_schema = default_schema.casefold()
        self._taken: dict[Seed, TableName] = {}

    def find(self, table: TableName, required: bool) -> SeededInput | None:
        seed = self._match(table, required)
        if not seed:
            return None
        self._taken[seed] = table
        return SeededInput(seed, self._work, lambda column: self._spell(table, column))

    def tables(self, schema: str) -> list[str]:
        wanted = folded(self._rename(TableName("", schema))).schema
        return [name.name for name in self._seeds if self._schema(name) == wanted]

    def advice(self, table: TableName) -> str:
        name = folded(self._rename(table))
        file = "/".join(name.parts) + ".csv"
        if not self._folders:
            return f"Name a folder with `data:` (or --data), and put its rows there as {file} or .parquet."
        hint = did_you_mean(str(name), map(str, self._seeds))
        return (
            f"Put its rows in {shown(self._folders[-1])}/{file} or .parquet, or, if it starts empty, "
            f"its CREATE TABLE statement in a .sql file there.{hint}"
        )

    def _schema(self, name: TableName) -> str:
        return "" if name.schema == self._default_schema else name.schema

    def _match(self, table: TableName, required: bool) -> Seed | None:
        wanted = folded(self._rename(table))
        schema = self._schema(wanted)
        namesakes = [seed for name, seed in self._seeds.items() if name.name == wanted.name]
        in_schema = [seed for seed in namesakes if self._schema(seed.name) == schema]
        if exact := [seed for seed in in_schema if seed.name.catalog == wanted.catalog]:
            return exact[0]
        # A name that leaves out a part matches one that has it, as long as only one table claims it.
        loose = [seed for seed in in_schema if not (seed.name.catalog and wanted.catalog)] or [
            seed for seed in namesakes if not self._schema(seed.name) or (required and not schema)
        ]
        free = [seed for seed in loose if self._taken.get(seed, table) == table]
        return free[0] if len(free) == 1 else None
