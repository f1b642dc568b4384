"""Finds and reads users' files. Every error names the file, and the line where there is one."""

import glob
import itertools
import json
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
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
    search = FileSearch(given, suffixes)
    if search.unmatched:
        raise search.not_found(search.unmatched[0])
    return search.files


class FileSearch:
    """What `find_files` finds, for a caller that can tell a deleted file from a mistyped one."""

    def __init__(self, given: Sequence[str], suffixes: Sequence[str]) -> None:
        self._suffixes = suffixes
        # A list in quotes is one value, and so is a name with a space in it.
        self.patterns = [word for value in given for word in _words(value)]
        found = {one: [file for path in _matches(one) for file in _files_in(path, suffixes)] for one in self.patterns}
        self.files = list({file.resolve(): file for files in found.values() for file in files}.values())
        self.unmatched = [pattern for pattern, files in found.items() if not files]
        for file in self.files:
            if str(file) != str(file).encode(errors="replace").decode():
                raise file_error(file, "its name is not UTF-8; rename it")

    def not_found(self, pattern: str) -> UsageError:
        return UsageError(f"--files: found no file at {pattern}; in a folder, {', '.join(self._suffixes)} are read.")


def fixed_part(pattern: str) -> Path:
    """The absolute path that a pattern begins with, before any wildcard."""
    parts = Path(pattern).parts
    return Path(*itertools.takewhile(lambda part: not glob.has_magic(part), parts)).resolve()


def would_find(pattern: str, file: Path) -> bool:
    """Whether a name, glob or folder would find the file at this absolute path, if it were still there."""
    wild = list(itertools.dropwhile(lambda part: not glob.has_magic(part), Path(pattern).parts))
    if file.is_relative_to(Path(pattern).resolve()):
        return True
    return file.is_relative_to(base := fixed_part(pattern)) and _fits(wild, file.relative_to(base).parts)


def _fits(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _fits(pattern[1:], parts) or _fits(pattern, parts[1:])
    return fnmatchcase(parts[0], pattern[0]) and _fits(pattern[1:], parts[1:])


def _words(value: str) -> list[str]:
    words = value.split()
    is_list = not _matches(value) and any(map(_matches, words))
    return words if is_list else [value]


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
