"""Cards and arrows, before they have a place.

What a reader has chosen to see of a graph. All of it fits in a page's URL.

A column's lineage as the arrows between rows of cards.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from markupsafe import Markup

from headwater.model.lineage import Direction
from headwater.model.responses.lineage import ColumnLineage

CARD_WIDTH = 236
HEAD_HEIGHT = 56
SLIM_HEIGHT = 32
ROW_HEIGHT = 24

Side = tuple[str, Direction]
"""An asset's URI, and which of its neighbours are meant."""

MEANINGS = {"indirect": "Joins or filters", "possible": "Possible: some columns on the way are not known"}


@dataclass
class Row:
    text: str
    link: str | None = None
    classes: list[str] = field(default_factory=list)


@dataclass
class Card:
    key: str
    name: str
    caption: str
    """The second line. A card without one is slim."""
    title: str
    icon: Markup
    link: str | None = None
    classes: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    more: dict[Direction, str | None] = field(default_factory=dict)
    """The sides that have a "+", and where it leads."""

    @property
    def head_height(self) -> int:
        return HEAD_HEIGHT if self.caption else SLIM_HEIGHT

    @property
    def height(self) -> int:
        return self.head_height + (len(self.rows) * ROW_HEIGHT + 8 if self.rows else 0)

    def level(self, row: int | None) -> float:
        """How far below the card's top the middle of a row is, or that of its head."""
        return self.head_height / 2 if row is None else self.head_height + 4 + (row + 0.5) * ROW_HEIGHT


@dataclass
class Arrow:
    from_: str
    to: str
    title: str
    classes: list[str] = field(default_factory=list)
    from_row: int | None = None
    to_row: int | None = None


@dataclass
class Scene:
    cards: list[Card]
    arrows: list[Arrow]
    notes: list[str] = field(default_factory=list)
    """What the picture leaves out."""


@dataclass(frozen=True)
class View:
    focus: str | None = None
    """The normalised URI of the asset to mark. Fan-outs are folded on the way out from it."""

    lit: ColumnLineage | None = None
    """A column's lineage. Its columns become rows in their cards and the rest is dimmed.
    Its assets and edges are drawn even if the graph lacks them."""

    types: Collection[str] = ()
    name: str = ""
    """Assets of other types, or without this text in their name or URI, are dimmed and are the first to be folded.
    They are not removed, since paths lead through them."""

    more: Collection[Side] = ()
    """Where there are neighbours that the graph lacks. Each gets a "+" that leads to `expand_link`."""
    opened: Collection[Side] = ()
    """Fan-outs not to fold. A folded one leads to `open_link`, which should add its side to these."""

    asset_link: Callable[[str], str] | None = None
    """From a URI to where its card leads."""
    column_link: Callable[[str, str], str] | None = None
    """From a URI and a column to where that row leads."""
    expand_link: Callable[[str, Direction], str] | None = None
    open_link: Callable[[str, Direction], str] | None = None


@dataclass(frozen=True)
class Strand:
    """One way over an edge. An end without a column is the asset as a whole."""

    from_: str | None
    to: str | None
    kind: Literal["mapped", "indirect", "possible"]
    transformation: str | None = None


class LitPath:
    def __init__(self, lineage: ColumnLineage) -> None:
        self.start = lineage.start
        self.assets = {asset.uri: asset for asset in lineage.assets}
        self.strands: dict[tuple[str, str], list[Strand]] = defaultdict(list)
        for step in lineage.steps:
            tail, head = (step.near, step.far) if step.direction == "downstream" else (step.far, step.near)
            kind: Literal["mapped", "indirect"] = "mapped" if step.how == "flows" else "indirect"
            self.strands[tail.uri, head.uri].append(
                Strand(tail.column, head.column, kind if step.certain else "possible", "; ".join(step.transformations))
            )
        # The way out of a pipeline has no step of its own where a mapping past the pipeline answers for it.
        for edge in lineage.edges:
            self.strands.setdefault(
                (edge.from_, edge.to), [Strand(None, None, "mapped" if edge.certain else "possible")]
            )
