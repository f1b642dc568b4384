"""The lineage of each class of connector that is known: first the sources, then the sinks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from headwater.extractors.kafka_connect.config import RegexFilter, Settings
from headwater.extractors.kafka_connect.trace import Trace
from headwater.extractors.kafka_connect.transforms import Records, top_level, unwrap
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri
from headwater.extractors.sql.lineage import trace_by_name
from headwater.extractors.sql.scope import Table
from headwater.model.errors import InvalidInputError
from headwater.model.platforms import platform_of
from headwater.model.schema import Schema
from headwater.model.uri import Uri, normalise_uri, parse_uri

_KNOWN_STRATEGIES = ("", "SchemaTopicNamingStrategy", "DefaultTopicNamingStrategy")
_HOST = re.compile(r"[\w.-]+:\d+")
# MirrorMaker's default for topics.exclude.
_INTERNAL = r".*[\-\.]internal, .*\.replica, __.*"


def _trace_debezium(trace: Trace, scheme: str) -> None:
    settings = trace.connector.settings
    if settings.get("topic.naming.strategy").rpartition(".")[2] not in _KNOWN_STRATEGIES:
        raise InvalidInputError("its topic.naming.strategy is not known")
    transforms, columns = trace.transforms(), settings.filter("column")
    for database in _databases(settings, scheme):
        tables = _tables(trace, database, transforms.keeps_topics)
        for name, (uri, schema) in tables.items():
            row = Records.of(uri, _topic(settings, database, name), schema)
            kept = [column for column, _ in row.fields if columns(f"{'.'.join(name)}.{column}")]
            fields = [(column, f"{state}.{column}") for column in kept for state in ("before", "after")]
            row = row.keyed_by(_message_key(settings, ".".join(name), [column for column, _ in row.fields]))
            trace.produce(transforms.apply(replace(row, fields=fields)))
        if not trace.lookup(str(database)) and not settings.filter("table").is_plain:
            gap = f"its patterns need the tables of {database}, which the catalog lacks; scan that database"
            trace.gaps.append(gap)
            trace.inputs += [] if tables else _wildcard_uris(settings, database)


def _message_key(settings: Settings, table: str, columns: list[str]) -> list[str]:
    """The columns that a setting such as `public.orders:id,day;public.users:id` makes the key of a table's messages."""
    entries = (entry.rpartition(":") for entry in settings.get("message.key.columns").split(";"))
    keys = [names for tables, _, names in entries if tables and RegexFilter([tables.strip()], ignores_case=True)(table)]
    patterns = [name.strip() for names in keys for name in names.split(",")]
    return list(filter(RegexFilter(patterns, ignores_case=True), columns)) if patterns else []


def _databases(settings: Settings, scheme: str) -> list[Uri]:
    """Each holds tables with names of two parts. For MySQL it is the server, and topic.prefix is no database."""
    port = settings.get("database.port", default=str(platform_of(scheme).port))
    if not _HOST.fullmatch(address := f"{settings.require('database.hostname')}:{port}"):
        raise InvalidInputError("its database.hostname and database.port are no address")
    server = parse_uri(f"{scheme}://{address}")
    if not server.platform.has_schemas:
        return [server]
    settings.require("database.names" if scheme == "mssql" else "database.dbname", "database.dbname")
    return [server.child(name) for name in settings.get_list("database.names", "database.dbname")]


