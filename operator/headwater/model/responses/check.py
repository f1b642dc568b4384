"""The check report: the changes that a check finds, and what they hit."""

from typing import Literal

from headwater.model.base import Record, counted
from headwater.model.databases import FailOn
from headwater.model.declaration import AssetType

ChangeKind = Literal[
    "asset-dropped",
    "column-dropped",
    "columns-unknown",
    "type-narrowed",
    "type-changed",
    "not-null-lifted",
    "primary-key-changed",
    "statement-broken",
    "expectation-unmet",
    "reference-broken",
    "capture-broken",
    "grant-revoked",
    "asset-moved",
    "column-renamed",
    "number-changed",
    "number-reused",
    "reserved-lifted",
    "oneof-changed",
    "required-added",
    "required-lifted",
    "checks-tightened",
    "values-removed",
    "values-added",
    "type-unknown",
    "not-compared",
    "collation-changed",
    "policy-changed",
    "expression-changed",
    "routine-changed",
    "grant-added",
    "asset-added",
    "column-added",
    "type-widened",
    "not-null-added",
    "primary-key-added",
    "keys-changed",
    "checks-changed",
    "default-changed",
    "comment-changed",
    "definition-changed",
    "order-changed",
]
How = Literal["flows", "joins-or-filters", "names", "triggers"]


class Hit(Record):
    """Something downstream of a column or an asset."""

    uri: str
    column: str | None = None
    """Without it, the whole asset."""
    type: AssetType = "Dataset"
    owners: list[str] = []
    certain: bool = True
    """False where the way to it leads over lineage whose columns are not known."""
    how: How = "flows"
    carries: bool = False
    """It only passes the column on, as a connector or its topic does, and works without it."""


class SchemaChange(Record):
    id: str = ""
    """What `--allow` takes."""
    kind: ChangeKind
    asset: str
    column: str | None = None
    message: str
    renamed_to: str | None = None
    """The new name of the column, or the new URI of the asset, if this looks like a rename."""
    principals: list[str] = []
    """Who gains or loses a grant."""
    breaking: bool = False
    unverified: bool = False
    """Nothing shows whether it breaks something or not."""
    allowed: bool = False
    consumed: bool = False
    """It hits something that the same declaration neither drops nor keeps correct, or it contradicts a DataAsset."""
    declarer: str | None = None
    """The DataAsset whose statement no longer holds."""
    hits: list[Hit] = []
    truncated: bool = False
    """There are more hits than these."""
    owners: list[str] = []
    """Whom to tell: the owners of the hits, and of that DataAsset."""

    @property
    def place(self) -> str:
        """The asset's short name, with the column."""
        return self.id.removeprefix(f"{self.kind}:")

    def fails(self, fail_on: FailOn) -> bool:
        counts = {"breaking": True, "consumed": self.consumed, "never": False}[fail_on]
        return self.breaking and counts and not self.allowed


class CheckReport(Record):
    passed: bool
    summary: str
    """The verdict, in one line."""
    fail_on: FailOn = "breaking"
    baseline: list[str] = []
    """The declarers whose statements were compared."""
    changes: list[SchemaChange] = []
    """Breaking ones first."""
    notes: list[str] = []


def summarise(changes: list[SchemaChange], fail_on: FailOn) -> str:
    """The verdict, in one line.

    >>> summarise([SchemaChange(kind="asset-dropped", asset="x:y", message="", breaking=True)], "consumed")
    'Passed: 1 breaking change (1 with no known consumer).'
    """
    breaking = [change for change in changes if change.breaking]
    unaccepted = [change for change in breaking if not change.allowed]
    tolerated = [change for change in unaccepted if not change.fails(fail_on)]
    excuses = {
        "allowed": len(breaking) - len(unaccepted),
        "with no known consumer" if fail_on == "consumed" else "only reported": len(tolerated),
    }
    excused = ", ".join(f"{count} {excuse}" for excuse, count in excuses.items() if count)
    parts = [counted(len(breaking), "breaking change") + (f" ({excused})" if excused else "")] if breaking else []
    if harmless := len(changes) - len(breaking):
        parts.append(counted(harmless, "harmless change"))
    verdict = "Failed" if len(tolerated) < len(unaccepted) else "Passed"
    return f"{verdict}: {', '.join(parts) or 'no changes'}."
