"""Finds and reads users' files. Every error names the file, and the line where there is one."""

import glob
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from headwater.model.base import located
from headwater.model.errors import InvalidInputError, UsageError

MAX_FILE_BYTES = 32 * 1024 * 1024

_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<half>\\ud[89a-f]..)", re.IGNORECASE)


def file_error(file: Path, cause: str, line: int = 0) -> InvalidInputError:
    return InvalidInputError(located(cause, str(file), line))


def find_files(given: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """Each file once, from names, globs and folders. In a folder, those with one of the suffixes."""
    # A list in quotes is one value, and so is a name with a space in it.
    patterns = [word for value in given for word in ([value] if _matches(value) else value.split() or [value])]
    files: dict[Path, Path] = {}
    for pattern in patterns:
        found = [file for path in _matches(pattern) for file in _files_in(path, suffixes)]
        if not found:
            raise UsageError(f"--files: found no file at {pattern}; in a folder, {', '.join(suffixes)} are read.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def read_bytes(file: Path, limit: int | None = MAX_FILE_BYTES) -> bytes:
    try:
        if limit and file.stat().st_size > limit:
            raise file_error(file, f"it is larger than {limit // 2**20} MiB, which is the most that is read")
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None


def read_text(file: Path, limit: int | None = MAX_FILE_BYTES) -> str:
    try:
        return decode(read_bytes(file, limit))
    except UnicodeDecodeError as error:
        raise file_error(file, "it is not UTF-8; save it as that", line_of(error)) from None


def decode(content: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """A user's file as text: UTF-8, or UTF-16 as Windows tools save it, with or without a byte order mark."""
    return content.decode(encoding or json.detect_encoding(content), errors)


def line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1


def read_json(file: Path, limit: int | None = MAX_FILE_BYTES) -> Any:
    return parse_json(read_text(file, limit), file)


def parse_json(text: str, file: Path, as_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Half a surrogate pair, as patterns have them, could not be stored, so it stays the escape that was written."""
    if not text.strip():
        raise file_error(file, "it is empty", 1)
    text = _ESCAPE.sub(lambda found: "\\" + found[0] if found["half"] else found[0], text)
    try:
        return json.loads(text, object_pairs_hook=as_object)
    except json.JSONDecodeError as error:
        raise file_error(file, f"not JSON: {error.msg} (column {error.colno})", error.lineno) from None
    except (RecursionError, ValueError):
        raise file_error(file, "its JSON is nested too deep, or holds a number that is too long") from None


def _matches(pattern: str) -> list[Path]:
    names = glob.glob(glob.escape(pattern)) or glob.glob(pattern, recursive=True)  # noqa: PTH207  It may be absolute.
    return sorted(map(Path, names))


def _files_in(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in suffixes
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