def _tables(trace: Trace, database: Uri, keeps_topics: bool) -> dict[tuple[str, ...], tuple[str, Schema | None]]:
    """The captured tables, by their names as topics spell them, since a SQL Server's URI has lost their case."""
    settings = trace.connector.settings
    has_schemas, depth = database.platform.has_schemas, len(database.parts) + 2
    tables, groups = settings.filter("table"), settings.filter("schema" if has_schemas else "database")
    known = {uri: schema for uri, schema in trace.lookup(str(database)).items() if len(parse_uri(uri).parts) == depth}
    spelled = {str(database.child(*name)): name for name in _named_tables(trace, database, keeps_topics)}
    names = {uri: tuple(parse_uri(uri).parts[-2:]) for uri in known}
    folded = {".".join(name).lower() for name in names.values()}
    for uri, name in spelled.items():
        # The lists ignore case, so a plain name may mean a table that is spelt otherwise.
        if (database.engine and database.engine.case == "ignored") or ".".join(name).lower() not in folded:
            names[uri] = name
    system_databases = () if has_schemas else database.platform.system_databases
    return {
        name: (uri, known.get(uri))
        for uri, name in sorted(names.items())
        if groups(name[0]) and tables(".".join(name)) and name[0] not in system_databases
    }


def _named_tables(trace: Trace, database: Uri, keeps_topics: bool) -> Iterator[tuple[str, ...]]:
    """The tables that the settings name plainly, and those whose topics the worker has seen."""
    settings = trace.connector.settings
    names = [tuple(name.split(".")) for name in settings.filter("table").names]
    start, delimiter = _topic(settings, database, ("",)), settings.get("topic.delimiter", default=".")
    if keeps_topics and not trace.lookup(str(database)):
        topics = trace.connector.active_topics
        names += (tuple(topic.removeprefix(start).split(delimiter)) for topic in topics if topic.startswith(start))
    return (name for name in names if len(name) == 2 and all(name))


def _topic(settings: Settings, database: Uri, name: tuple[str, ...]) -> str:
    # Before Debezium 2, SQL Server's topics had no database in their names.
    databases = settings.get_list("database.names") if database.scheme == "mssql" else []
    spelled = [spelling for spelling in databases if spelling.lower() == database.parts[0]]
    parts = [settings.require("topic.prefix", "database.server.name"), *spelled, *name]
    return re.sub(r"[^A-Za-z0-9._-]", "_", settings.get("topic.delimiter", default=".").join(parts))


def _wildcard_uris(settings: Settings, database: Uri) -> list[str]:
    """URI patterns for all the captured tables, where no table is known and only plain lists restrict them."""
    tables = settings.filter("table")
    groups = settings.filter("schema" if database.platform.has_schemas else "database")
    if tables.include or tables.exclude or groups.exclude or (groups.include and not groups.is_plain):
        return []
    return [f"{group.stems_below()[0]}*" for group in [database.child(name) for name in groups.names] or [database]]


def _trace_jdbc_source(trace: Trace) -> None:
    settings = trace.connector.settings
    database = JdbcDatabase(settings.address("connection.url"), "connection.url")
    if settings.get("query"):
        _trace_query(trace, database)
        return
    transforms, known = trace.transforms(), trace.lookup(str(database.uri))
    whitelist, excluded = settings.get_list("table.whitelist"), settings.get_list("table.blacklist")
    patterns = RegexFilter(settings.get_list("table.include.list"), settings.get_list("table.exclude.list"))
    schema_name = settings.get("schema.pattern")
    database.schema = schema_name if schema_name and "%" not in schema_name else database.schema

    tables, unmatched = {}, set(whitelist)
    for uri in known if database.uri.engine else ():
        parts = parse_uri(uri).parts
        names = {".".join(parts[start:]) for start in range(len(parts))}
        is_in_schema = not schema_name or "%" in schema_name or parts[-2:-1] == [schema_name]
        is_included = names & set(whitelist) if whitelist else any(map(RegexFilter(patterns.include), names))
        is_wanted = is_included and is_in_schema and names.isdisjoint(excluded)
        if is_wanted and all(map(RegexFilter([], patterns.exclude), names)):
            tables[uri], unmatched = parts[-1], unmatched - names
    tables |= {database.table(name): name.rpartition(".")[2] for name in sorted(unmatched)}
    if not (tables or known):
        trace.gaps.append(f"it needs the tables of {database.uri}, which the catalog lacks; scan that database")
    for uri, name in sorted(tables.items()):
        row = Records.of(uri, settings.get("topic.prefix") + name, known.get(uri))
        offsets = [*settings.get_list("incrementing.column.name"), *settings.get_list("timestamp.column.name")]
        trace.produce(transforms.apply(row.keyed_by(offsets)))


