"""Effective access: who can use an asset, given its grants and the roles of its system.

docs/access.md states the rules.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from headwater.model.base import ordered_union, unique
from headwater.model.column_names import ColumnNames, enclosing
from headwater.model.declaration import Dependent
from headwater.model.entries import AssetEntry, StatedRoles
from headwater.model.grants import (
    DATA_PRIVILEGES,
    PUBLIC,
    REPLICATION,
    ROW_WRITES,
    SERVER_FILES,
    SUPERUSERS_UNKNOWN,
    Grant,
    GrantSource,
    Member,
    Privilege,
    sorted_privileges,
)
from headwater.model.platforms.postgres import POSTGRES
from headwater.model.responses.access import Access
from headwater.model.uri import Uri, parse_uri

Uses = dict[tuple[Privilege, str | None], bool]
"""Privileges, each on a column or on any, with whether it certainly gets to the data that was asked about."""

Held = set[tuple[str, Privilege, str | None]]
"""Principals, each with a privilege on a column or on the whole asset."""

_BY_COLUMN: tuple[Privilege, ...] = ("read", "insert", "update")
"""The privileges that can be limited to some columns."""


def role_server(uri: Uri) -> str | None:
    """The URI's server, if a role that one database's declarer states holds for the other databases there."""
    return str(replace(uri, name="")) if uri.platform.access.roles_span_databases else None


def is_in_schema(uri: Uri, written: str) -> bool:
    if not uri.engine or len(uri.parts) != 3:
        return False
    return uri.parts[1] == (written.lower() if uri.engine.case == "ignored" else written)


def scope_text(schema: str | None, uri: str) -> str:
    return f"schema {schema}" if schema else f"all of {uri}"


class RolePath(NamedTuple):
    """The memberships that lead from a principal up to a role. The role's own path is empty."""

    roles: tuple[str, ...] = ()
    set_role: str | None = None
    sources: tuple[GrantSource, ...] = ()


class RoleGraph:
    """Who has a role's privileges, by inheriting them or by switching to a role that does."""

    def __init__(self, accounts: Iterable[StatedRoles]) -> None:
        self._members: dict[str, list[tuple[Member, GrantSource]]] = defaultdict(list)
        self._found: dict[tuple[str, bool], dict[str, RolePath]] = {}
        self.superusers: list[tuple[str, GrantSource]] = []
        # Of two paths that are equally short, the one known of production is shown.
        for account in sorted(accounts, key=lambda account: account.origin == "derived"):
            for role in account.roles:
                self._members[role.name] += [(member, account) for member in role.members]
                self.superusers += [(role.name, account)] if role.superuser else []

    def holders(self, role: str, *, inherited: bool = True) -> dict[str, RolePath]:
        """Who holds a role, each with its shortest path. What is not `inherited`, such as superuser, takes SET ROLE."""
        if (role, inherited) not in self._found:
            paths = {role: RolePath()}
            if inherited:
                paths = self._descend(paths, lambda member: member.inherit)
            switching = {name: path._replace(set_role=name) for name, path in paths.items()}
            self._found[role, inherited] = self._descend(switching, lambda member: member.set_role) | paths
        return self._found[role, inherited]

    def inherits(self, principal: str, role: str) -> bool:
        path = self.holders(role).get(principal)
        return path is not None and path.set_role is None

    def _descend(self, starts: dict[str, RolePath], passes: Callable[[Member], bool]) -> dict[str, RolePath]:
        paths, queue = dict(starts), list(starts)
        for role in queue:
            above = paths[role]
            for member, source in self._members.get(role, ()):
                if member.name not in paths and passes(member):
                    paths[member.name] = RolePath((role, *above.roles), above.set_role, (source, *above.sources))
                    queue.append(member.name)
        return paths


@dataclass
class Exposure:
    """An asset through which the data that was asked about can be read or changed."""

    uri: str
    trail: tuple[str, ...]
    """The assets before it, from the one asked about."""
    uses: Uses = field(default_factory=dict)


class _Entitlement(NamedTuple):
    grant: Grant
    sources: tuple[GrantSource, ...]
    basis: Literal["grant", "owner", "superuser"]

    @property
    def is_checked(self) -> bool:
        """Whether it is a privilege of the kind that a query needs."""
        return self.basis != "superuser" and self.grant.scope not in (REPLICATION, SERVER_FILES)


