"""Loads the first rows of files into DuckDB, which works out their types. Only a file's beginning is fetched."""

import gzip
import io
import itertools
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import duckdb
import fsspec

from headwater.extractors.s3.bucket import Bucket, RangeReader, StoredFile
from headwater.extractors.s3.csv_dialect import load_csv
from headwater.extractors.s3.json_keys import remove_data_keys
from headwater.extractors.s3.spec import CsvHeader
from headwater.extractors.sdk.files import decode
from headwater.model.errors import InvalidInputError

_MAX_BYTES = 16 * 2**20
_FIRST_BYTES = 64 * 2**10
_QUOTED_OR_BLANK_ROW = re.compile(r'("[^"]*"?)|^[ \t,;|]+$\n?', re.MULTILINE)
_BETWEEN_RECORDS = re.compile(r"[\s,]*")

_FORMATS = {
    "csv": "CSV",
    "tsv": "TSV",
    "tab": "TSV",
    "parquet": "Parquet",
    "parq": "Parquet",
    **dict.fromkeys(("json", "jsonl", "ndjson"), "JSON"),
}
_EXTENSION = re.compile(r"\.(\w+)(\.gz|\.gzip)?$")
_SETTINGS: dict[str, Any] = {
    **dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False),
    "threads": 1,
    "memory_limit": "512MB",
    "temp_directory": "",
}
_REMOTE = "sampled://file"
_MAX_GZIPPED_PARQUET = 64 * 2**20


def format_of(key: str) -> str | None:
    found = _EXTENSION.search(key.lower())
    return _FORMATS.get(found[1]) if found else None


