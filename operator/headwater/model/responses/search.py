"""A search's filters and results."""

from typing import Literal

from headwater.model.base import Record
from headwater.model.declaration import AssetType
from headwater.model.responses.assets import AssetView

MAX_RANKED = 1000
"""How many matches are ranked and counted. The better kinds of match are taken first."""
MAX_TEXT = 2048
MAX_WORDS = 32

Facet = Literal["type", "technology", "workspace", "tag", "owner"]
SearchType = Literal[AssetType, "Placeholder"]
MatchedField = Literal["name", "tag", "term", "column", "description", "owner"]


class Filters(Record):
    type: SearchType | None = None
    technology: str | None = None
    """A URI's scheme."""
    workspace: str | None = None
    tag: str | None = None
    """Of the asset or of one of its columns."""
    owner: str | None = None
    under: str | None = None


class Hit(Record):
    asset: AssetView
    """Without its schema, definition and grants, which can be large."""
    name: str
    """Its display name, or the last part of its URI."""
    matched: list[MatchedField]
    columns: list[str]
    """Those that matched by name, tag or description."""


class FacetCount(Record):
    value: str
    count: int


class SearchPage(Record):
    hits: list[Hit]
    total: int
    facets: dict[Facet, list[FacetCount]]
    truncated: bool = False
    """More matched than were ranked, so `total` and the facets' counts are lower bounds."""
    next: int | None = None
    """The offset of the next page."""
