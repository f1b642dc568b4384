"""The scene of the lineage page: a graph, with a column's path highlighted and large fan-outs folded."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from headwater.drawing.icons import icon
from headwater.drawing.labels import name_and_location, short_name, type_label
from headwater.drawing.scene import ARROW_HINTS, Arrow, Card, Row, Scene
from headwater.model.declaration import Edge
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import Direction
from headwater.model.responses.assets import AssetView, Graph
from headwater.model.responses.lineage import ColumnLineage

DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")

_MAX_FAN_OUT = 10
_KEPT_VISIBLE = 7  # Of a fan-out that is folded.
_MAX_ROWS = 12
_TRUNCATED = "The lineage goes on past the limit of an answer, so this is only a part of it."

_ArrowKind = Literal["mapped", "indirect", "possible"]
Side = tuple[str, Direction]
"""An asset's URI, and which of its neighbours are meant."""


@dataclass(frozen=True)
class View:
    """What the reader chose to see. All of it fits in a page's URL."""

    focus: str | None = None
    """The normalised URI of the asset to mark. Fan-outs are folded on the way out from it."""

    column_path: ColumnLineage | None = None
    """A column's lineage. Its columns become rows in their cards and the rest is dimmed.
    Its assets and edges are drawn even if the graph lacks them."""

    types: Collection[str] = ()
    name: str = ""
    """Assets of other types, or without this text in their name or URI, are dimmed and are the first to be folded.
    They are not removed, since paths lead through them."""

    expandable: Collection[Side] = ()
    """Where there are neighbours that the graph lacks. Each gets a "+" that leads to `expand_link`."""
    opened: Collection[Side] = ()
    """Fan-outs not to fold. A folded one leads to `open_link`, which should add its side to these."""

    asset_link: Callable[[str], str] | None = None
    """From a URI to where its card leads."""
    column_link: Callable[[str, str], str] | None = None
    """From a URI and a column to where that row leads."""
    expand_link: Callable[[str, Direction], str] | None = None
    open_link: Callable[[str, Direction], str] | None = None


def lineage_scene(graph: Graph, view: View) -> Scene:
    graphs: list[Graph] = [view.column_path, graph] if view.column_path else [graph]
    assets = {asset.uri: asset for part in graphs for asset in part.assets}
    edges = {(edge.from_, edge.to, edge.type): edge for part in graphs for edge in part.edges}
    path = _ColumnPath(view.column_path) if view.column_path else None

    def dimness(uri: str) -> int:
        """0 is fully visible. Failing the filters counts for more than being off the column's path."""
        return 2 * (not _matches(assets[uri], view)) + (path is not None and uri not in path.assets)

    folds = _find_folds(edges.values(), view.focus, view.opened, dimness) if view.focus else []
    hidden = {uri: fold.key for fold in folds for uri in (*fold.neighbours, *fold.beyond)}
    cards = {uri: _card(assets[uri], view, path) for uri in sorted(assets) if uri not in hidden}
    for uri, card in cards.items():
        if uri != view.focus and dimness(uri):
            card.classes.append("dim")
    for fold in folds:
        card = _fold_card(fold, view)
        if all(map(dimness, [*fold.neighbours, *fold.beyond])):
            card.classes.append("dim")
        cards[card.key] = card

    arrows: dict[tuple[object, ...], Arrow] = {}
    for key in sorted(edges):
        tail, head = (cards[hidden.get(uri, uri)] for uri in key[:2])
        if tail is not head or key[0] not in hidden:
            for arrow in _arrows(edges[key], tail, head, path):
                arrows.setdefault((tail.key, head.key, arrow.from_row, arrow.to_row, *arrow.classes), arrow)
    notes = [_TRUNCATED] if any(part.truncated for part in graphs) else []
    return Scene(list(cards.values()), list(arrows.values()), notes)


def asset_card(asset: AssetView) -> Card:
    name, kind = short_name(asset), type_label(asset)
    title = [f"{name} ({kind})", asset.uri]
    classes = []
    if asset.placeholder:
        classes.append("placeholder")
        title.append("Lineage names it, but nobody has declared it.")
    if asset.deprecated is not None:
        classes.append("deprecated")
        title.append(f"Deprecated: {asset.deprecated}")
    caption = f"{kind} · {name_and_location(asset.uri)[1]}"
    return Card(asset.uri, name, caption, "\n".join(title), icon(asset.uri, asset.type, size=32), classes=classes)


@dataclass(frozen=True)
class _PathArrow:
    """One arrow of a column's path. An end without a column is the asset as a whole."""

    from_: str | None
    to: str | None
    kind: _ArrowKind
    transformation: str | None = None


