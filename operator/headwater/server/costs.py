"""Estimates from cheap counts what memory a body will need once it is parsed. docs/api.md has the rates."""

import re

PER_BYTE = 3
PER_VALUE = 70
PER_OBJECT = 400

_PER_YAML_NODE = 500
_FOR_ALIASES = 128 * 1024 * 1024
_BEFORE_PAIRS = (b",", b": ", b":\t", b":\n", b":\r", b"? ", b"?\n", b"?\r", b":\0", b",\0", b"-\0")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'"{[,'))


class JsonCost:
    """Counts JSON as it arrives."""

    def __init__(self) -> None:
        self.bytes = 0
        self._is_in_text = False
        self._backslash = b""

    def add(self, chunk: bytes) -> None:
        # Escapes are dropped first, so that each quote that is left starts or ends a text.
        plain = (self._backslash + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if plain.endswith(b"\\") else b""
        marks = plain.translate(None, _ALL_BUT_MARKS)
        if b"\0" not in chunk:  # Else it is UTF-16, where a byte that looks like a quote may be none.
            parts = marks.replace(b'""', b"").split(b'"')
            marks = b"".join(parts[self._is_in_text :: 2])
            self._is_in_text ^= len(parts) % 2 == 0
        self.bytes += len(chunk) * PER_BYTE + len(marks) * PER_VALUE + marks.count(b"{") * PER_OBJECT


def json_cost(text: bytes) -> int:
    cost = JsonCost()
    cost.add(text)
    return cost.bytes


def yaml_cost(text: bytes) -> int:
    """Counts the marks that may start a key or a value, inside texts too."""
    nodes = sum(map(text.count, (b"- ", b"-\n", b"-\r", b"[", b"{"))) + 2 * sum(map(text.count, _BEFORE_PAIRS))
    has_aliases = re.search(rb"&\w", text) and re.search(rb"\*\w", text)
    return len(text) * PER_BYTE + nodes * _PER_YAML_NODE + (_FOR_ALIASES if has_aliases else 0)
