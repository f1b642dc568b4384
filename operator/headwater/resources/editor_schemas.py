"""JSON Schemas of the kinds, with which an editor completes fields and marks typos."""

from typing import Any

from headwater.resources import API_VERSION
from headwater.resources.crds import object_schema
from headwater.resources.kinds import Kind

_Schema = dict[str, Any]


def editor_schema(kind: Kind) -> _Schema:
    schema = _closed(object_schema(kind))
    schema["properties"] |= {
        "apiVersion": {"const": API_VERSION},
        "kind": {"const": kind.name},
        "metadata": {"type": "object", "required": ["name"]},
    }
    required = ["apiVersion", "kind", "metadata", *schema["required"]]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": kind.name, **schema, "required": required}


def _closed(node: _Schema) -> _Schema:
    """Kubernetes refuses unknown fields by itself. A JSON Schema has to say so."""
    closed = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-") and key != "default"}
    if "items" in node:
        closed["items"] = _closed(node["items"])
    if "properties" in node:
        closed["properties"] = {name: _closed(field) for name, field in node["properties"].items()}
        closed["additionalProperties"] = False
    return closed
