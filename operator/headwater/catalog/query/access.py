"""Who can read or change an asset, and by which path. docs/access.md states the rules.

A walk finds the assets that expose its data, such as views. The grants and roles of each then give the principals.
"""

import itertools
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from headwater.catalog.db.sql import Lookup, starts_with, uri_of
from headwater.catalog.db.tables import role_sets, statements
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.notes import column_warnings, graph_warnings
from headwater.catalog.query.assets import plain_asset
from headwater.catalog.source_rules import SourceRules
from headwater.model.access import EffectiveAccess, Exposure, RoleGraph, role_server
from headwater.model.declaration import view_kind
from headwater.model.entries import AssetEntry, RolesEntry, StatedRoles
from headwater.model.grants import PUBLIC, ROW_WRITES, Privilege, Security
from headwater.model.lineage import Carried
from headwater.model.merge.source_rules import deciding_rule
from headwater.model.responses.access import Access, AccessReport, UnknownMembers
from headwater.model.responses.assets import AssetView
from headwater.model.structs import as_record
from headwater.model.uri import Uri, parse_uri

MAX_ROWS = 10_000
_MAX_ASSETS = 1000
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
    walk = _ExposureWalk(graph, start.uri, column, downstream=downstream)
    (walk.write if write else walk.read)()
    views = {view.uri: view for view in graph.views(walk.exposures)}
    assets = [views[uri] for uri in sorted(walk.exposures, key=lambda uri: len(walk.exposures[uri].trail))]
    assets = [as_record(AssetView, view) for view in assets if view.uri == start.uri or not _holds_no_data(view, graph)]
    effective, refused = _effective_access(connection, assets)

    rows: list[Access] = []
    undescribed: set[tuple[str, str]] = set()
    for asset in assets:
        exposure, of_asset = walk.exposures[asset.uri], effective[asset.uri]
        found = sorted(itertools.islice(of_asset.rows(exposure), limit + 1 - len(rows)), key=lambda row: row.principal)
        if warning := _view_warning(asset, exposure, graph, effective):
            found = [row.model_copy(update={"certain": False, "notes": [*row.notes, warning]}) for row in found]
        rows += found
        undescribed |= {(asset.source, name) for name in {row.principal for row in found} - of_asset.described()}

    unknown = [asset.uri for asset in assets if not asset.grants_from]
    from_migrations = [asset.uri for asset in assets if asset.grants_from == ["derived"]]
    truncated = walk.truncated or len(rows) > limit
    warnings = [*graph_warnings(connection, graph, start.uri), *_guest_warnings(assets, refused)]
    key = graph.names[start.uri].key
    is_granted = column and key(column) in {key(name) for grant in start.grants or () for name in grant.columns}
    return AccessReport(
        uri=start.uri,
        column=column,
        write=write,
        downstream=downstream,
        access=rows[:limit],
        complete=not (unknown or from_migrations or undescribed or truncated or warnings),
        unknown=unknown,
        from_migrations=from_migrations,
        unknown_members=[UnknownMembers(principal=name, source=source) for source, name in sorted(undescribed)],
        truncated=truncated,
        notes=[*warnings, *column_warnings(graph, start.uri, None if is_granted else column)],
    )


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
    if not (runs_as and source in effective and _is_view(view) and graph.assets[source].grants_from):
        return None
    needed = Exposure(source, (), {(privilege, None): True for privilege, _ in exposure.uses if privilege != "own"})
    rows = effective[source].rows(needed)
    if not needed.uses or any(row.principal in (runs_as, PUBLIC) and not row.set_role for row in rows):
        return None
    return f"the view runs as {runs_as}, which has no known privilege on its input"


class _Step(NamedTuple):
    uri: str
    column: str | None
    privilege: Privilege = "read"
    certain: bool = True
    shielded: bool = False
    """A view with invoker's rights is on the way, so only those who have access upstream anyway get through."""
    input: str | None = None
    """In a pipeline, the asset that was read on the way in."""


