"""The format of a backup: JSON Lines in gzip, which depends on neither engine.

    {"headwaterBackup": 1, "revision": "0008", "release": "0.2.0", "createdAt": "…"}
    {"table": "tokens", "columns": ["id", …]}, and then an array for each row; the same for every table
    {"sha256": "…"}, of all the lines before it

Every later release must read it.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, Any

from pydantic import ValidationError
from pydantic_core import to_json

from headwater.model.base import Record
from headwater.model.errors import InvalidInputError

FORMAT = 1
_MAX_HEADER_BYTES = 4096
_MAX_LINE_BYTES = 512 * 1024 * 1024
_DAMAGED = "The backup is damaged or was edited"


class Header(Record, extra="ignore"):
    headwater_backup: int
    revision: str
    """Of the catalog's tables."""
    release: str
    created_at: datetime


class TableStart(Record):
    table: str
    columns: list[str]


Item = TableStart | list[Any]
"""The rows that follow a `TableStart` are that table's."""


def write(file: IO[bytes], header: Header, items: Iterable[Item]) -> None:
    checksum = hashlib.sha256(first := to_json(header) + b"\n")
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
        packed.write(first)
        for item in items:
            if len(line := to_json(item) + b"\n") > _MAX_LINE_BYTES:
                raise InvalidInputError(f"A row is larger than {_MAX_LINE_BYTES >> 20} MiB, and could not be restored.")
            checksum.update(line)
            packed.write(line)
        packed.write(to_json({"sha256": checksum.hexdigest()}) + b"\n")


def read_header(file: IO[bytes]) -> Header:
    file.seek(0)
    try:
        with gzip.GzipFile(mode="rb", fileobj=file) as packed:
            return Header.model_validate_json(packed.readline(_MAX_HEADER_BYTES))
    except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
        raise InvalidInputError("This is not a file that `headwater backup` wrote, or it is damaged.") from None


def verify(file: IO[bytes]) -> None:
    for _ in _lines(file):
        pass


def read_items(file: IO[bytes]) -> Iterator[Item]:
    for line in _lines(file):
        try:
            yield json.loads(line) if line.startswith(b"[") else TableStart.model_validate_json(line)
        except (ValueError, RecursionError):
            raise InvalidInputError(f"{_DAMAGED}: a line cannot be read.") from None


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """Those between the header and the checksum. Raises at the end unless the file is whole."""
    file.seek(0)
    try:
        with gzip.GzipFile(mode="rb", fileobj=file) as packed:
            checksum = hashlib.sha256(packed.readline(_MAX_HEADER_BYTES))
            while not (line := packed.readline(_MAX_LINE_BYTES)).startswith(b'{"sha256"'):
                if not line.endswith(b"\n"):
                    raise EOFError
                checksum.update(line)
                yield line
            if line != to_json({"sha256": checksum.hexdigest()}) + b"\n" or packed.read(1):
                raise InvalidInputError(f"{_DAMAGED}: its checksum does not match.")
    except EOFError:
        raise InvalidInputError("The backup is cut short.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise InvalidInputError(f"{_DAMAGED}: it cannot be unpacked.") from None
