"""Turns Kafka's ACLs into grants.

Makes assets of a cluster's topics and consumer groups.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, TopicMetadata
from pydantic import JsonValue

from headwater.extractors.kafka.client import Admin, NoAuthorizerError, Registry
from headwater.extractors.kafka.spec import BROKER_CREDENTIALS, REGISTRY_CREDENTIALS, KafkaOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter, child
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few
from headwater.model.declaration import Asset, Declaration, Edge, RoleSet
from headwater.model.errors import InvalidInputError
from headwater.model.grants import ON_DATA, PUBLIC, Grant, Privilege, Role, WideGrant, in_order
from headwater.model.scans import SchemaLookup, Unseen

_MEANS: dict[AclOperation, tuple[Privilege, ...]] = {
    AclOperation.READ: ("read",),
    AclOperation.WRITE: ("insert",),
    AclOperation.DELETE: ("delete", "truncate"),
    AclOperation.ALL: ("read", "insert", "delete", "truncate"),
}

_NUMBERS = {"retention.ms": "retentionMs", "retention.bytes": "retentionBytes"}


def prepare(options: KafkaOptions) -> Plan:
    cluster = system_uri(options.uri, "kafka")
    brokers, timeout = options.address or cluster.removeprefix("kafka://"), options.timeout

    def run(context: Context) -> Extraction:
        admin = Admin(
            brokers, BROKER_CREDENTIALS.read(), tls=options.tls, mechanism=options.sasl_mechanism, timeout=timeout
        )
        names = NameFilter(options.include, options.exclude)
        if not options.schema_registry:
            return scan_kafka(cluster, admin, None, names, context.lookup)
        with HttpClient("the schema registry", options.schema_registry, REGISTRY_CREDENTIALS.read(), timeout) as client:
            return scan_kafka(cluster, admin, Registry(client), names, context.lookup)

    return Plan(cluster, run)


def open_to_all(cluster: str) -> RoleSet:
    return RoleSet(uri=cluster, grants=[WideGrant(principal=PUBLIC, privileges=[*ON_DATA], scope="no authorizer")])


class Acls:
    def __init__(self, bindings: Sequence[AclBinding]) -> None:
        self._bindings = bindings
        self._by_name: dict[tuple[str, bool], list[AclBinding]] = defaultdict(list)
        for each in bindings:
            self._by_name[each.name, each.resource_pattern_type == ResourcePatternType.PREFIXED].append(each)

    def of_topic(self, topic: str) -> list[Grant] | None:
        """None where there is no ACL at all: then the brokers let in all or nobody, and do not tell which."""
        prefixed = [each for end in range(len(topic)) for each in self._by_name.get((topic[: end + 1], True), ())]
        own = [*self._by_name.get((topic, False), ()), *prefixed]
        return _grants(own) if own or ("*", False) in self._by_name else None

    def of_cluster(self, uri: str) -> RoleSet:
        wide = [WideGrant(**dict(grant)) for grant in _grants(self._by_name.get(("*", False), ()))]
        principals = {_principal(each) for each in self._bindings} - {PUBLIC}
        return RoleSet(uri=uri, roles=[Role(name=name) for name in sorted(principals)], grants=wide)


def _grants(bindings: Iterable[AclBinding]) -> list[Grant]:
    privileges: dict[tuple[str, bool, str], list[Privilege]] = defaultdict(list)
    for each in bindings:
        denies = each.permission_type == AclPermissionType.DENY
        if each.operation in _MEANS and not (denies and each.host != "*"):  # From other hosts it still gets in.
            privileges[_principal(each), denies, _scope(each)] += _MEANS[each.operation]
    return [
        Grant(principal=principal, privileges=in_order(held), deny=denies, scope=scope or None)
        for (principal, denies, scope), held in sorted(privileges.items())
    ]


def _principal(binding: AclBinding) -> str:
    return PUBLIC if binding.principal == "User:*" else binding.principal


def _scope(binding: AclBinding) -> str:
    is_prefix = binding.resource_pattern_type == ResourcePatternType.PREFIXED
    topics = f"topics that begin with {binding.name}" if is_prefix else "all topics" if binding.name == "*" else ""
    return topics if binding.host == "*" else f"{topics or 'the topic'}, from {binding.host}"


def scan_kafka(
    uri: str, admin: Admin, registry: Registry | None, wanted: NameFilter, look_up: SchemaLookup
) -> Extraction:
    def is_wanted(name: str) -> bool:
        return wanted(name, by_default=not name.startswith("_"))

    topics = {name: each for name, each in sorted(admin.topics().items()) if is_wanted(name)}
    earlier = {each.removeprefix(f"{uri}/") for each in look_up(uri) if each != uri}
    hidden = admin.hidden_topics([name for name in earlier - topics.keys() if is_wanted(name)])
    notes = [f"The user may not describe {few(sorted(hidden))}; what was known stays."] if hidden else []
    unseen = [Unseen(uri=f"{uri}/{name}") for name in hidden]

    settings = admin.settings(topics)
    if closed := [name for name in topics if settings[name] is None]:
        notes.append(f"The user may not read the retention of {few(closed)}; that needs DescribeConfigs.")
        unseen += (Unseen(uri=f"{uri}/{name}", part="properties") for name in closed)
    assets = {name: _topic(f"{uri}/{name}", topic, settings[name] or {}) for name, topic in topics.items()}
    for name in with_progress(topics if registry else (), "Reading schemas"):
        try:
            if registry and (described := registry.describe(name, assets[name].uri)):
                properties = assets[name].properties | described.properties
                more = {"description": described.description, "schema_": described.schema_, "properties": properties}
                assets[name] = assets[name].model_copy(update=more)
        except InvalidInputError as error:
            notes.append(f"The schema of {name} was not read: {error}.")
            unseen += (Unseen(uri=assets[name].uri, part=part) for part in ("schema", "properties"))
    parts = [_with_acls(uri, assets, admin), *_groups(uri, topics, admin)]
    return together([Extraction(Declaration(), notes, unseen=unseen), *parts])


def _topic(uri: str, topic: TopicMetadata, settings: Mapping[str, str | None]) -> Asset:
    properties: dict[str, JsonValue] = {
        "partitions": len(topic.partitions),
        "replicas": max((len(each.replicas) for each in topic.partitions.values()), default=0),
    }
    properties |= {name: int(value) for key, name in _NUMBERS.items() if (value := settings.get(key))}
    properties |= {"cleanupPolicy": policy} if (policy := settings.get("cleanup.policy")) else {}
    return Asset(uri=uri, type="Dataset", sub_type="Topic", properties=properties)


def _with_acls(uri: str, topics: Mapping[str, Asset], admin: Admin) -> Extraction:
    try:
        bindings = admin.acls()
    except NoAuthorizerError:
        assets = [each.model_copy(update={"grants": []}) for each in topics.values()]
        return Extraction(Declaration(assets=assets, role_sets=[open_to_all(uri)]))
    if bindings is None:
        note = "The user may not read the ACLs; that needs Describe on the cluster."
        unseen = [Unseen(uri=uri, part="grants", below=True), Unseen(uri=f"{uri}/groups", below=True)]
        return Extraction(Declaration(assets=list(topics.values())), [note], unseen=unseen)
    acls = Acls(bindings)
    assets = [each.model_copy(update={"grants": acls.of_topic(name)}) for name, each in topics.items()]
    return Extraction(Declaration(assets=assets, role_sets=[acls.of_cluster(uri)]))


def _groups(uri: str, topics: Collection[str], admin: Admin) -> Iterator[Extraction]:
    for name, read in sorted(admin.groups().items()):
        group = Asset(uri=child(f"{uri}/groups", name), type="Pipeline", sub_type="Consumer group", display_name=name)
        if read is None:
            note = f"The user may not describe the consumer group {name}."
            yield Extraction(Declaration(), [note], unseen=[Unseen(uri=group.uri)])
        elif edges := [Edge(from_=f"{uri}/{topic}", to=group.uri) for topic in sorted(read) if topic in topics]:
            # It holds no data, so nobody can be let in to it.
            yield Extraction(Declaration(assets=[group.model_copy(update={"grants": []})], edges=edges))
