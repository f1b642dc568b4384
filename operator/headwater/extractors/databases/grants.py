"""Turns a database's permissions into its assets' grants, and one set of the roles that bear on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from headwater.extractors.databases.adapter import load_adapter
from headwater.extractors.databases.metadata import GrantRow, Metadata, Permissions, RelationId, RelationRow, group_by
from headwater.extractors.databases.migrations.script import Step
from headwater.model.declaration import RoleSet
from headwater.model.grants import PUBLIC, Grant, Member, Privilege, Role, SchemaUsage, WideGrant, sorted_privileges
from headwater.model.selection import Selection

_ABOUT_ROLES = re.compile(
    r"\b(?:GRANT|(?:CREATE|ALTER|REPLACE|RENAME|SET|DEFAULT)\s+(?:ROLE|USER|GROUP|LOGIN)|DEFINER|sp_add\w*member)\b[^;]*",
    re.IGNORECASE,
)
_REVOKE = re.compile(r"\brevoke\b([^;]{1,2000}?)\bfrom\b([^;]*)")
_WIDE = re.compile(r"\bschema\b|\*")
_WORD = re.compile(r"[\w$-]+")


class GrantBuilder:
    def __init__(
        self, metadata: Metadata, permissions: Permissions, selection: Selection, proxy_schema: str | None
    ) -> None:
        self._rights, self._selection = permissions, selection
        self._renamed = {proxy_schema: selection.schemas[0]} if proxy_schema else {}
        self._hidden = {role.name for role in permissions.roles if role.is_hidden}
        members = (row for row in sorted(permissions.members) if self._hidden.isdisjoint((row.role, row.member)))
        self._members = group_by(members, lambda row: row.role)
        self._unused = {role.name for role in permissions.roles if role.is_predefined and not self._members[role.name]}
        grants = load_adapter(metadata.engine).grants(permissions, metadata.database, selection.database.parts[0])
        shown = (row for row in grants if row.principal not in self._hidden and row.privileges)
        self._rows = group_by(shown, lambda row: row.relation)
        self._partitions = group_by(metadata.relations, lambda row: row.partition_of)
        self._grantees: set[str] = set()
        self._schemas: set[str | None] = set()
        self._built: dict[tuple[object, ...], list[Grant]] = {}

    def fields_of(self, relation: RelationRow) -> dict[str, Any]:
        """The asset's grants and security. A partition is no asset, so the grants on it alone are its parent's."""
        rows = list(self._rows[relation.relation])
        held = {(row.principal, privilege, row.column_name) for row in rows for privilege in row.privileges}
        for part in self._partitions[relation.relation]:
            for row in self._rows[part.relation]:
                more = [
                    privilege
                    for privilege in row.privileges
                    if held.isdisjoint((row.principal, privilege, column) for column in (None, row.column_name))
                ]
                rows.append(row._replace(privileges=more, scope=f"partition {part.name}"))
        self._grantees.update(row.principal for row in rows)
        self._schemas.add(relation.schema_name)
        security = self._rights.security.get(relation.relation)
        if security and security.runs_as in self._hidden:
            security = security.model_copy(update={"runs_as": None})
        # Most tables have the grants of another.
        key = tuple((row.principal, row.column_name, row.deny, row.scope, *row.privileges) for row in rows)
        if key not in self._built:
            self._built[key] = list(_grants(rows))
        return {"grants": list(self._built[key]), "security": security}

    def role_sets(self) -> list[RoleSet]:
        """The roles that bear on the relations that `fields_of` was asked about."""
        wide: dict[str | None, list[GrantRow]] = defaultdict(list)
        for row in self._rows[None]:
            if row.principal not in self._unused and (row.schema_name is None or row.schema_name in self._schemas):
                wide[row.schema_name and self._renamed.get(row.schema_name, row.schema_name)].append(row)
        grants = [
            WideGrant(**dict(grant), schema_=schema)
            for schema in sorted(wide, key=lambda name: name or "")
            for grant in _grants(wide[schema])
        ]
        superusers = {role.name for role in self._rights.roles if role.is_superuser} - self._hidden
        relevant = {*self._grantees, *superusers, *(grant.principal for grant in grants)}
        rules = self._selection.database.platform.access
        relevant.update(name for name in (rules.reader_role, rules.writer_role) if name and self._members[name])
        usage = self._usage() if relevant else []
        names = self._with_members({*relevant, *(name for schema in usage for name in schema.principals)} - {PUBLIC})
        roles = [Role(name=name, superuser=name in superusers, members=self._members_of(name)) for name in names]
        gaps = self._rights.gaps
        found = RoleSet(uri=self._selection.production, roles=roles, grants=grants, schema_usage=usage, gaps=gaps)
        return [found] if self._schemas and (roles or grants or usage or gaps) else []

    def _usage(self) -> list[SchemaUsage]:
        users: dict[str, set[str]] = defaultdict(set)
        for schema, principal in self._rights.usage:
            if schema in self._schemas:
                users[self._renamed.get(schema, schema)].update({principal} - self._hidden if principal else ())
        limited = sorted(name for name in users if PUBLIC not in users[name])
        return [SchemaUsage(name=name, principals=sorted(users[name])) for name in limited]

    def _members_of(self, role: str) -> list[Member]:
        return [Member(name=row.member, inherit=row.inherit, set_role=row.set_role) for row in self._members[role]]

    def _with_members(self, roles: set[str]) -> list[str]:
        queue, found = list(roles), set(roles)
        for role in queue:
            new = {row.member for row in self._members[role]} - found
            found |= new
            queue += new
        return sorted(found)


def _grants(rows: Iterable[GrantRow]) -> Iterator[Grant]:
    """One grant for each principal and set of columns, in an order that does not depend on the server."""
    columns: dict[tuple[str, bool, str, Privilege], set[str | None]] = defaultdict(set)
    for row in rows:
        for privilege in row.privileges:
            columns[row.principal, row.deny, row.scope or "", privilege].add(row.column_name)
    privileges: dict[tuple[str, bool, str, tuple[str, ...]], list[Privilege]] = defaultdict(list)
    for (principal, deny, scope, privilege), names in columns.items():
        limited = () if None in names else tuple(sorted(filter(None, names)))
        privileges[principal, deny, scope, limited].append(privilege)
    for (principal, deny, scope, limited), held in sorted(privileges.items()):
        yield Grant(
            principal=principal, privileges=sorted_privileges(held), columns=[*limited], deny=deny, scope=scope or None
        )


def hide_preexisting_roles(after: Metadata, before: Metadata, steps: Iterable[Step]) -> Metadata:
    """Hides the roles that a shared server had before the migrations ran.

    An earlier run may have left the migrations' own roles behind, so a role that they name stays.
    """
    permissions = after.permissions
    if not (permissions and before.permissions):
        return after
    scripts = [step.without_comments for step in steps]
    statements = "\n".join(found for script in scripts for found in _ABOUT_ROLES.findall(script)).lower()
    grantees = {row.principal for row in permissions.grants if row.relation is not None}

    def is_named(role: str) -> bool:
        user = load_adapter(after.engine).user_name(role)
        return bool(user and re.search(rf"(?<![\w$]){re.escape(user.lower())}(?![\w$])", statements))

    earlier = {role.name for role in before.permissions.roles if not role.is_predefined}
    preexisting = {name for name in earlier - grantees if not is_named(name)}
    roles = [role._replace(is_hidden=True) if role.name in preexisting else role for role in permissions.roles]
    return replace(after, permissions=replace(permissions, roles=roles, revoked_from=_revoked_from(after, scripts)))


def _revoked_from(metadata: Metadata, scripts: list[str]) -> dict[RelationId, list[str]]:
    """A proxy cannot tell a grant that was revoked from one that only production ever had. The statements can."""
    assert metadata.permissions
    user_name = load_adapter(metadata.engine).user_name
    roles = group_by(
        [PUBLIC, *(role.name for role in metadata.permissions.roles)], lambda name: user_name(name).lower()
    )
    assets = [row for row in metadata.relations if row.is_asset]
    by_name = group_by(assets, lambda row: row.name.lower())
    revoked: dict[RelationId, set[str]] = defaultdict(set)
    for what, whom in (found for script in scripts for found in _REVOKE.findall(script.lower())):
        named = [row for word in _WORD.findall(what) for row in by_name[word]]
        for row in assets if _WIDE.search(what) or not re.search(r"\bon\b", what) else named:
            revoked[row.relation].update(role for word in _WORD.findall(whom) for role in roles[word])
    return {relation: sorted(names) for relation, names in revoked.items()}
