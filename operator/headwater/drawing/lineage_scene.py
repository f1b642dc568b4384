"""Chooses which assets of a large fan-out to hide behind one counted card.

Turns a graph, and what the reader chose to see of it, into cards and arrows.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from headwater.drawing.icons import icon
from headwater.drawing.labels import kind_of, name_and_place, short_name
from headwater.drawing.scene import MEANINGS, Arrow, Card, LitPath, Row, Scene, Side, View
from headwater.model.declaration import Edge
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import Direction
from headwater.model.responses.assets import AssetView, Graph

MAX_FAN_OUT = 10
KEPT = 7

_DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")

MAX_ROWS = 12


@dataclass
class Fold:
    side: Side
    neighbours: list[str]
    beyond: list[str] = field(default_factory=list)
    """What is connected to the focus only through folded assets."""

    @property
    def key(self) -> str:
        """Like no URI."""
        return f"{self.side[1]} of {self.side[0]}"


def fold(edges: Iterable[Edge], focus: str, opened: Collection[Side], rank: Callable[[str], int]) -> list[Fold]:
    """Of each fan-out, those of the lowest `rank` stay."""
    around: dict[Side, set[str]] = defaultdict(set)
    for edge in edges:
        around[edge.from_, "downstream"].add(edge.to)
        around[edge.to, "upstream"].add(edge.from_)

    seen, queue, folds = {focus}, deque([focus]), []
    while queue:
        uri = queue.popleft()
        for direction in _DIRECTIONS:
            new = sorted(around[uri, direction] - seen, key=lambda each: (rank(each), each))
            seen.update(new)
            if len(new) > MAX_FAN_OUT and (uri, direction) not in opened:
                folds.append(Fold((uri, direction), new[KEPT:]))
                del new[KEPT:]
            queue += new

    for each in folds:
        queue += each.neighbours
        while queue:
            uri = queue.popleft()
            new = sorted((around[uri, "upstream"] | around[uri, "downstream"]) - seen)
            seen.update(new)
            each.beyond += new
            queue += new
    return folds


def asset_card(asset: AssetView) -> Card:
    name, kind = short_name(asset), kind_of(asset)
    title = [f"{name} ({kind})", asset.uri]
    classes = []
    if asset.placeholder:
        classes.append("placeholder")
        title.append("Lineage names it, but nobody has declared it.")
    if asset.deprecated is not None:
        classes.append("deprecated")
        title.append(f"Deprecated: {asset.deprecated}")
    caption = f"{kind} · {name_and_place(asset.uri)[1]}"
    return Card(asset.uri, name, caption, "\n".join(title), icon(asset.uri, asset.type, size=32), classes=classes)


def _notes(graph: Graph) -> list[str]:
    return ["The lineage goes on past the limit of an answer, so this is only a part of it."] * graph.truncated


def lineage_scene(graph: Graph, view: View) -> Scene:
    graphs: list[Graph] = [view.lit, graph] if view.lit else [graph]
    assets = {asset.uri: asset for each in graphs for asset in each.assets}
    edges = {(edge.from_, edge.to, edge.type): edge for each in graphs for edge in each.edges}
    path = LitPath(view.lit) if view.lit else None

    def dimness(uri: str) -> int:
        return 2 * (not _matches(assets[uri], view)) + (path is not None and uri not in path.assets)

    folds = fold(edges.values(), view.focus, view.opened, dimness) if view.focus else []
    hidden = {uri: each.key for each in folds for uri in (*each.neighbours, *each.beyond)}
    cards = {uri: _card(assets[uri], view, path) for uri in sorted(assets) if uri not in hidden}
    for uri, card in cards.items():
        card.classes += ["dim"] * (uri != view.focus and dimness(uri) > 0)
    for each in folds:
        card = _fold_card(each, view)
        card.classes += ["dim"] * all(map(dimness, [*each.neighbours, *each.beyond]))
        cards[card.key] = card

    arrows: dict[tuple[object, ...], Arrow] = {}
    for key in sorted(edges):
        tail, head = (cards[hidden.get(uri, uri)] for uri in key[:2])
        if tail is not head or key[0] not in hidden:
            for arrow in _arrows(edges[key], tail, head, path):
                arrows.setdefault((tail.key, head.key, arrow.from_row, arrow.to_row, *arrow.classes), arrow)
    return Scene(list(cards.values()), list(arrows.values()), _notes(graph) or _notes(graphs[0]))


def _matches(asset: AssetView, view: View) -> bool:
    has_name = view.name.strip().casefold() in f"{asset.uri}\n{asset.display_name or ''}".casefold()
    return has_name and (not view.types or asset.type in view.types)


def _card(asset: AssetView, view: View, path: LitPath | None) -> Card:
    card, uri = asset_card(asset), asset.uri
    card.link = view.asset_link and view.asset_link(uri)
    card.classes += ["focus"] * (uri == view.focus)
    for direction in ("upstream", "downstream"):
        if (uri, direction) in view.more:
            card.more[direction] = view.expand_link and view.expand_link(uri, direction)
    if path and uri in path.assets:
        card.classes.append("lit" if path.assets[uri].certain else "possible")
        picked = path.start.column if uri == path.start.uri else None
        columns = sorted(path.assets[uri].path_columns, key=lambda column: column.name != picked)
        for column in columns[:MAX_ROWS]:
            link = view.column_link and view.column_link(uri, column.name)
            classes = ["picked"] * (column.name == picked) + ["unsure"] * (not column.certain)
            card.rows.append(Row(column.name, link, classes))
        if len(columns) > MAX_ROWS:
            card.rows.append(Row(f"and {len(columns) - MAX_ROWS:,} more", classes=["rest"]))
    return card


def _fold_card(folded: Fold, view: View) -> Card:
    name = f"{len(folded.neighbours):,} more {folded.side[1]}"
    caption = (
        f"and {len(folded.beyond):,} beyond them" if folded.beyond else "Show them" if view.open_link else "Folded"
    )
    link = view.open_link and view.open_link(*folded.side)
    return Card(folded.key, name, caption, f"{name} of {folded.side[0]}", icon("fold", size=32), link, ["fold"])


def _arrows(edge: EdgeEntry, tail: Card, head: Card, path: LitPath | None) -> Iterator[Arrow]:
    classes = ["trigger"] * (edge.type == "Trigger")
    if not path or edge.type == "Trigger" or (edge.from_, edge.to) not in path.strands:
        classes += ["dim"] * (path is not None or "dim" in tail.classes or "dim" in head.classes)
        yield Arrow(
            tail.key, head.key, f"{tail.name} {'triggers' if edge.type == 'Trigger' else '→'} {head.name}", classes
        )
        return
    for strand in path.strands[edge.from_, edge.to]:
        ends = [
            f"{card.name}.{column}" if column and card.rows else card.name
            for card, column in ((tail, strand.from_), (head, strand.to))
        ]
        title = "\n".join(filter(None, [" → ".join(ends), strand.transformation, MEANINGS.get(strand.kind)]))
        yield Arrow(tail.key, head.key, title, ["lit", strand.kind], _row(tail, strand.from_), _row(head, strand.to))


def _row(card: Card, column: str | None) -> int | None:
    if column is None or not card.rows:
        return None
    return next((index for index, row in enumerate(card.rows) if row.text == column), len(card.rows) - 1)
