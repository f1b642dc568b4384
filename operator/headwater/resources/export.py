"""Exports a declaration as manifests, for those who would rather commit what an extractor found."""

import re
from typing import Any

from headwater.model.base import digest
from headwater.model.compatibility.json_schema.shape import SHAPES_FACT
from headwater.model.declaration import Declaration
from headwater.model.uri import parse_uri
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATA_ASSET, LINEAGE_LINK, SOURCE, Kind


def export_manifests(declaration: Declaration, workspace: str, *, annotates: bool = False) -> list[dict[str, Any]]:
    """`workspace` is `namespace/name`, or a bare name that leaves the namespace to whoever applies them."""
    manifests = []
    for asset in declaration.assets:
        spec: dict[str, Any] = ({"role": "Annotate"} if annotates else {}) | asset.compact_dict()
        if symlinks := spec.pop("symlinks", None):
            spec["previousUris"] = [*asset.previous_uris, *symlinks]  # A manifest's way to give other names.
        for found_only in ("gaps", "dependents"):  # A manifest has no such fields.
            spec.pop(found_only, None)
        spec.get("schema", {}).pop("complete", None)  # A manifest's schema is always partial.
        if SHAPES_FACT in spec.get("schema", {}).get("facts", {}):  # Only a check of the registration reads it.
            del spec["schema"]["facts"]
        manifests.append(_manifest(DATA_ASSET, _object_name(parse_uri(asset.uri).name, asset.uri), workspace, spec))
    for edge in declaration.edges:
        name = _object_name(f"to {edge.to.rpartition('/')[2]}", edge.from_, edge.to, edge.type)
        manifests.append(_manifest(LINEAGE_LINK, name, workspace, edge.compact_dict()))
    for roles in declaration.role_sets:
        name = _object_name(parse_uri(roles.uri).name, roles.uri)
        spec = {field: value for field, value in roles.compact_dict().items() if field != "gaps"}
        manifests.append(_manifest(SOURCE, name, workspace, spec))
    return manifests


def _manifest(kind: Kind, name: str, workspace: str, spec: dict[str, Any]) -> dict[str, Any]:
    namespace, _, workspace_name = workspace.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    spec = {"workspace": workspace_name} | spec
    return {"apiVersion": API_VERSION, "kind": kind.name, "metadata": metadata, "spec": spec}


def _object_name(readable: str, *identity: str) -> str:
    """The digest tells apart names that differ only in case or punctuation."""
    return "-".join([*re.findall("[a-z0-9]+", readable.lower()[-100:]), digest(identity)[:6]])
