"""Who can read or change an asset, and by which path. docs/access.md states the rules.

A walk finds the assets that expose its data, such as views. The grants and roles of each then give the principals.
"""

import itertools
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, or_, select

from headwater.catalog.db.sql import Lookup, starts_with
from headwater.catalog.db.tables import role_sets, statements
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.notes import column_warnings, graph_warnings
from headwater.catalog.query.assets import plain_asset
from headwater.catalog.query.exposure import ExposureWalk, is_view
from headwater.catalog.source_rules import SourceRules
from headwater.model.access import EffectiveAccess, Exposure, RoleGraph, role_server, routine_uses
from headwater.model.base import abridged, unique
from headwater.model.compatibility.tables.facts import table_facts
from headwater.model.entries import RolesEntry, StatedRoles
from headwater.model.grants import PUBLIC, GrantSource
from headwater.model.merge.source_rules import deciding_rule
from headwater.model.responses.access import Access, AccessReport, UnknownMembers
from headwater.model.responses.assets import AssetView
from headwater.model.structs import as_record
from headwater.model.uri import Uri, parse_uri

MAX_ROWS = 10_000
_SERVERS_PER_QUERY = 100
_ROLE_SETS = Lookup(select(role_sets), role_sets.c.key)
_ARRIVALS = Lookup(
    select(statements.c.subject, statements.c.declarer, statements.c.arrival).where(statements.c.kind == "roles"),
    statements.c.subject,
)
_Refusal = tuple[str, str, str]
"""A scan whose roles do not count, its workspace, and the Source that says so."""


def access(
    connection: Connection,
    uri: Uri,
    *,
    column: str | None = None,
    write: bool = False,
    downstream: bool = False,
    limit: int = MAX_ROWS,
) -> AccessReport:
    start = plain_asset(connection, uri)
    graph = ColumnGraph(connection, [start])
    column = graph.find_column(start.uri, column) if column else None
    walk = ExposureWalk(graph, start.uri, column, downstream=downstream)
    (walk.write if write else walk.read)()
    found = _Found(connection, graph, start.uri, walk.exposures(), limit)
    assets, rows = found.assets.values(), found.rows

    unknown = [asset.uri for asset in assets if not asset.grants_from]
    from_migrations = [asset.uri for asset in assets if asset.grants_from == ["derived"]]
    truncated = walk.truncated or len(rows) > limit
    warnings = [*graph_warnings(connection, graph, start.uri), *found.warnings(write=write)]
    warnings += (f"Nobody has stated what the view {view} reads." for view in unique(walk.unresolved))
    warnings += (
        f"{table} is filled from {abridged(unique(inputs))}, whose writers may change it through a trigger."
        for table, inputs in walk.triggering.items()
    )
    if not (write or downstream):
        warnings += _in_copies(connection, graph, start.uri, column, found)
    key = graph.names[start.uri].key
    is_granted = column and key(column) in {key(name) for grant in start.grants or () for name in grant.columns}
    return AccessReport(
        uri=start.uri,
        column=column,
        write=write,
        downstream=downstream,
        access=rows[:limit],
        complete=not (unknown or from_migrations or found.undescribed or truncated or warnings),
        unknown=unknown,
        from_migrations=from_migrations,
        unknown_members=[UnknownMembers(principal=name, source=source) for source, name in sorted(found.undescribed)],
        truncated=truncated,
        notes=[*warnings, *column_warnings(graph, start.uri, None if is_granted else column)],
    )


