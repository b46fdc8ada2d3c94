"""The Jobs and Workspace APIs. A submitted run really runs, with no sandbox: a stray name would do harm."""

import json
import shutil
import threading
from email import message_from_bytes
from unittest.mock import patch

from harness.converted import load_conversion, run_conversion
from harness.model.names import TableName
from harness.model.trace import Effect, Status
from harness.sandbox import Session
from harness.sandbox.inputs import NoInputs
from harness.sandbox.scratch import Scratch

TASKS_PER_PAGE = 1


class _AsNamed(Scratch):
    def __contains__(self, schema):
        return True

    def place(self, table):
        return TableName(table.name, table.schema or "default")


class _AlreadyThere(NoInputs):
    origin = "the catalog"

    def __init__(self, engine):
        self._engine = engine

    def find(self, table, required):
        return self if self._engine.columns(TableName(table.name, table.schema or "default")) else None

    def put(self, warehouse, scratch):
        return Effect()

    def advice(self, table):
        return "[TABLE_OR_VIEW_NOT_FOUND]"


def _state(life_cycle, result=None, message=""):
    return {"life_cycle_state": life_cycle, "result_state": result, "state_message": message}


class Jobs:
    """Each public method is an endpoint, named after its path."""

    def __init__(self, server):
        self._server, self._tokens, self._runs, self._errors = server, {}, [], {}
        self.submitted, self.uploaded = [], {}
        self.history = []  # runs of deployed jobs, each with its `job_id` and `name`
        self.ends_as = None  # a state in which every task ends, without running
        self.fails_with = None  # the termination code and the error of every task that `ends_as`

    def workspace_mkdirs(self, path):
        self._local(path).mkdir(parents=True, exist_ok=True)
        return {}

    def workspace_import(self, form):
        headers, body = form
        parts = message_from_bytes(
            f"Content-Type: {headers['Content-Type']}\n\n".encode() + body
        ).get_payload()
        fields = {
            p.get_param("name", header="content-disposition"): p.get_payload(decode=True) for p in parts
        }
        path, text = fields["path"].decode(), fields["content"].decode()
        self.uploaded[path] = text
        self._local(path).write_text(self._here(text))
        return {}

    def workspace_list(self, path):
        return {"objects": [{"path": f"{path}/{one.name}"} for one in self._local(path).glob("*")]}

    def workspace_delete(self, path, recursive):
        shutil.rmtree(self._local(path))
        return {}

    def jobs_runs_submit(self, idempotency_token, **job):
        if idempotency_token not in self._tokens:
            self._tokens[idempotency_token] = len(self._runs) + 1
            self.submitted.append(job | {"idempotency_token": idempotency_token})
            tasks = [{"task_key": task["task_key"], "state": _state("RUNNING")} for task in job["tasks"]]
            self._runs.append(run := {"state": _state("RUNNING"), "tasks": tasks})
            run["run_page_url"] = f"{self._server.url}/runs/{len(self._runs)}"
            threading.Thread(target=self._run, args=(job, run), daemon=True).start()
        return {"run_id": self._tokens[idempotency_token]}

    def jobs_runs_get(self, run_id, page_token="0"):
        run, end = self._runs[int(run_id) - 1], int(page_token) + TASKS_PER_PAGE
        more = end < len(run["tasks"]) and not self._server.strikes("short", "runs/get")
        return run | {
            "tasks": run["tasks"][int(page_token) : end],
            "next_page_token": str(end) if more else None,
        }

    def jobs_runs_get_output(self, run_id):
        return {"error": self._errors.get(int(run_id))}

    def jobs_runs_cancel(self, run_id):
        self._server.cancelled.set()
        return {}

    def jobs_list(self, name, **_):
        return {
            "jobs": [
                {"job_id": id_} for id_ in {run["job_id"] for run in self.history if run["name"] == name}
            ]
        }

    def jobs_runs_list(self, job_id, start_time_from):
        own = (run for run in self.history if run["job_id"] == int(job_id))
        return {"runs": [run for run in own if run["start_time"] >= int(start_time_from)]}

    def _local(self, path):
        return self._server.files / path.lstrip("/")

    def _here(self, text):
        return text.replace("/Workspace/Users/tester", str(self._local("/Workspace/Users/tester")))

    def _run(self, job, run):
        if self._server.strikes("hang", "runs/submit"):
            self._server.hang()
            self.ends_as = _state("TERMINATED", "CANCELED")
        trace = None if self.ends_as else self._execute(job)
        errors = {one.at.component: one.text for one in (*trace.failures, *trace.gaps)} if trace else {}
        for task in run["tasks"]:
            task["run_id"] = len(self._errors) + 1000
            self._errors[task["run_id"]] = errors.get(task["task_key"])
            result = "FAILED" if task["task_key"] in errors else "SUCCESS"
            task["state"] = self.ends_as or _state("TERMINATED", result)
            code = "RUN_EXECUTION_ERROR" if result == "FAILED" else "SUCCESS"
            if self.fails_with:
                code, self._errors[task["run_id"]] = self.fails_with
            task["status"] = {"state": "TERMINATED", "termination_details": {"code": code}}
        failed = trace and (trace.gaps or trace.status is Status.FAILURE)
        run["state"] = self.ends_as or _state("TERMINATED", "FAILED" if failed else "SUCCESS")

    def _execute(self, job):
        server = self._server
        bundle = {"bundle": {"name": "run"}, "resources": {"jobs": {"run": {"tasks": job["tasks"]}}}}
        folder = server.files / f"run{len(self._runs)}"
        folder.mkdir(exist_ok=True)
        (folder / "databricks.yml").write_text(self._here(json.dumps(bundle)))
        with server.lock:
            with patch("harness.sandbox.session.Scratch", _AsNamed):
                session = Session(server.engine, _AlreadyThere(server.engine))
            run_conversion(load_conversion(str(folder), folder), session, {})
            server.engine.new_session()
        return session.trace
