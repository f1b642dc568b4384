"""Compares the columns, keys and checks of two versions of a table."""

from collections.abc import Iterator, Mapping

from headwater.model.base import abridged
from headwater.model.column_names import ignores_case
from headwater.model.compatibility.base import Finding, without_unseen
from headwater.model.compatibility.tables.facts import column_facts, table_facts
from headwater.model.compatibility.tables.renames import column_numbers, renamed_columns
from headwater.model.compatibility.tables.types import TypeRules, collation_changes
from headwater.model.schema import Column, Schema
from headwater.model.uri import Uri


def schema_changes(uri: Uri, before: Schema, after: Schema, scanned: tuple[bool, bool]) -> Iterator[Finding]:
    """`scanned` says of each version whether it is a running database's."""
    yield from _newly_cut(before, after)
    before, after = without_unseen(before, after)
    old, new = ({_folded(column.name, uri): column for column in schema.columns} for schema in (before, after))
    are_complete = before.complete and after.complete
    renamed = renamed_columns(before, after, old, new) if are_complete else {}
    was, now = table_facts(before), table_facts(after)
    types = TypeRules(uri.scheme, was, now)
    defaults = (was.default_collation, now.default_collation) if was and now and not all(scanned) else None

    for name, column in old.items():
        if name in new:
            found = list(_column_changes(column, new[name], types))
            yield from found
            if was and now and _both_collate(column, new[name], found):
                yield from collation_changes(column, new[name], defaults)
        elif name in renamed:
            successor = new[renamed[name]]
            retyped = column.type and successor.type and column.type != successor.type
            message = f"Renamed to {successor.name}" + (f", and its type is now {successor.type}" if retyped else "")
            yield Finding("column-dropped", column.name, message, breaking=True, renamed_to=successor.name)
        elif after.complete:
            yield Finding("column-dropped", column.name, "Column dropped", breaking=True)
        elif not before.complete:
            message = "No longer listed, in a schema that is not complete, so it may be gone"
            yield Finding("column-dropped", column.name, message, unverified=True)

    if before.complete and not after.complete:  # As with a MySQL view whose table has lost a column.
        yield Finding("columns-unknown", None, "Its columns can no longer be read", breaking=True)
    if are_complete:
        for column in (new[name] for name in new if name not in old and name not in renamed.values()):
            yield Finding("column-added", column.name, "Column added" + (f" as {column.type}" if column.type else ""))
        if [name for name in old if name in new] != [name for name in new if name in old]:
            yield Finding("order-changed", None, "Columns reordered")
        yield from _key_changes(uri, before, after, {old[name].name: new[to].name for name, to in renamed.items()})
        yield from () if any(scanned) else _made_anew(before, after)


def from_to(what: str, before: str | None, after: str | None) -> str:
    return f"{what} changed from {before or 'none'} to {after or 'none'}"


def _newly_cut(before: Schema, after: Schema) -> Iterator[Finding]:
    """The fields that were listed and are now cut off may or may not be there."""
    seen = {column.name for column in without_unseen(before, after)[0].columns}
    if unseen := [column.name for column in before.columns if column.name not in seen]:
        yield Finding("not-compared", None, f"No longer read as deep as {abridged(unseen)}", unverified=True)


def _column_changes(before: Column, after: Column, types: TypeRules) -> Iterator[Finding]:
    name = before.name
    if before.type and after.type:
        yield from types.changes(name, before.type, after.type)
    elif before.type:
        yield Finding("type-unknown", name, f"Its type was {before.type}, and is not known now", unverified=True)
    match types.nullable(before, after):
        case False, True:
            yield Finding("not-null-lifted", name, "NOT NULL lifted", breaking=True)
        case False, None:
            yield Finding("not-null-lifted", name, "No longer known to be NOT NULL", unverified=True)
        case True, False:
            yield Finding("not-null-added", name, "NOT NULL added")
    if (before.default, before.generated) != (after.default, after.generated):
        old, new = before.generated or before.default, after.generated or after.default
        if any((column.generated or "").startswith("always as (") for column in (before, after)):
            yield Finding("expression-changed", name, from_to("Expression", old, new))
        else:
            yield Finding("default-changed", name, from_to("Default", old, new))
    if set(before.checks) != set(after.checks):
        # An array or a map says among its checks whether it holds nulls.
        is_lifted = any(check.endswith(": not null") and check not in after.checks for check in before.checks)
        message = _added_and_removed("Checks", before.checks, after.checks)
        yield Finding("not-null-lifted" if is_lifted else "checks-changed", name, message, is_lifted)
    if before.description != after.description:
        yield Finding("comment-changed", name, "Comment changed")


def _both_collate(before: Column, after: Column, found: list[Finding]) -> bool:
    """A number that becomes a text gains a collation, which is not worth a second line."""
    has_both = column_facts(before).collation and column_facts(after).collation
    return bool(has_both) or all(finding.kind != "type-changed" for finding in found)


def _made_anew(before: Schema, after: Schema) -> Iterator[Finding]:
    """A name that now stands for another column. Whether a migration gave that the same values is not known."""
    was, now = column_numbers(before), column_numbers(after)
    names = {number: name for name, number in now.items()}
    last = max(was.values(), default=0)
    for name in (name for name in was if now.get(name, was[name]) != was[name]):
        heir, is_new = names.get(was[name]), now[name] > last
        if heir is None and is_new:
            message = "Dropped and added again, so it has only what a migration put in"
        elif heir and heir not in was and name in heir and is_new:
            message = f"A new column of the same name; the old one is now {heir}"
        elif heir in was and was[heir] == now[name]:
            message = f"It has swapped its name or its place with {heir}"
        else:
            continue
        yield Finding("expression-changed", name, message, unverified=True)


def _key_changes(uri: Uri, before: Schema, after: Schema, renamed: Mapping[str, str]) -> Iterator[Finding]:
    key = [renamed.get(name, name) for name in before.primary_key]
    old, new = ({_folded(name, uri) for name in names} for names in (key, after.primary_key))
    kept = old & {_folded(column.name, uri) for column in after.columns}
    # A key that went with a column is no second change, unless a database enforced it on others that stay.
    if old != new and (kept == old or (kept and table_facts(after))):
        message = from_to("Primary key", _listed(before.primary_key), _listed(after.primary_key))
        yield Finding("primary-key-changed" if old else "primary-key-added", None, message, breaking=bool(old))
    if set(earlier := _other_keys(before, renamed)) != set(later := _other_keys(after, {})):
        yield Finding("keys-changed", None, _added_and_removed("Keys", earlier, later))
    if set(before.checks) != set(after.checks):
        yield Finding("checks-changed", None, _added_and_removed("Checks", before.checks, after.checks))


def _other_keys(schema: Schema, renamed: Mapping[str, str]) -> list[str]:
    def listed(names: list[str]) -> str:
        return _listed([renamed.get(name, name) for name in names])

    return [f"unique {listed(key)}" for key in schema.unique_keys] + [
        f"{listed(key.columns)} references {key.references} {_listed(key.referenced_columns)}".rstrip()
        for key in schema.foreign_keys
    ]


def _folded(exact: str, uri: Uri) -> str:
    """Where the engine ignores case, a column that changes only its case is the same column."""
    return exact.lower() if ignores_case(uri) else exact


def _listed(names: list[str]) -> str:
    return f"({', '.join(names)})" if names else ""


def _added_and_removed(what: str, before: list[str], after: list[str]) -> str:
    added = [f"added {item}" for item in after if item not in before]
    removed = [f"removed {item}" for item in before if item not in after]
    return f"{what} changed: {'; '.join(added + removed)}"
