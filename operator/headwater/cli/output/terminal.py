"""Printing. Users' text is never read as markup and cannot send the terminal a control sequence.

Users' text in Markdown. Only in a code span is it safe from all of HTML, links, @mentions and #references.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from headwater.cli.options import Format
from headwater.model.base import Record, counted
from headwater.resources.files import Problem, Reading

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Piece = str | tuple[str, str]
"""Text, or text and its style."""

_MAX_TEXT = 400
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+(?:'s)?[,.:;]?")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def print_lines(lines: Iterable[Piece | list[Piece]]) -> None:
    """Lines are never wrapped or cut, so that a URI can be copied and searched for."""
    text = Text()
    for line in lines:
        for piece in line if isinstance(line, list) else [line]:
            words, style = (piece, None) if isinstance(piece, str) else piece
            text.append(printable(words), style)
        text.append("\n")
    Console(soft_wrap=True).print(text, end="")


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[str | None]], widest: float = math.inf) -> list[Piece]:
    """A cell that is wider than `widest` pushes only the rest of its own row aside."""
    cells = [[printable(cell or "") for cell in row] for row in (headings, *rows)]
    widths = [max(width for width in map(cell_len, column) if width <= widest) for column in zip(*cells, strict=True)]
    lines = [
        "".join(
            cell + " " * max(width + 2 - cell_len(cell), 2) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    return [(lines[0], "bold"), *lines[1:]]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    print_lines(table_lines(headings, rows))


def print_notes(notes: Sequence[str]) -> None:
    if notes:
        print_lines(["", *((note, "yellow") for note in notes)])


def print_json(answer: Record | Sequence[Record]) -> None:
    data = (
        answer.model_dump(mode="json")
        if isinstance(answer, Record)
        else [each.model_dump(mode="json") for each in answer]
    )
    print(json.dumps(data, indent=2))


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def moment(at: datetime) -> str:
    return at.strftime("%Y-%m-%d %H:%M:%SZ")


def code(text: str) -> str:
    text = printable(_clipped(text))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text or ' '}{padding}{fence}"


def prose(text: str) -> str:
    """
    >>> prose("Default changed from none to '@here <b>'")
    "Default changed from none to `'@here <b>'`"
    """
    runs = groupby(_clipped(text).split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if is_plain else _code_in_a_sentence(" ".join(words)) for is_plain, words in runs)


def table_row(*cells: str) -> str:
    """A pipe ends a cell even inside a code span."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code_in_a_sentence(text: str) -> str:
    return code(text[:-1]) + text[-1] if len(text) > 1 and text[-1] in ",.:;" else code(text)


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 1]}…"


class _Validation(Record):
    valid: int
    skipped: int
    problems: list[Problem]


def print_reading(reading: Reading, output: Format) -> None:
    if output == "json":
        print_json(_Validation(valid=len(reading.manifests), skipped=reading.skipped, problems=reading.problems))
        return
    summary = [counted(len(reading.manifests), "valid manifest")]
    if reading.problems:
        summary.insert(0, counted(len(reading.problems), "problem"))
    if reading.skipped:
        summary.append(f"{counted(reading.skipped, 'object')} of other groups skipped")
    print_lines([*map(str, reading.problems), (", ".join(summary) + ".", "red" if reading.problems else "green")])
