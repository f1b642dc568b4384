import contextlib
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.prepared import Prepared

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.scans import SchemaLookup

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


def flags(
    *,
    uri: Annotated[str, typer.Option(help="The cluster, as kafka://broker:9092.")],
    address: Annotated[str | None, typer.Option(metavar="HOST:PORT,...", help="The brokers, if not the URI's.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Use TLS. A certificate in the environment implies it.")] = False,
    sasl_mechanism: Annotated[Mechanism, typer.Option(help="For the user name and password.")] = "PLAIN",
    schema_registry: Annotated[str | None, typer.Option(metavar="URL", help="A registry with Confluent's API.")] = None,
    include: scans.Include = None,
    exclude: scans.Exclude = None,
    timeout: scans.Timeout = scans.TIMEOUT,
    force: scans.Force = False,
) -> Prepared:
    """A Kafka cluster's topics, consumer groups, ACLs and schemas."""
    from headwater.extractors.sdk.credentials import REGISTRY, login_from_environment
    from headwater.extractors.sdk.http import HttpClient
    from headwater.extractors.sdk.registry import needs_extra

    with needs_extra("kafka"):
        from headwater.extractors.kafka.client import Admin, Registry
        from headwater.extractors.kafka.extract import scan_kafka
    cluster = scans.server_named(uri, "kafka")

    def scan(look_up: "SchemaLookup") -> "Extraction":
        brokers = address or cluster.removeprefix("kafka://")
        admin = Admin(brokers, login_from_environment(), tls=tls, mechanism=sasl_mechanism, timeout=timeout)
        rest = schema_registry and HttpClient(
            "the schema registry", schema_registry, login_from_environment(REGISTRY), timeout
        )
        with rest or contextlib.nullcontext():
            return scan_kafka(cluster, admin, Registry(rest) if rest else None, scans.wanted(include, exclude), look_up)

    return scans.prepare_scan("kafka", cluster, scan, force=force)