def _trace_query(trace: Trace, database: JdbcDatabase) -> None:
    settings, known = trace.connector.settings, trace.lookup(str(database.uri))

    def find(name: tuple[str, ...]) -> Table | None:
        try:
            uri = database.table(".".join(name))
        except InvalidInputError:
            return None
        schema = known.get(uri)
        columns = [column.name for column in schema.columns] if schema else None
        return Table(uri, columns, not (schema and schema.complete))

    scheme, transforms = database.uri.scheme, trace.transforms()
    traced = trace_by_name(settings.get("query"), dialect=scheme, target="query:result", find=find)
    trace.gaps += [f"in its query, {traced.gap}"] if traced.gap else []
    for edge in traced.edges:
        fields = [(mapping.from_, mapping.to) for mapping in edge.columns]
        records = Records(edge.from_, settings.require("topic.prefix"), fields, not edge.untraced_columns)
        trace.produce(transforms.apply(records))
        indirect = [column.model_copy(update={"to": None}) for column in edge.indirect_columns]
        indirect += trace.routes[-1].indirect_columns
        trace.routes[-1] = trace.routes[-1].model_copy(update={"indirect_columns": indirect, "passes_on": False})


def _trace_mirror(trace: Trace) -> None:
    settings, key = trace.connector.settings, "source.cluster.bootstrap.servers"
    source = server_uri("kafka", settings.address(key), key)
    policy = settings.get("replication.policy.class", default="DefaultReplicationPolicy").rpartition(".")[2]
    if policy not in ("DefaultReplicationPolicy", "IdentityReplicationPolicy"):
        raise InvalidInputError("its replication.policy.class is not known")
    separator = settings.get("replication.policy.separator", default=".")
    prefix = settings.get("source.cluster.alias", default="source") + separator if policy.startswith("Default") else ""
    # What came from the target is not sent back to it.
    returning = settings.get("target.cluster.alias", default="target") + separator if prefix else None
    included = settings.get_list("topics")
    name_filter = RegexFilter(included, settings.get_list("topics.exclude", "topics.blacklist", default=_INTERNAL))
    transforms, topics = trace.transforms(), list(trace.topics(name_filter, source))
    # It writes through the worker, so into the worker's cluster, whatever target.cluster says.
    for records in topics:
        if not (returning and records.topic.startswith(returning)):
            trace.produce(transforms.apply(replace(records, topic=prefix + records.topic)))
    if not (name_filter.is_plain or trace.lookup(source)):
        trace.gaps.append(f"its patterns need the topics of {source}, which the catalog lacks; scan that cluster")


SOURCES: dict[str, Callable[[Trace], None]] = {
    "postgres": partial(_trace_debezium, scheme="postgres"),
    "mysql": partial(_trace_debezium, scheme="mysql"),
    "mariadb": partial(_trace_debezium, scheme="mysql"),
    "sqlserver": partial(_trace_debezium, scheme="mssql"),
    "jdbcsource": _trace_jdbc_source,
    "mirrorsource": _trace_mirror,
    "mirrorcheckpoint": lambda _: None,  # These two copy no data.
    "mirrorheartbeat": lambda _: None,
}


