"""The Dagster extractor: a code location's assets as ours, and their dependencies as edges."""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

import dagster
from pydantic import JsonValue

from headwater.extractors.dagster import definitions
from headwater.extractors.dagster.definitions import CodeFinder, Node, find_metadata, metadata_text, read_metadata
from headwater.extractors.dagster.spec import DagsterOptions
from headwater.extractors.sdk.inputs import Inputs
from headwater.extractors.sdk.plan import Context, Extraction, Plan, Remark
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sdk.user_code import extract_object
from headwater.model.base import abridged, ordered_union
from headwater.model.declaration import ANY_COLUMN, DAGSTER_EXTERNAL, Asset, ColumnMapping, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.platforms import platform_of
from headwater.model.schema import Column, Schema, duplicates, expectation_facts
from headwater.model.uri import Uri, normalise_uri, parse_uri

_URI_KEY = "headwater/uri"


def prepare(options: DagsterOptions) -> Plan:
    def run(_: Context) -> Extraction:
        if options.object:
            return extract_object(
                options.object, options.environment(), _extract, options.deployment, options.warehouse
            )
        return _extract(options.definitions, options.deployment, options.warehouse)

    # An object has no name, and one for all would let two code locations retract each other's assets.
    if not options.object:
        return Plan("", run)
    return Plan(
        f"{options.deployment}/{options.object}", run, inputs=Inputs.of_object(options.object, is_exclusive=True)
    )


def _extract(given: object, deployment: str, warehouse: str | None) -> Extraction:
    resolved = definitions.resolve_assets(given)
    nodes = [node for node in resolved if not node.is_stub]
    naming, code = _Naming(nodes, deployment, warehouse), CodeFinder()
    assets: list[Asset] = []
    edges: list[Edge] = []
    left_out: dict[str, set[str]] = defaultdict(set)
    for node in with_progress(nodes, "Reading assets"):
        asset, reasons = _asset(node, naming, code)
        assets.append(asset)
        edges += _edges(node, asset, naming)
        for key, why in reasons.items():
            left_out[why].add(key)
    notes = naming.notes()
    notes += (Remark(f"Metadata left out, as {why}: {abridged(sorted(keys))}.") for why, keys in left_out.items())
    if elsewhere := [node.name for node in resolved if node.is_stub and node.checks]:
        notes.append(Remark(f"Checks left out, as their assets are defined elsewhere: {abridged(elsewhere)}."))
    if not assets:
        notes.append("The definitions hold no assets.")
    return Extraction(Declaration(assets=assets, edges=edges), notes)


class _Naming:
    """Gives each asset its URI: that of its storage where the metadata names one, else one made of its key."""

    def __init__(self, nodes: Sequence[Node], deployment: str, warehouse: str | None) -> None:
        self._deployment = deployment
        self._warehouse = parse_uri(warehouse) if warehouse else None
        self._unmatched: dict[str, list[str]] = defaultdict(list)
        stored: dict[str, list[dagster.AssetKey]] = defaultdict(list)
        for node in nodes:
            if uri := self._storage(node):
                stored[uri].append(node.spec.key)
        self.stored = {keys[0]: uri for uri, keys in stored.items() if len(keys) == 1}
        self.shared = {key: uri for uri, keys in stored.items() if len(keys) > 1 for key in keys}
        """Where several assets name one storage, none of them is that storage."""

    def notes(self) -> list[str]:
        notes = [f"Listed under their keys, since {why}: {abridged(names)}." for why, names in self._unmatched.items()]
        if shared := sorted(set(self.shared.values())):
            notes.append(Remark(f"Several assets name the same storage, so each is linked to it: {abridged(shared)}."))
        return notes

    def uri(self, key: dagster.AssetKey) -> str:
        return self.stored.get(key) or self.by_key(key)

    def by_key(self, key: dagster.AssetKey) -> str:
        return normalise_uri(f"dagster://{self._deployment}/{'/'.join(quote(part, safe='') for part in key.path)}")

    def _storage(self, node: Node) -> str | None:
        metadata = node.metadata
        if _URI_KEY in metadata:
            try:
                return normalise_uri(metadata_text(metadata[_URI_KEY]))
            except InvalidInputError as error:
                raise InvalidInputError(f"The asset {node.name} has a wrong {_URI_KEY}: {error}.") from None
        table = metadata_text(metadata.get("dagster/table_name") or metadata.get("dagster/relation_identifier"))
        uri = metadata_text(metadata.get("dagster/uri"))
        if found := (table and self._table(node, table)) or (uri and _as_storage(uri)):
            return str(found)
        if table and not self._warehouse:
            self._unmatched["dagster/table_name lacks a host, which --warehouse gives"].append(node.name)
        elif table:
            self._unmatched["dagster/table_name is not a table's name in --warehouse"].append(node.name)
        elif uri:
            self._unmatched["dagster/uri is not the URI of a table, topic or stored file"].append(node.name)
        return None

    def _table(self, node: Node, table: str) -> Uri | None:
        kinds = {*node.spec.kinds, metadata_text(node.metadata.get("dagster/storage_kind"))}
        stores = {platform.scheme for kind in kinds if (platform := platform_of(kind.lower())).stores_tables}
        warehouse = self._warehouse
        if not warehouse or (stores and warehouse.scheme not in stores):
            return None
        try:
            if not warehouse.engine:
                return parse_uri(f"{warehouse}/{table}")
            server = Uri(warehouse.scheme, warehouse.authority)
            parts = parse_uri(str(Uri(warehouse.scheme, warehouse.authority, table))).parts
        except InvalidInputError:
            return None
        missing = len(warehouse.engine.levels) - len(parts)
        return server.child(*warehouse.parts[:missing], *parts) if missing <= len(warehouse.parts) else None


