"""Printing to a terminal. Users' text is never read as markup, and cannot send a control sequence."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from headwater.model.base import Record

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

A = TypeVar("A", bound=Record | Sequence[Record])
Span = str | tuple[str, str]
"""Text, or text and its style."""
Line = Span | list[Span]


def print_answer(answer: A, output: str, print_text: Callable[[A], None]) -> None:
    if output == "json":
        print_json(answer)
    else:
        print_text(answer)


def print_json(answer: Record | Sequence[Record]) -> None:
    print(json.dumps(answer, indent=2, default=lambda record: record.model_dump(mode="json")))


def print_lines(lines: Iterable[Line]) -> None:
    """Lines are never wrapped or cut, so that a URI can be copied and searched for."""
    text = Text()
    for line in lines:
        for span in line if isinstance(line, list) else [line]:
            words, style = (span, None) if isinstance(span, str) else span
            text.append(printable(words), style)
        text.append("\n")
    console = Console(soft_wrap=True)
    if console.is_terminal:
        console.print(text, end="")
    else:  # Laying out thousands of lines takes long, and changes nothing here.
        console.file.write(text.plain)


def print_notes(notes: Sequence[str]) -> None:
    if notes:
        print_lines(["", *((note, "yellow") for note in notes)])


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[str | None]], widest: float = math.inf) -> list[Span]:
    """A cell that is wider than `widest` pushes only the rest of its own row aside."""
    cells = [[printable(cell or "") for cell in row] for row in (headings, *rows)]
    widths = [max(width for width in map(cell_len, column) if width <= widest) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = (cell + " " * max(width + 2 - cell_len(cell), 2) for cell, width in zip(row, widths, strict=True))
        lines.append("".join(padded).rstrip())
    return [(lines[0], "bold"), *lines[1:]]


def printable(text: str) -> str:
    """Escapes control characters, and those that reorder text."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def timestamp(at: datetime) -> str:
    return at.strftime("%Y-%m-%d %H:%M:%SZ")
