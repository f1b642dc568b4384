"""Makes a Pipeline of each connector. One that is not understood is kept, and marked."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from pydantic import JsonValue

from headwater.extractors.kafka_connect.config import SUFFIXES, Connector, from_files, from_worker
from headwater.extractors.kafka_connect.connectors import (
    trace_debezium,
    trace_jdbc_sink,
    trace_jdbc_source,
    trace_mirror,
    trace_s3_sink,
    trace_search_sink,
)
from headwater.extractors.kafka_connect.spec import KafkaConnectOptions
from headwater.extractors.kafka_connect.transforms import Tracing
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import find_files
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.model.base import united
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.scans import SchemaLookup
from headwater.model.schema import Schema

_SOURCES: dict[str, Callable[[Tracing], None]] = {
    "postgres": partial(trace_debezium, scheme="postgres"),
    "mysql": partial(trace_debezium, scheme="mysql"),
    "mariadb": partial(trace_debezium, scheme="mysql"),
    "sqlserver": partial(trace_debezium, scheme="mssql"),
    "jdbcsource": trace_jdbc_source,
    "mirrorsource": trace_mirror,
    "mirrorcheckpoint": lambda _: None,  # These two copy no data.
    "mirrorheartbeat": lambda _: None,
}
_SINKS: dict[str, Callable[[Tracing], None]] = {
    "jdbcsink": trace_jdbc_sink,
    "opensearchsink": partial(trace_search_sink, scheme="opensearch"),
    "elasticsearchsink": partial(trace_search_sink, scheme="elasticsearch"),
    "s3sink": trace_s3_sink,
    "aivenkafkaconnects3sink": trace_s3_sink,
}


def prepare(options: KafkaConnectOptions) -> Plan:
    cluster = system_uri(options.kafka, "kafka")
    workers = system_uri(options.uri or cluster.replace("kafka", "kafka-connect", 1), "kafka-connect")
    files, names = find_files(options.files, SUFFIXES), NameFilter(options.include, options.exclude)

    def run(context: Context) -> Extraction:
        if files:
            connectors, notes = from_files(files, names)
        else:
            with HttpClient.for_system("Kafka Connect", str(options.uri), options.url, options.timeout) as client:
                connectors, notes = list(from_worker(client, names)), []
        found = declare_connectors(workers, connectors, cluster, context.lookup)
        return replace(found, notes=[*notes, *found.notes])

    return Plan(f"{workers}?files" if files else workers, run)


def declare_connectors(uri: str, connectors: Iterable[Connector], kafka: str, look_up: SchemaLookup) -> Extraction:
    look_up = cache(look_up)
    written: dict[str, Schema] = {}
    # Sources first, since a sink may read what they write.
    ordered = sorted(connectors, key=lambda each: (each.short_class not in _SOURCES, each.name))
    return together(_declare(uri, Tracing(each, kafka, look_up, written)) for each in ordered)


def _declare(uri: str, tracing: Tracing) -> Extraction:
    connector = tracing.connector
    try:
        (_SOURCES | _SINKS).get(connector.short_class, _refuse)(tracing)
    except ValueError as error:  # Any other than ours might quote a setting.
        tracing.gaps.append(str(error) if isinstance(error, InvalidInputError) else "its settings give no valid name")
        _fall_back_on_topics(tracing)
    gaps = "; ".join(united([tracing.gaps]))
    facts: dict[str, JsonValue] = {"class": connector.full_class, "state": connector.state, "untraced": gaps}
    pipeline = Asset(
        uri=child(uri, connector.name),
        type="Pipeline",
        sub_type="Connector",
        display_name=connector.name,
        properties={f"connect.{name}": value for name, value in facts.items() if value},
    )
    assets, edges = with_lineage(pipeline, tracing.routes)
    routed = {end for route in tracing.routes for end in (route.from_, route.to)}
    edges += (Edge(from_=each, to=pipeline.uri) for each in united([tracing.inputs]) if each not in routed)
    edges += (Edge(from_=pipeline.uri, to=each) for each in tracing.outputs if each not in routed)
    return Extraction(Declaration(assets=assets, edges=edges), [f"Connector {connector.name}: {gaps}."] if gaps else [])


def _refuse(tracing: Tracing) -> None:
    raise InvalidInputError(f"its class {tracing.connector.full_class} is not known, so only its topics are")


def _fall_back_on_topics(tracing: Tracing) -> None:
    connector = tracing.connector
    is_sink = connector.direction == "sink" or (
        not connector.direction
        and "source" not in connector.short_class
        and {"topics", "topics.regex"} & {*connector.settings.values}
    )
    with contextlib.suppress(InvalidInputError):
        if is_sink:
            tracing.inputs += (each.input for each in tracing.consumed())
        else:
            named = connector.active_topics or connector.settings.listed("kafka.topic", "topic")
            tracing.outputs += [tracing.topic_uri(topic) for topic in named]
