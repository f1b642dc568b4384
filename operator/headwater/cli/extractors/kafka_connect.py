from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.files import MoreFiles
from headwater.cli.extractors.prepared import Prepared
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.scans import SchemaLookup


def flags(
    *,
    uri: Annotated[str | None, typer.Option(help="The workers, as kafka-connect://host:8083.")] = None,
    kafka: Annotated[str, typer.Option(metavar="URI", help="The cluster that their topics are in.")],
    files: scans.OptionalFiles = None,
    more_files: MoreFiles = None,
    url: scans.Url = None,
    include: scans.Include = None,
    exclude: scans.Exclude = None,
    timeout: scans.Timeout = scans.TIMEOUT,
    force: scans.Force = False,
) -> Prepared:
    """Kafka Connect's connectors, with lineage from table to topic to target."""
    from headwater.extractors.kafka_connect.config import SUFFIXES, from_files, from_worker
    from headwater.extractors.kafka_connect.extract import declare_connectors
    from headwater.extractors.sdk.files import find_files

    given, cluster = [*(files or ()), *(more_files or ())], scans.server_named(kafka, "kafka", "--kafka")
    if not (uri or given):
        raise UsageError("Give --uri, to ask a worker, or --files.")
    workers = scans.server_named(uri or cluster.replace("kafka", "kafka-connect", 1), "kafka-connect")
    paths, wanted = find_files(given, SUFFIXES), scans.wanted(include, exclude)

    def scan(look_up: "SchemaLookup") -> "Extraction":
        if paths:
            connectors, notes = from_files(paths, wanted)
        else:
            with scans.rest_api("Kafka Connect", str(uri), url, timeout) as rest:
                connectors, notes = list(from_worker(rest, wanted)), []
        found = declare_connectors(workers, connectors, cluster, look_up)
        return replace(found, notes=[*notes, *found.notes])

    return scans.prepare_scan("kafka-connect", f"{workers}?files" if paths else workers, scan, force=force)