def _trace_jdbc_sink(trace: Trace) -> None:
    settings, is_debezium = trace.connector.settings, "debezium" in trace.connector.full_class
    consumed = trace.consume()
    database, transforms = JdbcDatabase(settings.address("connection.url"), "connection.url"), trace.transforms()
    if is_debezium:
        is_quoted = settings.is_true("quote.identifiers")
    else:
        is_quoted = settings.get("quote.sql.identifiers").lower() not in ("never", "false")
    engine, kept = database.uri.engine, settings.get_list("fields.whitelist", "field.include.list")
    for records in map(transforms.apply, consumed):
        topic = records.topic.replace(".", "_") if is_debezium else records.topic
        template = settings.get("collection.name.format", "table.name.format", default="${topic}")
        name = template.replace("${topic}", topic)
        if "${" in name:
            raise InvalidInputError("it names each table by what a record holds")
        uri = database.table(name, is_quoted=is_quoted)
        row = unwrap(records) if is_debezium else records
        row = row.keyed_by(settings.get_list("primary.key.fields", "pk.fields"))
        row = replace(row, fields=[pair for pair in row.fields if not kept or top_level(pair[1]) in kept])
        spell = engine.fold if engine and not is_quoted else str
        trace.routes.append(row.edge_to(uri, trace.lookup(str(database.uri)).get(uri), spell))


def _trace_search_sink(trace: Trace, scheme: str) -> None:
    settings, consumed = trace.connector.settings, trace.consume()
    server = server_uri(scheme, settings.address("connection.url"), "connection.url")
    for records in map(trace.transforms().apply, consumed):
        uri = f"{server}/{_index(settings, records.topic)}"
        trace.routes.append(records.edge_to(uri, trace.lookup(server).get(uri)))


def _index(settings: Settings, topic: str) -> str:
    if mapped := settings.get_pairs("topic.to.external.resource.mapping", "topic.index.map").get(topic):
        return mapped
    if settings.is_true("data.stream.enabled"):  # Aiven's
        return "-".join(filter(None, [settings.get("data.stream.prefix"), topic])).lower()
    if (kind := settings.get("data.stream.type", default="none")).lower() != "none":  # Confluent's
        namespace = settings.get("data.stream.namespace", default="${topic}").replace("${topic}", topic)
        return f"{kind}-{settings.require('data.stream.dataset')}-{namespace}".lower()
    return topic.lower()


def _trace_s3_sink(trace: Trace) -> None:
    """Leads to the patterns that a scan of the bucket found under the topic's name, or else to that name."""
    settings, consumed = trace.connector.settings, trace.consume()
    bucket = normalise_uri(f"s3://{settings.require('s3.bucket.name', 'aws.s3.bucket.name')}")
    for records in map(trace.transforms().apply, consumed):
        start = f"{bucket}/{_start_of_keys(settings, records.topic)}"
        found = {uri: schema for uri, schema in trace.lookup(bucket).items() if uri.startswith(start)}
        keyed = records.keyed_by([*settings.get_list("partition.field.name"), *settings.get_list("timestamp.field")])
        for uri, schema in (found or {normalise_uri(start.rstrip("-")): None}).items():
            # Aiven's sink wraps each value in a record of its own.
            wraps = "aiven" in trace.connector.full_class and settings.is_true("format.output.envelope", default=True)
            trace.routes.append((keyed.untraced() if wraps else keyed).edge_to(uri, schema))


def _start_of_keys(settings: Settings, topic: str) -> str:
    if settings.get("s3.bucket.name"):
        return f"{settings.get('topics.dir', default='topics').strip('/')}/{topic}/".lstrip("/")
    template = settings.get("aws.s3.prefix") + settings.get("file.name.template", default="{{topic}}-")
    return template.replace("{{topic}}", topic).partition("{{")[0]


SINKS: dict[str, Callable[[Trace], None]] = {
    "jdbcsink": _trace_jdbc_sink,
    "opensearchsink": partial(_trace_search_sink, scheme="opensearch"),
    "elasticsearchsink": partial(_trace_search_sink, scheme="elasticsearch"),
    "s3sink": _trace_s3_sink,
    "aivenkafkaconnects3sink": _trace_s3_sink,
}
