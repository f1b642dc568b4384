"""Debezium's sources for PostgreSQL, MySQL, MariaDB and SQL Server.

The JDBC sources and sinks of Confluent, Aiven and Debezium.

The sinks for OpenSearch, Elasticsearch and S3.

MirrorMaker's connector that copies topics from one cluster to another.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.kafka_connect.config import Filter, Settings
from headwater.extractors.kafka_connect.transforms import Records, Tracing, top_level, unwrapped
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri
from headwater.extractors.sql.lineage import trace_by_name
from headwater.extractors.sql.scope import Table
from headwater.model.errors import InvalidInputError
from headwater.model.platforms import platform_of
from headwater.model.schema import Schema
from headwater.model.uri import Uri, normalise_uri, parse_uri

_KNOWN_STRATEGIES = ("", "SchemaTopicNamingStrategy", "DefaultTopicNamingStrategy")
_HOST = re.compile(r"[\w.-]+:\d+")

_INTERNAL = r".*[\-\.]internal, .*\.replica, __.*"


def trace_debezium(tracing: Tracing, scheme: str) -> None:
    settings = tracing.connector.settings
    if settings.get("topic.naming.strategy").rpartition(".")[2] not in _KNOWN_STRATEGIES:
        raise InvalidInputError("its topic.naming.strategy is not known")
    transforms, columns = tracing.transforms(), settings.filter("column")
    for place in _places(settings, scheme):
        tables = _tables(tracing, place, transforms.keeps_topics)
        for name, (uri, schema) in tables.items():
            row = Records.of(uri, _topic(settings, place, name), schema)
            kept = [column for column, _ in row.fields if columns(f"{'.'.join(name)}.{column}")]
            fields = [(column, f"{state}.{column}") for column in kept for state in ("before", "after")]
            tracing.produce(transforms.apply(replace(row, fields=fields)))
        if not tracing.look_up(str(place)) and not settings.filter("table").is_plain:
            tracing.gaps.append(f"its patterns need the tables of {place}, which the catalog lacks; scan that database")
            tracing.inputs += [] if tables else _patterns(settings, place)


def _places(settings: Settings, scheme: str) -> list[Uri]:
    """Each holds tables with names of two parts. MySQL's first part is the database, and never topic.prefix."""
    port = settings.get("database.port", default=str(platform_of(scheme).port))
    if not _HOST.fullmatch(address := f"{settings.need('database.hostname')}:{port}"):
        raise InvalidInputError("its database.hostname and database.port are no address")
    server = parse_uri(f"{scheme}://{address}")
    if not server.platform.has_schemas:
        return [server]
    settings.need("database.names" if scheme == "mssql" else "database.dbname", "database.dbname")
    return [server.child(name) for name in settings.listed("database.names", "database.dbname")]


def _tables(tracing: Tracing, place: Uri, keeps_topics: bool) -> dict[tuple[str, ...], tuple[str, Schema | None]]:
    """By their names as the topic spells them, since a SQL Server's URI has lost their case."""
    settings = tracing.connector.settings
    tables, groups = settings.filter("table"), settings.filter("schema" if place.platform.has_schemas else "database")
    known = {
        uri: each
        for uri, each in tracing.look_up(str(place)).items()
        if len(parse_uri(uri).parts) == len(place.parts) + 2
    }
    spelled = {str(place.child(*name)): name for name in _mentioned(tracing, place, keeps_topics)}
    names = {uri: tuple(parse_uri(uri).parts[-2:]) for uri in known}
    folded = {".".join(name).lower() for name in names.values()}
    for uri, name in spelled.items():
        # The lists ignore case, so a plain name may mean a table that is spelt otherwise.
        if (place.engine and place.engine.case == "ignored") or ".".join(name).lower() not in folded:
            names[uri] = name
    return {
        name: (uri, known.get(uri))
        for uri, name in sorted(names.items())
        if groups(name[0])
        and tables(".".join(name))
        and (place.platform.has_schemas or name[0] not in place.platform.system_databases)
    }


def _mentioned(tracing: Tracing, place: Uri, keeps_topics: bool) -> Iterator[tuple[str, ...]]:
    """The tables that the settings name plainly, and those whose topics the worker has seen."""
    settings = tracing.connector.settings
    names = [tuple(name.split(".")) for name in settings.filter("table").names]
    start, delimiter = _topic(settings, place, ("",)), settings.get("topic.delimiter", default=".")
    if keeps_topics and not tracing.look_up(str(place)):
        topics = tracing.connector.active_topics
        names += (tuple(each.removeprefix(start).split(delimiter)) for each in topics if each.startswith(start))
    return (name for name in names if len(name) == 2 and all(name))


