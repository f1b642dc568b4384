"""The roles of OpenSearch's security plugin, as grants."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from http import HTTPStatus

from pydantic import TypeAdapter

from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.java_regex import JavaRegex
from headwater.model.declaration import RoleSet
from headwater.model.grants import PUBLIC, Grant, Member, Privilege, Role
from headwater.model.schema import Schema

_API = "/_plugins/_security/api/{}"
# Without the plugin, OpenSearch has no such route.
_NO_PLUGIN = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_ACTIONS: dict[Privilege, tuple[str, ...]] = {
    "read": ("indices:data/read/search", "indices:data/read/get"),
    "insert": ("indices:data/write/index",),
    "update": ("indices:data/write/update", "indices:data/write/index"),
    "delete": ("indices:data/write/delete",),
    "truncate": ("indices:admin/delete",),
}


class _Permission(ResponseModel):
    index_patterns: list[str] = []
    allowed_actions: list[str] = []
    dls: str | None = None
    fls: list[str] = []
    masked_fields: list[str] = []


class _Entry(ResponseModel):
    """A role, a role's mapping, a user or an action group."""

    index_permissions: list[_Permission] = []
    allowed_actions: list[str] = []
    users: list[str] = []
    backend_roles: list[str] = []
    and_backend_roles: list[str] = []
    hosts: list[str] = []
    opendistro_security_roles: list[str] = []


_Entries = dict[str, _Entry]


def read_security(client: HttpClient) -> "Security | None":
    """None if there is no security plugin, or the user may not use its API."""
    parts = []
    for name in ("roles", "rolesmapping", "actiongroups", "internalusers"):
        if (answer := client.get_unless(_NO_PLUGIN, _API, name)) is None:
            return None
        parts.append(TypeAdapter(_Entries).validate_python(answer))
    return Security(*parts)


class Security:
    def __init__(self, roles: _Entries, mappings: _Entries, groups: _Entries, users: _Entries) -> None:
        self._groups, self._users = groups, users
        self._members: dict[str, set[str]] = defaultdict(set)
        for role, mapping in mappings.items():
            self._members[_role(role)] |= {
                *(PUBLIC if name == "*" else name for name in mapping.users),
                *map(_backend_role, mapping.backend_roles),
                *(f"host {name}" for name in mapping.hosts),
                *([" and ".join(map(_backend_role, mapping.and_backend_roles))] if mapping.and_backend_roles else []),
            }
        for name, user in users.items():
            for role in (*map(_role, user.opendistro_security_roles), *map(_backend_role, user.backend_roles)):
                self._members[role].add(name)
        # OpenSearch comes with dozens of roles that nobody has.
        self._permissions = [
            (_role(name), permission, self._privileges(permission.allowed_actions))
            for name, role in sorted(roles.items())
            for permission in role.index_permissions
            if self._members[_role(name)]
        ]

    def grants_on(self, names: Collection[str], schema: Schema) -> list[Grant]:
        """`names` are an index's own and those of its aliases, since a right to an alias is one to its indices."""
        grants = []
        for role, permission, privileges in self._permissions:
            pattern = next((pattern for pattern in permission.index_patterns if _matches_any(pattern, names)), None)
            if not (pattern and privileges):
                continue
            limits = {"some documents only": permission.dls, "some fields masked": permission.masked_fields}
            scope = ", ".join([f"indices {pattern}", *(label for label, limit in limits.items() if limit)])
            if permission.fls and "read" in privileges:
                columns = [column.name for column in schema.columns if _is_visible(column.name, permission.fls)]
                grants += [Grant(principal=role, privileges=["read"], columns=columns, scope=scope)] if columns else []
                privileges = [privilege for privilege in privileges if privilege != "read"]
            grants += [Grant(principal=role, privileges=privileges, scope=scope)] if privileges else []
        return grants

    def roles(self, uri: str) -> RoleSet:
        """A backend role's members come from outside, such as LDAP, so those of internal users may not be all."""
        names = sorted({name for name, members in self._members.items() if members} | self._users.keys())
        members = {name: [Member(name=member) for member in sorted(self._members[name])] for name in names}
        return RoleSet(uri=uri, roles=[Role(name=name, members=members[name]) for name in names])

    def _privileges(self, actions: Iterable[str]) -> list[Privilege]:
        allowed = list(actions)
        for action in allowed:  # Action groups may hold one another.
            inner = self._groups[action].allowed_actions if action in self._groups else ()
            allowed += (nested for nested in inner if nested not in allowed)
        return [name for name, needed in _ACTIONS.items() if any(_matches_any(action, needed) for action in allowed)]


def _role(name: str) -> str:
    """A role's name as a principal, since a user may have the same name."""
    return f"role {name}"


def _backend_role(name: str) -> str:
    return f"backend role {name}"


def _matches_any(pattern: str, names: Iterable[str]) -> bool:
    if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
        return any(map(JavaRegex(pattern[1:-1]).matches, names))
    pattern = re.sub(r"\$\{[^}]*\}", "*", pattern)  # For some user, ${user.name} may be anything.
    return any(fnmatchcase(name, pattern) for name in names)


def _is_visible(field: str, rules: list[str]) -> bool:
    """Whether the rules of field-level security let a reader see the field."""

    def is_named(patterns: list[str]) -> bool:
        return any(fnmatchcase(field, pattern) or field.startswith(f"{pattern}.") for pattern in patterns)

    if hidden := [rule[1:] for rule in rules if rule.startswith(("~", "!"))]:
        # A grant on an object would be one on all the fields inside it.
        return not is_named(hidden) and not any(rule.startswith(f"{field}.") for rule in hidden)
    return is_named(rules)
