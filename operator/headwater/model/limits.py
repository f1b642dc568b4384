"""What is refused on the way in, because it could not be stored or read back. docs/api.md has the limits.

These are no validators of the stored records, which must open whatever an earlier release let in.
"""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from headwater.model.base import json_name
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import redact

T = TypeVar("T")

MAX_PROPERTY_DEPTH = 16
MAX_FACT_DEPTH = 32
MAX_DIGITS = 4000  # JSON parsers stop at 4,300 characters.

NOT_A_NUMBER = "JSON has no such number; put it in quotes"
_NOT_TEXT = "holds half a surrogate pair or a byte that is not UTF-8, which is no character; remove it"

_TOO_LARGE = 10**MAX_DIGITS
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_PLACE = 300


def too_deep(depth: int) -> str:
    return f"values nest deeper than {depth} levels; flatten them"


def is_storable(number: float) -> bool:
    return abs(number) < _TOO_LARGE if isinstance(number, int) else math.isfinite(number)


def fault_in(value: object, depth: int) -> str | None:
    """Why a JSON value is refused, if it is. It is read level by level, so it may be of any depth.

    >>> fault_in({"a": [1]}, 2), fault_in({"a": [[1]]}, 2)
    (None, 'values nest deeper than 2 levels; flatten them')
    """
    level = [value]
    for _ in range(depth + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str):
                continue
            if isinstance(item, dict):
                inner += item.values()
            elif isinstance(item, list):
                inner += item
            elif isinstance(item, int | float) and not is_storable(item):
                return NOT_A_NUMBER
        if not (level := inner):
            return None
    return too_deep(depth)


def check_values(values: T, depth: int) -> T:
    """A validator of the properties or facts in a manifest or a sync."""
    if fault := fault_in(values, depth):
        raise InvalidInputError(fault)
    refuse_surrogates(values)
    return values


def check_declaration(declaration: Declaration) -> Declaration:
    """A validator that holds what an extractor found to the limits of a manifest's properties and facts."""
    for asset in declaration.assets:
        for place, values, depth in _free_form_values(asset):
            if fault := fault_in(values, depth):
                raise InvalidInputError(f"{redact(asset.uri)}: {redact(place)[:_MAX_PLACE]}: {fault}")
    return declaration


def _free_form_values(asset: Asset) -> Iterator[tuple[str, object, int]]:
    yield "properties", asset.properties, MAX_PROPERTY_DEPTH
    if schema := asset.schema_:
        yield "schema.facts", schema.facts, MAX_FACT_DEPTH
        for column in schema.columns:
            if column.facts:
                yield f"schema.columns[{column.name}].facts", column.facts, MAX_FACT_DEPTH


def refuse_surrogates(document: object) -> None:
    """Raises if a text or a key in it cannot be written as UTF-8. Too slow to run on every large body."""
    # One iterator for each level that is open, so that neither depth nor width costs memory or stack.
    path: list[Any] = [None]
    levels: list[Iterator[tuple[object, object]]] = [iter([("body", document)])]
    while levels:
        if (pair := next(levels[-1], None)) is None:
            del levels[-1], path[-1]
            continue
        path[-1], value = pair
        if any(isinstance(text, str) and _SURROGATE.search(text) for text in pair):
            place = redact(".".join(map(str, path[1:] or path)))[:_MAX_PLACE]
            raise InvalidInputError(f"{place.encode(errors='backslashreplace').decode()}: {_NOT_TEXT}")
        if isinstance(value, BaseModel):
            value = {json_name(name): item for name, item in value}
        if isinstance(value, dict | list):
            levels.append(iter(value.items()) if isinstance(value, dict) else enumerate(value))
            path.append(None)


@contextlib.contextmanager
def explaining_surrogates(*documents: object) -> Iterator[None]:
    """For code that encodes these documents. If it cannot, the error names the place."""
    try:
        yield
    except (PydanticSerializationError, UnicodeEncodeError):
        for document in documents:
            refuse_surrogates(document)
        raise