def _topic(settings: Settings, place: Uri, name: tuple[str, ...]) -> str:
    # Before Debezium 2, SQL Server's topics had no database in their names.
    databases = settings.listed("database.names") if place.scheme == "mssql" else []
    database = [each for each in databases if each.lower() == place.parts[0]]
    parts = [settings.need("topic.prefix", "database.server.name"), *database, *name]
    return re.sub(r"[^A-Za-z0-9._-]", "_", settings.get("topic.delimiter", default=".").join(parts))


def _patterns(settings: Settings, place: Uri) -> list[str]:
    tables, groups = settings.filter("table"), settings.filter("schema" if place.platform.has_schemas else "database")
    if tables.include or tables.exclude or groups.exclude or (groups.include and not groups.is_plain):
        return []
    return [f"{each.stems_below()[0]}*" for each in [place.child(name) for name in groups.names] or [place]]


def trace_jdbc_source(tracing: Tracing) -> None:
    settings = tracing.connector.settings
    database = JdbcDatabase(settings.address("connection.url"), "connection.url")
    if settings.get("query"):
        _trace_query(tracing, database)
        return
    transforms, known = tracing.transforms(), tracing.look_up(str(database.uri))
    listed, unwanted = settings.listed("table.whitelist"), settings.listed("table.blacklist")
    patterns = Filter(settings.listed("table.include.list"), settings.listed("table.exclude.list"))
    schema_name = settings.get("schema.pattern")
    database.schema = schema_name if schema_name and "%" not in schema_name else database.schema

    tables, unmet = {}, set(listed)
    for uri in known if database.uri.engine else ():
        parts = parse_uri(uri).parts
        names = {".".join(parts[start:]) for start in range(len(parts))}
        is_in_schema = not schema_name or "%" in schema_name or parts[-2:-1] == [schema_name]
        is_wanted = names & set(listed) if listed else any(map(Filter(patterns.include), names))
        if is_wanted and is_in_schema and names.isdisjoint(unwanted) and all(map(Filter([], patterns.exclude), names)):
            tables[uri], unmet = parts[-1], unmet - names
    tables |= {database.table(name): name.rpartition(".")[2] for name in sorted(unmet)}
    if not (tables or known):
        tracing.gaps.append(f"it needs the tables of {database.uri}, which the catalog lacks; scan that database")
    for uri, name in sorted(tables.items()):
        tracing.produce(transforms.apply(Records.of(uri, settings.get("topic.prefix") + name, known.get(uri))))


def _trace_query(tracing: Tracing, database: JdbcDatabase) -> None:
    settings, known = tracing.connector.settings, tracing.look_up(str(database.uri))

    def find(name: tuple[str, ...]) -> Table | None:
        try:
            uri = database.table(".".join(name))
        except InvalidInputError:
            return None
        schema = known.get(uri)
        return Table(uri, [each.name for each in schema.columns] if schema else None, not (schema and schema.complete))

    scheme, transforms = database.uri.scheme, tracing.transforms()
    traced = trace_by_name(settings.get("query"), dialect=scheme, target="query:result", find=find)
    tracing.gaps += [f"in its query, {traced.gap}"] if traced.gap else []
    for edge in traced.edges:
        fields = [(each.from_, each.to) for each in edge.columns]
        tracing.produce(
            transforms.apply(Records(edge.from_, settings.need("topic.prefix"), fields, not edge.untraced_columns))
        )
        tracing.routes[-1] = tracing.routes[-1].model_copy(
            update={"indirect_columns": [each.model_copy(update={"to": None}) for each in edge.indirect_columns]}
        )


def trace_jdbc_sink(tracing: Tracing) -> None:
    settings, is_debezium = tracing.connector.settings, "debezium" in tracing.connector.full_class
    consumed = tracing.consumed()
    tracing.inputs += (each.input for each in consumed)
    database, transforms = JdbcDatabase(settings.address("connection.url"), "connection.url"), tracing.transforms()
    is_quoted = (
        settings.is_on("quote.identifiers")
        if is_debezium
        else settings.get("quote.sql.identifiers").lower() not in ("never", "false")
    )
    engine, kept = database.uri.engine, settings.listed("fields.whitelist", "field.include.list")
    for records in map(transforms.apply, consumed):
        topic = records.topic.replace(".", "_") if is_debezium else records.topic
        name = settings.get("collection.name.format", "table.name.format", default="${topic}").replace(
            "${topic}", topic
        )
        if "${" in name:
            raise InvalidInputError("it names each table by what a record holds")
        uri = database.table(name, is_quoted=is_quoted)
        row = unwrapped(records) if is_debezium else records
        row = replace(row, fields=[each for each in row.fields if not kept or top_level(each[1]) in kept])
        spell = engine.fold if engine and not is_quoted else str
        tracing.routes.append(row.edge_to(uri, tracing.look_up(str(database.uri)).get(uri), spell))


