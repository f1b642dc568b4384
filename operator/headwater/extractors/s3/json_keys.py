"""Finds the keys of JSON objects that are data, as in a map from email addresses to balances. They are no columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from headwater.model.redaction.field_names import is_a_common_name, is_a_value, may_be_a_person

MAP_VALUES = "{map values}"
"""The key under which an object then lists the values of those keys."""

_MANY_KEYS = 30


def remove_data_keys(records: Sequence[Any]) -> None:
    """Changes the records in place. All the objects at one path are judged together."""
    waiting = [list(records)]
    while waiting:
        values = waiting.pop()
        objects = [value for value in values if isinstance(value, dict)]
        if items := [item for value in values if isinstance(value, list) for item in value]:
            waiting.append(items)
        data_keys = _data_keys(_by_key(objects), len(objects)) if objects else set()
        for found in objects if data_keys else ():
            if moved := [found.pop(key) for key in list(found) if key in data_keys]:
                found[MAP_VALUES] = moved
        waiting += _by_key(objects).values()


def _by_key(objects: list[dict[str, Any]]) -> dict[str, list[Any]]:
    by_key = defaultdict(list)
    for found in objects:
        for key, value in found.items():
            by_key[key].append(value)
    return by_key


def _data_keys(by_key: dict[str, list[Any]], objects: int) -> set[str]:
    certain = set(filter(is_a_value, by_key))
    others = {key for key in by_key.keys() - certain if not is_a_common_name(key)}
    # A record's fields come back in most records. A map's keys do not, and its values are all of one kind.
    rare = {key for key in others if len(by_key[key]) * 2 <= objects or objects <= 2}
    kinds = {_kind(value) for key in certain | rare for value in by_key[key] if value is not None}
    if len({kind if isinstance(kind, type) else dict for kind in kinds}) > 1:
        return certain
    are_most = len(certain | rare) * 3 >= len(by_key) * 2
    are_alike = len(kinds) == 1 and isinstance(next(iter(kinds)), frozenset)
    is_map = (
        len(certain) >= len(rare)
        or (objects >= 3 and len(rare) >= 3)
        or (are_alike and len(rare) >= 2)
        or all(may_be_a_person(key, in_any_case=True) for key in rare)
        or (len(rare) >= _MANY_KEYS and not any("_" in key or not key.islower() for key in rare))
    )
    # The same people may be in every record.
    people = {key for key in others if may_be_a_person(key)}
    return certain | (rare if are_most and is_map else set()) | (people if len(people) == len(by_key) > 1 else set())


def _kind(value: object) -> type | frozenset[str]:
    return frozenset(value) if isinstance(value, dict) else float if type(value) is int else type(value)
