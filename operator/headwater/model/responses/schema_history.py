"""What `register s3 --history` reports. This is also its JSON."""

from datetime import date
from typing import Literal

from headwater.model.base import Record


class ColumnChange(Record):
    column: str
    kind: Literal["added", "removed", "retyped"]
    before: str | None = None
    after: str | None = None

    def __str__(self) -> str:
        types = " -> ".join(filter(None, [self.before, self.after]))
        return f"{self.kind} {self.column}" + (f": {types}" if types else "")


class SchemaStep(Record):
    uri: str
    from_: date | None
    """The day whose files stand for the first date. None if it had none yet."""
    to: date | None
    changes: list[ColumnChange]


class SchemaHistory(Record):
    from_: date
    to: date
    assets: list[SchemaStep]
    notes: list[str]
