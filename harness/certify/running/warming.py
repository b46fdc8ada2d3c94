"""Does the slow imports while Spark starts."""

from contextlib import suppress
from threading import Thread

from harness.certify.planning.plan import Plan
from harness.certify.planning.suites import own_checks
from harness.checks import warm_up
from harness.converted import Conversion, prepare


def start_imports(plan: Plan) -> None:
    for conversion in plan.conversions:
        if isinstance(conversion, Conversion):
            prepare(conversion)
    if plan.reading.findings.carried or own_checks(plan):
        # No daemon: one that is cut off in an import keeps its lock, and Python then hangs as it exits.
        Thread(target=_quietly_warm_up, name="warm-up").start()


def _quietly_warm_up() -> None:
    """Ctrl-C can leave a library half imported. Any other failure comes again when the checks run."""
    with suppress(Exception):
        warm_up()
