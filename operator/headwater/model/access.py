"""Who has a role's privileges, by inheriting them or by switching to a role that does.

How far a system's roles and wide grants reach.

Whom one asset lets in, given its grants and the roles of its system. docs/access.md states the rules.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from headwater.model.base import united
from headwater.model.entries import AssetEntry, StatedRoles
from headwater.model.grants import ON_DATA, PUBLIC, ROW_WRITES, Grant, GrantSource, Member, Privilege, in_order
from headwater.model.lineage import ColumnNames, enclosing
from headwater.model.platforms.postgres import POSTGRES
from headwater.model.responses.access import Access
from headwater.model.uri import Uri, parse_uri

Uses = dict[tuple[Privilege, str | None], bool]
"""Privileges, each on a column or on any, with whether it certainly gets to the data that was asked about."""


class Way(NamedTuple):
    """From a principal up to a role. The role's own is empty."""

    roles: tuple[str, ...] = ()
    set_role: str | None = None
    speakers: tuple[GrantSource, ...] = ()


class RoleGraph:
    def __init__(self, accounts: Iterable[StatedRoles]) -> None:
        self._members: dict[str, list[tuple[Member, GrantSource]]] = defaultdict(list)
        self._found: dict[tuple[str, bool], dict[str, Way]] = {}
        self.superusers: list[tuple[str, GrantSource]] = []
        # Of two ways that are equally short, the one known of production is shown.
        for account in sorted(accounts, key=lambda each: each.origin == "derived"):
            for role in account.roles:
                self._members[role.name] += [(member, account) for member in role.members]
                self.superusers += [(role.name, account)] if role.superuser else []

    def holders(self, role: str, *, inherited: bool = True) -> dict[str, Way]:
        """Each with its shortest way. What is not `inherited`, such as being a superuser, takes a switch."""
        if (role, inherited) not in self._found:
            ways = {role: Way()}
            if inherited:
                ways = self._descend(ways, lambda member: member.inherit)
            switching = {name: way._replace(set_role=name) for name, way in ways.items()}
            self._found[role, inherited] = self._descend(switching, lambda member: member.set_role) | ways
        return self._found[role, inherited]

    def inherits(self, principal: str, role: str) -> bool:
        way = self.holders(role).get(principal)
        return way is not None and way.set_role is None

    def _descend(self, starts: dict[str, Way], passes: Callable[[Member], bool]) -> dict[str, Way]:
        ways, queue = dict(starts), list(starts)
        for role in queue:
            above = ways[role]
            for member, speaker in self._members.get(role, ()):
                if member.name not in ways and passes(member):
                    ways[member.name] = Way((role, *above.roles), above.set_role, (speaker, *above.speakers))
                    queue.append(member.name)
        return ways


def role_server(uri: Uri) -> str | None:
    """Its server, if what one database's declarer says of a role holds for the others there."""
    return str(replace(uri, name="")) if uri.platform.access.roles_span_databases else None


def is_in_schema(uri: Uri, written: str) -> bool:
    if not uri.engine or len(uri.parts) != 3:
        return False
    return uri.parts[1] == (written.lower() if uri.engine.case == "ignored" else written)


def scope_in_words(schema: str | None, uri: str) -> str:
    return f"schema {schema}" if schema else f"all of {uri}"


@dataclass
class Exposure:
    """An asset through which the data that was asked about can be read or changed."""

    uri: str
    trail: tuple[str, ...]
    """The assets before it, from the one asked about."""
    uses: Uses = field(default_factory=dict)


class _Right(NamedTuple):
    grant: Grant
    speakers: tuple[GrantSource, ...]
    basis: Literal["grant", "owner", "superuser"]


