"""Go or no-go for each wave and for the whole, and what became of each entry job and each waiver."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.config.signoff import Approval
from harness.evidence.audit import Fault
from harness.evidence.policy import Standing, matches, weigh
from harness.evidence.runs import Pipeline
from harness.evidence.scope import Scope
from harness.model.phrases import listed
from harness.model.problems import Problem, did_you_mean
from harness.model.waivers import Waived

UNASSIGNED = "unassigned"
_NOT_INTACT = "The evidence is not intact."


@dataclass(frozen=True)
class EntryJob:
    name: str
    status: Literal["certified", "retired", "accepted", "open"]
    pipelines: tuple[str, ...] = ()
    by: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Wave:
    name: str
    pipelines: Sequence[Standing]
    entry_jobs: Sequence[EntryJob]

    @property
    def reasons(self) -> list[str]:
        blocked = [one.name for one in self.pipelines if not one.go]
        unclaimed = [job.name for job in self.entry_jobs if job.status == "open" and not job.pipelines]
        return [
            *_naming(blocked, "pipeline", "no-go"),
            *_naming(unclaimed, "entry job", "open, with no pipeline"),
        ]

    @property
    def go(self) -> bool:
        return not self.reasons


@dataclass(frozen=True)
class WaiverUse:
    pipeline: str
    terms: Waived
    status: Literal["in use", "unused", "expired", "withdrawn"]
    runs: int  # of the streak, that passed under it


@dataclass(frozen=True)
class Decision:
    scope: Scope
    wave: str  # the only one that was asked for
    pipelines: Sequence[Standing]
    entry_jobs: Sequence[EntryJob]
    waves: Sequence[Wave]
    waivers: Sequence[WaiverUse]
    faults: Sequence[Fault]
    unreadable: Sequence[str]

    @property
    def not_valid(self) -> str:
        """Why the pack cannot support a cutover, whatever the policy."""
        if self.faults or self.unreadable:
            return "its evidence is not intact"
        if rehearsed := [one.name for one in self.pipelines if one.is_only_rehearsed]:
            whose = "it" if len(rehearsed) == len(self.pipelines) else listed(rehearsed, 4)
            return f"{whose} rest{'s' * (whose == 'it' or len(rehearsed) == 1)} on rehearsals or partial runs"
        return "" if any(one.history.slots for one in self.pipelines) else "it holds no live run"

    @property
    def reasons(self) -> list[str]:
        damage = [*map(str, self.faults), *self.unreadable]
        found = [f"The evidence is not intact: {listed(damage, 4)}."] if damage else []
        found += Wave("", self.pipelines, self.entry_jobs).reasons
        if broken := self.scope.broken_exports:
            found.append(f"The inventory may lack jobs, since exports cannot be read: {listed(broken, 4)}.")
        return found or ([f"The pack is not valid for cutover: {self.not_valid}."] if self.not_valid else [])


@dataclass(frozen=True)
class SignOff:
    """A decision, its digest, and the people who have put their names to that."""

    decision: Decision
    digest: str

    @property
    def approvals(self) -> list[tuple[Approval, bool]]:
        """Each, and whether it is for this very pack."""
        return [(one, one.digest == self.digest) for one in self.decision.scope.settings.approvals]

    @property
    def approved_by(self) -> list[str]:
        return list(dict.fromkeys(approval.by for approval, holds in self.approvals if holds))

    @property
    def awaited(self) -> list[str]:
        given = {name.casefold() for name in self.approved_by}
        return [
            name for name in self.decision.scope.settings.policy.approvers if name.casefold() not in given
        ]

    @property
    def reasons(self) -> list[str]:
        awaited = [f"No approval of this pack's digest by {', '.join(self.awaited)}."] if self.awaited else []
        return [*self.decision.reasons, *awaited]

    @property
    def go(self) -> bool:
        return not self.reasons


def decide(
    recorded: Mapping[str, Pipeline],
    scope: Scope,
    faults: Sequence[Fault],
    unreadable: Sequence[str],
    wave: str = "",
) -> Decision:
    standings = [weigh(one, scope) for one in scope.with_unrun(recorded) if not _is_retired(one, scope)]
    if faults or unreadable:
        standings = [replace(one, reasons=(_NOT_INTACT, *one.reasons)) for one in standings]
    jobs = list(_entry_jobs(standings, scope))
    waves = _waves(standings, jobs, scope)
    if wave:
        chosen = {one.name: one for one in waves}
        if wave not in chosen:
            hint = did_you_mean(wave, chosen) or f" The waves are {', '.join(chosen)}."
            raise Problem(f"There is no wave '{wave}'.{hint}")
        waves, standings, jobs = [chosen[wave]], [*chosen[wave].pipelines], [*chosen[wave].entry_jobs]
    waivers = list(_waiver_uses(standings, scope, of_all_pipelines=not wave))
    return Decision(scope, wave, standings, jobs, waves, waivers, sorted(faults), unreadable)


def _is_retired(pipeline: Pipeline, scope: Scope) -> bool:
    """One that is still configured is still judged."""
    retired, jobs = scope.settings.retired.keys(), scope.described(pipeline).entry_jobs
    is_listed = pipeline.name in retired or (bool(jobs) and retired >= set(jobs))
    return is_listed and pipeline.name not in (scope.pipelines or ())


def _entry_jobs(standings: Sequence[Standing], scope: Scope) -> Iterator[EntryJob]:
    running: dict[str, list[Standing]] = defaultdict(list)
    for standing in standings:
        for job in standing.entry_jobs:
            running[job].append(standing)
    retired, accepted = scope.settings.retired, scope.settings.accepted
    for name in sorted({*(scope.entry_jobs or ()), *running, *retired, *accepted}):
        if own := running.get(name):
            names = tuple(one.name for one in own)
            yield EntryJob(name, "certified" if all(one.go for one in own) else "open", names)
        elif word := retired.get(name) or accepted.get(name):
            yield EntryJob(name, "retired" if name in retired else "accepted", (), word.by, word.reason)
        else:
            yield EntryJob(name, "open")


def _waves(standings: Sequence[Standing], jobs: Sequence[EntryJob], scope: Scope) -> list[Wave]:
    configured, order = scope.settings.waves, scope.entry_jobs or {}
    known = [*(one.name for one in standings), *(job.name for job in jobs)]
    for wave, patterns in configured.items():
        for pattern in patterns or [""]:
            if not any(matches(name, [pattern]) for name in known):
                raise Problem(
                    f"signoff.waves.{wave}: '{pattern}' is no pipeline and no entry job."
                    + did_you_mean(pattern, known)
                )

    def waves_of(*names: str) -> list[str]:
        if configured:
            own = [wave for wave, patterns in configured.items() if any(matches(n, patterns) for n in names)]
            return own or [UNASSIGNED]
        last = max((order.get(name, 0) for name in names), default=0)
        return [str(last) if last else UNASSIGNED if order else "all"]

    names = [*configured, *map(str, sorted(set(order.values()))), "all", UNASSIGNED]
    members: dict[str, tuple[list[Standing], list[EntryJob]]] = {name: ([], []) for name in names}
    places = {one.name: waves_of(*[one.name] * bool(configured), *one.entry_jobs) for one in standings}
    for standing in standings:
        for wave in places[standing.name]:
            members[wave][0].append(standing)
    for job in jobs:
        for wave in {wave for name in job.pipelines for wave in places[name]} or waves_of(job.name):
            members[wave][1].append(job)
    return [Wave(name, *parts) for name, parts in members.items() if any(parts)]


def _waiver_uses(standings: Sequence[Standing], scope: Scope, of_all_pipelines: bool) -> Iterator[WaiverUse]:
    configured: dict[str, list[Waived]] = defaultdict(list)
    for waiver in scope.waivers:
        configured[waiver.pipeline].append(waiver.terms)

    def identity(terms: Waived) -> tuple[str, str]:
        return terms.table, terms.bound

    for standing in standings:
        record, streak = standing.pipeline.telling, standing.history.streak
        outputs = (
            [output for judgement in record.judgements for output in judgement.outputs] if record else []
        )
        last_used = [terms for output in outputs for terms in output.waived]
        own = {identity(terms): terms for terms in configured.pop(standing.name, [])}
        used = {identity(terms): terms for terms in (*(t for run in streak for t in run.waived), *last_used)}
        for key, terms in (used | own).items():
            runs = sum(key in map(identity, run.waived) for run in streak)
            use = WaiverUse(
                standing.name, terms, "in use" if key in map(identity, last_used) else "unused", runs
            )
            if scope.pipelines is not None and key not in own:
                use = replace(use, status="withdrawn")
            yield replace(use, status="expired") if terms.expires < scope.today else use
    for pipeline, unclaimed in configured.items() if of_all_pipelines else ():
        yield from (WaiverUse(pipeline, terms, "unused", 0) for terms in unclaimed)


def _naming(names: Sequence[str], noun: str, state: str) -> list[str]:
    subject = f"1 {noun} is" if len(names) == 1 else f"{len(names):,} {noun}s are"
    return [f"{subject} {state}: {listed(names, 4)}."] if names else []
