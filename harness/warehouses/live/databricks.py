"""A Databricks SQL warehouse, through databricks-sql-connector, signed in by the SDK."""

import logging
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from databricks import sql as connector
from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from databricks.sdk.errors.base import DatabricksError
from databricks.sql.backend.types import CommandState
from databricks.sql.exc import ServerOperationError

from harness.config.connections import Databricks
from harness.model.names import TableName
from harness.model.problems import CannotRun, Problem
from harness.model.trace import Effect
from harness.sql.parse import quote
from harness.warehouses.embedded.target.parquet import bring_in, count_rows
from harness.warehouses.embedded.target.table import column_list
from harness.warehouses.live import jobs
from harness.warehouses.live.delta import DeltaWarehouse, reply_of, statement_problem
from harness.warehouses.live.replies import Reply
from harness.warehouses.live.stored import JobRun, TaskEnd

# It logs each error that it also raises. We report those once.
logging.getLogger("databricks.sql").setLevel(logging.CRITICAL)

_PAGE_ROWS = 100_000
_VOLUME = "harness_loads"
# The SDK's own default is to wait five minutes for a host that does not answer.
_PATIENCE: dict[str, Any] = {"retry_timeout_seconds": 30}


class DatabricksWarehouse(DeltaWarehouse):
    label = "Databricks"
    side: Databricks
    _SETTINGS = (("ansi_mode", "ANSI_MODE"), ("legacy_time_parser_policy", "LEGACY_TIME_PARSER_POLICY"))
    _cursor: Any = None
    _job_run: int | None = None

    @cached_property
    def workspace(self) -> WorkspaceClient:
        """The same identity as the SQL connection's."""
        options = {name: value for name, value in self.side.client_options().items() if _is_the_sdks(name)}
        profile: dict[str, Any] = {"profile": self.side.profile} if self.side.profile else {}
        try:
            return WorkspaceClient(config=Config(**(_PATIENCE | profile | options)))
        except ValueError as error:
            # The rest of the SDK's message lists the settings that it found.
            raise CannotRun(f"cannot sign in to Databricks: {str(error).split('. Config: ')[0]}") from None

    def load(self, table: TableName, parquet: Path) -> Effect:
        """The files go through a volume in the table's own schema, and so are dropped with it."""
        self.execute(f"CREATE VOLUME IF NOT EXISTS {self.quoted(TableName(_VOLUME, table.schema))}")
        remote = f"/Volumes/{self.scratch_catalog}/{table.schema}/{_VOLUME}/{secrets.token_hex(6)}"
        with tempfile.TemporaryDirectory() as folder:
            fields, files = bring_in(parquet, Path(folder))
            rows = count_rows(files)
            for file in files:
                self._repeatably(partial(self._upload, file, f"{remote}/{file.name}"))
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.quoted(table)} ({column_list(fields)})")
        self.execute(
            f"INSERT INTO {self.quoted(table)} BY NAME SELECT * FROM parquet.{quote(remote, self.dialect)}"
        )
        return Effect(rows=rows, inserted=rows)

    def job_runs(self, job: str, since: datetime) -> list[JobRun]:
        """The runs of the job with that id or name, newest first."""
        return self._repeatably(lambda: jobs.runs_of(self.workspace, job, since))

    def run_job(
        self, name: str, files: Mapping[str, str], settings: Mapping[str, Any], on_task: Callable[[str], None]
    ) -> list[TaskEnd]:
        """Run tasks once, from files that lie in `job_folder(name)` for just that long."""
        workspace, folder = self.workspace, self.job_folder(name)
        token = f"harness-{secrets.token_hex(16)}"  # with it, asking twice still starts one run
        submit = partial(jobs.submit, workspace, self.tag, token, self.side.timeout_seconds, settings)
        try:
            for path, text in files.items():
                self._repeatably(partial(jobs.upload, workspace, f"{folder}/{path}", text))
            self._job_run = number = self._repeatably(submit)
            run = jobs.follow(lambda: self._repeatably(lambda: workspace.jobs.get_run(number)), on_task)
            self._job_run = None
            return self._repeatably(lambda: jobs.ends_of(workspace, run))
        finally:
            with suppress(Problem):
                self._repeatably(self._cancel_job, even_if_stopped=True)
                self._remove_job_folder(name)

    def job_folder(self, name: str) -> str:
        return f"{self._job_folders}/{name}"

    def scratch_places(self) -> list[tuple[str, list[str], Callable[[str], None]]]:
        listed = partial(self._repeatably, lambda: list(self.workspace.workspace.list(self._job_folders)))
        folders = [str(folder.path).rpartition("/")[2] for folder in self._if_possible(listed) or ()]
        return [*super().scratch_places(), ("workspace folder", folders, self._remove_job_folder)]

    def _remove_job_folder(self, name: str) -> None:
        remove = partial(self.workspace.workspace.delete, self.job_folder(name), recursive=True)
        self._repeatably(remove, even_if_stopped=True)

    @cached_property
    def _job_folders(self) -> str:
        return f"/Workspace/Users/{self.rows('SELECT current_user() AS me')[0]['me']}/.migration-harness"

    def _cancel_job(self) -> None:
        if (number := self._job_run) is not None:
            self.workspace.jobs.cancel_run(number)
            self._job_run = None

    def _upload(self, file: Path, to: str) -> None:
        with file.open("rb") as content:
            self.workspace.files.upload(to, content, overwrite=True)

    def _connect(self) -> None:
        config = self.workspace.config
        options = {
            name: value for name, value in self.side.client_options().items() if not _is_the_sdks(name)
        }
        path = f"/sql/1.0/warehouses/{self.side.warehouse_id}"
        self._connection = connector.connect(
            server_hostname=config.hostname,
            http_path=path,
            _connection_uri=config.host + path,  # it would drop the port of a proxy's address
            credentials_provider=lambda: config.authenticate,  # without one, it would open a browser
            session_configuration={"STATEMENT_TIMEOUT": self.side.timeout_seconds, **self.side.settings},
            query_tags={"harness": self.tag},
            # Under its newer retry policy, it sends a statement again when the reply is lost.
            **(options | {"enable_telemetry": False, "_enable_v3_retries": False}),
        )
        self._settle()

    def _disconnect(self) -> None:
        self._connection.close()

    def _cancel(self) -> None:
        self._cancel_job()
        self._cursor.cancel()

    def _send(self, sql: str) -> Reply:
        cursor = self._cursor = self._connection.cursor()
        cursor.execute(sql)
        # The client raises for an error, but not for a statement that was cancelled or ran out of time.
        if cursor.active_result_set and cursor.active_result_set.status is not CommandState.SUCCEEDED:
            raise CannotRun("Databricks did not finish the statement: it was cancelled, or ran out of time")
        variants = [index for index, column in enumerate(cursor.description or ()) if column[1] == "variant"]
        return reply_of(cursor.fetchmany_arrow(_PAGE_ROWS), _pages(cursor), variants)

    def _problem(self, error: Exception) -> Problem:
        if isinstance(error, ServerOperationError):
            return statement_problem(str(error.message))
        return (
            CannotRun(f"Databricks refused: {error}")
            if isinstance(error, DatabricksError)
            else self._lost(error)
        )


def _pages(cursor: Any) -> Iterator[pa.Table]:
    while len(page := cursor.fetchmany_arrow(_PAGE_ROWS)):
        yield page
    cursor.close()


def _is_the_sdks(option: str) -> bool:
    return any(attribute.name == option for attribute in Config.attributes())