class _ColumnPath:
    """A column's lineage, as the arrows between rows of cards."""

    def __init__(self, lineage: ColumnLineage) -> None:
        self.start = lineage.start
        self.assets = {asset.uri: asset for asset in lineage.assets}
        self.arrows: dict[tuple[str, str], list[_PathArrow]] = defaultdict(list)
        for step in lineage.steps:
            tail, head = (step.near, step.far) if step.direction == "downstream" else (step.far, step.near)
            kind: _ArrowKind = "possible" if not step.certain else "mapped" if step.how == "flows" else "indirect"
            arrow = _PathArrow(tail.column, head.column, kind, "; ".join(step.transformations))
            self.arrows[tail.uri, head.uri].append(arrow)
        # The way out of a pipeline has no step of its own where a mapping past the pipeline answers for it.
        for edge in lineage.edges:
            arrow = _PathArrow(None, None, "mapped" if edge.certain else "possible")
            self.arrows.setdefault((edge.from_, edge.to), [arrow])


@dataclass
class _Fold:
    """The assets of a large fan-out that are hidden behind one card."""

    side: Side
    neighbours: list[str]
    beyond: list[str] = field(default_factory=list)
    """What is connected to the focus only through folded assets."""

    @property
    def key(self) -> str:
        """The card's key, which cannot be mistaken for a URI."""
        return f"{self.side[1]} of {self.side[0]}"


def _find_folds(edges: Iterable[Edge], focus: str, opened: Collection[Side], rank: Callable[[str], int]) -> list[_Fold]:
    """Walks out from the focus. In each large fan-out, the assets of the lowest `rank` stay visible."""
    around: dict[Side, set[str]] = defaultdict(set)
    for edge in edges:
        around[edge.from_, "downstream"].add(edge.to)
        around[edge.to, "upstream"].add(edge.from_)

    seen, queue, folds = {focus}, deque([focus]), []
    while queue:
        uri = queue.popleft()
        for direction in DIRECTIONS:
            new = sorted(around[uri, direction] - seen, key=lambda neighbour: (rank(neighbour), neighbour))
            seen.update(new)
            if len(new) > _MAX_FAN_OUT and (uri, direction) not in opened:
                folds.append(_Fold((uri, direction), new[_KEPT_VISIBLE:]))
                del new[_KEPT_VISIBLE:]
            queue += new

    for fold in folds:
        queue += fold.neighbours
        while queue:
            uri = queue.popleft()
            new = sorted((around[uri, "upstream"] | around[uri, "downstream"]) - seen)
            seen.update(new)
            fold.beyond += new
            queue += new
    return folds


def _matches(asset: AssetView, view: View) -> bool:
    has_name = view.name.strip().casefold() in f"{asset.uri}\n{asset.display_name or ''}".casefold()
    return has_name and (not view.types or asset.type in view.types)


def _card(asset: AssetView, view: View, path: _ColumnPath | None) -> Card:
    card, uri = asset_card(asset), asset.uri
    card.link = view.asset_link and view.asset_link(uri)
    card.classes += ["focus"] * (uri == view.focus)
    for direction in DIRECTIONS:
        if (uri, direction) in view.expandable:
            card.more[direction] = view.expand_link and view.expand_link(uri, direction)
    if path and uri in path.assets:
        card.classes.append("lit" if path.assets[uri].certain else "possible")
        picked = path.start.column if uri == path.start.uri else None
        columns = sorted(path.assets[uri].path_columns, key=lambda column: column.name != picked)
        for column in columns[:_MAX_ROWS]:
            link = view.column_link and view.column_link(uri, column.name)
            classes = ["picked"] * (column.name == picked) + ["unsure"] * (not column.certain)
            card.rows.append(Row(column.name, link, classes))
        if len(columns) > _MAX_ROWS:
            card.rows.append(Row(f"and {len(columns) - _MAX_ROWS:,} more", classes=["rest"]))
    return card


def _fold_card(fold: _Fold, view: View) -> Card:
    name = f"{len(fold.neighbours):,} more {fold.side[1]}"
    caption = f"and {len(fold.beyond):,} beyond them" if fold.beyond else "Show them" if view.open_link else "Folded"
    link = view.open_link and view.open_link(*fold.side)
    return Card(fold.key, name, caption, f"{name} of {fold.side[0]}", icon("fold", size=32), link, ["fold"])


def _arrows(edge: EdgeEntry, tail: Card, head: Card, path: _ColumnPath | None) -> Iterator[Arrow]:
    classes = ["trigger"] * (edge.type == "Trigger")
    if not path or edge.type == "Trigger" or (edge.from_, edge.to) not in path.arrows:
        classes += ["dim"] * (path is not None or "dim" in tail.classes or "dim" in head.classes)
        classes += ["possible"] * edge.possible
        verb = "triggers" if edge.type == "Trigger" else "→"
        yield Arrow(tail.key, head.key, f"{tail.name} {verb} {head.name}" + " (possible)" * edge.possible, classes)
        return
    for step in path.arrows[edge.from_, edge.to]:
        ends = [
            f"{card.name}.{column}" if column and card.rows else card.name
            for card, column in ((tail, step.from_), (head, step.to))
        ]
        title = "\n".join(filter(None, [" → ".join(ends), step.transformation, ARROW_HINTS.get(step.kind)]))
        yield Arrow(tail.key, head.key, title, ["lit", step.kind], _row(tail, step.from_), _row(head, step.to))


def _row(card: Card, column: str | None) -> int | None:
    if column is None or not card.rows:
        return None
    return next((index for index, row in enumerate(card.rows) if row.text == column), len(card.rows) - 1)
