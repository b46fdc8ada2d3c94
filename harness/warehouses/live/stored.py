"""What a live engine says about its own objects."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from harness.model.names import TableName


class Form(StrEnum):
    TABLE = "table"
    VIEW = "view"
    STREAM = "stream"


@dataclass(frozen=True)
class Stored:
    name: TableName  # with all its parts
    form: Form = Form.TABLE
    can_clone: bool = False
    definition: str = ""  # a view's SQL, where the engine shows it
    home: TableName | None = None  # where a view's unqualified names are, if not beside it


@dataclass(frozen=True)
class PastStatement:
    """One statement of the query history."""

    sql: str
    session: str
    place: TableName | None = None  # the catalog and schema that its unqualified names were in
    is_cut: bool = False


@dataclass(frozen=True)
class Commit:
    """One entry of a Delta table's history."""

    version: int
    at: datetime
    renews: bool  # it discarded the rows that were there


@dataclass(frozen=True)
class JobRun:
    id: int
    started: datetime
    ended: datetime | None
    succeeded: bool
    state: str


@dataclass(frozen=True)
class TaskEnd:
    """How a submitted run, or one task of it, ended."""

    key: str  # empty for the run as a whole
    state: str  # a `result_state` of the Jobs API, or failing that a `life_cycle_state`
    url: str
    error: str = ""  # what the task's own code raised
    message: str = ""  # what the service says, which is all there is when no code ran
