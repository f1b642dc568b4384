"""The jobs and other inputs that fill a database's tables, and the changes that may refuse what they write."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import Connection

from headwater.catalog.check import kinds
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.query.assets import workspace_owners
from headwater.model.declaration import Asset
from headwater.model.lineage import ColumnFlow
from headwater.model.responses.check import Hit, SchemaChange
from headwater.model.schema import Column, Schema


class Writers:
    def __init__(
        self,
        connection: Connection,
        graph: ColumnGraph,
        before: Mapping[str, Asset],
        after: Mapping[str, Asset],
        own_declarers: Collection[str],
    ) -> None:
        """`before` has only tables. `own_declarers` are the identities of the baseline's declarers."""
        self._connection, self._upstream = connection, graph.reversed()
        self._before, self._after = before, after
        self._own = tuple(own_declarers)

    def hit_by(self, change: SchemaChange) -> Iterator[Hit]:
        needs_column = change.kind in kinds.BREAK_WRITERS and not change.is_harmless
        if change.asset not in self._before or not (
            needs_column or self.requires_value(change) or self._adds_constraint(change)
        ):
            return
        graph = self._upstream
        graph.load([change.asset])
        flows = {uri: flow for uri, flow in graph.flows[change.asset].items() if not self.is_own(flow)}
        graph.load_assets(flows)
        jobs = {uri for uri in flows if graph.type_of(uri) == "Pipeline"}
        # A job's columns are mapped on the edges that lead past it, from its inputs.
        mapped = defaultdict(list)
        for uri, flow in flows.items():
            for job in flow.jobs if flow.is_mapped and uri not in jobs else ():
                mapped[job].append(flow)
        owners = graph.owners(flows)
        for uri, flow in flows.items():
            if jobs and flow.jobs and uri not in jobs:
                continue
            ways = [] if flow.is_mapped else [way for job in flow.jobs for way in mapped[job]]
            carried = [step for way in ways or [flow] for step in way.carries(change.column if needs_column else None)]
            if carried:
                asked = owners.get(uri) or sorted(
                    set().union(*workspace_owners(self._connection, flow.workspaces).values())
                )
                certain = any(step.certain for step in carried)
                yield Hit(uri=uri, type=graph.type_of(uri), owners=asked, certain=certain, writes=True)

    def is_own(self, flow: ColumnFlow) -> bool:
        """Whether only the database's own routines move these values."""
        return all(declarer.name.endswith(self._own) for declarer in flow.edge.declarers)

    def requires_value(self, change: SchemaChange) -> bool:
        """Whether writers must now give a value that they could leave out, or send as null, before."""
        if change.kind != "column-added":
            return change.kind == "not-null-added"
        column = _column(self._after.get(change.asset), change.column)
        return bool(column and column.nullable is False and not (column.default or column.generated))

    def _adds_constraint(self, change: SchemaChange) -> bool:
        if change.kind != "checks-changed":
            # An upsert needs the key that it names, so one that goes counts too.
            return change.kind in ("keys-changed", "primary-key-added", "primary-key-changed")
        tables = self._before.get(change.asset), self._after.get(change.asset)
        old, new = (_column(table, change.column) or (table and table.schema_) or Schema() for table in tables)
        return not {*old.checks}.issuperset(new.checks)


def _column(asset: Asset | None, name: str | None) -> Column | None:
    columns = asset.schema_.columns if asset and asset.schema_ else []
    return next((column for column in columns if column.name == name), None)
