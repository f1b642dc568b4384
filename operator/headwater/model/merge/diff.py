"""What differs between two versions of an entry, field by field."""

from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_json

from headwater.model.base import Record


class Difference(Record):
    path: str
    before: Any = None
    after: Any = None
    """Both are JSON values. Named so, pydantic would check each part of them again."""


def differences(before: JsonValue, after: JsonValue, path: str = "") -> Iterator[Difference]:
    """Compares two JSON values. Items that have a name, such as columns, are compared by that name.

    >>> old, new = {"columns": [{"name": "id", "type": "int"}]}, {"columns": [{"name": "id", "type": "text"}]}
    >>> list(differences(old, new))
    [Difference(path='columns[id].type', before='int', after='text')]
    """
    return iter(()) if _is_same(before, after) else _differences(before, after, path)


def _is_same(before: JsonValue, after: JsonValue) -> bool:
    """To Python, though not to JSON, 1 equals true."""
    return before is after or (before == after and (isinstance(before, str) or to_json(before) == to_json(after)))


def _differences(before: JsonValue, after: JsonValue, path: str) -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            if not _is_same(was := before.get(key), now := after.get(key)):
                yield from _differences(was, now, f"{path}.{key}" if path else key)
    elif (old := _by_name(before)) and (new := _by_name(after)):
        for name in old | new:
            if not _is_same(was := old.get(name), now := new.get(name)):
                yield from _differences(was, now, f"{path}[{name}]")
        if [name for name in old if name in new] != [name for name in new if name in old]:
            yield Difference(path=f"{path}.order", before=list(old), after=list(new))
    else:
        yield Difference(path=path, before=before, after=after)


def _by_name(value: JsonValue) -> dict[str, JsonValue] | None:
    if not isinstance(value, list):
        return None
    named: dict[str, JsonValue] = {name: item for item in value if isinstance(item, dict) and (name := _name(item))}
    return named if len(named) == len(value) else None


def _name(item: dict[str, JsonValue]) -> str | None:
    """A grant is known by whom and what it is for, and an account of roles by who gives it."""
    if "name" in item:
        return str(item["name"])
    if "principal" in item:
        columns = item.get("columns")
        parts = [item["principal"], item.get("deny") and "denied", item.get("scope")]
        parts += [*(columns if isinstance(columns, list) else ()), item.get("declarer")]
        return ", ".join(str(part) for part in parts if part)
    return str(item["declarer"]) if "declarer" in item and "uri" in item else None