class EffectiveAccess:
    """The principals that can use one asset, and by which grants and roles."""

    def __init__(self, asset: AssetEntry, accounts: list[StatedRoles], roles: RoleGraph, trusted: Collection[str]):
        """`trusted` are the workspaces whose statements about the roles of the asset's system are trusted."""
        self._asset, self._roles, self._accounts = asset, roles, accounts
        self._uri = uri = parse_uri(asset.uri)
        self._names = ColumnNames(uri, asset.schema_)
        self._schema = uri.parts[1] if uri.engine and len(uri.parts) == 3 else None
        prefixes = uri.prefixes()
        above = [account for account in accounts if account.uri in prefixes]
        self._trusted = [
            account for account in accounts if account.origin == "observed" or account.workspace in trusted
        ]
        grants: list[tuple[Grant, GrantSource]] = [(grant, grant) for grant in asset.grants or ()]
        grants += [
            (grant.model_copy(update={"scope": grant.scope or scope_text(grant.schema_, account.uri)}), account)
            for account in above
            for grant in account.grants
            if grant.schema_ is None or is_in_schema(uri, grant.schema_)
        ]
        self._grants = [(grant, source) for grant, source in grants if not grant.deny]
        self._denials = [(grant, source) for grant, source in grants if grant.deny]
        self._denied: dict[tuple[str, str], RoleGraph] = {}
        usage = [
            entry
            for account in self._trusted
            for entry in account.schema_usage
            if account.uri in prefixes and is_in_schema(uri, entry.name)
        ]
        self._schema_users = ordered_union(entry.principals for entry in usage) if usage else [PUBLIC]

    def rows(self, exposure: Exposure) -> Iterator[Access]:
        """One row for each principal and grant that gets to the exposed data."""
        for entitlement in self._entitlements():
            for uses in _by_certainty(self._covered(entitlement.grant, exposure.uses)):
                holders = self._roles.holders(entitlement.grant.principal, inherited=entitlement.basis != "superuser")
                for principal, path in holders.items():
                    if not (entitlement.sources or path.sources):
                        continue  # A predefined role is nobody, and nobody has stated its grant.
                    if row := self._row(principal, path, entitlement, uses, exposure):
                        yield row

    def rows_by_routine(self, routine: Dependent, exposure: Exposure, source: GrantSource) -> Iterator[Access]:
        """Those who may call a routine that has another's privileges. What it shows them, only its code says."""
        reads = {use: False for use in exposure.uses if use[0] == "read" and routine_uses(routine, use[1])}
        for caller in routine.callers if reads else ():
            grant = Grant(principal=caller, privileges=["read"], scope=routine.name)
            for principal, path in self._roles.holders(caller).items():
                if principal != routine.runs_as:
                    entitlement = _Entitlement(grant, (source,), "grant")
                    yield _access(principal, path, entitlement, reads, exposure, [f"it runs as {routine.runs_as}"])

    def gaps(self) -> list[str]:
        """Why the roles of its system may not be all."""
        gaps = ordered_union(account.gaps for account in self._trusted)
        are_stated = any(role.superuser for account in self._trusted for role in account.roles)
        return [gap for gap in gaps if not (gap == SUPERUSERS_UNKNOWN and are_stated)]

    def held(self, columns: Collection[str], *, dormant: bool = False) -> Held:
        """What grants let each principal do to these columns. With `dormant`, even without the use of the schema."""
        names: Collection[str | None] = columns or [None]
        uses: Uses = {(privilege, name): True for privilege in _BY_COLUMN for name in names}
        uses |= {("delete", None): True, ("truncate", None): True}
        held: Held = set()
        for entitlement in (one for one in self._entitlements() if one.is_checked):
            grantee, covered = entitlement.grant.principal, self._covered(entitlement.grant, uses)
            is_limited = grantee == PUBLIC and not self._may_use_schema(PUBLIC) and not dormant
            for role in self._schema_users if is_limited else [grantee]:
                for principal, path in self._roles.holders(role).items():
                    acting = path.set_role or principal
                    if (entitlement.sources or path.sources) and (dormant or self._may_use_schema(acting)):
                        left = self._after_denials(acting, entitlement, covered)[0]
                        held.update((principal, *use) for use in left)
        return held

    def described(self) -> set[str]:
        """The principals whose members are known, if only in that they have none."""
        roles = (role for account in self._trusted for role in account.roles)
        return {PUBLIC, *(role.name for role in roles)}

    def _entitlements(self) -> Iterator[_Entitlement]:
        for grant, source in self._grants:
            yield _Entitlement(grant, (source,), "owner" if "own" in grant.privileges else "grant")
        for name, source in self._roles.superusers:
            yield _Entitlement(Grant(principal=name, privileges=[*DATA_PRIVILEGES]), (source,), "superuser")
        rules = self._uri.platform.access
        reads: tuple[Privilege, ...] = ("read",)
        for role, privileges in ((rules.reader_role, reads), (rules.writer_role, ROW_WRITES)):
            if role:
                yield _Entitlement(Grant(principal=role, privileges=[*privileges], scope="all tables"), (), "grant")

    def _covered(self, grant: Grant, uses: Uses) -> Uses:
        covered: Uses = {}
        for (privilege, column), certain in uses.items():
            if privilege in grant.privileges:
                for name in self._shared(grant.columns, column) if grant.columns else [column]:
                    covered[privilege, name] = certain or covered.get((privilege, name), False)
        return covered

    def _shared(self, granted: list[str], column: str | None) -> list[str | None]:
        """The granted columns that overlap this one. Where one field is nested in the other, the inner one."""
        if column is None:
            return [self._names.spelling(name) for name in granted]
        key, keys = self._names.key(column), [self._names.key(name) for name in granted]
        if not {key, *enclosing(key)}.isdisjoint(keys):
            return [column]
        return [name for name, inner in zip(granted, keys, strict=True) if key in enclosing(inner)]

    def _row(
        self, principal: str, path: RolePath, entitlement: _Entitlement, uses: Uses, exposure: Exposure
    ) -> Access | None:
        acting = path.set_role or principal
        notes: list[str] = []
        if entitlement.basis == "grant":
            uses, notes = self._after_denials(acting, entitlement, uses)
        if not uses:
            return None
        if entitlement.is_checked:
            notes += self._caveats(acting, entitlement)
        return _access(principal, path, entitlement, uses, exposure, notes)

    def _after_denials(self, acting: str, entitlement: _Entitlement, uses: Uses) -> tuple[Uses, list[str]]:
        """A denial takes away only what its own workspace gave, by the same means. Otherwise it is a note."""
        notes = []
        for denial, source in self._denials:
            denied = self._covered(denial, uses)
            if not denied or not _includes(self._roles, denial.principal, acting):
                continue
            side = _side(source)
            if side not in self._denied:
                self._denied[side] = RoleGraph(account for account in self._accounts if _side(account) == side)
            is_same_side = {side} == set(map(_side, entitlement.sources))
            is_own = is_same_side and _includes(self._denied[side], denial.principal, acting)
            is_narrower = entitlement.grant.columns and not (denial.columns or denial.scope)
            if is_own and is_narrower and self._uri.platform.access.column_grant_beats_table_denial:
                continue
            if is_own:
                uses = {use: certain for use, certain in uses.items() if use not in denied}
            if denial.columns or not is_own:
                what = f" on {', '.join(denial.columns)}" if denial.columns else ""
                notes.append(f"{source.declarer} denies {denial.principal} {', '.join(denial.privileges)}{what}")
        return uses, notes

    def _may_use_schema(self, acting: str) -> bool:
        users = [*self._schema_users, *filter(None, (POSTGRES.access.reader_role, POSTGRES.access.writer_role))]
        return any(_includes(self._roles, user, acting) for user in users)

    def _caveats(self, acting: str, entitlement: _Entitlement) -> Iterator[str]:
        is_superuser = any(name == acting for name, _ in self._roles.superusers)
        if not is_superuser and not self._may_use_schema(acting):
            yield f"{'needs' if acting == PUBLIC else 'lacks'} USAGE on the schema {self._schema}"
        security = self._asset.security
        if security and security.row_level and not is_superuser and entitlement.basis != "owner":
            yield "row-level security may limit the rows"
        if security and security.invoker:
            yield "also needs privileges on the view's inputs"


