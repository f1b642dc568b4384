"""Whom each change hits: readers downstream, routines, writers, grantees and change capture."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from sqlalchemy import Connection

from headwater.catalog.check.references import References
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.impact import Impact, impact
from headwater.catalog.lineage.walk import Node
from headwater.catalog.query.assets import get_assets, workspace_owners
from headwater.model.base import abridged, unique
from headwater.model.column_names import enclosing
from headwater.model.compatibility.routines import calling_views
from headwater.model.declaration import FULLY_TRACED, Asset
from headwater.model.lineage import ColumnFlow
from headwater.model.responses.check import ChangeKind, Hit, SchemaChange
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri

_Kinds = frozenset[ChangeKind]
# These hit no reader: they change no table, or only let somebody in or out.
_NOT_DOWNSTREAM: _Kinds = frozenset({"expectation-unmet", "grant-revoked", "grant-added"})
# These pass, but those who read the column will see other values or rows.
_CHANGE_VALUES: _Kinds = frozenset({"expression-changed", "policy-changed", "collation-changed"})
# A view passes these on, though its own schema stays the same.
_SHOW_THROUGH_VIEWS: _Kinds = _CHANGE_VALUES | {
    "not-compared",
    "not-null-lifted",
    "primary-key-changed",
    "values-removed",
}
# Even where the format allows these, they break what lineage shows to depend on that name.
_REMOVE_A_NAME: _Kinds = frozenset({"asset-moved", "column-dropped", "column-renamed"})
_CHANGE_A_TYPE: _Kinds = frozenset({"type-changed", "type-narrowed", "type-unknown", "values-removed"})
_BREAK_WRITERS: _Kinds = _CHANGE_A_TYPE | {"asset-dropped", "column-dropped"}
_STREAMS = ("kafka", "flink", "decodable")


@dataclass
class Consumers:
    connection: Connection
    graph: ColumnGraph
    before: Mapping[str, Asset]
    after: Mapping[str, Asset]
    references: References
    own_declarers: Collection[str] | None
    """In the check of a database, the identities of the baseline's declarers."""

    def add_to(self, changes: list[SchemaChange]) -> list[SchemaChange]:
        """The changes with their hits and owners. One that is harmless by itself may break these."""
        followed = [change for change in changes if _is_followed(change)]
        failing = [self._failing_queries(change) for change in changes]
        broken = {uri for queries in failing for uri in queries}
        changed = {
            _node(change) for change in followed if change.kind != "statement-broken" and not _shows_through(change)
        }
        working = {uri for uri, asset in self.after.items() if _is_view(asset) and Node(uri) not in changed} - broken

        def is_among(uris: Collection[str], node: Node) -> bool:
            columns = [node.column, *enclosing(node.column)] if node.column else []
            return node.uri in uris and not any(Node(node.uri, column) in changed for column in columns)

        shapes = {*(_node(change) for change in followed if not _shows_through(change)), *map(Node, broken)}
        of_shapes = impact(self.graph, shapes, unaffected=partial(is_among, working))
        of_values = impact(self.graph, {_node(change) for change in followed if _shows_through(change)})
        kept = self._kept_by_routines(broken)
        # A table that a routine fills keeps its shape. Its readers, also those behind views, get other values.
        filled = {start: [hit for hit in found.hits if hit.uri in kept] for start, found in of_shapes.items()}
        starts = [start for start, hits in filled.items() if hits]
        for start, short in impact(self.graph, starts, unaffected=partial(is_among, working | kept)).items():
            reached = {start.uri, *(hit.uri for hit in short.hits)}
            near = reached.union(*(self.graph.flows.get(uri, ()) for uri in reached))
            of_shapes[start], filled[start] = short, [hit for hit in filled[start] if hit.uri in near]
        of_filled = impact(self.graph, {Node(hit.uri, hit.column) for hits in filled.values() for hit in hits})
        not_consumers = working | kept | (self.before.keys() - self.after.keys())

        def judged(change: SchemaChange, queries: Mapping[str, bool]) -> SchemaChange:
            found: list[Impact] = []
            listed: list[Impact] = []
            tables: list[Hit] = []
            if _is_followed(change):
                found.append((of_values if _shows_through(change) else of_shapes)[_node(change)])
                tables += [] if _shows_through(change) else filled[_node(change)]
            for reader, certain in queries.items():
                found.append(_behind(self._hit(reader, how="names", certain=certain), of_shapes[Node(reader)]))
                tables += filled[Node(reader)]
            for hit in tables:
                if self._alters(change, hit.uri):
                    # Within one table, that is how a column takes over from another.
                    is_own = hit.uri == change.asset and change.kind == "column-dropped"
                    (listed if is_own else found).append(_behind(hit, of_filled[Node(hit.uri, hit.column)]))
            return self._judge(change, _united(found), listed, not_consumers)

        return list(map(judged, changes, failing))

    def _alters(self, change: SchemaChange, filled: str) -> bool:
        """Whether a table gets other values. After a rename, only if its routine fails or takes whole rows."""
        if not change.renamed_to or self._failing_routines(change):
            return True
        if not change.column or filled == change.asset:
            return False
        writing = {one.name for one in self.after[filled].dependents}
        return any(
            one.name in writing and change.column not in one.columns for one in self.before[change.asset].dependents
        )

    def _failing_queries(self, change: SchemaChange) -> dict[str, bool]:
        """The declaration's own views and models that would fail as a whole, each with whether that is certain."""
        found: dict[str, bool] = {}
        for routine, certain in self._failing_routines(change).items():
            found |= {uri: certain or found.get(uri, False) for uri in self._calling_views.get(routine, ())}
        if change.column and change.kind in _CHANGE_A_TYPE and not change.is_harmless:
            # No database has run a dbt model's comparison with the new type.
            self.graph.load([change.asset])
            for uri, flow in self.graph.flows[change.asset].items():
                is_model = uri in self.after and FULLY_TRACED in self.after[uri].properties
                if is_model and any(step.how == "joins-or-filters" for step in flow.naming(change.column)):
                    found[uri] = False
        return found | {one.reader: not one.possible for one in self.references.broken_by(change) if one.reader}

    def _judge(
        self, change: SchemaChange, downstream: Impact, listed: list[Impact], not_consumers: Collection[str]
    ) -> SchemaChange:
        """Those that are `listed` are told of the change, but do not count."""
        hits, truncated = downstream
        others = [hit for hit in hits if hit.uri not in not_consumers]
        # A copy works without a column. But if it is a table, it keeps the column's old type.
        is_retyped = change.kind in _CHANGE_A_TYPE
        readers = [hit for hit in others if not hit.carries or (is_retyped and parse_uri(hit.uri).engine)]
        references = self.references.broken_by(change)
        dependents = list(self._failing_routines(change))
        writers = list(self._writers(change))
        grantees, is_granted = self._grantees(change)

        breaking, unverified = change.breaking, change.unverified
        if change.kind == "capture-broken":
            schemes = {parse_uri(hit.uri).scheme for hit in others}
            readers, breaking = others, "kafka-connect" in schemes
            # What else streams or copies the table may capture its changes too.
            unverified = not schemes.isdisjoint(_STREAMS) or any(hit.carries for hit in others)
        elif change.kind == "grant-revoked":
            breaking = is_granted = bool(change.principals) and not unverified
        elif change.is_harmless and (references or writers):
            breaking = any(not one.possible for one in references) or bool(writers and self._is_required(change))
            unverified = True
        elif change.kind in _REMOVE_A_NAME and not breaking:
            breaking = self._breaks_reader(change, readers)
        if not (breaking or unverified or change.kind in _CHANGE_VALUES):
            return change

        consumed = bool(readers or truncated or references or dependents or writers or is_granted or change.declarer)
        consumed |= change.kind == "columns-unknown" and self.own_declarers is not None  # The view itself fails.
        hits, truncated = _united([downstream, *listed])
        hits = [*hits, *writers]
        faults = unique(one.fault for one in references if one.fault)
        return change.model_copy(
            update={
                "message": f"{change.message}, but {abridged(faults, 3, '; ')}" if faults else change.message,
                "breaking": breaking,
                "unverified": unverified and not breaking,
                "consumed": change.consumed or consumed,
                "hits": hits,
                "truncated": truncated,
                "dependents": dependents or change.dependents,
                "principals": change.principals or grantees,
                "owners": sorted({*change.owners, *(owner for hit in hits for owner in hit.owners)}),
            }
        )

    def _breaks_reader(self, change: SchemaChange, readers: list[Hit]) -> bool:
        """An asset that takes its schema from this one follows a column's change, though not a move."""
        certain = {hit.uri for hit in readers if hit.certain}
        if not (certain and change.column):
            return bool(certain)
        return any(asset.schema_from != change.asset for asset in get_assets(self.connection, certain))

    def _kept_by_routines(self, broken: Collection[str]) -> set[str]:
        """The tables that only the database's own routines fill. Whether those break, the new declaration says."""
        if self.own_declarers is None:
            return set()
        inputs = [(far, flow) for flows in self.graph.flows.values() for far, flow in flows.items()]
        tables = {uri for uri, asset in self.after.items() if not _is_view(asset) and uri not in broken}
        return tables - {far for far, flow in inputs if not self._is_own(flow)}

    def _is_own(self, flow: ColumnFlow) -> bool:
        own = tuple(self.own_declarers or ())
        return all(declarer.name.endswith(own) for declarer in flow.edge.declarers)

    def _failing_routines(self, change: SchemaChange) -> dict[str, bool]:
        """Each with whether that is certain. The server does not look into one when its column gets another type."""
        found = dict.fromkeys(change.dependents if change.consumed else (), change.breaking)
        if change.kind in _CHANGE_A_TYPE and not change.is_harmless and (table := self.after.get(change.asset)):
            names = {change.column, *enclosing(change.column or "")}
            found |= {one.name: False for one in table.dependents if one.possible or names.intersection(one.columns)}
        for one in self.references.broken_by(change):
            if one.dependent:
                found[one.dependent] = found.get(one.dependent) or not one.possible
        return found

    @cached_property
    def _calling_views(self) -> dict[str, list[str]]:
        return calling_views(self.after)

    def _writers(self, change: SchemaChange) -> Iterator[Hit]:
        """The jobs and other inputs that fill a database's table, if the change may refuse what they write."""
        table = self.before.get(change.asset)
        if self.own_declarers is None or table is None or _is_view(table):
            return
        needs_column = change.kind in _BREAK_WRITERS and not change.is_harmless
        if not (needs_column or self._is_required(change) or self._adds_constraint(change)):
            return
        self._upstream.load([change.asset])
        flows = self._upstream.flows[change.asset]
        self._upstream.load_assets(flows)
        jobs = {uri for uri in flows if self._upstream.type_of(uri) == "Pipeline"}
        # A job's columns are mapped on the edges that lead past it, from its inputs.
        mapped = [flow for uri, flow in flows.items() if uri not in jobs and flow.is_mapped and not self._is_own(flow)]
        for uri, flow in flows.items():
            if self._is_own(flow) or (jobs and flow.jobs and uri not in jobs):
                continue
            ways = [one for one in mapped if set(one.jobs) & set(flow.jobs)] if not flow.is_mapped else []
            carried = [step for way in ways or [flow] for step in way.carries(change.column if needs_column else None)]
            if carried:
                hit = self._hit(uri, writes=True, certain=any(step.certain for step in carried))
                linking = workspace_owners(self.connection, flow.workspaces).values() if not hit.owners else ()
                yield hit.model_copy(update={"owners": hit.owners or sorted(set().union(*linking))})

    @cached_property
    def _upstream(self) -> ColumnGraph:
        return self.graph.reversed()

    def _is_required(self, change: SchemaChange) -> bool:
        """Whether writers must now give a value that they could leave out, or send as null, before."""
        if change.kind != "column-added":
            return change.kind == "not-null-added"
        column = _column(self.after.get(change.asset), change.column)
        return bool(column and column.nullable is False and not (column.default or column.generated))

    def _adds_constraint(self, change: SchemaChange) -> bool:
        if change.kind not in ("checks-changed", "keys-changed", "primary-key-added"):
            return False
        tables = self.before.get(change.asset), self.after.get(change.asset)
        if change.kind != "checks-changed":
            return True  # An upsert needs the key that it names, so one that goes counts too.
        old, new = (_column(table, change.column) or (table and table.schema_) or Schema() for table in tables)
        return not {*old.checks}.issuperset(new.checks)

    def _grantees(self, change: SchemaChange) -> tuple[list[str], bool]:
        """Who was granted what breaks, and whether by its own name. A grant on a table shows no use of one column."""
        table = self.before.get(change.asset)
        if table is None or change.is_harmless or change.kind not in _BREAK_WRITERS:
            return [], False
        grants = [grant for grant in table.grants or () if not grant.deny]
        owners = {grant.principal for grant in grants if "own" in grant.privileges}
        grants = [grant for grant in grants if grant.principal not in owners]
        grants = [grant for grant in grants if not (change.column and grant.columns) or change.column in grant.columns]
        by_name = any(bool(grant.columns) if change.column else not grant.scope for grant in grants)
        return sorted({grant.principal for grant in grants}), by_name

    def _hit(self, uri: str, **fields: object) -> Hit:
        self.graph.load_assets([uri])
        hit = Hit(uri=uri, type=self.graph.type_of(uri), owners=self.graph.owners([uri]).get(uri, []))
        return hit.model_copy(update=fields)


