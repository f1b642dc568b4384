"""Finds what varies in a key. A key's pattern depends on no other key, so a new file never renames an asset.

Sorts a bucket's keys into families by their patterns. Of each it keeps only counts and the newest few.
"""

import functools
import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from urllib.parse import unquote

from headwater.extractors.s3.bucket import Bucket, DeniedError, StoredFile
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.progress import with_count
from headwater.model.errors import InvalidInputError, UnavailableError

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
    re.compile(each) for each in (_YEAR, r"0?[1-9]|1[0-2]", r"0?[1-9]|[12]\d|3[01]", r"[01]?\d|2[0-3]", r"[0-5]?\d")
]
_HIVE = re.compile(r"([^=]+)=(.*)", re.DOTALL)
_DATE_KEYS = {
    "year": 0,
    "yyyy": 0,
    "y": 0,
    "month": 1,
    "mm": 1,
    "m": 1,
    "day": 2,
    "dd": 2,
    "d": 2,
    "hour": 3,
    "hh": 3,
    "h": 3,
}

MAX_PATTERNS = 10_000

# Folder marks, and what Hadoop, Spark and table formats keep beside the data, as _SUCCESS and _delta_log/.
_NO_DATA = re.compile(r"(?:^|/)[._][^/=]*(?:/|$)|/$|_\$folder\$$")
_LAST_CHARACTER = chr(0x10FFFF)


_DATE_KEYS |= {"minute": 4}


class Named(NamedTuple):
    pattern: str
    moment: tuple[int, ...] = ()
    """Year, month, day and so on, as far as the key says."""
    partitions: tuple[str, ...] = ()

    @property
    def day(self) -> date | None:
        """The first of its month or year, if the key says no more."""
        year, month, day, *_ = (*self.moment, 1, 1, 1)
        return date(year, month, 1) + timedelta(days=day - 1) if self.moment else None


def name_of(key: str) -> Named:
    """
    >>> name_of("csv/2024/04/06/shipments.csv").pattern
    'csv/{YYYY}/{MM}/{DD}/shipments.csv'
    """
    folder, slash, file = key.rpartition("/")
    above = _folders(folder) if slash else Named("")
    pattern, moment = _segment(file, is_file=True)
    return Named(above.pattern + slash + pattern, _later(above.moment, moment), above.partitions)


@functools.lru_cache(maxsize=64)  # Keys come in order, so most have the folder of the last.
def _folders(path: str) -> Named:
    spelled, partitions = [], []
    moment: tuple[int, ...] = ()
    level = 0  # Which part of a date a bare number would be.
    for segment in path.split("/"):
        hive = _HIVE.fullmatch(segment)
        key, value = (hive[1], unquote(hive[2])) if hive else ("", segment)
        at = _DATE_KEYS.get(key.lower(), -1) if hive else level
        if 0 <= at < len(_FOLDER_PARTS) and at <= len(moment) and _FOLDER_PARTS[at].fullmatch(value):
            pattern, moment, level = f"{{{_DATE_PARTS[at]}}}", (*moment[:at], int(value)), at + 1
        else:
            pattern, found = _segment(value, is_file=False)
            moment, level = _later(moment, found), len(found) if pattern.endswith("}") else 0
            pattern = f"{{{key}}}" if hive and not found else pattern
        spelled.append(f"{key}={pattern}" if hive else pattern)
        partitions += [key] if hive else []
    return Named("/".join(spelled), moment, tuple(partitions))