def _as_storage(text: str) -> Uri | None:
    """The URI, if it names storage. A web address is mostly a console's page, and a local path varies by machine."""
    try:
        uri = parse_uri(text)
    except InvalidInputError:
        return None
    is_whole = len(uri.parts) == len(uri.engine.levels) if uri.engine else bool(uri.name and uri.authority)
    return uri if is_whole and uri.scheme not in ("http", "https", "file") else None


def _asset(node: Node, naming: _Naming, code: CodeFinder) -> tuple[Asset, dict[str, str]]:
    spec, is_stored = node.spec, node.spec.key in naming.stored
    properties, links, left_out = read_metadata({key: value for key, value in node.metadata.items() if key != _URI_KEY})
    code_links, locations = code.references(node)
    own: dict[str, JsonValue] = {
        "dagster/asset_key": node.name,
        "dagster/group": spec.group_name,
        "dagster/kinds": [*sorted(spec.kinds)],
        "dagster/code_version": spec.code_version,
        "dagster/code_references": [*locations],
        DAGSTER_EXTERNAL: node.is_external,
    }
    asset = Asset(
        uri=naming.uri(spec.key),
        # A stored table gets its name and subtype from its own declarer.
        sub_type=None if is_stored else "Dagster asset",
        display_name=None if is_stored else node.name,
        description=inspect.cleandoc(spec.description or node.type_description or "") or None,
        owners=list(spec.owners),
        tags=_tags(spec.tags),
        links=list({link.name: link for link in [*links, *code_links]}.values()),
        properties=dict(sorted((properties | {key: value for key, value in own.items() if value}).items())),
        schema_=_schema(node, is_stored),
        symlinks=[naming.by_key(spec.key)] if is_stored else [],  # Other code locations know it only by its key.
    )
    return asset, left_out


def _tags(tags: Mapping[str, str]) -> list[str]:
    shown = {key: value for key, value in tags.items() if not key.startswith((".dagster/", "dagster/kind/"))}
    return sorted(f"{key}={value}" if value else key for key, value in shown.items() if key)


def _schema(node: Node, is_stored: bool) -> Schema | None:
    table = find_metadata(node.metadata, dagster.TableSchema, "dagster/column_schema")
    checks = [
        ": ".join(filter(None, [check.name, " ".join((check.description or "").split())])) for check in node.checks
    ]
    if not (table or checks):
        return None
    columns = [_column(column, is_stored) for column in table.columns] if table else []
    if twice := duplicates(column.name for column in columns):
        raise InvalidInputError(f"The asset {node.name} lists the column {twice[0]} twice.")
    all_checks = ordered_union([table.constraints.other if table else [], checks])
    return Schema(columns=columns, checks=list(all_checks), facts=expectation_facts())


def _column(column: dagster.TableColumn, is_stored: bool) -> Column:
    constraints = column.constraints
    return Column(
        name=column.name,
        type=None if column.type in ("", "None") else column.type,  # As dagster-pandera writes no type.
        # Nullable is Dagster's default, which must not contradict a table.
        nullable=None if constraints.nullable and is_stored else constraints.nullable,
        unique=constraints.unique or None,
        description=column.description,
        tags=_tags(column.tags),
        checks=list(constraints.other or ()),
    )


def _edges(node: Node, asset: Asset, naming: _Naming) -> Iterator[Edge]:
    lineage = find_metadata(node.metadata, dagster.TableColumnLineage, "dagster/column_lineage")
    traced = lineage.deps_by_column if lineage else {}
    inputs: dict[dagster.AssetKey, list[ColumnMapping]] = {dependency.asset_key: [] for dependency in node.spec.deps}
    for column, sources in sorted(traced.items()):
        for source in sources:
            inputs.setdefault(source.asset_key, []).append(ColumnMapping(from_=source.column_name, to=column))
    names = [column.name for column in asset.schema_.columns] if asset.schema_ else []
    untraced = [name for name in names or [ANY_COLUMN] if name not in traced]
    for key in sorted(inputs.keys() - {node.spec.key}, key=str):  # It may read its earlier partitions.
        columns = inputs[key]
        yield Edge(from_=naming.uri(key), to=asset.uri, columns=columns, untraced_columns=untraced if columns else [])
    if storage := naming.shared.get(node.spec.key):
        yield Edge(from_=storage, to=asset.uri) if node.is_external else Edge(from_=asset.uri, to=storage)
