"""Entries: what the catalog holds for a subject once all statements about it are merged."""

from typing import Literal

from pydantic import JsonValue

from headwater.model.base import Record
from headwater.model.declaration import Asset, Edge, RoleSet, Source, Workspace
from headwater.model.declarer import Origin
from headwater.model.grants import GrantSource, StatedGrant

Standing = Literal["active", "orphaned", "replica", "conflict"]

CODE_OWNERS = "codeOwners"
"""The property for those whom CODEOWNERS names. Unlike `owners`, they take nobody's place."""


class Contribution(Record):
    """One declarer's part in an entry. Those that stand as `replica` or `conflict` add nothing to it."""

    name: str
    workspace: str
    origin: Origin
    standing: Standing
    guest_of: str | None = None
    """The Source that does not allow its workspace to claim or scan this. A guest only fills gaps."""


class Drift(Record):
    """`declarer` states something other than what the catalog shows."""

    declarer: str
    field: str
    column: str | None = None
    stated: JsonValue = None
    shown: JsonValue = None
    message: str | None = None
    """For a name that leads nowhere: what is known of it. `shown` then is the name that was probably meant."""

    def __str__(self) -> str:
        """Takes no side: either of the two may be the one that is out of date."""
        if self.message:
            return f"{self.declarer} {self.message}"
        if self.field == "schemaFrom" and self.shown is None:
            return f"{self.declarer} takes its schema from {self.stated}, which has none of its own in the catalog"
        if self.field == "exists" and self.stated:
            return f"{self.declarer} has a column {self.column}, which the complete schema lacks"
        if self.field == "exists":
            return f"{self.declarer} has no column {self.column}"
        if self.field in ("uniqueKeys", "foreignKeys"):
            return f"{self.declarer} has {value_text(self.stated)} in {self.field}, which the complete schema lacks"
        place = f"{self.field} of column {self.column}" if self.column else self.field
        return f"{self.declarer} says {place} is {value_text(self.stated)}; the catalog shows {value_text(self.shown)}"


class Provenance(Record):
    workspace: str | None = None
    """The home."""
    claimant: str | None = None
    declarers: list[Contribution] = []
    drift: list[Drift] = []


class WorkspaceEntry(Provenance, Workspace):
    pass


class SourceEntry(Provenance, Source):
    @property
    def is_refused(self) -> bool:
        """Whether only guests declare it. It then is no source at all, and is not stored."""
        return self.claimant is None


class AssetEntry(Provenance, Asset):
    grants: list[StatedGrant] | None = None  # type: ignore[assignment]
    grants_from: list[Origin] = []
    """Where a whole list of grants comes from. Without any, there may be more than `grants` has."""
    foreign_owners: bool = False
    """The home did not name the owners, so they do not replace those of its source or home."""
    may_be_view: bool = False
    """`sub_type` names no view, but some declarer says that it is one."""
    foreign_security: bool = False
    """Only another workspace's scan stated `security`, so it hides nobody."""

    @property
    def is_placeholder(self) -> bool:
        """Whether only lineage or an annotation names it, neither of which shows that it exists."""
        return self.workspace is None and all(declarer.origin == "declared" for declarer in self.declarers)


class EdgeEntry(Edge):
    declarers: list[Contribution] = []
    unmapped_by: list[str] = []
    """The workspaces that state the edge without columns, where others map them."""
    mapped_by_hand: bool = False
    """An extractor or a job states the edge too, but only manifests or syncs map its columns."""


class StatedRoles(GrantSource, RoleSet):
    pass


class RolesEntry(Provenance):
    """Nobody holds it: each declarer's account stands beside the others."""

    stated: list[StatedRoles]


Entry = WorkspaceEntry | SourceEntry | AssetEntry | EdgeEntry | RolesEntry


def value_text(value: JsonValue) -> str:
    """A JSON value as messages show it."""
    if isinstance(value, list):
        return f"({', '.join(map(value_text, value))})"
    if isinstance(value, bool):
        return "true" if value else "false"
    return "unset" if value is None else str(value)