def _segment(text: str, *, is_file: bool) -> tuple[str, tuple[int, ...]]:
    moments = []

    def placeholder(found: re.Match[str]) -> str:
        # A part's number or an offset comes to look like a date now and then.
        if found["YYYY"] and not _COUNTER.search(text, 0, found.start()):
            parts = [name for name in _DATE_PARTS if found[name]]
            moments.append(tuple(int(found[name]) for name in parts if name != "SSS"))
            starts = [found.start(name) + (name == "SSS") for name in parts]
            gaps = [text[found.end(before) : start] for before, start in zip(parts, starts[1:], strict=False)]
            return "{" + "".join(name + gap for name, gap in zip(parts, [*gaps, ""], strict=True)) + "}"
        if found["YYYY"] or (found["epoch"] and _COUNTER.search(text, 0, found.start())):
            return "{N}"
        if found["epoch"]:
            moments.append(datetime.fromtimestamp(int(found[0][:10]), UTC).timetuple()[:6])
        kind = next((name for name in ("uuid", "hash", "epoch") if found[name]), "N")
        # A number within a folder's name tells it from others, as in team-1 and team-2.
        return found[0] if kind == "N" and not is_file and found[0] != text else f"{{{kind}}}"

    return _VARYING.sub(placeholder, text), next(iter(moments), ())


def _later(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    """Of two dates in one key, the first counts, unless the second only says more of it."""
    return second if second[: len(first)] == first else first


@dataclass(frozen=True)
class Scope:
    include_prefixes: Sequence[str] = ()
    exclude_prefixes: Sequence[str] = ()
    wanted: NameFilter = field(default_factory=NameFilter)


@dataclass(slots=True)
class Family:
    partitions: tuple[str, ...]
    count: int = 0
    size: int = 0
    first: date | None = None
    last: date | None = None
    newest: list[tuple[tuple[int, ...], str, Named, StoredFile]] = field(default_factory=list)

    def add(self, named: Named, file: StoredFile, keep: int) -> None:
        self.count, self.size = self.count + 1, self.size + file.size
        if day := named.day:
            self.first, self.last = min(self.first or day, day), max(self.last or day, day)
        if file.size:
            push = heapq.heappush if len(self.newest) < keep else heapq.heappushpop
            push(self.newest, (named.moment, file.modified, named, file))

    def to_sample(self, lookback_days: int) -> list[StoredFile]:
        """The newest first."""
        files = [(named.day or date.min, file) for *_, named, file in sorted(self.newest, reverse=True)]
        return [file for day, file in files if (files[0][0] - day).days < lookback_days]


class Listing:
    def __init__(self, bucket: Bucket, scope: Scope) -> None:
        self._bucket, self._scope = bucket, scope
        self._patterns: set[str] = set()
        self.denied: list[str] = []
        """The prefixes that could not be listed."""

    def __iter__(self) -> Iterator[tuple[Named, StoredFile]]:
        given = sorted(set(self._scope.include_prefixes)) or [""]
        prefixes = [each for at, each in enumerate(given) if not each.startswith(tuple(given[:at]))]
        for prefix in prefixes:
            try:
                for file in with_count(self._files(prefix), "Listing keys"):
                    if not _NO_DATA.search(file.key, prefix.rfind("/") + 1) and self._scope.wanted(file.key):
                        yield self._counted(name_of(file.key)), file
            except DeniedError as error:
                self.denied.append(prefix)
                if len(self.denied) == len(prefixes):
                    raise UnavailableError(f"Cannot list the bucket {self._bucket.name}: {error}.") from None

    def _files(self, prefix: str) -> Iterator[StoredFile]:
        """What is excluded is jumped over, and not listed."""
        after: str | None = ""
        while after is not None:
            start, after = after, None
            for file in self._bucket.files(prefix, start):
                excluded = next((each for each in self._scope.exclude_prefixes if file.key.startswith(each)), None)
                if excluded is None:
                    yield file
                elif excluded + _LAST_CHARACTER > file.key:
                    after = excluded + _LAST_CHARACTER
                    break

    def _counted(self, named: Named) -> Named:
        self._patterns.add(named.pattern)
        if len(self._patterns) > MAX_PATTERNS:
            raise InvalidInputError(
                f"The keys have over {MAX_PATTERNS:,} patterns, so some follow none, as near {named.pattern}; "
                "leave those out with --exclude-prefix."
            )
        return named
