"""Parses events' JSON. Facets hold whatever a job was given, and one that is never read must not refuse its event."""

import re
from typing import Any

from pydantic_core import from_json

from headwater.model.errors import InvalidInputError

MAX_DEPTH = 190
"""A little under the parser's limit."""
REPLACEMENT = "\ufffd"

_ESCAPE = re.compile(r"\\(?:ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(ud[89a-f][\da-f]{2})|\\)", re.IGNORECASE)
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])|(?<![\d.eE+-])([\d.eE+-]{4000,})', re.DOTALL)


def parse_json(body: bytes) -> Any:
    """What is not Unicode, such as a lone surrogate, becomes the replacement character."""
    try:
        return from_json(body)
    except ValueError:
        text = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], body.decode("utf-8-sig", "replace"))
    try:
        return from_json(within_limits(text))
    except ValueError as error:
        raise InvalidInputError(f"Invalid JSON: {error}") from None


def within_limits(text: str) -> str:
    """Puts NaN, which no field accepts, in place of values too deep and numbers too long. Lines keep their numbers."""
    pieces: list[str] = []
    copied = depth = 0
    for token in _TOKEN.finditer(text):
        opens, closes, number = token.groups()
        if (opens and depth == MAX_DEPTH) or (number and depth <= MAX_DEPTH):
            pieces += text[copied : token.start()], "NaN"
            copied = token.end()
        elif closes and depth == MAX_DEPTH + 1:
            pieces.append("\n" * text.count("\n", copied, token.end()))
            copied = token.end()
        depth += bool(opens) - bool(closes)
    return "".join([*pieces, text[copied:] if depth <= MAX_DEPTH else ""])
