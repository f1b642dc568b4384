"""Parses the API server's JSON, in which anybody who may create an object can nest values 10,000 deep."""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

_MAX_DEPTH = 100
"""More than a manifest may have, so that one which was cut short is still refused."""
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?P<open>[\[{])|(?P<close>[\]}])')


def decode(text: bytes | msgspec.Raw, as_type: type[T]) -> T:
    """If the text nests deeper than the parser goes, its lists and maps at `_MAX_DEPTH` come out empty."""
    try:
        return msgspec.json.decode(text, type=as_type)
    except (RecursionError, UnicodeDecodeError):  # It passes on the bytes of managedFields as they came.
        return msgspec.json.decode(_cut_short(bytes(text)).decode(errors="replace"), type=as_type)


def _cut_short(text: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "open":
            depth += 1
            if depth == _MAX_DEPTH:
                kept.append(text[start : token.end()])
        elif token.lastgroup == "close":
            if depth == _MAX_DEPTH:
                start = token.start()
            depth -= 1
    return b"".join([*kept, text[start:]])