def without_followers(changes: list[SchemaChange], after: Mapping[str, Asset]) -> list[SchemaChange]:
    """Leaves out a dbt model's change that only follows from its input's. That one has it among its hits."""
    causes = {
        (hit.uri, hit.column, change.kind): index
        for index, change in reversed(list(enumerate(changes)))
        if not change.is_harmless and change.kind in _BREAK_WRITERS
        for hit in change.hits
        if hit.certain and hit.how == "flows" and not hit.writes and hit.uri != change.asset
    }
    reached = {uri: index for (uri, _, kind), index in causes.items() if kind in ("column-dropped", "asset-dropped")}
    dropped = {change.asset for change in changes if change.kind == "asset-dropped"}
    groups = {index: [change] for index, change in enumerate(changes)}
    absorbed_by: dict[int, int] = {}
    for index, change in enumerate(changes):
        if change.asset.startswith("dbt:") and change.hits and {change.asset, change.hits[0].uri} <= dropped:
            del groups[index]  # A model is also a pipeline, whose nearest hit is its own table.
        if change.is_harmless or change.asset not in after or FULLY_TRACED not in after[change.asset].properties:
            continue
        is_whole = change.kind == "columns-unknown"
        cause = reached.get(change.asset) if is_whole else causes.get((change.asset, change.column, change.kind))
        while cause in absorbed_by:
            cause = absorbed_by[cause]
        if cause in groups and index in groups and cause != index and (changes[cause].breaking or not change.breaking):
            groups[cause] += groups.pop(index)
            absorbed_by[index] = cause
    return [_as_one(group) if group[1:] else group[0] for group in groups.values()]


