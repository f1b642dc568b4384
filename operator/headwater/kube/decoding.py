"""Parses the API server's JSON, parts of which it passes on unchecked from whoever wrote an object.

Values can nest 10,000 deep. And managedFields, even a pod template's, can hold any bytes and numbers.
"""

import json
import math
import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

_MAX_DEPTH = 100
"""More than a manifest may have, so that one which was cut short is still refused."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_BRACKET = re.compile(rf"{_STRING}|(?P<open>[\[{{])|(?P<close>[\]}}])")
_SCALAR = re.compile(rf"{_STRING}|(?P<number>\d[\d.eE+-]*+)")


def decode(text: bytes | msgspec.Raw, as_type: type[T]) -> T:
    """What the parser cannot take is replaced, and all the rest stays as it is."""
    try:
        return msgspec.json.decode(text, type=as_type)
    except (RecursionError, ValueError, msgspec.DecodeError):
        repaired = _SCALAR.sub(_readable, _cut_short(str(text, "utf-8", "replace")))
        return msgspec.json.decode(repaired.encode(), type=as_type)


def _cut_short(text: str) -> str:
    """The lists and maps at `_MAX_DEPTH` come out empty."""
    kept, start, depth = [], 0, 0
    for token in _BRACKET.finditer(text):
        if token.lastgroup == "open":
            depth += 1
            if depth == _MAX_DEPTH:
                kept.append(text[start : token.end()])
        elif token.lastgroup == "close":
            if depth == _MAX_DEPTH:
                start = token.start()
            depth -= 1
    return "".join([*kept, text[start:]])


def _readable(scalar: re.Match[str]) -> str:
    text = scalar[0]
    if scalar["number"]:
        return "0" if math.isinf(float(text)) else text
    if "\\ud" in text.lower():  # It may have half of a surrogate pair.
        return json.dumps(json.loads(text).encode(errors="replace").decode())
    return text
