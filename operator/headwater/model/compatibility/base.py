"""What the rules of all formats share."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from headwater.model.column_names import enclosing
from headwater.model.declaration import RoleSet
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Schema


class Finding(NamedTuple):
    kind: ChangeKind
    column: str | None
    """As the earlier version names it, if that has it: lineage knows it by that name."""
    message: str
    breaking: bool = False
    unverified: bool = False
    renamed_to: str | None = None
    principals: Sequence[str] = ()


class Setting(NamedTuple):
    """What is known of one side of a comparison, beside its assets."""

    role_sets: Sequence[RoleSet] = ()
    scanned: Collection[str] = ()
    """The assets that were read from a running system."""


def default_and_comment_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    later = {column.name: column for column in after.columns}
    for was in before.columns:
        now = later.get(was.name, was)
        if was.default != now.default:
            message = f"Default changed from {was.default or 'none'} to {now.default or 'none'}"
            yield Finding("default-changed", was.name, message)
        if was.description != now.description:
            yield Finding("comment-changed", was.name, "Comment changed")


def without_unseen(before: Schema, after: Schema) -> tuple[Schema, Schema]:
    """Leaves out what one version lists and the other may only have cut, which is neither dropped nor added."""
    return _seen_in(before, after), _seen_in(after, before)


def _seen_in(schema: Schema, other: Schema) -> Schema:
    cut = {column.name for column in other.columns if column.cut}
    if not cut:
        return schema
    listed = {column.name for column in other.columns}
    seen = [column for column in schema.columns if column.name in listed or cut.isdisjoint(enclosing(column.name))]
    return schema.model_copy(update={"columns": seen})
