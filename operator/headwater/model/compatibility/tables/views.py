"""Changes to views. The readers of a table notice nothing if a view that takes its place gives the same rows."""

from collections.abc import Collection, Iterator, Mapping

from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.expressions import expression_changes
from headwater.model.compatibility.tables.columns import from_to
from headwater.model.compatibility.tables.facts import STORED, TABLE, column_facts, table_facts
from headwater.model.compatibility.tables.renames import only_follows
from headwater.model.declaration import Asset, view_kind
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri


def definition_changes(before: Asset, after: Asset, renames: Collection[tuple[str, str]]) -> Iterator[Finding]:
    """`renames` are the old and new names of all tables and columns that were renamed at the same time."""
    found = list(expression_changes(before, after))
    if found and renames and before.definition and only_follows(before.definition, after.definition or "", renames):
        found = [finding for finding in found if finding.kind != "expression-changed"]
    yield from found
    was, now = table_facts(before.schema_), table_facts(after.schema_)
    if was and now and set(was.parents) != set(now.parents):
        old, new = (", ".join(parse_uri(uri).name for uri in side.parents) for side in (was, now))
        yield Finding("expression-changed", None, from_to("Inheritance", old, new))
    if before.sub_type != after.sub_type:
        message = from_to("Kind", before.sub_type, after.sub_type)
        origins = {(bool(view_kind(side.sub_type)), side.sub_type == "ForeignTable") for side in (before, after)}
        # Only in a database: a dbt model makes its rows by one query, however they are stored.
        if len(origins) > 1 and now:
            yield Finding("definition-changed", None, f"{message}, which may give other rows", unverified=True)
        else:
            yield Finding("definition-changed", None, message)
    elif before.definition != after.definition and not found:
        yield Finding("definition-changed", None, "Definition changed")


def seen_through(view: Asset, assets: Mapping[str, Asset], visited: Collection[str] = ()) -> tuple[str, Schema] | None:
    """The table whose rows a view gives unchanged, and the view's schema with that table's keys and constraints."""
    facts = table_facts(view.schema_)
    uri = facts.same_rows_as if facts and view.sub_type == "View" else None
    if not (uri and uri in assets and uri not in visited and facts and view.schema_):
        return None
    source = assets[uri]
    below = (uri, source.schema_) if source.sub_type in ("Table", "PartitionedTable") else None
    uri, table = below or seen_through(source, assets, {*visited, uri}) or (uri, None)
    if not (table and (stored := table_facts(table))):
        return None

    shown = {column_facts(column).shows: column.name for column in reversed(view.schema_.columns)}
    originals = {column.name: column for column in table.columns}

    def through(column: Column) -> Column:
        if not (original := originals.get(column_facts(column).shows or "")):
            return column
        shows = original.name if below else column_facts(original).shows
        stored = column_facts(original).model_copy(update={"shows": shows, "number": None}).compact_dict()
        return original.model_copy(update={"name": column.name, "type": column.type, "facts": {STORED: stored}})

    def renamed(key: list[str]) -> list[str]:
        return [shown[name] for name in key] if shown.keys() >= set(key) else []

    if view.security and view.security.invoker:  # Any other view reads as its owner, whom policies rarely bind.
        facts = facts.model_copy(update={"row_security": stored.row_security, "policies": stored.policies})
    return uri, Schema(
        complete=view.schema_.complete,
        columns=[through(column) for column in view.schema_.columns],
        primary_key=renamed(table.primary_key),
        unique_keys=list(filter(None, map(renamed, table.unique_keys))),
        foreign_keys=[
            key.model_copy(update={"columns": names}) for key in table.foreign_keys if (names := renamed(key.columns))
        ],
        checks=table.checks,
        facts={TABLE: facts.model_copy(update={"default_collation": stored.default_collation}).compact_dict()},
    )


def replacement_changes(table: Asset, source: str, view: Schema, *, is_new: bool) -> Iterator[Finding]:
    """A table is now a view that gives all rows of `source`. If that `is_new`, it is the table under another name."""
    name = parse_uri(source).name
    if is_new:
        yield Finding("definition-changed", None, f"Now a view that gives the same rows, from {name}")
    else:
        message = f"Now a view of {name}, which was another table, and so may have other rows"
        yield Finding("definition-changed", None, message, unverified=True)
    names = {column.name for column in table.schema_.columns} if table.schema_ else set()
    for column in (column for column in view.columns if column.name in names):
        if (shown := column_facts(column).shows) is None or (shown != column.name and shown in names):
            message = f"The view gives {shown or 'an expression'} in its place"
            yield Finding("expression-changed", column.name, message, unverified=True)
