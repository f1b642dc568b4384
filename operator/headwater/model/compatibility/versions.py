"""Compares two versions of an asset, by its format's own rules or else by those for tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from headwater.model.base import abridged
from headwater.model.column_names import ignores_case
from headwater.model.column_types import type_change
from headwater.model.compatibility.avro import avro_changes
from headwater.model.compatibility.base import Finding, without_unseen
from headwater.model.compatibility.events import event_changes
from headwater.model.compatibility.json_schema.compare import json_schema_changes
from headwater.model.compatibility.json_schema.shape import SHAPES_FACT
from headwater.model.compatibility.protobuf import protobuf_changes
from headwater.model.declaration import SCHEMA_FORMAT, Asset
from headwater.model.responses.check import ChangeKind, SchemaChange
from headwater.model.schema import SITES, Column, Schema, is_expectation
from headwater.model.uri import Uri, full_name, parse_uri

_RULES: dict[str, Callable[[Schema, Schema], Iterable[Finding]]] = {
    "avro": avro_changes,
    "json-schema": json_schema_changes,
    "protobuf": protobuf_changes,
    "python": event_changes,
    "typescript": event_changes,
}
"""Each format's own rules. They take two schemas that are complete, or whose facts say what is missing."""

_BREAKING: frozenset[ChangeKind] = frozenset(
    {
        "asset-dropped",
        "column-dropped",
        "columns-unknown",
        "type-narrowed",
        "type-changed",
        "not-null-lifted",
        "primary-key-changed",
    }
)

_Found = tuple[ChangeKind, str | None, str]
"""The kind, the column and the message."""


def compare_all(before: Mapping[str, Asset], after: Mapping[str, Asset]) -> Iterator[SchemaChange]:
    """Compares two sets of assets. One that moved to another file keeps its old URI, by which lineage knows it."""
    moved = _moved_schemas(before.keys() - after.keys(), after.keys() - before.keys())
    for old, new in moved.items():
        yield SchemaChange(kind="asset-moved", asset=old, message=f"Moved to {new}")
    for uri in sorted((before.keys() | after.keys()) - set(moved.values())):
        yield from compare_versions(parse_uri(uri), before.get(uri), after.get(moved.get(uri, uri)))


def compare_versions(uri: Uri, before: Asset | None, after: Asset | None) -> list[SchemaChange]:
    """The one place that decides what breaks an asset's readers. The URI's scheme picks the rules."""
    found = _findings(_asset_changes(before, after))
    if before and after:
        old, new = before.schema_ or Schema(), after.schema_ or Schema()
        if is_expectation(old) and is_expectation(new):  # Each lists all that the program counts on.
            old, new = (schema.model_copy(update={"complete": True}) for schema in (old, new))
        are_known = all(side.complete or SHAPES_FACT in side.facts or SITES in side.facts for side in (old, new))
        formats = {str(asset.properties.get(SCHEMA_FORMAT, uri.scheme)) for asset in (before, after)}
        if len(formats) == 1 and (rules := _RULES.get(formats.pop())) and not is_expectation(new) and are_known:
            found += rules(old, new)
        else:
            found += _findings(_schema_changes(uri, *without_unseen(old, new)))
    return [SchemaChange(asset=str(uri), **finding._asdict()) for finding in found]


def _findings(found: Iterator[_Found]) -> list[Finding]:
    return [Finding(kind, column, message, kind in _BREAKING) for kind, column, message in found]


def _asset_changes(before: Asset | None, after: Asset | None) -> Iterator[_Found]:
    if before and after:
        if before.sub_type != after.sub_type:
            yield "definition-changed", None, _from_to("Kind", before.sub_type, after.sub_type)
        elif before.definition != after.definition:
            yield "definition-changed", None, "Definition changed"
        if before.description != after.description:
            yield "comment-changed", None, "Comment changed"
    elif before:
        yield "asset-dropped", None, f"{before.sub_type or 'Asset'} dropped{_last_sites(before)}"
    elif after:
        yield "asset-added", None, f"{after.sub_type or 'Asset'} added"


def _last_sites(asset: Asset) -> str:
    sites = asset.schema_.facts.get(SITES) if asset.schema_ else None
    return f"; it was sent at {abridged([str(site) for site in sites])}" if isinstance(sites, list) else ""


