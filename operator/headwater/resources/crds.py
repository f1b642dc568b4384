"""Generates each kind's CustomResourceDefinition, and a JSON Schema with which editors complete and check its YAML."""

import functools
from typing import Any

from headwater.resources import API_VERSION, GROUP, VERSION
from headwater.resources.base import ManifestModel, MemberSpec
from headwater.resources.kinds import Kind

_Schema = dict[str, Any]
_READY = '.status.conditions[?(@.type=="Ready")]'
_IN_SYNC = '.status.conditions[?(@.type=="SchemaInSync")].status'


def crd(kind: Kind) -> _Schema:
    version: _Schema = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _printer_columns(kind),
        "schema": {"openAPIV3Schema": object_schema(kind)},
    }
    if issubclass(kind.spec, MemberSpec):
        version["selectableFields"] = [{"jsonPath": ".spec.workspace"}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": [kind.short_name],
                "categories": ["headwater"],
            },
            "versions": [version],
        },
    }


def object_schema(kind: Kind) -> _Schema:
    spec = structural_schema(kind.spec)
    return {
        "type": "object",
        "description": spec["description"],
        "required": ["spec"] if spec.get("required") else [],
        "properties": {
            "apiVersion": {"type": "string", "description": "The API group and version."},
            "kind": {"type": "string", "description": "The kind of object."},
            "metadata": {"type": "object"},
            "spec": spec,
            # To kstatus an object without a status is healthy, so it must have one from the start.
            "status": structural_schema(kind.status) | {"default": {"observedGeneration": -1}},
        },
    }


@functools.cache
def structural_schema(model: type[ManifestModel]) -> _Schema:
    schema = model.model_json_schema()
    return _to_structural(schema, schema.pop("$defs", {}))


def _to_structural(node: _Schema, definitions: _Schema) -> _Schema:
    """Kubernetes takes no references or unions, and it would fill a default into fields that are unset."""
    node = {key: value for key, value in node.items() if key not in ("title", "default")}
    if "anyOf" in node:
        (non_null,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        return _to_structural(non_null | node, definitions)
    if "$ref" in node:
        return _to_structural(definitions[node.pop("$ref").rpartition("/")[2]] | node, definitions)
    values = node.pop("additionalProperties", False)
    if isinstance(values, dict) and "$ref" not in values:
        node["additionalProperties"] = _to_structural(values, definitions)
    elif values:
        node["x-kubernetes-preserve-unknown-fields"] = True
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "items" in node:
        node["items"] = _to_structural(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {name: _to_structural(field, definitions) for name, field in node["properties"].items()}
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    return node


def _printer_columns(kind: Kind) -> list[_Schema]:
    own = [
        {
            "name": path.rpartition(".")[2].capitalize(),
            "type": "integer" if path.startswith("status.") else "string",
            "jsonPath": f".{path}",
        }
        for path in kind.printer_columns
    ]
    return [
        *own,
        {"name": "Ready", "type": "string", "jsonPath": f"{_READY}.status"},
        *([{"name": "InSync", "type": "string", "jsonPath": _IN_SYNC}] if issubclass(kind.spec, MemberSpec) else []),
        {"name": "Status", "type": "string", "jsonPath": f"{_READY}.message"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]


def editor_schema(kind: Kind) -> _Schema:
    schema = _forbid_unknown_fields(object_schema(kind))
    schema["properties"] |= {
        "apiVersion": {"const": API_VERSION},
        "kind": {"const": kind.name},
        "metadata": {"type": "object", "required": ["name"]},
    }
    required = ["apiVersion", "kind", "metadata", *schema["required"]]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": kind.name, **schema, "required": required}


def _forbid_unknown_fields(node: _Schema) -> _Schema:
    """Kubernetes refuses unknown fields by itself. A JSON Schema has to say so."""
    closed = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-") and key != "default"}
    if "items" in node:
        closed["items"] = _forbid_unknown_fields(node["items"])
    if "properties" in node:
        closed["properties"] = {name: _forbid_unknown_fields(field) for name, field in node["properties"].items()}
        closed["additionalProperties"] = False
    return closed