class EffectiveAccess:
    def __init__(self, asset: AssetEntry, accounts: list[StatedRoles], roles: RoleGraph, keepers: Collection[str]):
        """`keepers` are the workspaces that speak for the asset's system."""
        self._asset, self._roles, self._accounts = asset, roles, accounts
        self._uri = uri = parse_uri(asset.uri)
        self._names = ColumnNames(uri, asset.schema_)
        self._schema = uri.parts[1] if uri.engine and len(uri.parts) == 3 else None
        prefixes = uri.prefixes()
        above = [account for account in accounts if account.uri in prefixes]
        self._trusted = [each for each in accounts if each.origin == "observed" or each.workspace in keepers]
        grants: list[tuple[Grant, GrantSource]] = [(grant, grant) for grant in asset.grants or ()]
        grants += [
            (grant.model_copy(update={"scope": grant.scope or scope_in_words(grant.schema_, account.uri)}), account)
            for account in above
            for grant in account.grants
            if grant.schema_ is None or is_in_schema(uri, grant.schema_)
        ]
        self._grants = [(grant, speaker) for grant, speaker in grants if not grant.deny]
        self._denials = [(grant, speaker) for grant, speaker in grants if grant.deny]
        self._denied: dict[tuple[str, str], RoleGraph] = {}
        usage = [
            each
            for account in self._trusted
            for each in account.schema_usage
            if account.uri in prefixes and is_in_schema(uri, each.name)
        ]
        self._schema_users = united(each.principals for each in usage) if usage else [PUBLIC]

    def rows(self, exposure: Exposure) -> Iterator[Access]:
        for right in self._rights():
            for uses in _by_certainty(self._covered(right.grant, exposure.uses)):
                holders = self._roles.holders(right.grant.principal, inherited=right.basis != "superuser")
                for principal, way in holders.items():
                    # A predefined role is nobody, and nobody has stated its grant.
                    if (right.speakers or way.speakers) and (row := self._row(principal, way, right, uses, exposure)):
                        yield row

    def described(self) -> set[str]:
        """The principals whose members are known, if only in that they have none."""
        roles = (role for account in self._trusted for role in account.roles)
        return {PUBLIC, *(role.name for role in roles)}

    def _rights(self) -> Iterator[_Right]:
        for grant, speaker in self._grants:
            yield _Right(grant, (speaker,), "owner" if "own" in grant.privileges else "grant")
        for name, speaker in self._roles.superusers:
            yield _Right(Grant(principal=name, privileges=[*ON_DATA]), (speaker,), "superuser")
        rules = self._uri.platform.access
        for role, privileges in ((rules.reader_role, ["read"]), (rules.writer_role, ROW_WRITES)):
            if role:
                yield _Right(Grant(principal=role, privileges=[*privileges], scope="all tables"), (), "grant")

    def _covered(self, grant: Grant, uses: Uses) -> Uses:
        covered: Uses = {}
        for (privilege, column), certain in uses.items():
            if privilege in grant.privileges:
                for each in self._shared(grant.columns, column) if grant.columns else [column]:
                    covered[privilege, each] = certain or covered.get((privilege, each), False)
        return covered

    def _shared(self, granted: list[str], column: str | None) -> list[str | None]:
        """Of a field and one that is nested in it, the inner one."""
        if column is None:
            return [self._names.spelling(name) for name in granted]
        key, keys = self._names.key(column), [self._names.key(name) for name in granted]
        if not {key, *enclosing(key)}.isdisjoint(keys):
            return [column]
        return [name for name, inner in zip(granted, keys, strict=True) if key in enclosing(inner)]

    def _row(self, principal: str, way: Way, right: _Right, uses: Uses, exposure: Exposure) -> Access | None:
        acting = way.set_role or principal
        notes: list[str] = []
        if right.basis == "grant":
            uses, notes = self._after_denials(acting, right, uses)
        if not uses:
            return None
        if right.basis != "superuser":
            notes += self._obstacles(acting, right)
        # The columns matter only if some privilege can be limited to them.
        columns = [column for privilege, column in uses if privilege in ("read", "insert", "update")]
        speakers = [*right.speakers, *way.speakers]
        return Access(
            principal=principal,
            uri=exposure.uri,
            privileges=in_order(privilege for privilege, _ in uses),
            columns=[] if None in columns else united([filter(None, columns)]),
            basis=right.basis,
            scope=right.grant.scope,
            roles=list(way.roles),
            set_role=way.set_role,
            through=list(exposure.trail[1:]),
            certain=any(uses.values()),
            origins=sorted({speaker.origin for speaker in speakers}),
            declarers=united([(speaker.declarer for speaker in speakers)]),
            notes=notes,
        )

    def _after_denials(self, acting: str, right: _Right, uses: Uses) -> tuple[Uses, list[str]]:
        """A denial takes away only what its own workspace gave, by the same means. Otherwise it is a note."""
        notes = []
        for denial, speaker in self._denials:
            denied = self._covered(denial, uses)
            if not denied or not _includes(self._roles, denial.principal, acting):
                continue
            side = _side(speaker)
            if side not in self._denied:
                self._denied[side] = RoleGraph(each for each in self._accounts if _side(each) == side)
            is_own = {side} == set(map(_side, right.speakers)) and _includes(
                self._denied[side], denial.principal, acting
            )
            is_narrower = right.grant.columns and not (denial.columns or denial.scope)
            if is_own and is_narrower and self._uri.platform.access.column_grant_beats_table_denial:
                continue
            if is_own:
                uses = {use: certain for use, certain in uses.items() if use not in denied}
            if denial.columns or not is_own:
                what = f" on {', '.join(denial.columns)}" if denial.columns else ""
                notes.append(f"{speaker.declarer} denies {denial.principal} {', '.join(denial.privileges)}{what}")
        return uses, notes

    def _obstacles(self, acting: str, right: _Right) -> Iterator[str]:
        users = [*self._schema_users, *filter(None, (POSTGRES.access.reader_role, POSTGRES.access.writer_role))]
        is_superuser = any(name == acting for name, _ in self._roles.superusers)
        if not is_superuser and not any(_includes(self._roles, user, acting) for user in users):
            yield f"{'needs' if acting == PUBLIC else 'lacks'} USAGE on the schema {self._schema}"
        security = self._asset.security
        if security and security.row_level and not is_superuser and right.basis != "owner":
            yield "row-level security may limit the rows"
        if security and security.invoker:
            yield "also needs privileges on the view's inputs"


def _by_certainty(uses: Uses) -> list[Uses]:
    """No row mixes what is certain with what is possible."""
    certain = {use: True for use in uses if uses[use]}
    possible = {use: False for use in uses if not uses[use] and (use[0], None) not in certain}
    return [each for each in (certain, possible) if each]


def _side(speaker: GrantSource) -> tuple[str, str]:
    return speaker.workspace, speaker.origin


def _includes(roles: RoleGraph, role: str, principal: str) -> bool:
    return role == PUBLIC or roles.inherits(principal, role)
