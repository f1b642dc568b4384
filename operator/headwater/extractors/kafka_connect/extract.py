"""Makes a Pipeline of each connector. One that is not understood is kept, and marked."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from pydantic import JsonValue

from headwater.extractors.kafka_connect.config import Connector
from headwater.extractors.kafka_connect.connectors import SINKS, SOURCES
from headwater.extractors.kafka_connect.load import SUFFIXES, fetch_connectors, read_connectors
from headwater.extractors.kafka_connect.spec import KafkaConnectOptions
from headwater.extractors.kafka_connect.trace import Trace
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import FileSearch
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.inputs import Inputs, reading_files
from headwater.extractors.sdk.naming import NameFilter, as_possible, child, routes_of, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.model.base import unique
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Schema


def prepare(options: KafkaConnectOptions) -> Plan:
    cluster = system_uri(options.kafka, "kafka")
    workers = system_uri(options.uri or cluster.replace("kafka", "kafka-connect", 1), "kafka-connect")
    search, names = FileSearch(options.files, SUFFIXES), NameFilter(options.include, options.exclude)
    inputs = Inputs(search.files, search.patterns, file_prefix=f"{workers}?files=")
    scope = names.pipelines_in if options.include else None

    def declare(connectors: Iterable[Connector], context: Context) -> dict[str, Extraction]:
        # Sources first, since a sink may read what they write.
        ordered = sorted(connectors, key=lambda connector: (connector.short_class not in SOURCES, connector.name))
        lookup, written, earlier = cache(context.lookup), dict[str, Schema](), cache(context.earlier)
        return {one.name: _declare(workers, Trace(one, cluster, lookup, written), earlier) for one in ordered}

    def scan(context: Context) -> Extraction:
        with HttpClient.for_system("Kafka Connect", str(options.uri), options.url, options) as client:
            connectors = list(fetch_connectors(client, names))
        return together(declare(connectors, context).values())

    def read(context: Context) -> Extraction:
        by_file, notes = read_connectors(search.files, names)
        declared = declare(chain.from_iterable(by_file.values()), context)
        files = {
            inputs.name_of(file): together(declared[connector.name] for connector in connectors).declaration
            for file, connectors in by_file.items()
        }
        found = together(declared.values())
        return Extraction(found.declaration, [*notes, *found.notes], files)

    if not options.files:
        return Plan(workers, scan, scope=scope)
    return Plan(f"{workers}?files", reading_files(search, read), inputs=inputs, scope=scope)


def _declare(uri: str, trace: Trace, earlier: Callable[[], Declaration]) -> Extraction:
    connector = trace.connector
    try:
        if not (follow := (SOURCES | SINKS).get(connector.short_class)):
            raise InvalidInputError(f"its class {connector.full_class} is not known, so only its topics are")
        follow(trace)
    except ValueError as error:  # Any other than ours might quote a setting.
        trace.gaps.append(str(error) if isinstance(error, InvalidInputError) else "its settings give no valid name")
        _fall_back_on_topics(trace)
        _keep_routes(child(uri, connector.name), trace, earlier())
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


def _keep_routes(uri: str, trace: Trace, earlier: Declaration) -> None:
    """A connector that can no longer be followed may well do what it did."""
    before = next((asset.properties for asset in earlier.assets if asset.uri == uri), {})
    is_same = before.get("connect.class") == trace.connector.full_class
    if is_same and (kept := as_possible(routes_of(earlier, uri), trace.routes)):
        trace.routes += kept
        trace.gaps.append("the lineage that it had stays, as possible")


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
