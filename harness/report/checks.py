"""What `harness checks` prints."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.checks.gx_project import Written
from harness.model.checks import Check, Findings
from harness.model.phrases import counted
from harness.model.problems import shown


def as_text(
    project: str, findings: Mapping[str, Findings], suites: Sequence[Written], errors: Mapping[str, str]
) -> str:
    lines = [line for name, found in findings.items() for line in _pipeline(name, found, suites)]
    lines += [f"{name}: {error}" for name, error in errors.items()]
    expectations = counted(sum(len(suite.checks) for suite in suites), "expectation")
    return "\n".join([*lines, f"{expectations} in {counted(len(suites), 'suite')}, in {project}"])


def _pipeline(name: str, found: Findings, suites: Sequence[Written]) -> Iterator[str]:
    own = [suite for suite in suites if suite.pipeline == name]
    if not found.found and not own:
        return
    yield name
    for suite in own:
        yield f"  {shown(suite.file)}"
        yield from (f"    {_line(check)}" for check in suite.checks)
        yield from (f"    kept: {what}" for what in suite.kept)
    if found.untranslated:
        yield "  no expectation"
    for one in found.untranslated:
        yield f"    {_line(one.check)}\n    {'':13}{one.reason}"
    yield ""


def _line(check: Check) -> str:
    return (
        f"{check.kind:13}{check.sentence} ('{check.origin.component}' in {check.origin.job} {check.action})"
    )


def as_json(
    project: str, findings: Mapping[str, Findings], suites: Sequence[Written], errors: Mapping[str, str]
) -> dict[str, Any]:
    def suite(one: Written) -> dict[str, Any]:
        checks = [{"id": check.id, **_check(check)} for check in one.checks]
        return {"table": one.table, "file": shown(one.file), "checks": checks, "kept": one.kept}

    pipelines = [
        {
            "name": name,
            "suites": [suite(one) for one in suites if one.pipeline == name],
            "untranslated": [{**_check(one.check), "reason": one.reason} for one in found.untranslated],
        }
        for name, found in findings.items()
    ]
    failed = [{"name": name, "message": message} for name, message in errors.items()]
    return {"project": project, "pipelines": pipelines, "errors": failed}


def _check(check: Check) -> dict[str, Any]:
    place = {"job": check.origin.job, "component": check.origin.component}
    return {
        "kind": check.kind,
        "columns": check.columns,
        "sentence": check.sentence,
        "action": check.action,
        **place,
    }
