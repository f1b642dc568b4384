"""What the rules of all formats share."""

from typing import NamedTuple

from headwater.model.lineage import enclosing
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Schema


class Finding(NamedTuple):
    kind: ChangeKind
    column: str | None
    """As the earlier version names it, if that has it: lineage knows it by that name."""
    message: str
    breaking: bool = False


def without_unseen(before: Schema, after: Schema) -> tuple[Schema, Schema]:
    """Leaves out what one version lists and the other may only have cut, which is neither dropped nor added."""
    return _seen_in(before, after), _seen_in(after, before)


def _seen_in(schema: Schema, other: Schema) -> Schema:
    cut = {column.name for column in other.columns if column.cut}
    if not cut:
        return schema
    listed = {column.name for column in other.columns}
    seen = [each for each in schema.columns if each.name in listed or cut.isdisjoint(enclosing(each.name))]
    return schema.model_copy(update={"columns": seen})
