"""Reads the assets of a Dagster code location, without running any."""

from headwater.extractors.sdk.plan import Extraction
from headwater.extractors.sdk.registry import needs_extra
from headwater.extractors.sdk.user_code import imported


def extract_dagster(definitions: object, deployment: str = "default", warehouse: str | None = None) -> Extraction:
    """`definitions` is what Dagster loads, or `module:name` of that."""
    with needs_extra("dagster"):
        from headwater.extractors.dagster.extract import declare

    if not isinstance(definitions, str):
        return declare(definitions, deployment, warehouse)
    with imported(definitions) as found:
        return declare(found, deployment, warehouse)
