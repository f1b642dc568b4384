"""Lists the keys in a scan's scope, and groups them into datasets by their patterns."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from headwater.extractors.s3.bucket import Bucket, DeniedError, StoredFile
from headwater.extractors.s3.patterns import ParsedKey, parse_key
from headwater.extractors.s3.spec import S3Options
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.progress import with_count
from headwater.model.errors import InvalidInputError, UnavailableError

MAX_PATTERNS = 10_000

# Folder marks, and what Hadoop, Spark and table formats keep beside the data, as _SUCCESS and _delta_log/.
_NO_DATA = re.compile(r"(?:^|/)[._][^/=]*(?:/|$)|/$|_\$folder\$$")
_LAST_CHARACTER = chr(0x10FFFF)


class Listing:
    def __init__(self, bucket: Bucket, options: S3Options) -> None:
        self._bucket, self._is_included = bucket, NameFilter(options.include, options.exclude)
        folder = f"{options.location.name}/" if options.location.name else ""
        self._included = sorted({folder + prefix.lstrip("/") for prefix in options.include_prefix}) or [folder]
        self._excluded = [folder + prefix.lstrip("/") for prefix in options.exclude_prefix]
        self._named_folders = folder.count("/")
        self._patterns: set[str] = set()
        self.denied: list[str] = []
        """The prefixes that could not be listed."""

    def __iter__(self) -> Iterator[tuple[ParsedKey, StoredFile]]:
        prefixes = [one for at, one in enumerate(self._included) if not one.startswith(tuple(self._included[:at]))]
        for prefix in prefixes:
            try:
                for file in with_count(self._files(prefix), "Listing keys"):
                    if not _NO_DATA.search(file.key, prefix.rfind("/") + 1) and self._is_included(file.key):
                        yield self._counted(parse_key(file.key, self._named_folders)), file
            except DeniedError as error:
                self.denied.append(prefix)
                if len(self.denied) == len(prefixes):
                    raise UnavailableError(f"Cannot list the bucket {self._bucket.name}: {error}.") from None

    def _files(self, prefix: str) -> Iterator[StoredFile]:
        """Starts a new listing after each excluded prefix, so that its keys are never listed."""
        after: str | None = ""
        while after is not None:
            start, after = after, None
            for file in self._bucket.files(prefix, start):
                excluded = next(filter(file.key.startswith, self._excluded), None)
                if excluded is None:
                    yield file
                elif excluded + _LAST_CHARACTER > file.key:
                    after = excluded + _LAST_CHARACTER
                    break

    def _counted(self, parsed: ParsedKey) -> ParsedKey:
        self._patterns.add(parsed.pattern)
        if len(self._patterns) > MAX_PATTERNS:
            raise InvalidInputError(
                f"The keys have over {MAX_PATTERNS:,} patterns, so some follow none, as near {parsed.pattern}; "
                "leave those out with --exclude-prefix."
            )
        return parsed


@dataclass(slots=True)
class Dataset:
    """The files of one pattern. Only counts and the newest few are kept, so memory does not grow with the keys."""

    partitions: tuple[str, ...]
    count: int = 0
    size: int = 0
    first: date | None = None
    last: date | None = None
    newest: list[tuple[tuple[int, ...], str, ParsedKey, StoredFile]] = field(default_factory=list)

    def add(self, parsed: ParsedKey, file: StoredFile, keep: int) -> None:
        self.count, self.size = self.count + 1, self.size + file.size
        if day := parsed.day:
            self.first, self.last = min(self.first or day, day), max(self.last or day, day)
        if file.size:
            push = heapq.heappush if len(self.newest) < keep else heapq.heappushpop
            push(self.newest, (parsed.timestamp, file.modified, parsed, file))

    def to_sample(self, lookback_days: int) -> list[StoredFile]:
        """The files of the last days, newest first."""
        files = [(parsed.day or date.min, file) for *_, parsed, file in sorted(self.newest, reverse=True)]
        return [file for day, file in files if (files[0][0] - day).days < lookback_days]
