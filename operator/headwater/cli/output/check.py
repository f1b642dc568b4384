"""The report of `headwater check`: as lines for a terminal, and as a Markdown comment for a pull request."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from headwater.cli.output.terminal import Line, printable
from headwater.model.base import abridged, counted
from headwater.model.responses.check import CheckReport, SchemaChange

_MAX_BYTES = 65_000
"""GitHub takes 65,536 characters. The rest is room for a line of the caller's own."""
_NOTES_BYTES = 8000
_RESERVED_BYTES = 1000  # For headings, and for the lines that say what was cut.
_MAX_IN_A_CELL = 8
_MAX_TEXT = 400
_MAX_SQL_PIECES = 12
# The words between a message's pieces of SQL.
_AROUND_SQL = re.compile(
    r"(^Column added as |^(?:Type \w+|Default changed|Primary key changed) from | to (?!second|minute|hour|month)"
    r"|^(?:Keys|Checks) changed: (?:added|removed) |; (?:added|removed) )"
)
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+(?:'s)?[,.:;]?")
_MARKS = {"fails": "❌", "warning": "⚠️", "allowed": "☑️"}


def check_lines(report: CheckReport) -> Iterator[Line]:
    for change in report.changes:
        if change.breaking:
            yield from _breaking_lines(change, report)
        else:
            yield [("harmless ", "dim"), f"{change.place}: {change.message}"]
    yield from ((f"Note: {note}", "yellow") for note in report.notes)
    if report.baseline:
        yield f"Compared with {abridged(report.baseline, 5)}.", "dim"
    yield report.summary, "bold green" if report.passed else "bold red"


def _breaking_lines(change: SchemaChange, report: CheckReport) -> Iterator[Line]:
    word = _verdict(change, report)
    yield [(f"{word:9}", "bold red" if word == "fails" else "yellow"), (change.place, "bold"), f": {change.message}"]
    for asset in _hit_assets(change):
        columns = f": {', '.join(asset.columns)}" if asset.columns else ""
        remarks = f" ({', '.join(asset.remarks)})" if asset.remarks else ""
        yield [f"  hits   {asset.uri}{columns}{remarks}", (f"  {', '.join(asset.owners) or 'no owner'}", "dim")]
    if not change.consumed:
        yield "  No consumer is known.", "dim"
    if change.owners:
        yield f"  owners {', '.join(change.owners)}"
    yield f"  id     {change.id}", "dim"
    yield ""


def _verdict(change: SchemaChange, report: CheckReport) -> str:
    return "allowed" if change.allowed else "fails" if change.fails(report.fail_on) else "warning"


@dataclass
class _HitAsset:
    """The hits on one asset that are equally certain."""

    uri: str
    remarks: list[str]
    owners: list[str]
    columns: list[str] = field(default_factory=list)


def _hit_assets(change: SchemaChange) -> list[_HitAsset]:
    """Dashboards and models first, since people see those break. Otherwise the nearest first."""
    found: dict[tuple[str, bool], _HitAsset] = {}
    for hit in sorted(change.hits, key=lambda hit: hit.type not in ("Dashboard", "MlModel")):
        remarks = [*([hit.type] if hit.type != "Dataset" else []), *([] if hit.certain else ["possible"])]
        asset = found.setdefault((hit.uri, hit.certain), _HitAsset(hit.uri, remarks, hit.owners))
        asset.columns += filter(None, [hit.column])
    return list(found.values())


def as_comment(report: CheckReport) -> str:
    """Where room is short, harmless changes go first, and then the breaking ones that do not fail the check."""
    breaking = [change for change in report.changes if change.breaking]
    breaking.sort(key=lambda change: not change.fails(report.fail_on))
    harmless = [change for change in report.changes if not change.breaking]

    title = [f"### {'✅' if report.passed else '❌'} Schema check · {report.summary}"]
    notes = _truncate([f"- {_prose(note)}" for note in report.notes], _NOTES_BYTES, "note")
    closing = _how_to_accept(report)
    if report.baseline:
        closing += ["", f"<sub>Headwater compared this with {_few([_code(name) for name in report.baseline])}.</sub>"]
    room = _MAX_BYTES - _RESERVED_BYTES - _size([*title, *notes, *closing])

    table = _truncate([_row(change, report) for change in breaking], room, "breaking change")
    listed = [f"- {_code(change.place)}: {_message(change)}" for change in harmless]
    folded = _truncate(listed, room - _size(table), "harmless change")
    if table:
        table[:0] = [_table_row("", "Breaking change", "Downstream", "Owners"), _table_row(*["---"] * 4)]
    if folded:
        folded = [f"<details><summary>{counted(len(harmless), 'harmless change')}</summary>", "", *folded]
        folded += ["", "</details>"]
    if notes:
        notes[:0] = ["**Notes**", ""]
    return "\n\n".join("\n".join(part).strip() for part in (title, table, notes, folded, closing) if part) + "\n"


def _row(change: SchemaChange, report: CheckReport) -> str:
    downstream = _few([_hit(asset) for asset in _hit_assets(change)], "<br>")
    word = _verdict(change, report)
    return _table_row(
        f"{_MARKS[word]} {word}",
        f"{_message(change)}<br>{_code(change.id)}",
        downstream or "None known",
        _few([_code(owner) for owner in change.owners], "<br>", 3 * _MAX_IN_A_CELL),
    )


def _message(change: SchemaChange) -> str:
    """A type or an expression is set as code as a whole, not word by word."""
    start, *pieces = _AROUND_SQL.split(change.message, _MAX_SQL_PIECES)
    if start:
        return _prose(change.message)
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return "".join(words + (sql if sql == "none" else _code(sql)) for words, sql in pairs)


def _hit(asset: _HitAsset) -> str:
    columns = f": {_few([_code(column) for column in asset.columns])}" if asset.columns else ""
    return _code(asset.uri) + columns + (f" ({', '.join(asset.remarks)})" if asset.remarks else "")


def _how_to_accept(report: CheckReport) -> list[str]:
    failing = next((change for change in report.changes if change.fails(report.fail_on)), None)
    if not failing:
        return []
    return [
        f"Once its owners agree, accept a change by its id, as in {_code(f'--allow {shlex.quote(failing.id)}')}, "
        "or list the id in the DatabaseProxy's `spec.check.allow`."
    ]


def _few(items: Sequence[str], separator: str = ", ", shown: int = _MAX_IN_A_CELL) -> str:
    rest = [f"and {len(items) - shown} more"] if len(items) > shown else []
    return separator.join([*items[:shown], *rest])


def _truncate(lines: list[str], room: int, noun: str) -> list[str]:
    for index, line in enumerate(lines):
        room -= _size([line])
        if room < 0:
            cut = counted(len(lines) - index, f"more {noun}")
            return [*lines[:index], "", f"*{cut} did not fit in this comment; `-o text` lists everything.*"]
    return lines


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _code(text: str) -> str:
    """Only in a code span is users' text safe from all of HTML, links, @mentions and #references."""
    text = printable(_clip(text))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text or ' '}{padding}{fence}"


def _prose(text: str) -> str:
    """Puts everything but plain words into code spans.

    >>> _prose("Default changed from none to '@here <b>'")
    "Default changed from none to `'@here <b>'`"
    """
    runs = groupby(_clip(text).split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if is_plain else _code_in_a_sentence(" ".join(words)) for is_plain, words in runs)


def _code_in_a_sentence(text: str) -> str:
    return _code(text[:-1]) + text[-1] if len(text) > 1 and text[-1] in ",.:;" else _code(text)


def _table_row(*cells: str) -> str:
    """A pipe ends a cell even inside a code span."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _clip(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 1]}…"
