"""Fetches the beginning of a text file, and ends it with a whole record.

Lets DuckDB find a CSV file's dialect, and refuses an answer that cannot be right.

Loads the first rows of files into DuckDB, which works out their dialect and their types.
"""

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
from typing import Any, NamedTuple, Self

import duckdb
import fsspec

from headwater.extractors.s3.bucket import Bucket, RangeReader, StoredFile
from headwater.model.errors import InvalidInputError

MAX_HEAD_BYTES = 16 * 2**20

_FIRST_BYTES = 64 * 2**10
_QUOTED_OR_BLANK_ROW = re.compile(r'("[^"]*"?)|^[ \t,;|]+$\n?', re.MULTILINE)
_BETWEEN_RECORDS = re.compile(r"[\s,]*")

_MAX_TITLE_ROWS = 10
_UNNAMED = re.compile(r"column\d+|_\d+|C\d+")
_SEVERAL_FIELDS = re.compile(r'^[^"\n]*[,;\t|]', re.MULTILINE)

_FORMATS = {"csv": "CSV", "tsv": "TSV", "tab": "TSV", "json": "JSON", "jsonl": "JSON", "ndjson": "JSON"}

_ENDING = re.compile(r"\.(\w+)(\.gz|\.gzip)?$")
_SETTINGS: dict[str, Any] = {
    **dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False),
    "threads": 1,
    "memory_limit": "512MB",
    "temp_directory": "",
}
_REMOTE = "sampled://file"
_MAX_GZIPPED_PARQUET = 64 * 2**20


def csv_head(file: io.RawIOBase, rows: int, *, is_gzipped: bool) -> str:
    text = ""
    for text, is_whole in _growing(file, is_gzipped):
        if is_whole:
            return _without_blank_rows(text)
        if text.count("\n") > rows + 10:  # A title and the header are lines too.
            break
    lines = _without_blank_rows(text).split("\n")[:-1]
    if not lines:
        raise InvalidInputError(f"its first line is longer than {MAX_HEAD_BYTES >> 20} MiB")
    # A line that leaves a quote open ends inside a value.
    quotes = list(itertools.accumulate(line.count('"') for line in lines))
    end = next((at for at in range(len(lines), 1, -1) if quotes[at - 1] % 2 == 0), len(lines))
    return "\n".join(lines[:end]) + "\n"


def _without_blank_rows(text: str) -> str:
    """Editors leave lines of spaces, and spreadsheets rows of delimiters."""
    return _QUOTED_OR_BLANK_ROW.sub(lambda found: found[1] or "", text)


def json_head(file: io.RawIOBase, rows: int, *, is_gzipped: bool) -> str:
    """As JSON Lines, whether it was that, one array, or objects one after another."""
    records: list[str] = []
    for text, is_whole in _growing(file, is_gzipped):
        records, fault = _records(text, rows)
        if fault and is_whole:
            raise InvalidInputError(f"it is not JSON at line {fault.lineno}: {fault.msg}")
        if is_whole or len(records) == rows:
            return "\n".join(records)
    if not records:
        raise InvalidInputError(f"its first {MAX_HEAD_BYTES >> 20} MiB hold no whole JSON object")
    return "\n".join(records)


def _records(text: str, rows: int) -> tuple[list[str], json.JSONDecodeError | None]:
    text, decoder, records = text.rstrip(), json.JSONDecoder(), list[str]()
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
        records.append(json.dumps(record))
    return records, None


