"""Changes, in a plan and in history."""

import json
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from headwater.cli.views.terminal import Piece, moment, print_lines
from headwater.model.answers import Change, HistoryEntry
from headwater.model.diff import Difference

_MARKS = {"created": ("+", "green"), "updated": ("~", "yellow"), "deleted": ("-", "red")}
_LONGEST_VALUE = 100


def print_history(entries: Sequence[HistoryEntry]) -> None:
    lines: list[Piece | list[Piece]] = []
    for entry in entries:
        who = "  ".join(filter(None, [entry.declarer, entry.file, entry.revision]))
        lines.append([(moment(entry.at), "bold"), f"  {who}"])
        lines += change_lines(entry, indent="  ")
    print_lines(lines)


def change_lines(change: Change, indent: str = "") -> Iterator[Piece]:
    mark, colour = _MARKS[change.action]
    subject = f"{change.subject} -> {change.target}" if change.target else change.subject
    yield f"{indent}{mark} {change.kind} {subject}", colour
    if change.action == "updated":
        yield from (f"{indent}    {difference.path}: {_described(difference)}" for difference in change.differences)


def _described(difference: Difference) -> str:
    if difference.before is None:
        return f"added {_brief(difference.after)}"
    if difference.after is None:
        return f"removed {_brief(difference.before)}"
    return f"{_brief(difference.before)} -> {_brief(difference.after)}"


def _brief(value: JsonValue) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
