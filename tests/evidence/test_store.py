"""Records survive a kill at any moment, a full disk, and many runs at once."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.certify.planning.fingerprints import fingerprint
from harness.certify.planning.planner import Planner
from harness.config.project import Configuration
from harness.evidence import store
from harness.evidence.audit import verify
from harness.model.problems import Problem
from tests.evidence.records import days_ago, night, save_nights
from tests.projects import CHECKOUT

PRELUDE = """
import errno, itertools, os, resource, shutil, signal, sys
from pathlib import Path
from harness.evidence.audit import verify
from harness.evidence.store import save
from harness.model.problems import Problem
from tests.evidence.records import days_ago, night
evidence = Path(sys.argv[1])
"""

KILLED_AT_EACH_LINE = """
save(night(days_ago(3)), evidence)
for last in itertools.count():
    copy = shutil.copytree(evidence, evidence.with_name(f"killed-{last}"))
    if not os.fork():
        lines = itertools.count()
        def trace(frame, event, _):
            if event == "line" and next(lines) == last:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace if frame.f_code.co_filename.endswith(("/ledger.py", "/files.py")) else None
        record = night(days_ago(2), "X")
        sys.settrace(trace)
        save(record, copy)
        os._exit(0)
    if not os.wait()[1]:
        break
"""

NO_ROOM = """
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    save(night(days_ago(1)), evidence)
except Problem as problem:
    print(problem)
"""

AT_ONCE = """
save(night(days_ago(1)), evidence)
for number in range(4):
    if not os.fork():
        for days in range(2, 12):
            save(night(days_ago(days + 10 * number)), evidence)
        os._exit(0)
running = 4
while running:
    assert not verify(evidence).faults
    running -= bool(os.waitpid(-1, os.WNOHANG)[0])
"""


def python(script, *arguments):
    words = [sys.executable, "-B", "-c", PRELUDE + script, *map(str, arguments)]
    done = subprocess.run(words, cwd=CHECKOUT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_kill_at_any_line_leaves_a_whole_record_or_none(evidence):
    python(KILLED_AT_EACH_LINE, evidence)
    outcomes = []
    for folder in evidence.parent.glob("killed-*"):
        found = verify(folder)
        assert not found.faults
        outcomes.append((found.records, len(list(store.earlier(folder, "orders")))))
        save_nights(folder, "=")
        after = verify(folder)
        assert not after.faults
        assert after.records == found.records + 1 == len(list(store.earlier(folder, "orders")))
        assert {path.name for path in folder.iterdir()} == {".lock", "ledger.jsonl", "runs"}
    # Killed before it was listed, between listing and moving, and afterwards.
    assert set(outcomes) == {(1, 1), (2, 1), (2, 2)}


@pytest.mark.parametrize("runs_out", ["in the record", "in the ledger"])
def test_a_full_disk_damages_nothing(evidence, runs_out):
    paths = save_nights(evidence, "=" * 20, last=2)
    ledger = (evidence / "ledger.jsonl").read_bytes()
    assert paths[0].stat().st_size < len(ledger)
    room = 100 if runs_out == "in the record" else len(ledger) + 100
    assert "the file cannot be written" in python(NO_ROOM, evidence, room)
    assert (evidence / "ledger.jsonl").read_bytes() == ledger
    assert (verify(evidence).records, verify(evidence).faults) == (20, [])
    save_nights(evidence, "=")
    assert (verify(evidence).records, verify(evidence).faults) == (21, [])


def test_a_line_that_a_power_cut_tore_is_dropped(evidence):
    save_nights(evidence, "=", last=2)
    with (evidence / "ledger.jsonl").open("ab") as ledger:
        ledger.write(b'{"record": "runs/ord')
    assert not verify(evidence).faults
    save_nights(evidence, "=")
    assert (verify(evidence).records, verify(evidence).faults) == (2, [])


def test_runs_at_once_all_count_and_a_reader_never_sees_damage(evidence):
    python(AT_ONCE, evidence)
    assert (verify(evidence).records, verify(evidence).faults) == (41, [])


def test_a_record_is_never_rewritten_nor_written_outside_its_folder(evidence):
    record = night(days_ago(1))
    store.save(record, evidence)
    with pytest.raises(Problem, match="never rewritten"):
        store.save(replace(record, seconds=1), evidence)
    for name in ("..", "a/b"):
        with pytest.raises(Problem, match="cannot name a folder"):
            store.save(replace(record, pipeline=name), evidence)
    assert store.latest(evidence) == [record]


def test_a_later_format_is_refused_by_name(evidence):
    [path] = save_nights(evidence, "=")
    path.write_text('{"format": 2, "pipeline": {"name": "orders"}}')
    with pytest.raises(Problem, match="a later release"):
        store.load(path)


def test_evidence_of_format_1_still_opens(harness, evidence):
    """The files are as the first release wrote them, and must never be regenerated."""
    stored = Path(__file__).with_name("format-1")
    shutil.copytree(stored / "pack", evidence)
    digest = (stored / "digest").read_text().strip()
    assert harness("verify", "--digest", digest).code == 0
    [record] = store.latest(evidence)
    assert (record.format, record.verdict, record.live) == (1, "different", False)
    failing, waived = record.judgement.outputs[:2]
    assert failing.comparison.columns == {"TOTAL": 1}
    assert waived.waived[0].owner == "finance-data-owner"
    assert harness("history", "--json").json["pipelines"][0]["runs"][0]["verdict"] == "different"
    assert harness("report").code == 1
    shutil.copytree(stored / "project", Path(), dirs_exist_ok=True)
    # A new release must not restart everybody's streaks.
    assert fingerprint(Planner(Configuration(Path.cwd())).plan("orders")) == record.provenance.fingerprint
    signed = harness("signoff", "--json").json
    assert [one["status"] for one in signed["waivers"]] == ["in use"]
    assert [one["digest"] for one in signed["approvals"]] == [digest]

    folder = evidence.with_name("folder")
    shutil.copytree(evidence / "runs", folder / "runs")
    shutil.copy(stored / "ledger.jsonl", folder)
    save_nights(folder, "=")
    assert harness("verify", "--evidence", folder, "--json").json["records"] == 2


def test_no_report_is_made_from_an_edited_record(harness, evidence):
    path = store.save(night(days_ago(1), "X"), evidence)
    path.chmod(0o644)
    path.write_text(path.read_text().replace('"different"', '"equivalent"'))
    done = harness("report")
    assert (done.code, "was changed" in done.err) == (2, True)