def _schema_changes(uri: Uri, before: Schema, after: Schema) -> Iterator[_Found]:
    old, new = ({_folded(column.name, uri): column for column in schema.columns} for schema in (before, after))
    for name, column in old.items():
        if name in new:
            yield from _column_changes(uri, column, new[name])
        elif after.complete:
            yield "column-dropped", column.name, "Column dropped"
    if not after.complete:
        if before.complete:  # As with a MySQL view whose table has lost a column.
            yield "columns-unknown", None, "Its columns can no longer be read"
        return
    if before.complete:
        for column in (column for name, column in new.items() if name not in old):
            yield "column-added", column.name, "Column added" + (f" as {column.type}" if column.type else "")
        if [name for name in old if name in new] != [name for name in new if name in old]:
            yield "order-changed", None, "Columns reordered"
        yield from _key_changes(uri, before, after)


def _column_changes(uri: Uri, before: Column, after: Column) -> Iterator[_Found]:
    name = before.name
    if before.type and after.type and (how := type_change(before.type, after.type, uri.scheme)):
        kinds: dict[str, ChangeKind] = {"widened": "type-widened", "narrowed": "type-narrowed"}
        yield kinds.get(how, "type-changed"), name, f"Type {how} from {before.type} to {after.type}"
    if (before.nullable, after.nullable) == (False, True):
        yield "not-null-lifted", name, "NOT NULL lifted"
    if (before.nullable, after.nullable) == (True, False):
        yield "not-null-added", name, "NOT NULL added"
    if (before.default, before.generated) != (after.default, after.generated):
        old, new = before.generated or before.default, after.generated or after.default
        yield "default-changed", name, _from_to("Default", old, new)
    if set(before.checks) != set(after.checks):
        # An array or a map says among its checks whether it holds nulls.
        is_lifted = any(check.endswith(": not null") and check not in after.checks for check in before.checks)
        message = _added_and_removed("Checks", before.checks, after.checks)
        yield "not-null-lifted" if is_lifted else "checks-changed", name, message
    if before.description != after.description:
        yield "comment-changed", name, "Comment changed"


def _key_changes(uri: Uri, before: Schema, after: Schema) -> Iterator[_Found]:
    old, new = ({_folded(name, uri) for name in schema.primary_key} for schema in (before, after))
    if old != new:
        message = _from_to("Primary key", _listed(before.primary_key), _listed(after.primary_key))
        yield "primary-key-changed" if old else "primary-key-added", None, message
    if set(_other_keys(before)) != set(_other_keys(after)):
        yield "keys-changed", None, _added_and_removed("Keys", _other_keys(before), _other_keys(after))
    if set(before.checks) != set(after.checks):
        yield "checks-changed", None, _added_and_removed("Checks", before.checks, after.checks)


def _other_keys(schema: Schema) -> list[str]:
    return [f"unique {_listed(key)}" for key in schema.unique_keys] + [
        f"{_listed(key.columns)} references {key.references} {_listed(key.referenced_columns)}".rstrip()
        for key in schema.foreign_keys
    ]


def _folded(exact: str, uri: Uri) -> str:
    """Where the engine ignores case, a column that changes only its case is the same column."""
    return exact.lower() if ignores_case(uri) else exact


def _listed(names: list[str]) -> str:
    return f"({', '.join(names)})" if names else ""


def _from_to(what: str, before: str | None, after: str | None) -> str:
    return f"{what} changed from {before or 'none'} to {after or 'none'}"


def _added_and_removed(what: str, before: list[str], after: list[str]) -> str:
    added = [f"added {item}" for item in after if item not in before]
    removed = [f"removed {item}" for item in before if item not in after]
    return f"{what} changed: {'; '.join(added + removed)}"


def _moved_schemas(dropped: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """The schemas that moved, as new URI by old: each name that leaves exactly one file and appears in exactly one."""
    old, new = _by_full_name(dropped), _by_full_name(added)
    return {old[name][0]: new[name][0] for name in old if len(old[name]) == len(new.get(name, ())) == 1}


def _by_full_name(uris: Iterable[str]) -> dict[tuple[str, str], list[str]]:
    found = defaultdict(list)
    for written in sorted(uris):
        uri = parse_uri(written)
        if name := full_name(uri):
            found[uri.scheme, name].append(written)
    return found
