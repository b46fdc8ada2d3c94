"""What a record says about the code, the engines and the inputs behind it."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from harness.certify.judging.waiving import unused_waivers
from harness.certify.planning import fingerprints
from harness.certify.planning.plan import Plan
from harness.certify.running.pair import Pair
from harness.certify.running.side import Side
from harness.config.connections import Live
from harness.config.project import Configuration
from harness.evidence.masking import without_cells
from harness.evidence.redaction import without_secrets
from harness.matillion.job import Job
from harness.model.problems import Problem, shown
from harness.model.provenance import JobGraph, Provenance
from harness.model.record import Reason, RunRecord, SideRecord, Verdict
from harness.model.secrets import looks_secret

_LIBRARIES = (
    *("migration-harness", "duckdb", "pyspark", "sqlglot", "pyarrow", "great-expectations", "dbt-core"),
    *("snowflake-connector-python", "redshift-connector", "databricks-sql-connector", "databricks-sdk"),
)


def fit_to_keep(record: RunRecord, about: Plan | Configuration) -> RunRecord:
    """The last step before a record is shown or stored. A Configuration serves where there is no plan."""
    plan = about if isinstance(about, Plan) else None
    configuration = about.configuration if isinstance(about, Plan) else about
    record = replace(record, provenance=Provenance(versions=_versions()))
    is_live, allowed = record.source.live or record.target.live, tuple[str, ...]()
    with suppress(Problem):  # With broken settings nothing ran, so there is no data to withhold.
        settings, environment = configuration.settings, configuration.environment
        is_live = is_live or any(isinstance(side, Live) for side in (environment.source, environment.target))
        allowed = settings.evidence.show_columns
        record = replace(
            record,
            business_date=record.business_date or settings.nightly.business_date(record.started),
            source=_as_meant(record, record.source, environment.source),
            target=_as_meant(record, record.target, environment.target),
        )
    record = without_secrets(_with_code(record, plan) if plan else record, _secrets(plan) if plan else ())
    return without_cells(record, allowed, "\n".join(_written(record, plan))) if is_live else record


def _as_meant(record: RunRecord, side: SideRecord, settings: object) -> SideRecord:
    """A live run that never reached its engine is a failed night, not a rehearsal."""
    never_started = not side.engine and record.verdict is Verdict.INCONCLUSIVE
    return replace(side, live=side.live or isinstance(settings, Live)) if never_started else side


def with_sides(record: RunRecord, plan: Plan, pair: Pair) -> RunRecord:
    return replace(record, source=side_record(pair.source), target=side_record(pair.target))


def side_record(side: Side) -> SideRecord:
    engine = side.warehouse
    inputs = {str(table): given.origin for table, given in side.session.pinned.items()}
    with_files = {table: Path(origin) for table, origin in inputs.items() if _is_file(origin)}
    return SideRecord(
        engine=engine.description,
        live=engine.live,
        settings=dict(engine.settings),
        inputs=inputs,
        fingerprints={table: fingerprints.file_digest(file) for table, file in with_files.items()},
    )


def _is_file(origin: str) -> bool:
    with suppress(OSError):
        return Path(origin).is_file()
    return False


def _with_code(record: RunRecord, plan: Plan) -> RunRecord:
    def with_files(
        side: SideRecord, what: tuple[str, ...], jobs: list[Job], others: list[Path]
    ) -> SideRecord:
        files = dict.fromkeys([*(Path(job.file) for job in jobs), *others])
        digests = {shown(file): fingerprints.file_digest(file) for file in files}
        return replace(side, what=side.what or ", ".join(what), files=digests)

    overrides, converted = fingerprints.override_files(plan), fingerprints.conversion_files(plan)
    provenance = replace(
        record.provenance,
        fingerprint=fingerprints.fingerprint(plan),
        configuration=fingerprints.configuration_digest(plan),
        schedule=plan.settings.schedule or "",
        entry_jobs=tuple(job.name for job in plan.originals),
        outputs=tuple(map(str, plan.reading.outputs)),
        jobs=tuple(map(_graph, dict.fromkeys(plan.reading.originals.jobs))),
    )
    edited = [
        file for file in (*overrides, *converted) if record.kind == "run" and _is_newer(file, plan.made)
    ]
    reasons = [Reason(Verdict.INCONCLUSIVE, f"{shown(file)} was changed during the run.") for file in edited]
    return replace(
        record,
        judgement=replace(record.judgement, reasons=(*record.judgement.reasons, *reasons)),
        source=with_files(record.source, plan.settings.original, plan.reading.jobs, overrides),
        target=with_files(record.target, plan.settings.converted, fingerprints.moved_jobs(plan), converted),
        provenance=provenance,
        unused_waivers=unused_waivers(plan.configuration, record),
    )


def _is_newer(file: Path, than: datetime) -> bool:
    """Its hash would then be that of code which did not run."""
    return file.is_file() and than.timestamp() < file.stat().st_mtime <= datetime.now(UTC).timestamp()


def _graph(job: Job) -> JobGraph:
    place = {identity: index for index, identity in enumerate(job.components)}
    links = [link for link in job.links if link.source in place and link.target in place]
    return JobGraph(
        job.name,
        str(job.kind),
        tuple(component.name or component.type_name for component in job.components.values()),
        tuple((place[link.source], place[link.target], str(link.kind)) for link in links),
    )


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _secrets(plan: Plan) -> set[str]:
    given = ((name, value) for name, value in plan.variables.items() if isinstance(value, str))
    return plan.reading.secrets | {value for name, value in given if looks_secret(name, value)}


def _written(record: RunRecord, plan: Plan | None) -> Iterator[str]:
    """Text that people wrote, or that follows from it, and so holds no cell of a table."""
    yield from (str(record.day), record.clock.isoformat(" ") if record.clock else "")
    if plan:
        yield from plan.reading.statements
        yield from _texts([plan.variables, plan.reading.parameters, plan.settings.model_dump(warnings=False)])
        jobs = {*plan.reading.jobs, *fingerprints.moved_jobs(plan)}
        yield from _texts(list(map(fingerprints.job_content, jobs)))
        # A notebook's file also keeps what its cells once printed, and a dbt seed is data.
        for file in (*fingerprints.override_files(plan), *fingerprints.conversion_files(plan)):
            yield from _code_in(file)


def _code_in(file: Path) -> Iterator[str]:
    from harness.converted.sources import read_source

    if file.suffix.lower() in (".sql", ".py", ".ipynb"):
        with suppress(Problem):
            yield from (cell.text for cell in read_source(file).cells)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(item)