class Sampler:
    def __init__(self, bucket: Bucket, rows: int, csv_header: CsvHeader) -> None:
        self._bucket, self._rows, self.csv_header = bucket, rows, csv_header
        self._folder = Path(tempfile.mkdtemp())
        self.database = duckdb.connect(config=_SETTINGS)
        self.database.execute("SET enable_external_file_cache = false; SET disable_parquet_prefetching = true")
        self._remote = _OneFile()
        self._remote.bucket = bucket
        self.database.register_filesystem(self._remote)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
        shutil.rmtree(self._folder)

    def load(self, file: StoredFile, table: str) -> bool:
        """Makes a table of the file's first rows, and returns whether the file names its columns.

        Raises InvalidInputError if it cannot be read.
        """
        format, is_gzipped = format_of(file.key), file.key.lower().endswith((".gz", ".gzip"))
        reader, local = RangeReader(self._bucket, file), self._folder / "sample"
        try:
            if format == "Parquet":
                self._remote.file = file
                path = self._unzipped(reader, local) if is_gzipped else _REMOTE
                self._create(table, "read_parquet(?, hive_partitioning = false)", path)
                return True
            text = (json_prefix if format == "JSON" else csv_prefix)(reader, self._rows, is_gzipped=is_gzipped)
            if not text.strip():
                raise InvalidInputError("it holds no record")
            local.write_text(text, encoding="utf-8")
            if format != "JSON":
                return load_csv(self.database, local, table, self._rows, self.csv_header)
            # Left to itself, it takes an object with many or rare keys for a map.
            options = "format = 'newline_delimited', records = true, sample_size = -1, field_appearance_threshold = 0"
            self._create(table, f"read_json(?, {options}, map_inference_threshold = 200)", str(local))
        except duckdb.Error as error:
            raise InvalidInputError(_cause(error, str(format))) from None
        return True

    def _create(self, table: str, source: str, path: str) -> None:
        self.database.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {source} LIMIT {self._rows}", [path])

    def _unzipped(self, reader: RangeReader, path: Path) -> str:
        """Unpacks a Parquet file that is gzipped whole, since its footer is reached only by reading it all."""
        try:
            content = gzip.GzipFile(fileobj=io.BufferedReader(reader, 2**20)).read(_MAX_GZIPPED_PARQUET + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return _REMOTE  # Some writers call a file .parquet.gz whose pages are what is gzipped.
        if len(content) > _MAX_GZIPPED_PARQUET:
            raise InvalidInputError(f"it is gzipped whole, and larger than {_MAX_GZIPPED_PARQUET >> 20} MiB")
        path.write_bytes(content)
        return str(path)


class _OneFile(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """Lets DuckDB read a Parquet file's footer and first pages, and no more."""

    protocol = "sampled"
    cachable = False
    bucket: Bucket
    file: StoredFile

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self.file.size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.now(UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "io.BufferedReader[RangeReader]":
        return io.BufferedReader(RangeReader(self.bucket, self.file), 16 * 2**10)


def _cause(error: duckdb.Error, format: str) -> str:
    """The reason in words of our own, since DuckDB's message quotes the rows."""
    if denied := re.search(r"(?:Denied|Unavailable)Error: (.*)", str(error)):
        return denied[1]
    line = re.search(r"on Line: (\d+)", str(error))
    return f"it cannot be read as {format}" + (f" at line {line[1]}" if line else "")


def csv_prefix(file: io.RawIOBase, rows: int, *, is_gzipped: bool) -> str:
    """At least that many rows, if the file has them, up to the end of a whole row."""
    text = ""
    for text, is_whole in _prefixes(file, is_gzipped):
        if is_whole:
            return _without_blank_rows(text)
        if text.count("\n") > rows + 10:  # A title and the header are lines too.
            break
    lines = _without_blank_rows(text).split("\n")[:-1]
    if not lines:
        raise InvalidInputError(f"its first line is longer than {_MAX_BYTES >> 20} MiB")
    # A line that leaves a quote open ends inside a value.
    quotes = list(itertools.accumulate(line.count('"') for line in lines))
    end = next((at for at in range(len(lines), 1, -1) if quotes[at - 1] % 2 == 0), len(lines))
    return "\n".join(lines[:end]) + "\n"


def json_prefix(file: io.RawIOBase, rows: int, *, is_gzipped: bool) -> str:
    """The first records as JSON Lines, whether the file is that, one array, or objects one after another.

    Keys that are data are taken out.
    """
    records: list[dict[str, Any]] = []
    for text, is_whole in _prefixes(file, is_gzipped):
        records, error = _records(text, rows)
        if error and is_whole:
            raise InvalidInputError(f"it is not JSON at line {error.lineno}: {error.msg}")
        if is_whole or len(records) == rows:
            break
    if not (records or is_whole):
        raise InvalidInputError(f"its first {_MAX_BYTES >> 20} MiB hold no whole JSON object")
    remove_data_keys(records)
    try:
        return "\n".join(map(json.dumps, records))
    except RecursionError:
        raise InvalidInputError("its JSON is nested too deep") from None


def _without_blank_rows(text: str) -> str:
    """Editors leave lines of spaces, and spreadsheets rows of delimiters. DuckDB would take both for data."""
    return _QUOTED_OR_BLANK_ROW.sub(lambda found: found[1] or "", text)


def _records(text: str, rows: int) -> tuple[list[dict[str, Any]], json.JSONDecodeError | None]:
    text, decoder, records = text.rstrip(), json.JSONDecoder(), list[dict[str, Any]]()
    at = len(text) - len(text.lstrip().removeprefix("["))
    while len(records) < rows:
        at = _BETWEEN_RECORDS.match(text, at).end()  # type: ignore[union-attr]
        if text[at : at + 2] in ("", "]"):
            break
        try:
            record, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            return records, error
        except (RecursionError, ValueError):
            raise InvalidInputError("its JSON is nested too deep, or holds a number that is too long") from None
        if not isinstance(record, dict):
            raise InvalidInputError("its records are not JSON objects")
        records.append(record)
    return records, None


def _prefixes(file: io.RawIOBase, is_gzipped: bool) -> Iterator[tuple[str, bool]]:
    """Ever longer prefixes of the file's text, each with whether it is the whole."""
    buffered = io.BufferedReader(file, _FIRST_BYTES)
    reader = gzip.GzipFile(fileobj=buffered) if is_gzipped else buffered
    content = b""
    try:
        while len(content) < _MAX_BYTES:
            size = max(len(content) // 2, _FIRST_BYTES // 2)
            content += (more := reader.read(size))
            is_whole = len(more) < size
            yield _text(content, is_whole).replace("\r\n", "\n").replace("\r", "\n"), is_whole
    except UnicodeDecodeError:
        raise InvalidInputError("it is not UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInputError("it is not gzip, or is cut short") from None


def _text(content: bytes, is_whole: bool) -> str:
    try:
        return decode(content)
    except UnicodeDecodeError as error:
        if is_whole or error.end < len(error.object):
            raise
        return decode(content[: error.start - error.end])  # The prefix ends inside a character.
