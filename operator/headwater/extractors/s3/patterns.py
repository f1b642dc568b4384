"""Key patterns: a key with placeholders for what varies in it, such as dates, part numbers and people's ids.

A key's pattern depends on no other key, so a new file never renames an asset.
"""

import functools
import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple
from urllib.parse import unquote

from headwater.model.redaction.values import is_random, without_personal_values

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
_HIVE = re.compile(r"([^=]+)=(?!=)(.*)", re.DOTALL)
_PAIR = re.compile(r"([A-Za-z_]\w{0,63})=(?!=)(.+?)(?=&|(?:\.[A-Za-z]\w{1,7}){0,3}$)", re.DOTALL)
_ONLY_A_TIME = re.compile(r"(?:\{[^{}]*\}|[\W_TZ]|UTC|0)+")
_TELLS_OF_A_PERSON = re.compile(r"birth|born|dob|phone|mobile", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z\d]{12,}={0,2}")
_KNOWN_FORM = re.compile(rf"[0-9a-f]+|.*{_YEAR}{_MONTH}{_DAY}.*")
_BEFORE_AN_ID = re.compile(r"(?:user|customer|member|patient|employee|account|order|(?<![a-z])u?id)s?[-_ #]?$", re.I)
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


def parse_key(key: str, named_folders: int = 0) -> ParsedKey:
    """The key's pattern, with the date and the partitions that it holds.

    The first `named_folders` are in the scan's own URI, so nothing within their names is taken for an id.

    >>> parse_key("csv/2024/04/06/shipments.csv").pattern
    'csv/{YYYY}/{MM}/{DD}/shipments.csv'
    """
    folder, slash, file = key.rpartition("/")
    above = _folders(folder, named_folders) if slash else ParsedKey("")
    pattern, timestamp = _segment(_PAIR.sub(_pair_pattern, file) if "=" in file else file, "file")
    return ParsedKey(above.pattern + slash + pattern, _most_precise(above.timestamp, timestamp), above.partitions)


@functools.lru_cache(maxsize=64)  # Keys come in order, so most have the folder of the last.
def _folders(path: str, named: int) -> ParsedKey:
    spelled, partitions = [], []
    timestamp: tuple[int, ...] = ()
    level = 0  # Which part of a date a bare number would be.
    for depth, segment in enumerate(path.split("/")):
        hive = None if is_random(segment.removesuffix("=")) and segment.endswith("=") else _HIVE.fullmatch(segment)
        key, value = (without_personal_values(hive[1]), unquote(hive[2])) if hive else ("", segment)
        at = _DATE_KEYS.get(key.lower(), -1) if hive else level
        if 0 <= at < len(_FOLDER_PARTS) and at <= len(timestamp) and _FOLDER_PARTS[at].fullmatch(value):
            pattern, timestamp, level = f"{{{_DATE_PARTS[at]}}}", (*timestamp[:at], int(value)), at + 1
        else:
            pattern, found = _partition(key, value) if hive else _segment(value, "named" if depth < named else "folder")
            timestamp, level = _most_precise(timestamp, found), len(found) if pattern.endswith("}") else 0
        spelled.append(f"{key}={pattern}" if hive else pattern)
        partitions += [key] if hive else []
    return ParsedKey("/".join(spelled), timestamp, tuple(partitions))


def _partition(key: str, value: str) -> tuple[str, tuple[int, ...]]:
    """A partition's value is data. Of a time, the format stays."""
    pattern, timestamp = ("", ()) if _TELLS_OF_A_PERSON.search(key) else _segment(value, "folder")
    return pattern if timestamp and _ONLY_A_TIME.fullmatch(pattern) else f"{{{key}}}", timestamp


def _pair_pattern(pair: re.Match[str]) -> str:
    """A file's name may have key=value in it too. A time is left for `_segment`."""
    pattern, _ = _partition(pair[1], pair[2])
    return f"{pair[1]}={pattern}" if pattern == f"{{{pair[1]}}}" else pair[0]


def _segment(text: str, place: Literal["file", "folder", "named"]) -> tuple[str, tuple[int, ...]]:
    timestamps = []
    text = without_personal_values(text)
    text = text if place == "named" else _WORD.sub(_id_pattern, text)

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
        # A number within a folder's name tells it from others, as in team-1 and team-2, unless it is an id.
        if kind == "N" and place != "file" and found[0] != text:
            is_long = len(found[0]) >= 4 and not re.fullmatch(_YEAR, found[0])
            is_labelled = found.end() == len(text) and _BEFORE_AN_ID.search(text, 0, found.start())
            if place == "named" or not (is_long or is_labelled):
                return found[0]
        return f"{{{kind}}}"

    return _VARYING.sub(placeholder, text), next(iter(timestamps), ())


def _id_pattern(word: re.Match[str]) -> str:
    return "{id}" if is_random(word[0]) and not _KNOWN_FORM.fullmatch(word[0]) else word[0]


def _most_precise(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    """Of two dates in one key, the first counts, unless the second only says more of it."""
    return second if second[: len(first)] == first else first
