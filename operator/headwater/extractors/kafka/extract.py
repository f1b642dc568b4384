"""Scans a Kafka cluster: an asset for each topic and consumer group, with its schema and its grants."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, TopicMetadata
from pydantic import JsonValue

from headwater.extractors.kafka.admin import Admin, NoAuthorizerError
from headwater.extractors.kafka.schema_registry import SchemaRegistry
from headwater.extractors.kafka.spec import BROKER_CREDENTIALS, REGISTRY_CREDENTIALS, KafkaOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged
from headwater.model.declaration import Asset, Declaration, Edge, RoleSet
from headwater.model.errors import InvalidInputError
from headwater.model.grants import (
    DATA_PRIVILEGES,
    PUBLIC,
    SUPERUSERS_UNKNOWN,
    Grant,
    Privilege,
    Role,
    WideGrant,
    sorted_privileges,
)
from headwater.model.scans import SchemaLookup, Unseen

_PRIVILEGES: dict[AclOperation, tuple[Privilege, ...]] = {
    AclOperation.READ: ("read",),
    AclOperation.WRITE: ("insert",),
    AclOperation.DELETE: ("delete", "truncate"),
    AclOperation.ALL: ("read", "insert", "delete", "truncate"),
}
_NUMERIC_SETTINGS = {"retention.ms": "retentionMs", "retention.bytes": "retentionBytes"}


def prepare(options: KafkaOptions) -> Plan:
    cluster = system_uri(options.uri, "kafka")
    brokers, names = options.address or cluster.removeprefix("kafka://"), NameFilter(options.include, options.exclude)

    def run(context: Context) -> Extraction:
        credentials = BROKER_CREDENTIALS.read(options)
        if not (url := options.schema_registry):
            found = _scan(cluster, Admin(brokers, credentials, options), None, names, context.lookup)
            return _keeping_schemas(found, context.earlier())
        with HttpClient("the schema registry", url, REGISTRY_CREDENTIALS.read(options), options.timeout) as client:
            admin = Admin(brokers, credentials, options)
            return _scan(cluster, admin, SchemaRegistry(client), names, context.lookup)

    return Plan(cluster, run, scope=lambda earlier: names.datasets_in(earlier, cluster, "_"))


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
                assets[name] = registry.with_schema(name, assets[name])
            except InvalidInputError as error:
                notes.append(f"The schema of {name} was not read: {error}.")
                unseen += (Unseen(uri=assets[name].uri, part=part) for part in ("schema", "properties"))
        notes += registry.notes
    parts = [_with_acls(uri, assets, admin), *_groups(uri, topics, admin)]
    return together([Extraction(Declaration(), notes, unseen=unseen), *parts])


def _keeping_schemas(found: Extraction, earlier: Declaration) -> Extraction:
    """A scan without the registry says nothing of the schemas that one with it has read."""
    uris = sorted({one.uri for one in earlier.assets if one.schema_} & {one.uri for one in found.declaration.assets})
    unseen = [Unseen(uri=uri, part=part) for uri in uris for part in ("schema", "properties")]
    notes = [f"No schema registry was given, so the schemas that were known stay: {abridged(uris)}."] if uris else []
    return together([found, Extraction(Declaration(), notes, unseen=unseen)])


def _topic(uri: str, topic: TopicMetadata, settings: Mapping[str, str | None]) -> Asset:
    properties: dict[str, JsonValue] = {
        "partitions": len(topic.partitions),
        "replicas": max((len(partition.replicas) for partition in topic.partitions.values()), default=0),
    }
    properties |= {name: int(value) for key, name in _NUMERIC_SETTINGS.items() if (value := settings.get(key))}
    properties |= {"cleanupPolicy": policy} if (policy := settings.get("cleanup.policy")) else {}
    return Asset(uri=uri, type="Dataset", sub_type="Topic", properties=properties)


def _with_acls(uri: str, topics: Mapping[str, Asset], admin: Admin) -> Extraction:
    try:
        authorization = admin.acls()
    except NoAuthorizerError:
        assets = [topic.model_copy(update={"grants": []}) for topic in topics.values()]
        open_to_all = WideGrant(principal=PUBLIC, privileges=[*DATA_PRIVILEGES], scope="no authorizer")
        return Extraction(Declaration(assets=assets, role_sets=[RoleSet(uri=uri, grants=[open_to_all])]))
    if authorization is None:
        note = "The user may not read the ACLs; that needs Describe on the cluster."
        unseen = [Unseen(uri=uri, part="grants", below=True), Unseen(uri=f"{uri}/groups", below=True)]
        return Extraction(Declaration(assets=list(topics.values())), [note], unseen=unseen)
    acls = _Acls(authorization.bindings)
    assets = [topic.model_copy(update={"grants": acls.of_topic(name)}) for name, topic in topics.items()]
    return Extraction(Declaration(assets=assets, role_sets=[acls.of_cluster(uri, authorization.superusers)]))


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


class _Acls:
    """Kafka's ACLs, as grants."""

    def __init__(self, bindings: Sequence[AclBinding]) -> None:
        self._bindings = bindings
        self._by_name: dict[tuple[str, bool], list[AclBinding]] = defaultdict(list)
        for binding in bindings:
            self._by_name[binding.name, binding.resource_pattern_type == ResourcePatternType.PREFIXED].append(binding)

    def of_topic(self, topic: str) -> list[Grant] | None:
        """None if no ACL covers the topic: the brokers then allow everybody or nobody, and do not tell which."""
        prefixed = [binding for end in range(len(topic)) for binding in self._by_name.get((topic[: end + 1], True), ())]
        own = [*self._by_name.get((topic, False), ()), *prefixed]
        return _grants(own) if own or ("*", False) in self._by_name else None

    def of_cluster(self, uri: str, superusers: list[str] | None) -> RoleSet:
        wide = [WideGrant(**dict(grant)) for grant in _grants(self._by_name.get(("*", False), ()))]
        principals = {_principal(binding) for binding in self._bindings} - {PUBLIC}
        unbound = set(superusers or ())
        roles = [Role(name=name, superuser=name in unbound) for name in sorted(principals | unbound)]
        return RoleSet(uri=uri, roles=roles, grants=wide, gaps=[SUPERUSERS_UNKNOWN] if superusers is None else [])


def _grants(bindings: Iterable[AclBinding]) -> list[Grant]:
    privileges: dict[tuple[str, bool, str], list[Privilege]] = defaultdict(list)
    for binding in bindings:
        denies = binding.permission_type == AclPermissionType.DENY
        # Who is denied on one host still gets in from the others.
        if binding.operation in _PRIVILEGES and not (denies and binding.host != "*"):
            privileges[_principal(binding), denies, _scope(binding)] += _PRIVILEGES[binding.operation]
    return [
        Grant(principal=principal, privileges=sorted_privileges(held), deny=denies, scope=scope or None)
        for (principal, denies, scope), held in sorted(privileges.items())
    ]


def _principal(binding: AclBinding) -> str:
    return PUBLIC if binding.principal == "User:*" else binding.principal


def _scope(binding: AclBinding) -> str:
    is_prefix = binding.resource_pattern_type == ResourcePatternType.PREFIXED
    topics = f"topics that begin with {binding.name}" if is_prefix else "all topics" if binding.name == "*" else ""
    return topics if binding.host == "*" else f"{topics or 'the topic'}, from {binding.host}"
