"""Kafka's ACLs, as grants."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType

from headwater.model.declaration import RoleSet
from headwater.model.grants import DATA_PRIVILEGES, PUBLIC, Grant, Privilege, Role, WideGrant, sorted_privileges

_PRIVILEGES: dict[AclOperation, tuple[Privilege, ...]] = {
    AclOperation.READ: ("read",),
    AclOperation.WRITE: ("insert",),
    AclOperation.DELETE: ("delete", "truncate"),
    AclOperation.ALL: ("read", "insert", "delete", "truncate"),
}


class Acls:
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

    def of_cluster(self, uri: str) -> RoleSet:
        wide = [WideGrant(**dict(grant)) for grant in _grants(self._by_name.get(("*", False), ()))]
        principals = {_principal(binding) for binding in self._bindings} - {PUBLIC}
        return RoleSet(uri=uri, roles=[Role(name=name) for name in sorted(principals)], grants=wide)


def open_to_all(cluster: str) -> RoleSet:
    """The grants of a cluster that has no authorizer."""
    return RoleSet(
        uri=cluster, grants=[WideGrant(principal=PUBLIC, privileges=[*DATA_PRIVILEGES], scope="no authorizer")]
    )


def _grants(bindings: Iterable[AclBinding]) -> list[Grant]:
    privileges: dict[tuple[str, bool, str], list[Privilege]] = defaultdict(list)
    for binding in bindings:
        denies = binding.permission_type == AclPermissionType.DENY
        if binding.operation in _PRIVILEGES and not (
            denies and binding.host != "*"
        ):  # From other hosts it still gets in.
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
