"""Estimates from cheap counts what memory a body will need once it is parsed. docs/api.md has the rates."""

import re

PER_VALUE = 70
PER_OBJECT = 400

_WIDE = 4  # Python keeps each character of a text in as many bytes as its widest needs.
_PER_YAML_NODE = 500
_FOR_ALIASES = 128 * 1024 * 1024
_BEFORE_PAIRS = (b",", b": ", b":\t", b":\n", b":\r", b"? ", b"?\n", b"?\r", b":\0", b",\0", b"-\0")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'"{[,'))


class JsonCost:
    """Counts JSON as it arrives."""

    def __init__(self) -> None:
        self.kept = 0
        """What its records need."""
        self._length, self._width = 0, 1
        self._is_in_text = False
        self._backslash = b""

    @property
    def peak(self) -> int:
        """With the text, which is held only while it is parsed."""
        return self.kept + self._length * self._width

    def add(self, chunk: bytes) -> None:
        # Escapes are dropped first, so that each quote that is left starts or ends a text.
        plain = self._backslash + chunk
        if b"\\" in plain:  # Far quicker than a search for two bytes.
            plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if plain.endswith(b"\\") else b""
        marks = plain.translate(None, _ALL_BUT_MARKS)
        if b"\0" not in chunk:  # Else it is UTF-16, where a byte that looks like a quote may be none.
            parts = marks.replace(b'""', b"").split(b'"')
            marks = b"".join(parts[self._is_in_text :: 2])
            self._is_in_text ^= len(parts) % 2 == 0
        self._length += len(chunk)
        self.kept += len(chunk) + len(marks) * PER_VALUE + marks.count(b"{") * PER_OBJECT
        if _may_be_wide(plain):
            self._width = self._width if plain.isascii() else _WIDE
            self.kept += sum(map(len, filter(_may_be_wide, plain.split(b'"')))) * (_WIDE - 1)


def _may_be_wide(text: bytes) -> bool:
    return not text.isascii() or (b"\\" in text and b"\\u" in text)


def json_cost(text: bytes) -> int:
    cost = JsonCost()
    cost.add(text)
    return cost.kept


def yaml_cost(text: bytes) -> int:
    """Counts the marks that may start a key or a value, inside texts too."""
    nodes = sum(map(text.count, (b"- ", b"-\n", b"-\r", b"[", b"{"))) + 2 * sum(map(text.count, _BEFORE_PAIRS))
    has_aliases = re.search(rb"&\w", text) and re.search(rb"\*\w", text)
    return len(text) * _WIDE + nodes * _PER_YAML_NODE + (_FOR_ALIASES if has_aliases else 0)
