"""Makes a Pipeline of each connector. One that is not understood is kept, and marked."""

import contextlib
from dataclasses import replace
from functools import cache

from pydantic import JsonValue

from headwater.extractors.kafka_connect.connectors import SINKS, SOURCES
from headwater.extractors.kafka_connect.load import SUFFIXES, fetch_connectors, read_connectors
from headwater.extractors.kafka_connect.spec import KafkaConnectOptions
from headwater.extractors.kafka_connect.trace import Trace
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import find_files
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.model.base import unique
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Schema


def prepare(options: KafkaConnectOptions) -> Plan:
    cluster = system_uri(options.kafka, "kafka")
    workers = system_uri(options.uri or cluster.replace("kafka", "kafka-connect", 1), "kafka-connect")
    files, names = find_files(options.files, SUFFIXES), NameFilter(options.include, options.exclude)

    def run(context: Context) -> Extraction:
        if files:
            connectors, notes = read_connectors(files, names)
        else:
            with HttpClient.for_system("Kafka Connect", str(options.uri), options.url, options) as client:
                connectors, notes = list(fetch_connectors(client, names)), []
        # Sources first, since a sink may read what they write.
        connectors.sort(key=lambda connector: (connector.short_class not in SOURCES, connector.name))
        lookup, written = cache(context.lookup), dict[str, Schema]()
        found = together(_declare(workers, Trace(connector, cluster, lookup, written)) for connector in connectors)
        return replace(found, notes=[*notes, *found.notes])

    return Plan(f"{workers}?files" if files else workers, run)


def _declare(uri: str, trace: Trace) -> Extraction:
    connector = trace.connector
    try:
        if not (follow := (SOURCES | SINKS).get(connector.short_class)):
            raise InvalidInputError(f"its class {connector.full_class} is not known, so only its topics are")
        follow(trace)
    except ValueError as error:  # Any other than ours might quote a setting.
        trace.gaps.append(str(error) if isinstance(error, InvalidInputError) else "its settings give no valid name")
        _fall_back_on_topics(trace)
    gaps = "; ".join(unique(trace.gaps))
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
    edges += (Edge(from_=source, to=pipeline.uri) for source in unique(trace.inputs) if source not in routed)
    edges += (Edge(from_=pipeline.uri, to=target) for target in trace.outputs if target not in routed)
    return Extraction(Declaration(assets=assets, edges=edges), [f"Connector {connector.name}: {gaps}."] if gaps else [])


def _fall_back_on_topics(trace: Trace) -> None:
    """Keeps the topics that a connector reads or writes, when the rest of it is not understood."""
    connector = trace.connector
    reads_topics = "source" not in connector.short_class and {"topics", "topics.regex"} & {*connector.settings.values}
    is_sink = connector.direction == "sink" if connector.direction else reads_topics
    with contextlib.suppress(InvalidInputError):
        if is_sink:
            trace.consume()
        else:
            named = connector.active_topics or connector.settings.get_list("kafka.topic", "topic")
            trace.outputs += [trace.topic_uri(topic) for topic in named]
