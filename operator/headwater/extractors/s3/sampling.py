"""Loads the first rows of files into DuckDB, which works out their types."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import duckdb
import fsspec

from headwater.extractors.s3.bucket import Bucket, RangeReader, StoredFile
from headwater.extractors.s3.csv_dialect import load_csv
from headwater.extractors.s3.file_prefix import csv_prefix, json_prefix
from headwater.model.errors import InvalidInputError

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
        """Makes a table of the file's first rows. Raises InvalidInputError if it cannot be read."""
        format, is_gzipped = format_of(file.key), file.key.lower().endswith((".gz", ".gzip"))
        reader, local = RangeReader(self._bucket, file), self._folder / "sample"
        try:
            if format == "Parquet":
                self._remote.file = file
                path = self._unzipped(reader, local) if is_gzipped else _REMOTE
                self._create(table, "read_parquet(?, hive_partitioning = false)", path)
                return
            text = (json_prefix if format == "JSON" else csv_prefix)(reader, self._rows, is_gzipped=is_gzipped)
            if not text.strip():
                raise InvalidInputError("it holds no record")
            local.write_text(text, encoding="utf-8")
            if format != "JSON":
                load_csv(self.database, local, table, self._rows)
                return
            # Left to itself, it takes an object with many or rare keys for a map.
            options = "format = 'newline_delimited', records = true, sample_size = -1, field_appearance_threshold = 0"
            self._create(table, f"read_json(?, {options}, map_inference_threshold = 200)", str(local))
        except duckdb.Error as error:
            raise InvalidInputError(_cause(error, str(format))) from None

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
