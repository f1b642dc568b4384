"""Makes a Pipeline of each connector. One that is not understood is kept, and marked."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from pydantic import JsonValue

from headwater.extractors.kafka_connect.config import Connector
from headwater.extractors.kafka_connect.load import SUFFIXES, fetch_connectors, read_connectors
from headwater.extractors.kafka_connect.sinks import trace_jdbc_sink, trace_s3_sink, trace_search_sink
from headwater.extractors.kafka_connect.sources import trace_debezium, trace_jdbc_source, trace_mirror
from headwater.extractors.kafka_connect.spec import KafkaConnectOptions
from headwater.extractors.kafka_connect.trace import Trace
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import find_files
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.model.base import ordered_union
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.scans import SchemaLookup
from headwater.model.schema import Schema

_SOURCES: dict[str, Callable[[Trace], None]] = {
    "postgres": partial(trace_debezium, scheme="postgres"),
    "mysql": partial(trace_debezium, scheme="mysql"),
    "mariadb": partial(trace_debezium, scheme="mysql"),
    "sqlserver": partial(trace_debezium, scheme="mssql"),
    "jdbcsource": trace_jdbc_source,
    "mirrorsource": trace_mirror,
    "mirrorcheckpoint": lambda _: None,  # These two copy no data.
    "mirrorheartbeat": lambda _: None,
}
_SINKS: dict[str, Callable[[Trace], None]] = {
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
            connectors, notes = read_connectors(files, names)
        else:
            with HttpClient.for_system("Kafka Connect", str(options.uri), options.url, options.timeout) as client:
                connectors, notes = list(fetch_connectors(client, names)), []
        found = _declare_all(workers, connectors, cluster, context.lookup)
        return replace(found, notes=[*notes, *found.notes])

    return Plan(f"{workers}?files" if files else workers, run)


def _declare_all(uri: str, connectors: Iterable[Connector], kafka: str, lookup: SchemaLookup) -> Extraction:
    lookup = cache(lookup)
    written: dict[str, Schema] = {}
    # Sources first, since a sink may read what they write.
    ordered = sorted(connectors, key=lambda connector: (connector.short_class not in _SOURCES, connector.name))
    return together(_declare(uri, Trace(connector, kafka, lookup, written)) for connector in ordered)


def _declare(uri: str, trace: Trace) -> Extraction:
    connector = trace.connector
    try:
        (_SOURCES | _SINKS).get(connector.short_class, _reject_unknown_class)(trace)
    except ValueError as error:  # Any other than ours might quote a setting.
        trace.gaps.append(str(error) if isinstance(error, InvalidInputError) else "its settings give no valid name")
        _fall_back_on_topics(trace)
    gaps = "; ".join(ordered_union([trace.gaps]))
    facts: dict[str, JsonValue] = {"class": connector.full_class, "state": connector.state, "untraced": gaps}
    pipeline = Asset(
        uri=child(uri, connector.name),
        type="Pipeline",
        sub_type="Connector",
        display_name=connector.name,
        properties={f"connect.{name}": value for name, value in facts.items() if value},
    )
    assets, edges = with_lineage(pipeline, trace.routes)
    routed = {end for route in trace.routes for end in (route.from_, route.to)}
    edges += (Edge(from_=source, to=pipeline.uri) for source in ordered_union([trace.inputs]) if source not in routed)
    edges += (Edge(from_=pipeline.uri, to=target) for target in trace.outputs if target not in routed)
    return Extraction(Declaration(assets=assets, edges=edges), [f"Connector {connector.name}: {gaps}."] if gaps else [])


def _reject_unknown_class(trace: Trace) -> None:
    raise InvalidInputError(f"its class {trace.connector.full_class} is not known, so only its topics are")


def _fall_back_on_topics(trace: Trace) -> None:
    """Keeps the topics that a connector reads or writes, when the rest of it is not understood."""
    connector = trace.connector
    is_sink = connector.direction == "sink" or (
        not connector.direction
        and "source" not in connector.short_class
        and {"topics", "topics.regex"} & {*connector.settings.values}
    )
    with contextlib.suppress(InvalidInputError):
        if is_sink:
            trace.consume()
        else:
            named = connector.active_topics or connector.settings.get_list("kafka.topic", "topic")
            trace.outputs += [trace.topic_uri(topic) for topic in named]
