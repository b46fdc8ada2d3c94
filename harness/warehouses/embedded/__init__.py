"""The two stand-ins that need no account: DuckDB for the source, local Spark for Databricks."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.config.source import SourceSettings
    from harness.warehouses.protocol import Warehouse


def open_embedded(dialect: str, settings: SourceSettings | None = None) -> Warehouse:
    """A Matillion job that targets Databricks runs on Spark, its own engine."""
    if dialect == "databricks":
        from harness.warehouses.embedded.target.server import shared_server
        from harness.warehouses.embedded.target.warehouse import EmbeddedTarget

        return EmbeddedTarget(shared_server())
    from harness.warehouses.embedded.source import EmbeddedSource

    return EmbeddedSource(dialect, settings)