class _ExposureWalk:
    """Finds the assets through which an asset's data can be read or changed."""

    def __init__(self, graph: ColumnGraph, uri: str, column: str | None, *, downstream: bool) -> None:
        self._graph, self._uri, self._column = graph, uri, column
        self._downstream = downstream
        self.exposures: dict[str, Exposure] = {}
        """Nearest first."""
        self.truncated = False

    def read(self) -> None:
        for step, trail in self._walk([_Step(self._uri, self._column)], self._values_from):
            if not step.shielded or not trail:
                self._expose(step, trail, [("read", step.column), ("own", None)])

    def write(self) -> None:
        starts = [_Step(self._uri, None if write == "delete" else self._column, write) for write in ROW_WRITES]
        for step, trail in self._walk(starts, self._writes_into):
            if trail and not step.shielded:
                self._expose(step, trail, [(step.privilege, step.column)])
        onward = self._values_from if self._downstream else None
        for step, trail in self._walk([_Step(self._uri, self._column)], onward):
            asset = self._graph.assets[step.uri]
            allowed: list[Privilege] = [*ROW_WRITES, "truncate"]
            if view_kind(asset.sub_type) and (security := _confirmed_security(asset)):
                allowed = [] if step.shielded and trail else security.updatable
            on_columns = [(write, step.column if write in ("insert", "update") else None) for write in allowed]
            self._expose(step, trail, [*on_columns, ("own", None)])

    def _expose(self, step: _Step, trail: tuple[str, ...], uses: list[tuple[Privilege, str | None]]) -> None:
        exposure = self.exposures.setdefault(step.uri, Exposure(step.uri, trail))
        if step.certain and not any(exposure.uses.values()):
            exposure.trail = trail
        for use in uses:
            exposure.uses[use] = step.certain or exposure.uses.get(use, False)

    def _walk(
        self, starts: list[_Step], onward: Callable[[_Step], Iterator[_Step]] | None
    ) -> Iterator[tuple[_Step, tuple[str, ...]]]:
        """Walk breadth-first. Each step comes with the assets before it."""
        self._graph.load([self._uri])
        level: dict[_Step, tuple[str, ...]] = dict.fromkeys(map(self._complete, starts), ())
        seen, assets = set(level), {self._uri}
        while level:
            yield from level.items()
            if not onward:
                return
            arrivals = [(to, (*trail, step.uri)) for step, trail in level.items() for to in onward(step)]
            self._graph.load({step.uri for step, _ in arrivals})
            level = {}
            for arriving, trail in arrivals:
                step = self._complete(arriving)
                if step in seen or not self._may_enter(step):
                    continue
                if step.uri not in assets and len(assets) >= _MAX_ASSETS:
                    self.truncated = True
                    continue
                seen.add(step)
                assets.add(step.uri)
                level[step] = trail

    def _may_enter(self, step: _Step) -> bool:
        asset = self._graph.assets[step.uri]
        if step.privilege != "read":
            security = _confirmed_security(asset)
            return _is_view(asset) and (not security or step.privilege in security.updatable)
        return self._downstream or asset.may_be_view or bool(view_kind(asset.sub_type))

    def _complete(self, step: _Step) -> _Step:
        """Fill in what only the loaded asset can tell."""
        asset = self._graph.assets[step.uri]
        stays_shielded = step.shielded and uri_of(step.uri).platform.access.invoker_is_always_the_reader
        security = _confirmed_security(asset)
        may_shield = asset.security is not None and asset.security.invoker
        is_unsure = _is_view(asset) and not security and (step.privilege != "read" or may_shield)
        is_unsure |= asset.may_be_view and step.uri != self._uri and not self._downstream
        return step._replace(
            column=step.column and self._graph.names[step.uri].spelling(step.column),
            certain=step.certain and not is_unsure,
            shielded=_is_view(asset) and (stays_shielded or bool(security and security.invoker)),
            input=step.input if asset.type == "Pipeline" else None,
        )

    def _values_from(self, step: _Step) -> Iterator[_Step]:
        mapped = self._graph.mapped_outputs(step.input, step.uri) if step.input else []
        for to, flow in self._graph.flows[step.uri].items():
            flowing = [carried for carried in flow.carries(step.column) if carried.how == "flows"]
            if not (flowing or step.column):
                flowing = [Carried(None, certain=False)]  # It shows no value, but it tells of the asset's rows.
            for carried in flowing if to not in mapped else ():
                certain = step.certain and carried.certain
                yield _Step(to, carried.column, "read", certain, step.shielded, step.input or step.uri)

    def _writes_into(self, step: _Step) -> Iterator[_Step]:
        """A view passes on a write only to a column that it copies."""
        for to, flow in self._graph.flows[step.uri].items():
            for carried in flow.carries(step.column):
                if carried.how == "flows" and not (carried.mapping and carried.mapping.transformation):
                    column = None if step.privilege == "delete" else carried.column
                    yield _Step(to, column, step.privilege, step.certain and carried.certain, step.shielded)


def _confirmed_security(asset: AssetEntry) -> Security | None:
    return None if asset.foreign_security or asset.may_be_view else asset.security


def _is_view(asset: AssetEntry) -> bool:
    return view_kind(asset.sub_type) == "view" or asset.may_be_view