def trace_search_sink(tracing: Tracing, scheme: str) -> None:
    settings, consumed = tracing.connector.settings, tracing.consumed()
    tracing.inputs += (each.input for each in consumed)
    server = server_uri(scheme, settings.address("connection.url"), "connection.url")
    for records in map(tracing.transforms().apply, consumed):
        uri = f"{server}/{_index(settings, records.topic)}"
        tracing.routes.append(records.edge_to(uri, tracing.look_up(server).get(uri)))


def _index(settings: Settings, topic: str) -> str:
    pairs = (each.partition(":") for each in settings.listed("topic.to.external.resource.mapping", "topic.index.map"))
    if mapped := {name.strip(): index.strip() for name, _, index in pairs}.get(topic):
        return mapped
    if settings.is_on("data.stream.enabled"):  # Aiven's
        return "-".join(filter(None, [settings.get("data.stream.prefix"), topic])).lower()
    if (kind := settings.get("data.stream.type", default="none")).lower() != "none":  # Confluent's
        namespace = settings.get("data.stream.namespace", default="${topic}").replace("${topic}", topic)
        return f"{kind}-{settings.need('data.stream.dataset')}-{namespace}".lower()
    return topic.lower()


def trace_s3_sink(tracing: Tracing) -> None:
    """It leads to the patterns that a scan of the bucket found under the topic's name, or else to that name."""
    settings, consumed = tracing.connector.settings, tracing.consumed()
    tracing.inputs += (each.input for each in consumed)
    bucket = normalise_uri(f"s3://{settings.need('s3.bucket.name', 'aws.s3.bucket.name')}")
    for records in map(tracing.transforms().apply, consumed):
        start = f"{bucket}/{_start_of_keys(settings, records.topic)}"
        found = {uri: schema for uri, schema in tracing.look_up(bucket).items() if uri.startswith(start)}
        for uri, schema in (found or {normalise_uri(start.rstrip("-")): None}).items():
            # Aiven's sink wraps each value in a record of its own.
            wraps = "aiven" in tracing.connector.full_class and settings.is_on("format.output.envelope", default=True)
            tracing.routes.append((records.untraced() if wraps else records).edge_to(uri, schema))


def _start_of_keys(settings: Settings, topic: str) -> str:
    if settings.get("s3.bucket.name"):
        return f"{settings.get('topics.dir', default='topics').strip('/')}/{topic}/".lstrip("/")
    template = settings.get("aws.s3.prefix") + settings.get("file.name.template", default="{{topic}}-")
    return template.replace("{{topic}}", topic).partition("{{")[0]


def trace_mirror(tracing: Tracing) -> None:
    settings = tracing.connector.settings
    source = server_uri(
        "kafka", settings.address("source.cluster.bootstrap.servers"), "source.cluster.bootstrap.servers"
    )
    policy = settings.get("replication.policy.class", default="DefaultReplicationPolicy").rpartition(".")[2]
    if policy not in ("DefaultReplicationPolicy", "IdentityReplicationPolicy"):
        raise InvalidInputError("its replication.policy.class is not known")
    separator = settings.get("replication.policy.separator", default=".")
    prefix = settings.get("source.cluster.alias", default="source") + separator if policy.startswith("Default") else ""
    # What came from the target is not sent back to it.
    returning = settings.get("target.cluster.alias", default="target") + separator if prefix else None
    wanted = Filter(settings.listed("topics"), settings.listed("topics.exclude", "topics.blacklist", default=_INTERNAL))
    transforms, topics = tracing.transforms(), list(tracing.topics(wanted, source))
    # It writes through the worker, so into the worker's cluster, whatever target.cluster says.
    for records in topics:
        if not (returning and records.topic.startswith(returning)):
            tracing.produce(transforms.apply(replace(records, topic=prefix + records.topic)))
    if not (wanted.is_plain or tracing.look_up(source)):
        tracing.gaps.append(f"its patterns need the topics of {source}, which the catalog lacks; scan that cluster")