class _Found:
    """The principals that get to some exposures."""

    def __init__(
        self, connection: Connection, graph: ColumnGraph, start: str, exposures: list[Exposure], limit: int
    ) -> None:
        views = {view.uri: view for view in graph.views(unique(exposure.uri for exposure in exposures))}
        self._graph = graph
        self._exposures = [one for one in exposures if one.uri == start or not _holds_no_data(views[one.uri], graph)]
        self.assets = {uri: as_record(AssetView, views[uri]) for uri in unique(one.uri for one in self._exposures)}
        self._effective, self._refused = _effective_access(connection, self.assets.values())
        self.rows: list[Access] = []
        self.undescribed: set[tuple[str, str]] = set()
        for exposure in self._exposures:
            asset, of_asset = self.assets[exposure.uri], self._effective[exposure.uri]
            ways = itertools.chain(of_asset.rows(exposure), self._by_routines(exposure))
            rows = sorted(itertools.islice(ways, limit + 1 - len(self.rows)), key=lambda row: row.principal)
            if warning := _view_warning(asset, exposure, graph, self._effective):
                rows = [row.model_copy(update={"certain": False, "notes": [*row.notes, warning]}) for row in rows]
            self.rows += rows
            self.undescribed |= {
                (asset.source, name) for name in {row.principal for row in rows} - of_asset.described()
            }

    def warnings(self, *, write: bool) -> list[str]:
        """Why there may be more."""
        found = _guest_warnings(self.assets.values(), self._refused)
        for uri, asset in self.assets.items():
            found += [*asset.gaps, *self._effective[uri].gaps()]
            facts = table_facts(asset.schema_)
            shown_by = [*facts.parents, *facts.unlisted_views] if facts else []
            if unlisted := [other for other in shown_by if other not in self._graph.flows[uri]]:
                found.append(f"The data of {uri} also shows in {abridged(unlisted)}, which nobody has read.")
        for exposure in self._exposures:
            for routine in (one for one in self.assets[exposure.uri].dependents if one.runs_as):
                runs = f"The {routine.name} runs as {routine.runs_as}"
                if write:
                    callers = abridged(routine.callers) or "whoever may call it"
                    found.append(f"{runs}, and may change {exposure.uri} for {callers}.")
                elif not routine.callers and any(routine_uses(routine, name) for name in _columns_read(exposure)):
                    found.append(f"{runs} and uses {exposure.uri}. Who may call it is not known.")
        return unique(found)

    def _by_routines(self, exposure: Exposure) -> Iterator[Access]:
        asset = self.assets[exposure.uri]
        for routine in (one for one in asset.dependents if one.runs_as):
            reader = min(asset.declarers, key=lambda who: ("observed", "derived", "declared").index(who.origin))
            source = GrantSource(declarer=reader.name, workspace=reader.workspace, origin=reader.origin)
            yield from self._effective[asset.uri].rows_by_routine(routine, exposure, source)


def _columns_read(exposure: Exposure) -> list[str | None]:
    return [column for privilege, column in exposure.uses if privilege == "read"]


def _in_copies(connection: Connection, graph: ColumnGraph, start: str, column: str | None, found: _Found) -> list[str]:
    """A sentence, if the copies of the data are known to have readers beside those that were found."""
    walk = ExposureWalk(graph, start, column, downstream=True)
    walk.read()
    exposures = [exposure for exposure in walk.exposures() if exposure.uri not in found.assets]
    rows = _Found(connection, graph, start, exposures, MAX_ROWS).rows if exposures else []
    listed = {row.principal for row in found.rows if row.certain}
    more = [row for row in rows if row.principal not in listed]
    if not more:
        return []
    names = sorted({row.principal for row in more}, key=lambda name: (name != PUBLIC, name))
    places = abridged(unique(row.uri for row in more))
    return [f"Its copies have more readers: {abridged(names)}, in {places}. Add --downstream to list them."]


def all_roles(connection: Connection) -> list[StatedRoles]:
    """The roles as each declarer states them. There is about one set for each database."""
    documents = connection.scalars(select(role_sets.c.document).order_by(role_sets.c.key))
    return [roles for document in documents for roles in RolesEntry.model_validate_json(document).stated]


