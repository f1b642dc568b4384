"""Who gains or loses a privilege on a table, by whatever way they hold it."""

from collections import defaultdict
from collections.abc import Iterator

from headwater.model.access import EffectiveAccess, Held, RoleGraph
from headwater.model.base import abridged
from headwater.model.compatibility.base import Finding, Setting
from headwater.model.compatibility.tables.facts import table_facts
from headwater.model.declaration import Asset
from headwater.model.entries import AssetEntry, StatedRoles
from headwater.model.grants import PUBLIC, Grant, GrantSource, Privilege, StatedGrant, sorted_privileges
from headwater.model.responses.check import ChangeKind
from headwater.model.uri import normalise_uri

DBT_PLACEMENT = "dbt.placement"
"""Among the properties of a dbt model that was stored since its grants are read."""

_ONE_SOURCE = dict(GrantSource(declarer="", workspace="", origin="observed"))


class GrantRules:
    """The roles of the two sides of a comparison."""

    def __init__(self, earlier: Setting, later: Setting) -> None:
        self._earlier, self._later = _Side(earlier), _Side(later)
        self._have_same_roles = self._earlier.accounts == self._later.accounts

    def changes(self, uri: str, before: Asset, after: Asset) -> Iterator[Finding]:
        granted = [_stated(before), _stated(after)]
        if None in granted or (granted[0] == granted[1] and self._have_same_roles):
            return
        old, new = ([one.name for one in side.schema_.columns] if side.schema_ else [] for side in (before, after))
        columns = [name for name in old if name in new]
        had, has = self._earlier.access(uri, before), self._later.access(uri, after)
        used, usable = had.held(columns), has.held(columns)
        was_scanned, is_scanned = uri in self._earlier.scanned, uri in self._later.scanned

        superusers = {name for name, _ in self._later.roles.superusers}
        lost = {use for use in _beyond(used, usable) if use[0] not in superusers}
        if was_scanned and not is_scanned:  # Production has grants and members that no migration gave.
            facts = table_facts(after.schema_)
            holding = {use[0] for use in lost}
            named = (role for role in (facts.revoked_from if facts else ()) if role in holding)
            holders = {holder for role in named for holder in self._earlier.roles.holders(role)}
            lost = {use for use in lost if use[0] in holders}
        yield from _findings("grant-revoked", lost, columns)
        # A baseline without the facts was also stored before some kinds of membership were read.
        knew_less = table_facts(after.schema_) and not table_facts(before.schema_) and granted[0] == granted[1]
        if (was_scanned or not is_scanned) and not knew_less:
            # A grant that waits only for the use of the schema is worth knowing of too.
            given = _beyond(has.held(columns, dormant=True), had.held(columns, dormant=True))
            yield from _findings("grant-added", given | _beyond(usable, used), columns)


class _Side:
    def __init__(self, setting: Setting) -> None:
        self.scanned = setting.scanned
        self.accounts = [
            StatedRoles(**dict(one) | {"uri": normalise_uri(one.uri)}, **_ONE_SOURCE) for one in setting.role_sets
        ]
        self.roles = RoleGraph(self.accounts)

    def access(self, uri: str, asset: Asset) -> EffectiveAccess:
        grants = [StatedGrant(**dict(grant), **_ONE_SOURCE) for grant in asset.grants or ()]
        return EffectiveAccess(AssetEntry(uri=uri, schema_=asset.schema_, grants=grants), self.accounts, self.roles, ())


def _stated(asset: Asset) -> list[Grant] | None:
    """A dbt model without a `grants` config gives none, whatever others give on its table."""
    return [] if asset.grants is None and DBT_PLACEMENT in asset.properties else asset.grants


def _beyond(these: Held, those: Held) -> Held:
    return {use for use in these - those if (PUBLIC, *use[1:]) not in those}


def _findings(kind: ChangeKind, uses: Held, columns: list[str]) -> Iterator[Finding]:
    """One for the table, about what holds for all its columns, and one for each column that has more."""
    places: dict[tuple[str, Privilege], set[str | None]] = defaultdict(set)
    for principal, privilege, column in uses:
        places[principal, privilege].add(column)
    by_column: dict[str | None, dict[str, list[Privilege]]] = defaultdict(lambda: defaultdict(list))
    for (principal, privilege), names in sorted(places.items()):
        for name in [None] if None in names or len(names) == len(columns) else names:
            by_column[name][principal].append(privilege)
    verb, preposition = ("Granted", "to") if kind == "grant-added" else ("Revoked", "from")
    for column in (None, *columns):
        alike = defaultdict(list)
        for principal, privileges in by_column[column].items():
            alike[", ".join(sorted_privileges(privileges))].append(principal)
        if clauses := [f"{privileges} {preposition} {abridged(names, 5)}" for privileges, names in alike.items()]:
            yield Finding(kind, column, f"{verb} {'; '.join(clauses)}", principals=list(by_column[column]))
