"""Fetches the beginning of a text file, up to the end of a whole record."""

import gzip
import io
import itertools
import json
import re
import zlib
from collections.abc import Iterator

from headwater.extractors.sdk.files import decode
from headwater.model.errors import InvalidInputError

_MAX_BYTES = 16 * 2**20
_FIRST_BYTES = 64 * 2**10
_QUOTED_OR_BLANK_ROW = re.compile(r'("[^"]*"?)|^[ \t,;|]+$\n?', re.MULTILINE)
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


def csv_prefix(file: io.RawIOBase, rows: int, *, is_gzipped: bool) -> str:
    """At least that many rows, if the file has them."""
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
    """The first records as JSON Lines, whether the file is that, one array, or objects one after another."""
    records: list[str] = []
    for text, is_whole in _prefixes(file, is_gzipped):
        records, error = _records(text, rows)
        if error and is_whole:
            raise InvalidInputError(f"it is not JSON at line {error.lineno}: {error.msg}")
        if is_whole or len(records) == rows:
            return "\n".join(records)
    if not records:
        raise InvalidInputError(f"its first {_MAX_BYTES >> 20} MiB hold no whole JSON object")
    return "\n".join(records)


def _without_blank_rows(text: str) -> str:
    """Editors leave lines of spaces, and spreadsheets rows of delimiters. DuckDB would take both for data."""
    return _QUOTED_OR_BLANK_ROW.sub(lambda found: found[1] or "", text)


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