def routine_uses(routine: Dependent, column: str | None) -> bool:
    return column is None or routine.possible or not {column, *enclosing(column)}.isdisjoint(routine.columns)


def _access(
    principal: str, path: RolePath, entitlement: _Entitlement, uses: Uses, exposure: Exposure, notes: list[str]
) -> Access:
    columns = [column for privilege, column in uses if privilege in _BY_COLUMN]
    sources = [*entitlement.sources, *path.sources]
    return Access(
        principal=principal,
        uri=exposure.uri,
        privileges=sorted_privileges(privilege for privilege, _ in uses),
        columns=[] if None in columns else unique(filter(None, columns)),
        basis=entitlement.basis,
        scope=entitlement.grant.scope,
        roles=list(path.roles),
        set_role=path.set_role,
        through=list(exposure.trail[1:]),
        certain=any(uses.values()),
        origins=sorted({source.origin for source in sources}),
        declarers=unique(source.declarer for source in sources),
        notes=notes,
    )


def _by_certainty(uses: Uses) -> list[Uses]:
    """Splits certain uses from possible ones, so that no row mixes them."""
    certain = {use: True for use in uses if uses[use]}
    possible = {use: False for use in uses if not uses[use] and (use[0], None) not in certain}
    return [group for group in (certain, possible) if group]


def _side(source: GrantSource) -> tuple[str, str]:
    """The workspace and origin that a grant or denial comes from."""
    return source.workspace, source.origin


def _includes(roles: RoleGraph, role: str, principal: str) -> bool:
    return role == PUBLIC or roles.inherits(principal, role)
