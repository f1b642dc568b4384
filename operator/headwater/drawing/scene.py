"""A scene is the cards and arrows of a drawing, before they are laid out."""

from dataclasses import dataclass, field

from markupsafe import Markup

from headwater.model.lineage import Direction

CARD_WIDTH = 236
HEAD_HEIGHT = 56
SLIM_HEIGHT = 32
ROW_HEIGHT = 24

ARROW_HINTS = {"indirect": "Joins or filters", "possible": "Possible: the way is not known for certain"}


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

    def row_offset(self, row: int | None) -> float:
        """The distance from the card's top to the middle of a row, or of the head if `row` is None."""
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
