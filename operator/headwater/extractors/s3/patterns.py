"""Key patterns: a key with placeholders for what varies in it, such as dates and part numbers.

A key's pattern depends on no other key, so a new file never renames an asset.
"""

import functools
import re
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from urllib.parse import unquote

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
# Two or four digits after a dash or an underscore could as well be a part's number, and so count as one.
_TIME = (
    r"(?:(?:[T ]|[_-](?=\d\d[:_-]?\d\d[:_-]?\d\d(?!\d)|\d\d:))?"
    r"(?P<HH>[01]\d|2[0-3])(?:[:_-]?(?P<mm>[0-5]\d)(?:[:_-]?(?P<ss>[0-5]\d)(?P<SSS>[.,]\d{3,9})?)?)?)?"
)
_VARYING = re.compile(
    r"(?P<uuid>(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))"
    r"|(?P<hash>(?<![0-9A-Za-z])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{16,}(?![0-9A-Za-z]))"
    rf"|(?<!\d)(?P<YYYY>{_YEAR})(?:(?P<gap>[-_.]?)(?P<MM>{_MONTH})(?:(?P=gap)(?P<DD>{_DAY}){_TIME})?)(?!\d)"
    r"|(?P<epoch>(?<!\d)1\d{9}(?:\d{3})?(?!\d))"
    # One or two digits after a letter are part of a word, as in v2, ga4 and mp3.
    r"|(?P<N>(?<![A-Za-z\d])\d+|\d{3,}|(?:(?<=part)|(?<=file)|(?<=chunk)|(?<=shard)|(?<=batch))\d+)"
)
_COUNTER = re.compile(r"part[-_]?$|\+$")
_DATE_PARTS = ("YYYY", "MM", "DD", "HH", "mm", "ss", "SSS")
_FOLDER_PARTS = [
    re.compile(part) for part in (_YEAR, r"0?[1-9]|1[0-2]", r"0?[1-9]|[12]\d|3[01]", r"[01]?\d|2[0-3]", r"[0-5]?\d")
]
_HIVE = re.compile(r"([^=]+)=(.*)", re.DOTALL)
# The names of partition folders, each with its place in _DATE_PARTS.
_DATE_KEYS = {
    key: place
    for place, keys in enumerate(("year yyyy y", "month mm m", "day dd d", "hour hh h", "minute"))
    for key in keys.split()
}


class ParsedKey(NamedTuple):
    pattern: str
    timestamp: tuple[int, ...] = ()
    """Year, month, day and so on, as far as the key says."""
    partitions: tuple[str, ...] = ()

    @property
    def day(self) -> date | None:
        """The key's date, or the first day of its month or year if it says no more."""
        year, month, day, *_ = (*self.timestamp, 1, 1, 1)
        return date(year, month, 1) + timedelta(days=day - 1) if self.timestamp else None


def parse_key(key: str) -> ParsedKey:
    """The key's pattern, with the date and the partitions that it holds.

    >>> parse_key("csv/2024/04/06/shipments.csv").pattern
    'csv/{YYYY}/{MM}/{DD}/shipments.csv'
    """
    folder, slash, file = key.rpartition("/")
    above = _folders(folder) if slash else ParsedKey("")
    pattern, timestamp = _segment(file, is_file=True)
    return ParsedKey(above.pattern + slash + pattern, _most_precise(above.timestamp, timestamp), above.partitions)


@functools.lru_cache(maxsize=64)  # Keys come in order, so most have the folder of the last.
def _folders(path: str) -> ParsedKey:
    spelled, partitions = [], []
    timestamp: tuple[int, ...] = ()
    level = 0  # Which part of a date a bare number would be.
    for segment in path.split("/"):
        hive = _HIVE.fullmatch(segment)
        key, value = (hive[1], unquote(hive[2])) if hive else ("", segment)
        at = _DATE_KEYS.get(key.lower(), -1) if hive else level
        if 0 <= at < len(_FOLDER_PARTS) and at <= len(timestamp) and _FOLDER_PARTS[at].fullmatch(value):
            pattern, timestamp, level = f"{{{_DATE_PARTS[at]}}}", (*timestamp[:at], int(value)), at + 1
        else:
            pattern, found = _segment(value, is_file=False)
            timestamp, level = _most_precise(timestamp, found), len(found) if pattern.endswith("}") else 0
            pattern = f"{{{key}}}" if hive and not found else pattern
        spelled.append(f"{key}={pattern}" if hive else pattern)
        partitions += [key] if hive else []
    return ParsedKey("/".join(spelled), timestamp, tuple(partitions))


def _segment(text: str, *, is_file: bool) -> tuple[str, tuple[int, ...]]:
    timestamps = []

    def placeholder(found: re.Match[str]) -> str:
        # A part's number or an offset comes to look like a date now and then.
        if found["YYYY"] and not _COUNTER.search(text, 0, found.start()):
            parts = [name for name in _DATE_PARTS if found[name]]
            timestamps.append(tuple(int(found[name]) for name in parts if name != "SSS"))
            starts = [found.start(name) + (name == "SSS") for name in parts]
            gaps = [text[found.end(before) : start] for before, start in zip(parts, starts[1:], strict=False)]
            return "{" + "".join(name + gap for name, gap in zip(parts, [*gaps, ""], strict=True)) + "}"
        if found["YYYY"] or (found["epoch"] and _COUNTER.search(text, 0, found.start())):
            return "{N}"
        if found["epoch"]:
            timestamps.append(datetime.fromtimestamp(int(found[0][:10]), UTC).timetuple()[:6])
        kind = next((name for name in ("uuid", "hash", "epoch") if found[name]), "N")
        # A number within a folder's name tells it from others, as in team-1 and team-2.
        return found[0] if kind == "N" and not is_file and found[0] != text else f"{{{kind}}}"

    return _VARYING.sub(placeholder, text), next(iter(timestamps), ())


def _most_precise(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    """Of two dates in one key, the first counts, unless the second only says more of it."""
    return second if second[: len(first)] == first else first
