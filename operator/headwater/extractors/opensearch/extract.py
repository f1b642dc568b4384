"""Turns a mapping into a schema.

Turns the security plugin's roles into grants.

Makes assets of indices, aliases and data streams.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from http import HTTPStatus
from typing import Any

from pydantic import JsonValue, TypeAdapter

from headwater.extractors.kafka_connect.config import java_regex
from headwater.extractors.opensearch.spec import OpenSearchOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.http import HttpClient, RefusalError, ResponseModel
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.nested_fields import Field, Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.base import few, united
from headwater.model.declaration import Asset, ColumnMapping, Declaration, Edge, RoleSet
from headwater.model.grants import PUBLIC, Grant, Member, Privilege, Role
from headwater.model.scans import SchemaLookup, Unseen
from headwater.model.schema import Column, Schema

Mapping = dict[str, Any]

_API = "/_plugins/_security/api/{}"
# Without the plugin, OpenSearch has no such route.
_NO_ANSWER = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_ACTIONS: dict[Privilege, tuple[str, ...]] = {
    "read": ("indices:data/read/search", "indices:data/read/get"),
    "insert": ("indices:data/write/index",),
    "update": ("indices:data/write/update", "indices:data/write/index"),
    "delete": ("indices:data/write/delete",),
    "truncate": ("indices:admin/delete",),
}


def prepare(options: OpenSearchOptions) -> Plan:
    cluster = system_uri(options.uri, "opensearch")

    def run(context: Context) -> Extraction:
        with HttpClient.for_system("OpenSearch", options.uri, options.url, options.timeout) as client:
            return scan_opensearch(cluster, client, NameFilter(options.include, options.exclude), context.lookup)

    return Plan(cluster, run)


def schema_of(mappings: Sequence[Mapping]) -> Schema:
    """Several indices behind one name may give a field several types."""
    # With `dynamic: false`, documents keep fields that the mapping does not list.
    is_complete = all(str(each.get("dynamic")).lower() != "false" and each.get("enabled", True) for each in mappings)
    return Schema(complete=is_complete, columns=flatten(Nested(partial(_fields, mappings))))


def _fields(parents: Sequence[Mapping]) -> Iterator[Field]:
    for name in united(each.get("properties", {}) for each in parents):
        versions = [each["properties"][name] for each in parents if name in each.get("properties", {})]
        types = sorted({each.get("type", "object") for each in versions})
        path = next((each["path"] for each in versions if each.get("type") == "alias"), None)
        column = Column(name=name, type=" | ".join(types), generated=path and f"as an alias of {path}")
        yield Field(column, [Nested(partial(_fields, versions))])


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


def read_security(rest: HttpClient) -> "Security | None":
    parts = []
    for name in ("roles", "rolesmapping", "actiongroups", "internalusers"):
        if (answer := rest.get_unless(_NO_ANSWER, _API, name)) is None:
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
            (_role(name), each, self._privileges(each.allowed_actions))
            for name, role in sorted(roles.items())
            for each in role.index_permissions
            if self._members[_role(name)]
        ]

    def grants_on(self, names: Collection[str], schema: Schema) -> list[Grant]:
        """`names` are an index's own and those of its aliases, since a right to an alias is one to its indices."""
        grants = []
        for role, permission, privileges in self._permissions:
            pattern = next((each for each in permission.index_patterns if _matches_any(each, names)), None)
            if not (pattern and privileges):
                continue
            limits = {"some documents only": permission.dls, "some fields masked": permission.masked_fields}
            scope = ", ".join([f"indices {pattern}", *(words for words, limit in limits.items() if limit)])
            if permission.fls and "read" in privileges:
                columns = [each.name for each in schema.columns if _is_shown(each.name, permission.fls)]
                grants += [Grant(principal=role, privileges=["read"], columns=columns, scope=scope)] if columns else []
                privileges = [each for each in privileges if each != "read"]
            grants += [Grant(principal=role, privileges=privileges, scope=scope)] if privileges else []
        return grants

    def roles(self, uri: str) -> RoleSet:
        """A backend role's members come from outside, such as LDAP, so those of internal users may not be all."""
        names = sorted({name for name, members in self._members.items() if members} | self._users.keys())
        roles = [Role(name=name, members=[Member(name=each) for each in sorted(self._members[name])]) for name in names]
        return RoleSet(uri=uri, roles=roles)

    def _privileges(self, actions: Iterable[str]) -> list[Privilege]:
        allowed = list(actions)
        for action in allowed:  # Action groups may hold one another.
            inner = self._groups[action].allowed_actions if action in self._groups else ()
            allowed += (each for each in inner if each not in allowed)
        return [name for name, needed in _ACTIONS.items() if any(_matches_any(each, needed) for each in allowed)]


def _role(name: str) -> str:
    """A user may have the same name."""
    return f"role {name}"


