"""Each schema format's own rules for what a new version breaks, by the scheme of its assets' URIs."""

from collections.abc import Callable, Iterable

from headwater.model.compatibility.avro import avro_changes
from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.events import event_changes
from headwater.model.compatibility.json_schema.compare import json_schema_changes
from headwater.model.compatibility.protobuf import protobuf_changes
from headwater.model.schema import Schema

RULES: dict[str, Callable[[Schema, Schema], Iterable[Finding]]] = {
    "avro": avro_changes,
    "json-schema": json_schema_changes,
    "protobuf": protobuf_changes,
    "python": event_changes,
    "typescript": event_changes,
}
"""Each takes the earlier and the later schema, both complete, or with the shapes that say what is missing."""
