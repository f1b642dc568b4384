from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.prepared import Prepared

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.scans import SchemaLookup


def flags(
    *,
    uri: Annotated[str, typer.Option(help="The cluster, as opensearch://host:9200.")],
    url: scans.Url = None,
    include: scans.Include = None,
    exclude: scans.Exclude = None,
    timeout: scans.Timeout = scans.TIMEOUT,
    force: scans.Force = False,
) -> Prepared:
    """OpenSearch's indices, aliases and data streams, with their mappings and roles."""
    from headwater.extractors.opensearch.extract import scan_opensearch

    cluster = scans.server_named(uri, "opensearch")

    def scan(look_up: "SchemaLookup") -> "Extraction":
        with scans.rest_api("OpenSearch", uri, url, timeout) as rest:
            return scan_opensearch(cluster, rest, scans.wanted(include, exclude), look_up)

    return scans.prepare_scan("opensearch", cluster, scan, force=force)
