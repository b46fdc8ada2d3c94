"""Which tests a plan gives, and what each reads from the pipeline's one record."""

from collections.abc import Iterator, Sequence

from harness.certify.planning.pairing import closest
from harness.certify.planning.plan import Plan
from harness.certify.planning.suites import own_checks
from harness.certify.replaying.fixtures import fixtures_of
from harness.certify.replaying.probes import obstacle_to, probed_checks
from harness.model.names import TableName
from harness.model.record import OutputResult, RunRecord, Verdict
from harness.model.stress import STRESS
from harness.report import terminal


def names_of_tests(plan: Plan | None) -> Iterator[str]:
    """With no plan there is still the verdict, which says why."""
    if plan:
        yield from (f"output[{table}]" for table in plan.reading.outputs)
        yield from (check.id for check in (*plan.reading.findings.carried, *own_checks(plan)))
        probes = probed_checks(plan) if plan.probes == "all" else []
        yield from (check.id for check in probes if not obstacle_to(check))
        yield from (f"scenario[{name}]" for name in scenarios_of(plan))
        yield from [STRESS] * plan.stress
    yield "verdict"


def scenarios_of(plan: Plan) -> list[str]:
    return [*plan.settings.scenarios, *fixtures_of(plan)]


def failure_of(test: str, record: RunRecord, all_tests: Sequence[str]) -> str | None:
    """None where the test passes."""
    match _parts(test):
        case "output", table:
            return _output(TableName.parse(table), record)
        case "scenario", name:
            return _scenario(name, record)
        case "probe", _:
            return _probe(test, record)
        case "stress", "":
            return _stress(record)
        case "verdict", "":
            tables = [TableName.parse(table) for kind, table in map(_parts, all_tests) if kind == "output"]
            return _verdict(tables, record)
    return _check(test, record)


def _parts(test: str) -> tuple[str, str]:
    kind, _, subject = test.removesuffix("]").partition("[")
    return kind, subject


def _result_for(table: TableName, record: RunRecord) -> OutputResult | None:
    written = {TableName.parse(output.source): output for output in record.judgement.outputs if output.source}
    return written.get(closest(table, list(written)) or table)


def _output(table: TableName, record: RunRecord) -> str | None:
    if output := _result_for(table, record):
        return None if output.verdict is Verdict.EQUIVALENT else terminal.output_text(output)
    return _unless_the_run_was_sound(record, f"The original did not write {table}.")


def _check(identity: str, record: RunRecord) -> str | None:
    for outcome in record.judgement.checks:
        if outcome.check.id == identity:
            return None if outcome.verdict is Verdict.EQUIVALENT else terminal.check_text(outcome)
    return _unless_the_run_was_sound(record, "The check did not run.")


def _probe(identity: str, record: RunRecord) -> str | None:
    for probe in record.probes:
        if probe.check.id == identity:
            differs = probe.judgement and probe.judgement.verdict is not Verdict.EQUIVALENT
            return terminal.probe_text(probe) if differs else None
    return "inconclusive: Not probed, since the two sides do not agree on the usual input."


def _unless_the_run_was_sound(record: RunRecord, what: str) -> str | None:
    """A branch that neither side took leaves nothing to compare, and that is agreement."""
    reasons = [reason.text for reason in record.judgement.reasons]
    return "\n".join([f"inconclusive: {what}", *reasons]) if reasons else None


def _scenario(name: str, record: RunRecord) -> str | None:
    for scenario in record.scenarios:
        if scenario.name == name:
            passed = scenario.judgement.verdict is Verdict.EQUIVALENT
            return None if passed else terminal.scenario_text(scenario, record)
    return _unless_the_run_was_sound(record, "The scenario did not run.")


def _stress(record: RunRecord) -> str | None:
    found = {finding.scenario for finding in record.stress.findings} if record.stress else ()
    texts = (terminal.scenario_text(one, record) for one in record.scenarios if one.name in found)
    return "\n\n".join(texts) or None


def _verdict(tables: list[TableName], record: RunRecord) -> str | None:
    if record.verdict is Verdict.EQUIVALENT:
        return None
    with_own_test = [output.name for table in tables if (output := _result_for(table, record))]
    return terminal.verdict_text(record, shown_elsewhere=with_own_test)