def _growing(file: io.RawIOBase, is_gzipped: bool) -> Iterator[tuple[str, bool]]:
    """Ever more of its text, and whether that is all."""
    buffered = io.BufferedReader(file, _FIRST_BYTES)
    reader = io.TextIOWrapper(gzip.GzipFile(fileobj=buffered) if is_gzipped else buffered, "utf-8-sig")
    text = ""
    try:
        while len(text) < MAX_HEAD_BYTES:
            wanted = max(len(text) // 2, _FIRST_BYTES // 2)
            text += (more := reader.read(wanted))
            yield text, len(more) < wanted
    except UnicodeDecodeError:
        raise InvalidInputError("it is not UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInputError("it is not gzip, or is cut short") from None


class _Sniffed(NamedTuple):
    options: str
    delimiter: str
    has_header: bool
    types: dict[str, str]

    @property
    def names_most_columns(self) -> bool:
        unnamed = sum(bool(_UNNAMED.fullmatch(name)) for name in self.types)
        return self.has_header and (unnamed * 2 < len(self.types) or unnamed == 0)

    @property
    def decimals(self) -> int:
        return list(self.types.values()).count("DOUBLE")


def csv_options(database: duckdb.DuckDBPyConnection, file: Path) -> str:
    """For read_csv."""

    def sniff(options: str) -> _Sniffed:
        answer = database.execute(f"SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, {options})", [str(file)])
        ((delimiter, has_header, columns),) = answer.fetchall()
        return _Sniffed(options, delimiter, has_header, {each["name"]: each["type"] for each in columns})

    text, size = file.read_text(encoding="utf-8"), file.stat().st_size + 1024
    first = found = sniff(f"sample_size = -1, buffer_size = {2 * size}, max_line_size = {size}, comment = ''")
    if len(first.types) == 1 and len(_SEVERAL_FIELDS.findall(text)) * 2 > len(list(filter(None, text.splitlines()))):
        raise InvalidInputError("its rows have different numbers of fields, as with a footer")
    # A spreadsheet pads a title with delimiters, and DuckDB then takes it for the header.
    for skipped in range(1, min(_MAX_TITLE_ROWS, text.count("\n")) if first.has_header else 0):
        found = found if found.names_most_columns else sniff(f"{first.options}, skip = {skipped}")
    if not found.names_most_columns:
        raise InvalidInputError("no header was found that names most of its columns")
    if found.delimiter == ",":
        return found.options
    with_commas = sniff(f"{found.options}, decimal_separator = ','")
    return max(found, with_commas, key=lambda each: each.decimals).options


_FORMATS |= {"parquet": "Parquet", "parq": "Parquet"}


def format_of(key: str) -> str | None:
    found = _ENDING.search(key.lower())
    return _FORMATS.get(found[1]) if found else None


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


class Sampler:
    def __init__(self, bucket: Bucket, rows: int) -> None:
        self._bucket, self._rows = bucket, rows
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

    def load(self, file: StoredFile, table: str) -> None:
        """A file that cannot be read is an InvalidInputError."""
        format, is_gzipped = format_of(file.key), file.key.lower().endswith((".gz", ".gzip"))
        reader, local = RangeReader(self._bucket, file), self._folder / "sample"
        try:
            if format == "Parquet":
                self._remote.file = file
                path = self._unzipped(reader, local) if is_gzipped else _REMOTE
                self._create(table, "read_parquet(?, hive_partitioning = false)", path)
                return
            text = (json_head if format == "JSON" else csv_head)(reader, self._rows, is_gzipped=is_gzipped)
            if not text.strip():
                raise InvalidInputError("it holds no record")
            local.write_text(text, encoding="utf-8")
            if format != "JSON":
                self._create(table, f"read_csv(?, {csv_options(self.database, local)})", str(local))
                self._drop_padding(table, text)
                return
            # Left to itself, it takes an object with many or rare keys for a map.
            options = "format = 'newline_delimited', records = true, sample_size = -1, field_appearance_threshold = 0"
            self._create(table, f"read_json(?, {options}, map_inference_threshold = 200)", str(local))
        except duckdb.Error as error:
            raise InvalidInputError(_cause(error, str(format))) from None

    def _create(self, table: str, source: str, path: str) -> None:
        self.database.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {source} LIMIT {self._rows}", [path])

    def _drop_padding(self, table: str, text: str) -> None:
        """Delimiters at the end of every line make empty columns, which DuckDB gives names."""
        for name in self.database.table(table).columns:
            is_unnamed = re.fullmatch(r"column\d+", name) and name not in text
            if is_unnamed and self.database.execute(f"SELECT count({name}) FROM {table}").fetchall() == [(0,)]:
                self.database.execute(f"ALTER TABLE {table} DROP COLUMN {name}")

    def _unzipped(self, reader: RangeReader, path: Path) -> str:
        """Its footer is at its end, which in a gzip file is reached only by reading all."""
        try:
            content = gzip.GzipFile(fileobj=io.BufferedReader(reader, 2**20)).read(_MAX_GZIPPED_PARQUET + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return _REMOTE  # Some writers call a file .parquet.gz whose pages are what is gzipped.
        if len(content) > _MAX_GZIPPED_PARQUET:
            raise InvalidInputError(f"it is gzipped whole, and larger than {_MAX_GZIPPED_PARQUET >> 20} MiB")
        path.write_bytes(content)
        return str(path)


def _cause(error: duckdb.Error, format: str) -> str:
    """DuckDB's own message quotes the rows."""
    if denied := re.search(r"(?:Denied|Unavailable)Error: (.*)", str(error)):
        return denied[1]
    line = re.search(r"on Line: (\d+)", str(error))
    return f"it cannot be read as {format}" + (f" at line {line[1]}" if line else "")
