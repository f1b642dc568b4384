"""What a change does to each thing that a walk has reached. docs/lineage.md states the rules."""

from collections import defaultdict
from typing import Literal, NamedTuple

from headwater.catalog.db.sql import uri_of
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.walk import Hop, Node, Walk
from headwater.model.declarer import SCAN
from headwater.model.lineage import EFFECTS, STRENGTH, Effect, How

Readers = Literal["known", "unlisted", "unknown"]
"""Of a copy. `unlisted` is a topic that nothing in the catalog reads, and whose consumers no scan has listed."""


class Outcome(NamedTuple):
    effect: Effect
    how: How
    """The strongest of all paths."""
    readers: Readers = "known"

    @property
    def carries(self) -> bool:
        """Whether it is no consumer."""
        return self.effect == "carries" and self.readers != "unknown"


def outcomes(graph: ColumnGraph, found: Walk) -> dict[Node, Outcome]:
    """For each node, the worst that a certain path does, else a possible one. It only carries if all paths do."""
    arrivals: dict[Node, list[Hop]] = defaultdict(list)
    for hop in found.hops:
        arrivals[hop.far].append(hop)
    return {node: _outcome(graph, node, arrivals[node]) for node in found.reached}


def _outcome(graph: ColumnGraph, node: Node, hops: list[Hop]) -> Outcome:
    uses = [hop for hop in hops if hop.effect != "carries"]
    if not uses:
        if _is_required(graph, node):
            return Outcome("breaks", "flows")
        return Outcome("carries", "flows", _readers(graph, node.uri))
    uses = [hop for hop in uses if hop.certain] or uses
    effects: list[Effect] = ["breaks" if hop.is_direct and hop.effect != "triggers" else hop.effect for hop in uses]
    return Outcome(min(effects, key=EFFECTS.index), min((hop.how for hop in uses), key=STRENGTH.index))


def _is_required(graph: ColumnGraph, node: Node) -> bool:
    """Whether a table with a schema of its own refuses the rows that come without this column."""
    asset = graph.assets[node.uri]
    if not node.column or asset.schema_from or not uri_of(node.uri).engine:
        return False
    columns = (column for column in graph.names[node.uri].overlapping(node.column) if column.name == node.column)
    return any(column.nullable is False and not (column.default or column.generated) for column in columns)


def _readers(graph: ColumnGraph, uri: str) -> Readers:
    """What reads a copy is judged by itself. But a copy was made to be read, so having no reader proves nothing."""
    if graph.flows[uri] or graph.type_of(uri) == "Pipeline":
        return "known"
    if uri_of(uri).scheme != "kafka":
        return "unknown"
    # A user that may not read the ACLs is not shown other users' consumer groups either.
    asset = graph.assets[uri]
    is_scanned = any(SCAN in who.name.split("/")[:2] and who.origin == "observed" for who in asset.declarers)
    return "known" if is_scanned and asset.grants_from else "unlisted"