def _backend_role(name: str) -> str:
    return f"backend role {name}"


def _matches_any(pattern: str, names: Iterable[str]) -> bool:
    if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
        return any(map(java_regex(pattern[1:-1]).fullmatch, names))
    pattern = re.sub(r"\$\{[^}]*\}", "*", pattern)  # For some user, ${user.name} may be anything.
    return any(fnmatchcase(name, pattern) for name in names)


def _is_shown(field: str, rules: list[str]) -> bool:
    def is_named(patterns: list[str]) -> bool:
        return any(fnmatchcase(field, each) or field.startswith(f"{each}.") for each in patterns)

    hidden = [rule[1:] for rule in rules if rule.startswith(("~", "!"))]
    if hidden:
        # A grant on an object would be one on all the fields inside it.
        return not is_named(hidden) and not any(each.startswith(f"{field}.") for each in hidden)
    return is_named(rules)


class _Named(ResponseModel):
    name: str
    aliases: list[str] = []
    attributes: list[str] = []
    backing_indices: list[str] = []
    timestamp_field: str | None = None


class _Resolved(ResponseModel):
    indices: list[_Named]
    data_streams: list[_Named] = []


class _Mapped(ResponseModel):
    mappings: dict[str, Any] = {}


def scan_opensearch(uri: str, rest: HttpClient, wanted: NameFilter, look_up: SchemaLookup) -> Extraction:
    def is_wanted(name: str) -> bool:
        return wanted(name, by_default=not name.startswith("."))

    # Asking only for what is included lets a user scan who has rights to no more than that.
    patterns = ",".join(each.replace("?", "*") for each in wanted.include) or "*"
    states = {"expand_wildcards": "open,closed"}
    resolved = _Resolved.model_validate(rest.get("/_resolve/index/{}", patterns, **states))
    answer = rest.get("/{}/_mapping", patterns, ignore_unavailable="true", **states)
    mappings = {name: each.mappings for name, each in TypeAdapter(dict[str, _Mapped]).validate_python(answer).items()}
    security = read_security(rest)

    def asset(name: str, kind: str, indices: Iterable[str], more: dict[str, JsonValue], aliases: list[str]) -> Asset:
        found = [mappings[index] for index in indices if index in mappings]
        schema = schema_of(found)
        grants = security and security.grants_on([name, *aliases], schema)
        fields = {"properties": more, "schema_": schema if found else None, "grants": grants}
        return Asset(uri=f"{uri}/{name}", type="Dataset", sub_type=kind).model_copy(update=fields)

    backing = {index for stream in resolved.data_streams for index in stream.backing_indices}
    indices = {
        each.name: asset(
            each.name, "Index", [each.name], {"closed": True} if "closed" in each.attributes else {}, each.aliases
        )
        for each in resolved.indices
        if is_wanted(each.name) and each.name not in backing
    }
    assets = list(indices.values())
    assets += (
        asset(each.name, "Data stream", each.backing_indices, {"timestampField": each.timestamp_field}, [])
        for each in resolved.data_streams
        if is_wanted(each.name)
    )
    behind = defaultdict(list)
    for index in resolved.indices:
        for alias in index.aliases if index.name in indices else ():
            behind[alias].append(index.name)
    edges: list[Edge] = []
    for alias, names in sorted(behind.items()):
        if not NameFilter(exclude=wanted.exclude)(alias):
            continue
        assets.append(asset(alias, "Alias", names, {}, []))
        edges += (_copying(indices[name], assets[-1]) for name in names)

    missing = {each.removeprefix(f"{uri}/") for each in look_up(uri).keys() - {uri, *(each.uri for each in assets)}}
    hidden = sorted(name for name in missing if is_wanted(name) and _is_hidden(rest, name))
    notes = [f"The user may not see {few(hidden)}; what was known stays."] if hidden else []
    unseen = [Unseen(uri=f"{uri}/{name}") for name in hidden]
    unseen += (Unseen(uri=each.uri, part="schema") for each in assets if each.schema_ is None)
    if security is None:
        notes.append("Roles were not read: there is no security plugin, or the user may not use its API.")
        unseen.append(Unseen(uri=uri, part="grants", below=True))
    roles = [security.roles(uri)] if security else []
    return Extraction(Declaration(assets=assets, edges=edges, role_sets=roles), notes, unseen=unseen)


def _copying(index: Asset, alias: Asset) -> Edge:
    columns = index.schema_.columns if index.schema_ else []
    return Edge(
        from_=index.uri, to=alias.uri, columns=[ColumnMapping(from_=each.name, to=each.name) for each in columns]
    )


def _is_hidden(rest: HttpClient, name: str) -> bool:
    """A cluster may be set to leave out what is forbidden, in place of refusing the request."""
    try:
        rest.get_unless((HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST), "/{}/_mapping", name)
    except RefusalError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return True
    return False