def _effective_access(
    connection: Connection, assets: Collection[AssetView]
) -> tuple[dict[str, EffectiveAccess], set[_Refusal]]:
    """Each asset with the roles that bear on it: those of its prefixes, and of its whole server if they share roles."""
    uris = {asset.uri: parse_uri(asset.uri) for asset in assets}
    prefixes = {key: uri.prefixes() for key, uri in uris.items()}
    above = {prefix for chain in prefixes.values() for prefix in chain}
    servers = {key: f"{role_server(uri)}/" for key, uri in uris.items() if role_server(uri)}
    rows = list(_ROLE_SETS.rows(connection, above))
    stems = sorted(set(servers.values()))
    for start in range(0, len(stems), _SERVERS_PER_QUERY):
        ranges = [starts_with(role_sets.c.key, stem) for stem in stems[start : start + _SERVERS_PER_QUERY]]
        rows += connection.execute(select(role_sets).where(or_(*ranges)))
    stored = {key: RolesEntry.model_validate_json(document) for key, document in sorted(set(map(tuple, rows)))}
    rules, refused = SourceRules(connection, uris), set[_Refusal]()
    arrivals = {(row.subject, row.declarer): row.arrival for row in _ARRIVALS.rows(connection, stored)}

    graphs: dict[tuple[tuple[str, str], ...], RoleGraph] = {}
    found = {}
    for asset in assets:
        server = servers.get(asset.uri)
        keys = [key for key in stored if key in prefixes[asset.uri] or (server and key.startswith(server))]
        over = rules.over(asset.uri)
        stated_roles = []
        for roles in (roles for key in keys for roles in stored[key].stated):
            # Here, and not in the merge, since a scan of a whole server bears on each Source inside it.
            rule = deciding_rule(over, arrivals.get((roles.uri, roles.declarer), 0))
            if (
                roles.origin != "observed"
                or not rule
                or rule.lets(roles.workspace, "scan")
                or roles.workspace == asset.workspace
            ):
                stated_roles.append(roles)
            else:
                refused.add((roles.declarer, roles.workspace, rule.uri))
        accounts = tuple((roles.uri, roles.declarer) for roles in stated_roles)
        if accounts not in graphs:
            graphs[accounts] = RoleGraph(stated_roles)
        homes = {asset.workspace, *(rule.workspace for rule in over)}
        found[asset.uri] = EffectiveAccess(asset, stated_roles, graphs[accounts], set(filter(None, homes)))
    return found, refused


def _guest_warnings(assets: Collection[AssetView], refused: Collection[_Refusal]) -> list[str]:
    """A refused scan may be a true one, so the answer says what it leaves out."""
    guests = (who for asset in assets for who in asset.declarers if who.origin == "observed")
    return [
        f"What {declarer} found of grants and roles is not in this answer: "
        f"the Source {source} does not list {workspace} in allow.scan."
        for declarer, workspace, source in sorted(
            {*refused, *((who.name, who.workspace, who.guest_of) for who in guests if who.guest_of)}
        )
    ]


def _holds_no_data(asset: AssetView, graph: ColumnGraph) -> bool:
    """A pipeline holds no data of its own. But anybody can call an untyped table one, and that must not hide it."""
    is_table = asset.schema_ or parse_uri(asset.uri).engine
    return asset.type == "Pipeline" and asset.grants is None and not is_table and bool(graph.flows[asset.uri])


def _view_warning(
    view: AssetView, exposure: Exposure, graph: ColumnGraph, effective: dict[str, EffectiveAccess]
) -> str | None:
    """A view fails for everybody if the role that it runs as has no access to its input."""
    runs_as = view.security.runs_as if view.security else None
    source = exposure.trail[-1] if exposure.trail else None
    if not (runs_as and source in effective and is_view(view) and graph.assets[source].grants_from):
        return None
    needed = Exposure(source, (), {(privilege, None): True for privilege, _ in exposure.uses if privilege != "own"})
    rows = effective[source].rows(needed)
    if not needed.uses or any(row.principal in (runs_as, PUBLIC) and not row.set_role for row in rows):
        return None
    return f"the view runs as {runs_as}, which has no known privilege on its input"
