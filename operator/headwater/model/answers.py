"""What the catalog answers to writes and questions. These are also the API's JSON."""

from datetime import datetime
from typing import Literal

from headwater.model.declaration import Edge
from headwater.model.diff import Difference
from headwater.model.entries import AssetEntry, EdgeEntry
from headwater.model.record import Record
from headwater.model.statement import SubjectKind

Action = Literal["created", "updated", "deleted"]


class Change(Record):
    kind: SubjectKind
    subject: str
    """A URI or a workspace's name. For an edge, where it comes from."""
    target: str | None = None
    """For an edge, where it goes."""
    action: Action
    declarer: str
    differences: list[Difference]


class HistoryEntry(Change):
    id: int
    at: datetime
    file: str | None = None
    revision: str | None = None


class HistoryPage(Record):
    entries: list[HistoryEntry]
    next: int | None = None


class Neighbours(Record):
    upstream: list[str]
    downstream: list[str]


class AssetView(AssetEntry):
    source: str
    placeholder: bool
    """True when lineage names the asset but nobody has declared it."""


class AssetDetail(AssetView):
    lineage: Neighbours
    confirmed: dict[str, datetime]
    """When each run or registration last stated it."""


class AssetPage(Record):
    assets: list[AssetView]
    next: str | None = None


class Graph(Record):
    assets: list[AssetView]
    edges: list[EdgeEntry]
    """Patterns are expanded: every end is one of `assets`."""
    unmatched: list[Edge] = []
    """Links whose pattern matches no asset yet."""
    truncated: bool = False


class WorkspaceCounts(Record):
    sources: int
    assets: int
    links: int


class TokenInfo(Record):
    id: str
    name: str | None = None
    write: list[str] = []
    """The workspaces that it may write to. Every token may read."""
    created_at: datetime
