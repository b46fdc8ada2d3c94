"""The morning summary as terminal text, Markdown, JSON and JUnit."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from xml.etree import ElementTree

from harness.model.morning import Change, Entry, Finding, Group, Morning, State
from harness.model.phrases import counted, listed

_REHEARSAL = "{} read files or ran on stand-in engines. A rehearsal does not count toward cutover."
_MOST_LISTED = 10  # of one group
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$@:]|(?<=www)\.")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def as_text(morning: Morning) -> str:
    lines = [_title(morning), _totals(morning)]
    for change, groups in _sections(morning):
        lines += ["", _heading(morning, change)]
        for group in groups:
            lines.append(f"  {group.cause} ({counted(len(group.pipelines), 'pipeline')})")
            width = max(len(entry.name) for entry, _ in group.members[:_MOST_LISTED])
            for entry, finding in group.members[:_MOST_LISTED]:
                lines.append(f"    {entry.name:{width}}  {_line(entry, finding)}")
            lines += [f"    {more}" for more in _more(group)]
    notes = list(_notes(morning))
    return "\n".join(map(_printable, [*lines, *([""] if notes else []), *notes]))


def as_markdown(morning: Morning) -> str:
    lines = [f"# {_escaped(_title(morning))}", "", _totals(morning)]
    for change, groups in _sections(morning):
        lines += ["", f"## {_heading(morning, change)}"]
        for group in groups:
            lines += ["", f"### {_escaped(group.cause)} ({counted(len(group.pipelines), 'pipeline')})", ""]
            lines += ["| Pipeline | Result | Where | What | When |", "|---|---|---|---|---|"]
            for entry, finding in group.members[:_MOST_LISTED]:
                cells = entry.name, entry.state, finding.subject, finding.detail, _when(entry, finding)
                lines.append(f"| {' | '.join(map(_escaped, cells))} |")
            lines += [f"\n{_escaped(more)}" for more in _more(group)]
    notes = [f"- {_escaped(note)}" for note in _notes(morning)]
    return "\n".join([*lines, *(["", "## Notes", ""] if notes else []), *notes, ""])


def as_json(morning: Morning) -> str:
    document = {
        "business_date": morning.business_date,
        "environment": morning.environment,
        "passed": morning.passed,
        "counts": morning.counts,
        **{str(change): [entry.name for entry in morning.having(change)] for change in Change},
        "groups": [
            {"change": change, "cause": group.cause, "pipelines": group.pipelines}
            for change, groups in _sections(morning)
            for group in groups
        ],
        "pipelines": [asdict(entry) for entry in morning.entries],
        "not_due": morning.not_due,
        "notices": morning.notices,
    }
    return json.dumps(document, indent=2, default=str)


def as_junit(morning: Morning) -> str:
    """A difference is a failure, and a night without a verdict an error. Only what was not due is skipped."""
    counts = morning.counts
    totals = {
        "tests": len(morning.entries) + len(morning.not_due),
        "failures": counts[State.DIFFERENT],
        "errors": counts[State.INCONCLUSIVE] + counts[State.NOT_READY],
        "skipped": len(morning.not_due),
        "time": round(sum(entry.seconds for entry in morning.entries), 2),
    }
    root = ElementTree.Element("testsuites")
    attributes = {key: str(value) for key, value in totals.items()}
    suite = ElementTree.SubElement(root, "testsuite", attributes, name=_printable(_title(morning)))

    def case(name: str, seconds: float) -> ElementTree.Element:
        named = {"classname": "nightly", "name": _printable(name), "time": str(seconds)}
        return ElementTree.SubElement(suite, "testcase", named)

    for entry in morning.entries:
        test = case(entry.name, entry.seconds)
        if entry.state is not State.EQUIVALENT:
            causes = "; ".join(dict.fromkeys(finding.cause for finding in entry.findings))
            tag = "failure" if entry.state is State.DIFFERENT else "error"
            message = _printable(f"{entry.state} ({entry.change}): {causes}")
            fault = ElementTree.SubElement(test, tag, type=str(entry.state), message=message)
            fault.text = "\n".join(_printable(_line(entry, finding)) for finding in entry.findings)
        said = ["live" if entry.live else "rehearsal", *entry.not_verified, f"Record: {entry.record}"]
        ElementTree.SubElement(test, "system-out").text = "\n".join(map(_printable, said))
    for name in morning.not_due:
        ElementTree.SubElement(case(name, 0), "skipped", message="not due")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


FORMS = {"summary.txt": as_text, "summary.md": as_markdown, "summary.json": as_json, "junit.xml": as_junit}


def _title(morning: Morning) -> str:
    return f"Nightly for {morning.business_date}" + (
        f" in {morning.environment}" if morning.environment else ""
    )


def _totals(morning: Morning) -> str:
    found = ", ".join(f"{count:,} {state}" for state, count in morning.counts.items() if count)
    return f"{counted(len(morning.entries), 'pipeline')}: {found}" if found else "No pipeline is due."


def _sections(morning: Morning) -> Iterator[tuple[Change, list[Group]]]:
    return ((change, groups) for change in Change if (groups := morning.groups(change)))


def _heading(morning: Morning, change: Change) -> str:
    return f"{change.capitalize()}: {counted(len(morning.having(change)), 'pipeline')}"


def _line(entry: Entry, finding: Finding) -> str:
    what = f"{finding.subject}: {finding.detail}" if finding.subject else finding.detail
    what = f"was {what}" if entry.change is Change.FIXED else what
    return f"{what} ({when})" if (when := _when(entry, finding)) else what


def _when(entry: Entry, finding: Finding) -> str:
    if entry.change is Change.FIXED:
        return f"failed from {entry.since}"
    ages = (
        [f"{finding.tonight:,} tonight, {finding.inherited:,} inherited"]
        if finding.tonight is not None
        else []
    )
    return "; ".join([*ages, *([f"since {entry.since}"] if entry.since else [])])


def _more(group: Group) -> list[str]:
    rest = list(dict.fromkeys(entry.name for entry, _ in group.members[_MOST_LISTED:]))
    return [f"Also: {listed(rest, most=20)}"] if rest else []


def _notes(morning: Morning) -> Iterator[str]:
    entries = morning.entries
    lists = {
        "Passed under a waiver": [entry.name for entry in entries if entry.waived],
        "Not verified in full (windows, clock columns or skipped tables)": [
            entry.name for entry in entries if entry.not_verified
        ],
        "Kept from earlier tonight": [entry.name for entry in entries if entry.resumed],
        "Not due": morning.not_due,
    }
    yield from (f"{heading}: {listed(names)}" for heading, names in lists.items() if names)
    yield from morning.notices
    if rehearsed := sum(
        not entry.live and entry.state in (State.EQUIVALENT, State.DIFFERENT) for entry in entries
    ):
        yield _REHEARSAL.format(counted(rehearsed, "pipeline"))


def _printable(text: str) -> str:
    """Names and messages may come from data, and must not steer a terminal or break XML."""
    return _UNPRINTABLE.sub(" ", text)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _printable(text))
