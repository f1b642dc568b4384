"""The lineage of sink connectors: JDBC, OpenSearch, Elasticsearch and S3."""

from dataclasses import replace

from headwater.extractors.kafka_connect.config import Settings
from headwater.extractors.kafka_connect.trace import Trace
from headwater.extractors.kafka_connect.transforms import top_level, unwrap
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri
from headwater.model.errors import InvalidInputError
from headwater.model.uri import normalise_uri


def trace_jdbc_sink(trace: Trace) -> None:
    settings, is_debezium = trace.connector.settings, "debezium" in trace.connector.full_class
    consumed = trace.consume()
    database, transforms = JdbcDatabase(settings.address("connection.url"), "connection.url"), trace.transforms()
    is_quoted = (
        settings.is_true("quote.identifiers")
        if is_debezium
        else settings.get("quote.sql.identifiers").lower() not in ("never", "false")
    )
    engine, kept = database.uri.engine, settings.get_list("fields.whitelist", "field.include.list")
    for records in map(transforms.apply, consumed):
        topic = records.topic.replace(".", "_") if is_debezium else records.topic
        template = settings.get("collection.name.format", "table.name.format", default="${topic}")
        name = template.replace("${topic}", topic)
        if "${" in name:
            raise InvalidInputError("it names each table by what a record holds")
        uri = database.table(name, is_quoted=is_quoted)
        row = unwrap(records) if is_debezium else records
        row = replace(row, fields=[pair for pair in row.fields if not kept or top_level(pair[1]) in kept])
        spell = engine.fold if engine and not is_quoted else str
        trace.routes.append(row.edge_to(uri, trace.lookup(str(database.uri)).get(uri), spell))


def trace_search_sink(trace: Trace, scheme: str) -> None:
    settings, consumed = trace.connector.settings, trace.consume()
    server = server_uri(scheme, settings.address("connection.url"), "connection.url")
    for records in map(trace.transforms().apply, consumed):
        uri = f"{server}/{_index(settings, records.topic)}"
        trace.routes.append(records.edge_to(uri, trace.lookup(server).get(uri)))


def _index(settings: Settings, topic: str) -> str:
    pairs = (
        entry.partition(":") for entry in settings.get_list("topic.to.external.resource.mapping", "topic.index.map")
    )
    if mapped := {name.strip(): index.strip() for name, _, index in pairs}.get(topic):
        return mapped
    if settings.is_true("data.stream.enabled"):  # Aiven's
        return "-".join(filter(None, [settings.get("data.stream.prefix"), topic])).lower()
    if (kind := settings.get("data.stream.type", default="none")).lower() != "none":  # Confluent's
        namespace = settings.get("data.stream.namespace", default="${topic}").replace("${topic}", topic)
        return f"{kind}-{settings.require('data.stream.dataset')}-{namespace}".lower()
    return topic.lower()


def trace_s3_sink(trace: Trace) -> None:
    """Leads to the patterns that a scan of the bucket found under the topic's name, or else to that name."""
    settings, consumed = trace.connector.settings, trace.consume()
    bucket = normalise_uri(f"s3://{settings.require('s3.bucket.name', 'aws.s3.bucket.name')}")
    for records in map(trace.transforms().apply, consumed):
        start = f"{bucket}/{_start_of_keys(settings, records.topic)}"
        found = {uri: schema for uri, schema in trace.lookup(bucket).items() if uri.startswith(start)}
        for uri, schema in (found or {normalise_uri(start.rstrip("-")): None}).items():
            # Aiven's sink wraps each value in a record of its own.
            wraps = "aiven" in trace.connector.full_class and settings.is_true("format.output.envelope", default=True)
            trace.routes.append((records.untraced() if wraps else records).edge_to(uri, schema))


def _start_of_keys(settings: Settings, topic: str) -> str:
    if settings.get("s3.bucket.name"):
        return f"{settings.get('topics.dir', default='topics').strip('/')}/{topic}/".lstrip("/")
    template = settings.get("aws.s3.prefix") + settings.get("file.name.template", default="{{topic}}-")
    return template.replace("{{topic}}", topic).partition("{{")[0]
