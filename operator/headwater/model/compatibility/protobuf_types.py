"""The enums and nested messages that no field lists. Programs still use them, so they are compared as if assets."""

import re
from collections.abc import Iterator, Mapping

from headwater.model.compatibility.protobuf import value_type
from headwater.model.declaration import Asset
from headwater.model.schema import Column, Schema

ENUM = "Protobuf enum"
"""The subtype of an enum in a file that has no message."""
UNUSED_TYPES = "unusedTypes"
"""Among the facts of a file's first message: the schema of each such type in the file, by its full name."""

_Assets = Mapping[str, Asset]


def with_unused_types(before: _Assets, after: _Assets) -> tuple[_Assets, _Assets]:
    """Both sets with an asset for each type that is unused in either, except for those that are new."""
    old, new = dict(_unused(before)), dict(_unused(after))
    if not (old or new):
        return before, after
    names = old.keys() | new.keys()
    old, new = dict(_used(before, names)) | old, dict(_used(after, names)) | new
    earlier, later = ({uri: one for uri, one in side.items() if one.sub_type != ENUM} for side in (before, after))
    for name, (uri, schema) in old.items():
        kind = ENUM if schema.facts.get("kind") == "enum" else "Protobuf message"
        earlier[uri] = Asset(uri=uri, sub_type=kind, schema_=schema)
        if name in new:
            later[uri] = Asset(uri=uri, sub_type=kind, schema_=new[name][1])
    return earlier, later


def _unused(assets: _Assets) -> Iterator[tuple[str, tuple[str, Schema]]]:
    for uri, asset, schema in _schemas(assets):
        if asset.sub_type == ENUM:
            yield str(asset.display_name), (uri, schema)
        elif isinstance(unused := schema.facts.get(UNUSED_TYPES), dict):
            yield from ((name, (_beside(uri, name), Schema.model_validate(own))) for name, own in unused.items())


def _used(assets: _Assets, names: set[str]) -> Iterator[tuple[str, tuple[str, Schema]]]:
    """These types, as the first field that lists each has it."""
    wanted = set(names)
    for uri, _, schema in _schemas(assets):
        for column in schema.columns:
            if not column.cut and (name := value_type(column)) in wanted:
                wanted.remove(name)
                yield name, (_beside(uri, name), _schema_inside(column, schema))


def _schemas(assets: _Assets) -> Iterator[tuple[str, Asset, Schema]]:
    return ((uri, one, one.schema_) for uri, one in assets.items() if one.schema_ and uri.startswith("protobuf:"))


def _beside(uri: str, name: str) -> str:
    return f"{uri.rpartition(':')[0]}:{name}"


def _schema_inside(field: Column, schema: Schema) -> Schema:
    start = re.compile(rf"^{re.escape(field.name)}(?:\[\]|\{{\}})?\.")
    inside = [
        one.model_copy(update={"name": start.sub("", one.name)}) for one in schema.columns if start.match(one.name)
    ]
    is_enum = field.facts.get("kind") == "enum"
    facts = {name: fact for name, fact in field.facts.items() if is_enum or name == "reserved"}
    return Schema(complete=True, columns=inside, facts=facts)
