"""What a change does to each thing that a walk has reached. docs/lineage.md states the rules."""

import functools
from typing import Literal, NamedTuple

from headwater.catalog.db.sql import uri_of
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.walk import Node, Walk
from headwater.model.declarer import SCAN
from headwater.model.lineage import EFFECTS, STRENGTH, Effect, How

Readers = Literal["known", "unlisted", "unknown"]
"""Of a copy. `unlisted` is a topic that nothing in the catalog reads, and whose consumers no scan has listed."""


class Outcome(NamedTuple):
    effect: Effect
    how: How
    readers: Readers = "known"

    @property
    def carries(self) -> bool:
        """Whether it is no consumer."""
        return self.effect == "carries" and self.readers != "unknown"


_Ranked = tuple[tuple[bool, bool, int, int], Outcome]
"""The worst is the least."""


def outcomes(graph: ColumnGraph, found: Walk) -> dict[Node, Outcome]:
    """For each node, the worst that a certain path does, else a possible one. It only carries if all paths do."""
    worst: dict[Node, _Ranked] = {}
    for hop in found.hops:
        ranked = _ranked(hop.effect, hop.how, hop.certain, hop.is_direct)
        if ranked < worst.setdefault(hop.far, ranked):
            worst[hop.far] = ranked
    judged = ((node, worst[node][1]) for node in found.reached)
    return {node: _of_copy(graph, node) if outcome.effect == "carries" else outcome for node, outcome in judged}


@functools.cache
def _ranked(passed: Effect, how: How, certain: bool, is_direct: bool) -> _Ranked:
    effect = "breaks" if is_direct and passed not in ("carries", "triggers") else passed
    return (effect == "carries", not certain, EFFECTS.index(effect), STRENGTH.index(how)), Outcome(effect, how)


def _of_copy(graph: ColumnGraph, node: Node) -> Outcome:
    if node.column and _needs(graph, node.uri, node.column):
        return Outcome("breaks", "flows")
    return Outcome("carries", "flows", _readers(graph, node.uri))


def _needs(graph: ColumnGraph, uri: str, name: str) -> bool:
    """Whether a routine uses the copy's column, or a table's own schema refuses the rows that come without it."""
    asset, names = graph.assets[uri], graph.names[uri]
    if any(one.possible or names.key(name) in map(names.key, one.columns) for one in asset.dependents):
        return True
    columns = names.overlapping(name) if uri_of(uri).engine and not asset.schema_from else []
    return any(one.name == name and one.nullable is False and not (one.default or one.generated) for one in columns)


def _readers(graph: ColumnGraph, uri: str) -> Readers:
    """What reads a copy is judged by itself. But a copy was made to be read, so having no reader proves nothing."""
    if graph.flows[uri]:
        return "known"
    if uri_of(uri).scheme != "kafka":
        return "unknown"
    # A user that may not read the ACLs is not shown other users' consumer groups either.
    asset = graph.assets[uri]
    is_scanned = any(SCAN in who.name.split("/")[:2] and who.origin == "observed" for who in asset.declarers)
    return "known" if is_scanned and asset.grants_from else "unlisted"
