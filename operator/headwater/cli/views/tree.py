"""Lineage as a tree."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from headwater.cli.views.assets import kind_of
from headwater.cli.views.terminal import Piece, print_lines
from headwater.model.answers import AssetView, Graph
from headwater.model.declaration import Edge

_MAPPINGS_SHOWN = 4


@dataclass
class _Node:
    label: list[Piece]
    children: list["_Node"] = field(default_factory=list)


def print_lineage(graph: Graph, uri: str, *, upstream: bool, downstream: bool, depth: int | None) -> None:
    assets = {asset.uri: asset for asset in graph.assets}
    root = _Node([(uri, "bold"), (f"  {kind_of(assets[uri])}", "dim")])
    for title, wanted in {"upstream": upstream, "downstream": downstream}.items():
        if wanted:
            branch = _Node([(title, "bold")])
            _grow(branch, uri, _neighbours(graph, backwards=title == "upstream"), assets, depth)
            branch.label += [] if branch.children else [(": nothing known", "dim")]
            root.children.append(branch)
    print_lines(_lines(root))
    if graph.truncated:
        print_lines([(f"Cut off at {len(graph.assets)} assets; narrow it with --depth or a direction.", "yellow")])


def _neighbours(graph: Graph, *, backwards: bool) -> dict[str, list[tuple[str, Edge]]]:
    neighbours = defaultdict(list)
    for edge in (*graph.edges, *graph.unmatched):
        near, far = (edge.to, edge.from_) if backwards else (edge.from_, edge.to)
        neighbours[near].append((far, edge))
    return neighbours


def _grow(
    branch: _Node,
    start: str,
    neighbours: dict[str, list[tuple[str, Edge]]],
    assets: dict[str, AssetView],
    depth: int | None,
) -> None:
    """Breadth first, so that an asset is unfolded once, where it is nearest. That also ends cycles."""
    unfolded = {start}
    waiting = deque([(branch, start, 0)])
    while waiting:
        parent, uri, level = waiting.popleft()
        for far, edge in neighbours[uri] if level != depth else ():
            notes = [kind_of(assets[far]) if far in assets else "matches nothing yet", *_edge_notes(edge)]
            node = _Node([far, ("  " + "; ".join(notes), "dim")])
            parent.children.append(node)
            if far not in unfolded:
                unfolded.add(far)
                waiting.append((node, far, level + 1))
            elif far == start or neighbours[far]:
                node.label.append(("  (cycle)" if far == start else "  (unfolded elsewhere)", "yellow"))


def _edge_notes(edge: Edge) -> Iterator[str]:
    if edge.type == "Trigger":
        yield "trigger"
    if edge.columns:
        shown = [f"{mapping.from_} -> {mapping.to}" for mapping in edge.columns[:_MAPPINGS_SHOWN]]
        more = len(edge.columns) - len(shown)
        yield ", ".join(shown) + (f" and {more} more" if more else "")


def _lines(root: _Node) -> Iterator[list[Piece]]:
    """Without recursion: a chain can be thousands of assets long."""
    stack = [(root, "", "")]
    while stack:
        node, own_guide, child_guide = stack.pop()
        yield [(own_guide, "dim"), *node.label]
        for child in reversed(node.children):
            is_last = child is node.children[-1]
            stack.append(
                (child, child_guide + ("└── " if is_last else "├── "), child_guide + ("    " if is_last else "│   "))
            )