def _as_one(changes: list[SchemaChange]) -> SchemaChange:
    """The first, with the consumers of all."""
    hits, truncated = _united(Impact(change.hits, change.truncated) for change in changes)
    owners = sorted({owner for change in changes for owner in change.owners})
    consumed = any(change.consumed for change in changes)
    return changes[0].model_copy(update={"hits": hits, "truncated": truncated, "owners": owners, "consumed": consumed})


def _behind(first: Hit, rest: Impact) -> Impact:
    """A hit and those that it leads to, which are no more certain than it is."""
    hits = rest.hits if first.certain else [hit.model_copy(update={"certain": False}) for hit in rest.hits]
    return Impact([first, *hits], rest.truncated)


def _united(impacts: Iterable[Impact]) -> Impact:
    """Each asset and column once, and as certain where any has it so."""
    hits: dict[Node, Hit] = {}
    truncated = False
    for found in impacts:
        truncated |= found.truncated
        for hit in found.hits:
            known = hits.setdefault(node := Node(hit.uri, hit.column), hit)
            hits[node] = min(known, hit, key=lambda one: (one.carries, not one.certain))
    return Impact(list(hits.values()), truncated)


def _is_followed(change: SchemaChange) -> bool:
    may_break = not change.is_harmless or change.kind in _REMOVE_A_NAME | _CHANGE_VALUES | {"capture-broken"}
    return may_break and change.kind not in _NOT_DOWNSTREAM and not change.dependents  # It is theirs, not the table's.


def _shows_through(change: SchemaChange) -> bool:
    return change.kind in _SHOW_THROUGH_VIEWS


def _is_view(asset: Asset) -> bool:
    """A dbt model counts as a view if its query still finds all that it names."""
    if FULLY_TRACED in asset.properties:
        return asset.properties[FULLY_TRACED] is True and not asset.gaps
    return bool(asset.definition) or (asset.sub_type or "").endswith("View")


def _column(asset: Asset | None, name: str | None) -> Column | None:
    columns = asset.schema_.columns if asset and asset.schema_ else []
    return next((column for column in columns if column.name == name), None)


def _node(change: SchemaChange) -> Node:
    return Node(change.asset, change.column)
