"""Scans a Kafka cluster: an asset for each topic and consumer group, with its schema and its grants."""

from collections.abc import Collection, Iterator, Mapping

from confluent_kafka.admin import TopicMetadata
from pydantic import JsonValue

from headwater.extractors.kafka.acls import Acls, open_to_all
from headwater.extractors.kafka.admin import Admin, NoAuthorizerError
from headwater.extractors.kafka.schema_registry import SchemaRegistry
from headwater.extractors.kafka.spec import BROKER_CREDENTIALS, REGISTRY_CREDENTIALS, KafkaOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.scans import SchemaLookup, Unseen

_NUMERIC_SETTINGS = {"retention.ms": "retentionMs", "retention.bytes": "retentionBytes"}


def prepare(options: KafkaOptions) -> Plan:
    cluster = system_uri(options.uri, "kafka")
    brokers, timeout = options.address or cluster.removeprefix("kafka://"), options.timeout

    def run(context: Context) -> Extraction:
        admin = Admin(
            brokers, BROKER_CREDENTIALS.read(), tls=options.tls, mechanism=options.sasl_mechanism, timeout=timeout
        )
        names = NameFilter(options.include, options.exclude)
        if not options.schema_registry:
            return _scan(cluster, admin, None, names, context.lookup)
        with HttpClient("the schema registry", options.schema_registry, REGISTRY_CREDENTIALS.read(), timeout) as client:
            return _scan(cluster, admin, SchemaRegistry(client), names, context.lookup)

    return Plan(cluster, run)


def _scan(
    uri: str, admin: Admin, registry: SchemaRegistry | None, name_filter: NameFilter, lookup: SchemaLookup
) -> Extraction:
    def is_included(name: str) -> bool:
        return name_filter(name, by_default=not name.startswith("_"))

    topics = {name: topic for name, topic in sorted(admin.topics().items()) if is_included(name)}
    earlier = {known.removeprefix(f"{uri}/") for known in lookup(uri) if known != uri}
    hidden = admin.hidden_topics([name for name in earlier - topics.keys() if is_included(name)])
    notes = [f"The user may not describe {abridged(sorted(hidden))}; what was known stays."] if hidden else []
    unseen = [Unseen(uri=f"{uri}/{name}") for name in hidden]

    settings = admin.settings(topics)
    if forbidden := [name for name in topics if settings[name] is None]:
        notes.append(f"The user may not read the retention of {abridged(forbidden)}; that needs DescribeConfigs.")
        unseen += (Unseen(uri=f"{uri}/{name}", part="properties") for name in forbidden)
    assets = {name: _topic(f"{uri}/{name}", topic, settings[name] or {}) for name, topic in topics.items()}
    if registry:
        for name in with_progress(topics, "Reading schemas"):
            try:
                assets[name] = _with_schema(assets[name], registry.describe(name, assets[name].uri))
            except InvalidInputError as error:
                notes.append(f"The schema of {name} was not read: {error}.")
                unseen += (Unseen(uri=assets[name].uri, part=part) for part in ("schema", "properties"))
    parts = [_with_acls(uri, assets, admin), *_groups(uri, topics, admin)]
    return together([Extraction(Declaration(), notes, unseen=unseen), *parts])


def _topic(uri: str, topic: TopicMetadata, settings: Mapping[str, str | None]) -> Asset:
    properties: dict[str, JsonValue] = {
        "partitions": len(topic.partitions),
        "replicas": max((len(partition.replicas) for partition in topic.partitions.values()), default=0),
    }
    properties |= {name: int(value) for key, name in _NUMERIC_SETTINGS.items() if (value := settings.get(key))}
    properties |= {"cleanupPolicy": policy} if (policy := settings.get("cleanup.policy")) else {}
    return Asset(uri=uri, type="Dataset", sub_type="Topic", properties=properties)


def _with_schema(topic: Asset, described: Asset | None) -> Asset:
    if not described:
        return topic
    properties = topic.properties | described.properties
    fields = {"description": described.description, "schema_": described.schema_, "properties": properties}
    return topic.model_copy(update=fields)


def _with_acls(uri: str, topics: Mapping[str, Asset], admin: Admin) -> Extraction:
    try:
        bindings = admin.acls()
    except NoAuthorizerError:
        assets = [topic.model_copy(update={"grants": []}) for topic in topics.values()]
        return Extraction(Declaration(assets=assets, role_sets=[open_to_all(uri)]))
    if bindings is None:
        note = "The user may not read the ACLs; that needs Describe on the cluster."
        unseen = [Unseen(uri=uri, part="grants", below=True), Unseen(uri=f"{uri}/groups", below=True)]
        return Extraction(Declaration(assets=list(topics.values())), [note], unseen=unseen)
    acls = Acls(bindings)
    assets = [topic.model_copy(update={"grants": acls.of_topic(name)}) for name, topic in topics.items()]
    return Extraction(Declaration(assets=assets, role_sets=[acls.of_cluster(uri)]))


def _groups(uri: str, topics: Collection[str], admin: Admin) -> Iterator[Extraction]:
    """Each consumer group that reads one of these topics, as a pipeline."""
    for name, read in sorted(admin.groups().items()):
        group = Asset(uri=child(f"{uri}/groups", name), type="Pipeline", sub_type="Consumer group", display_name=name)
        if read is None:
            note = f"The user may not describe the consumer group {name}."
            yield Extraction(Declaration(), [note], unseen=[Unseen(uri=group.uri)])
        elif edges := [Edge(from_=f"{uri}/{topic}", to=group.uri) for topic in sorted(read) if topic in topics]:
            # It holds no data, so nobody can be let in to it.
            yield Extraction(Declaration(assets=[group.model_copy(update={"grants": []})], edges=edges))
