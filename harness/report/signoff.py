"""A sign-off as JSON and as terminal text, and the sentences that its page and workbook share."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from harness.config.signoff import Policy
from harness.evidence.audit import PACK_FORMAT
from harness.evidence.decision import Decision, SignOff
from harness.evidence.policy import Standing
from harness.evidence.runs import State
from harness.model.phrases import counted, listed
from harness.model.record import Verdict
from harness.report import coverage, history, wording
from harness.report.comparison import table

_MOST_ROWS = 40


def answer(go: bool) -> str:
    return "go" if go else "no-go"


def policy_in_words(policy: Policy) -> Iterator[str]:
    others = "; ".join(f"{name}: {runs}" for name, runs in policy.runs_for.items())
    where = f" in the environment '{policy.environment}'" if policy.environment else ""
    yield f"{policy.runs} consecutive scheduled live runs pass{where}{f' ({others})' if others else ''}."
    yield "They are of today's code and comparison rules, and no difference is open."
    if policy.all_outputs:
        but = f", except {', '.join(policy.working_tables)}" if policy.working_tables else ""
        yield f"Every table that the original writes is compared{but}."
    yield (
        "A waiver holds within its bound, until it expires." if policy.allow_waivers else "Nothing is waived."
    )
    if not policy.allow_windows:
        yield "Whole tables are compared, never a window of rows."
    yield "Every entry job is certified, retired, or accepted by a named person."
    if policy.approvers:
        yield f"The pack's digest is approved by {', '.join(policy.approvers)}."


def not_verified(decision: Decision) -> dict[str, list[str]]:
    """Each limit, and the pipelines or jobs that it concerns. One with none concerns the whole pack."""
    scope = decision.scope
    limits: dict[str, list[str]] = defaultdict(list)
    if scope.pipelines is None:
        limits["No configs/ was found: the default policy was used, and today's code was not looked at."] = []
    if scope.entry_jobs is None:
        limits["No Matillion export was read, so jobs that have no pipeline are unknown."] = []
    if not scope.settings.policy.all_outputs:
        limits["The policy does not ask that every output is compared."] = []
    for job in decision.entry_jobs:
        if job.status != "certified" and not job.pipelines:
            limits[f"The entry job is {job.status}, and was never compared."].append(job.name)
    for standing in decision.pipelines:
        for limit in dict.fromkeys(_limits(standing)):
            limits[limit].append(standing.name)
    return dict(sorted(limits.items(), key=lambda entry: (bool(entry[1]), -len(entry[1]))))


def _limits(standing: Standing) -> Iterator[str]:
    pipeline, streak = standing.pipeline, standing.history.streak
    if not pipeline.telling:
        yield "The pipeline has never run."
        return
    if not pipeline.telling.live:
        yield "No live run gave a result. " + wording.REHEARSAL
    elif (last := pipeline.runs[-1]).state is State.REHEARSAL and last.verdict is Verdict.DIFFERENT:
        yield "A rehearsal since the last live run found a difference."
    if streak and all(run.observed for run in streak):
        yield "Only observed: input that these nights did not bring was not tried."
    elif streak and not (pipeline.calibration and pipeline.calibration.verdict is Verdict.EQUIVALENT):
        yield "No calibration has shown that the harness runs the original as Matillion does."
    if streak and (code := streak[-1].fingerprint) and not (code.original and code.conversion):
        yield "Its code is not configured on both sides, so a change to it would not restart the streak."
    if len(environments := sorted({run.environment or "the default" for run in streak})) > 1:
        yield f"Its streak mixes environments: {', '.join(environments)}."
    if pipeline.telling.live and pipeline.telling.source.fingerprints:
        yield "Some of its inputs were files, not production's tables."
    yield from wording.not_verified(pipeline.telling)
    yield from coverage.gaps(pipeline.telling.coverage)


def _decided(decision: Decision) -> dict[str, Any]:
    return {
        "as_of": str(decision.scope.today),
        "wave": decision.wave,
        "policy_met": not decision.reasons,
        "valid_for_cutover": not decision.not_valid,
        "reasons": decision.reasons,
        "policy": decision.scope.settings.policy.model_dump(),
        "pipelines": list(map(_pipeline, decision.pipelines)),
        "waves": [
            {
                "name": wave.name,
                "decision": answer(wave.go),
                "reasons": wave.reasons,
                "pipelines": [one.name for one in wave.pipelines],
                "entry_jobs": [job.name for job in wave.entry_jobs],
            }
            for wave in decision.waves
        ],
        "entry_jobs": list(map(asdict, decision.entry_jobs)),
        "waivers": [
            {"pipeline": use.pipeline, **asdict(use.terms), "expires": str(use.terms.expires)}
            | {"status": use.status, "runs": use.runs}
            for use in decision.waivers
        ],
        "not_verified": [{"what": what, "concerns": names} for what, names in not_verified(decision).items()],
        "faults": list(map(asdict, decision.faults)),
    }


def _pipeline(standing: Standing) -> dict[str, Any]:
    streak, calibration = standing.history.streak, standing.pipeline.calibration
    code = streak[-1].fingerprint if streak else None
    return history.summary(standing) | {
        "decision": answer(standing.go),
        "reasons": standing.reasons,
        "hashes": code and asdict(code),
        "calibration": calibration and calibration.verdict,
    }


def statement(decision: Decision, records: Mapping[str, str]) -> bytes:
    """What the digest is the SHA-256 of. Approvals quote the digest, so they cannot be in it."""
    return json.dumps({"format": PACK_FORMAT, **_decided(decision), "records": records}, indent=1).encode()


def approvals(signoff: SignOff) -> dict[str, Any]:
    given = [{**one.model_dump(mode="json"), "for_this_pack": holds} for one, holds in signoff.approvals]
    return {"format": PACK_FORMAT, "digest": signoff.digest, "approvals": given, "awaited": signoff.awaited}


def as_json(signoff: SignOff) -> dict[str, Any]:
    first = {"decision": answer(signoff.go), "go": signoff.go}
    return first | _decided(signoff.decision) | approvals(signoff) | {"reasons": signoff.reasons}


def headline(decision: Decision) -> str:
    ready, count = sum(one.go for one in decision.pipelines), len(decision.pipelines)
    return f"{ready:,} of {counted(count, 'pipeline')} {'meets' if count == 1 else 'meet'} the policy"


def as_text(signoff: SignOff, places: Mapping[str, str]) -> str:
    decision = signoff.decision
    worst_first = sorted(decision.pipelines, key=lambda standing: standing.go)
    pipelines = [
        [one.name, answer(one.go), history.progress(one), " ".join(one.reasons)]
        for one in worst_first[:_MOST_ROWS]
    ]
    if rest := len(worst_first) - len(pipelines):
        pipelines.append([f"and {rest:,} more", "", "", ""])
    waves = [[wave.name, answer(wave.go), " ".join(wave.reasons)] for wave in decision.waves]
    statuses = Counter(job.status for job in decision.entry_jobs)
    notes = [f"Entry jobs: {', '.join(f'{n:,} {status}' for status, n in statuses.items())}."] * bool(
        statuses
    )
    for status in ("unused", "expired"):
        if found := [
            f"{use.pipeline} ({use.terms.table})" for use in decision.waivers if use.status == status
        ]:
            notes.append(f"{status.capitalize()} waivers: {listed(found)}.")
    notes += [
        f"Approved by {one.by} on {one.date}."
        if holds
        else f"The approval by {one.by} is for another pack ({one.digest[:12]})."
        for one, holds in signoff.approvals
    ]
    verdict = [
        f"{answer(signoff.go).upper()}: {headline(decision)}.",
        *table([[why] for why in signoff.reasons]),
    ]
    verdict += [f"This pack is NOT VALID FOR CUTOVER: {decision.not_valid}."] * bool(decision.not_valid)
    sections = [
        table([["pipeline", "decision", "streak", ""], *pipelines]),
        table([["wave", "decision", ""], *waves]) if len(waves) > 1 else [],
        table([[note] for note in notes]),
        [*verdict, f"Digest: {signoff.digest}", f"Report: {places['report']}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
