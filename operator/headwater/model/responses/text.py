"""Users' text in files and logs, which somebody may print to a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_controls(text: str) -> str:
    r"""Escapes control characters, those that reorder text, and those that XML forbids. Tabs and line feeds stay.

    >>> print(escape_controls("a\x1b[2J"))
    a\x1b[2J
    """
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def escape_within_quotes(text: str) -> str:
    """For a quoted field of CSV or DOT, from which a reader gets back any kind of line end."""
    return "\r".join(map(escape_controls, text.split("\r")))
