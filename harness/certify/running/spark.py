"""Starts local Spark early. It takes longest, so this module imports nothing that could delay it."""

from contextlib import suppress

from harness.config.project import Configuration
from harness.model.problems import Problem
from harness.warehouses.embedded.target.server import shared_server


def start_spark(configuration: Configuration) -> str | None:
    """Its URL, if the run needs it. What goes wrong here is reported by each pipeline."""
    with suppress(Problem):
        if configuration.environment.target.type == "embedded":
            return shared_server().url
    return None
