"""Scans OpenSearch: an asset for each index, alias and data stream, with its mapping as the schema."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter

from headwater.extractors.opensearch.security import read_security
from headwater.extractors.opensearch.spec import OpenSearchOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.http import HttpClient, RefusalError, ResponseModel
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.nested_fields import VALUES, Field, Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.base import abridged
from headwater.model.declaration import Asset, ColumnMapping, Declaration, Edge
from headwater.model.redaction.field_names import is_a_common_name, is_a_value
from headwater.model.scans import SchemaLookup, Unseen
from headwater.model.schema import Column, Schema

_Mapping = dict[str, Any]


class _Index(ResponseModel):
    """An index or a data stream."""

    name: str
    aliases: list[str] = []
    attributes: list[str] = []
    backing_indices: list[str] = []
    timestamp_field: str | None = None


class _Resolved(ResponseModel):
    indices: list[_Index]
    data_streams: list[_Index] = []


class _MappingResponse(ResponseModel):
    mappings: dict[str, Any] = {}


def prepare(options: OpenSearchOptions) -> Plan:
    cluster, names = system_uri(options.uri, "opensearch"), NameFilter(options.include, options.exclude)

    def run(context: Context) -> Extraction:
        with HttpClient.for_system("OpenSearch", options.uri, options.url, options) as client:
            return _scan(cluster, client, names, context.lookup)

    return Plan(cluster, run, scope=lambda earlier: names.datasets_in(earlier, cluster, "."))


def _scan(uri: str, client: HttpClient, name_filter: NameFilter, lookup: SchemaLookup) -> Extraction:
    def is_included(name: str) -> bool:
        return name_filter(name, by_default=not name.startswith("."))

    # Asking only for what is included lets a user scan who has rights to no more than that.
    patterns = ",".join(pattern.replace("?", "*") for pattern in name_filter.include) or "*"
    states = {"expand_wildcards": "open,closed"}
    resolved = _Resolved.model_validate(client.get("/_resolve/index/{}", patterns, **states))
    answer = client.get("/{}/_mapping", patterns, ignore_unavailable="true", **states)
    mapped = TypeAdapter(dict[str, _MappingResponse]).validate_python(answer)
    security = read_security(client)

    def dataset(name: str, kind: str, indices: list[str], aliases: Sequence[str] = (), **properties: object) -> Asset:
        found = [mapped[index].mappings for index in indices if index in mapped]
        schema = _schema_of(found)
        grants = security and security.grants_on([name, *aliases], schema)
        fields = {"properties": properties, "schema_": schema if found else None, "grants": grants}
        return Asset(uri=f"{uri}/{name}", type="Dataset", sub_type=kind).model_copy(update=fields)

    backing = {index for stream in resolved.data_streams for index in stream.backing_indices}
    indices, by_alias = {}, defaultdict(list)
    for index in resolved.indices:
        if is_included(index.name) and index.name not in backing:
            closed = {"closed": True} if "closed" in index.attributes else {}
            indices[index.name] = dataset(index.name, "Index", [index.name], index.aliases, **closed)
            for alias in index.aliases:
                by_alias[alias].append(index.name)
    assets = list(indices.values())
    assets += (
        dataset(stream.name, "Data stream", stream.backing_indices, timestampField=stream.timestamp_field)
        for stream in resolved.data_streams
        if is_included(stream.name)
    )
    edges: list[Edge] = []
    for alias, names in sorted(by_alias.items()):
        if NameFilter(exclude=name_filter.exclude)(alias):
            assets.append(dataset(alias, "Alias", names))
            edges += (_alias_edge(indices[name], assets[-1]) for name in names)

    missing = {known.removeprefix(f"{uri}/") for known in lookup(uri).keys() - {uri, *(asset.uri for asset in assets)}}
    hidden = sorted(name for name in missing if is_included(name) and _is_hidden(client, name))
    notes = [f"The user may not see {abridged(hidden)}; what was known stays."] if hidden else []
    unseen = [Unseen(uri=f"{uri}/{name}") for name in hidden]
    unseen += (Unseen(uri=asset.uri, part="schema") for asset in assets if asset.schema_ is None)
    if security is None:
        notes.append("Roles were not read: there is no security plugin, or the user may not use its API.")
        unseen.append(Unseen(uri=uri, part="grants", below=True))
    roles = [security.roles(uri)] if security else []
    return Extraction(Declaration(assets=assets, edges=edges, role_sets=roles), notes, unseen=unseen)


def _schema_of(mappings: Sequence[_Mapping]) -> Schema:
    """The schema of the indices behind one name, which may give a field several types."""
    # With `dynamic: false`, documents keep fields that the mapping does not list.
    is_complete = all(str(one.get("dynamic")).lower() != "false" and one.get("enabled", True) for one in mappings)
    data_keys: list[str] = []
    columns = flatten(Nested(partial(_fields, mappings, data_keys, is_top=True)))
    return Schema(complete=is_complete and not data_keys, columns=columns)


def _fields(parents: Sequence[_Mapping], left_out: list[str], *, is_top: bool = False) -> Iterator[Field]:
    """Dynamic mapping makes a field of each key of a map. Those that are data are appended to `left_out`."""
    by_name = _by_name(parents)
    data_keys = _data_keys(by_name, is_top=is_top)
    left_out += data_keys
    for name, versions in by_name.items():
        if name in data_keys:
            continue
        types = sorted({version.get("type", "object") for version in versions})
        path = next((version["path"] for version in versions if version.get("type") == "alias"), None)
        column = Column(name=name, type=" | ".join(types), generated=path and f"as an alias of {path}")
        inner = _by_name(versions)
        # What lies inside an address is the rest of that address.
        values = [value for key in inner if "@" not in key and is_a_value(key) for value in inner[key]]
        records = [Nested(partial(_fields, versions, left_out)), Nested(partial(_fields, values, []), step=VALUES)]
        yield Field(column, records)


def _by_name(parents: Sequence[_Mapping]) -> dict[str, list[_Mapping]]:
    by_name = defaultdict(list)
    for parent in parents:
        for name, mapping in parent.get("properties", {}).items():
            by_name[name].append(mapping)
    return by_name


def _data_keys(by_name: dict[str, list[_Mapping]], *, is_top: bool) -> set[str]:
    """Dots split a key, so ann.lee@example.com is three fields, one inside the other."""
    found = {name for name in by_name if "@" in name[1:] or is_a_value(name)}
    for name, versions in by_name.items() if found or not is_top else ():
        inner = _by_name(versions)
        if inner and all("@" in key[1:] for key in inner) and not is_a_common_name(name):
            found.add(name)
    return found


def _alias_edge(index: Asset, alias: Asset) -> Edge:
    names = [column.name for column in index.schema_.columns] if index.schema_ else []
    return Edge(from_=index.uri, to=alias.uri, columns=[ColumnMapping(from_=name, to=name) for name in names])


def _is_hidden(client: HttpClient, name: str) -> bool:
    """A cluster may be set to leave out what is forbidden, in place of refusing the request."""
    try:
        client.get_unless((HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST), "/{}/_mapping", name)
    except RefusalError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return True
    return False
