"""A SQL script, with the means to search its code and to edit it without moving its lines.

Nothing here splits SQL into statements. That is left to the engine's client.
"""

import bisect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.extractors.sdk.files import decode, line_of
from headwater.model.base import located
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import redact

if TYPE_CHECKING:
    from headwater.extractors.databases.migrations.dialect import MigrationDialect

Span = tuple[int, int]
Edit = tuple[Span, str]

NAME = r"""(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|[^\W\d][\w$]*)"""
"""An identifier in `Step.code`."""

PLAIN_STRING = r"'(?:[^']++|'')*+'"
ESCAPED_STRING = r"'(?:[^'\\]++|\\.|'')*+'"
DOUBLE_QUOTED = r'"(?:[^"]++|"")*+"'

_COMMENT_MARK = re.compile(r"/\*|\*/")


class MigrationError(InvalidInputError):
    """The migrations cannot be put in order, or the database refused one."""

    path: Path | None = None
    """The file as the user would open it, where the command knows that. `file` is relative to the migrations."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        self.message, self.file, self.line = redact(message), file, line
        super().__init__(located(self.message, file, line))


@dataclass(frozen=True)
class Step:
    """A script that is sent as a whole: a user's file or a part of one, or SQL that the runner adds."""

    file: str
    sql: str
    dialect: "MigrationDialect"
    transaction: bool = True
    session: str = ""
    """SQL that prepares its session, such as the tool's own SET search_path."""
    joins: bool = False
    """It runs in the session and the transaction of the step before it. Any other step starts its own."""
    first_line: int = 1
    """The line of the file on which the SQL starts."""
    tolerated: str = ""
    """A pattern for grep -E. If the client's complaints match it, the run goes on, without the next `skips` steps."""
    skips: int = 0

    @cached_property
    def code(self) -> str:
        """The SQL with comments blanked and quotes emptied. Every character keeps its place."""
        return splice(self.sql, ((span, _mask(kind, self.sql[slice(*span)])) for kind, span in self._not_code))

    @cached_property
    def without_comments(self) -> str:
        return self.blanked(span for kind, span in self._not_code if kind in ("comment", "rows")).sql

    def kind_at(self, position: int) -> str:
        """One of code, comment, string, name (a quoted one) and rows (of a COPY)."""
        index = bisect.bisect_right(self._not_code, position, key=lambda part: part[1][0]) - 1
        return self._not_code[index][0] if index >= 0 and position < self._not_code[index][1][1] else "code"

    def find(self, pattern: str) -> Iterator[re.Match[str]]:
        """Searches the code, so nothing in a comment or between quotes matches."""
        return re.finditer(pattern, self.code, re.IGNORECASE | re.MULTILINE)

    def name_at(self, span: Span) -> str:
        """The identifier as the server reads it."""
        written = self.sql[slice(*span)]
        if written[0] in "\"`['":
            return written[1:-1].replace(written[-1] * 2, written[-1])
        return written.lower() if self.dialect.names.case == "lower" else written

    def line_at(self, position: int) -> int:
        return self.sql.count("\n", 0, position) + self.first_line

    def error(self, message: str, position: int) -> MigrationError:
        return MigrationError(message, self.file, self.line_at(position))

    def edited(self, edits: Iterable[Edit]) -> "Step":
        ordered = sorted(edits)
        return replace(self, sql=splice(self.sql, ordered)) if ordered else self

    def blanked(self, spans: Iterable[Span]) -> "Step":
        return self.edited((span, blank(self.sql[slice(*span)])) for span in spans)

    @cached_property
    def _not_code(self) -> list[tuple[str, Span]]:
        parts, position = [], 0
        while found := self.dialect.not_code.search(self.sql, position):
            position = found.end()
            if found.lastgroup == "nested":
                position = end_of_comment(self.sql, found.start())
                parts.append(("comment", (found.start(), position)))
            elif found.lastgroup:
                parts.append((found.lastgroup, found.span(found.lastgroup)))
        return parts


def lexer(pattern: str) -> re.Pattern[str]:
    """Compiles an engine's pattern for what is not code.

    Its groups are the kinds of `Step.kind_at`, and `nested` for the start of a comment that may hold others.

    sqlglot's tokenizer cannot do this job. It reads SQL and not a client's input, so it fails on an apostrophe in COPY
    data or in a backslash command, and it takes MySQL's /*! */ for a comment. It also makes an object of every token,
    which needs gigabytes for a dump that is within the size limit.
    """
    first_character = r"""(?=[-/*\#'"`\[$\\F])"""  # Only for speed.
    return re.compile(f"{first_character}(?:{pattern})", re.VERBOSE | re.DOTALL | re.IGNORECASE | re.MULTILINE)


def script_text(name: str, content: bytes, encoding: str | None = None) -> str:
    """A file's text, with Unix line ends."""
    try:
        text = decode(content, encoding)
    except UnicodeDecodeError as error:
        raise MigrationError("is not UTF-8; save it as that", name, line_of(error)) from None
    except LookupError:
        raise MigrationError(f"is said to be in {encoding}, which is not a known encoding", name) from None
    if "\0" in text:
        raise MigrationError("is not text; a dump has to be plain SQL", name)
    return re.sub(r"\r+\n?", "\n", text.removeprefix("\ufeff"))


def quoted(text: str, quote: str = "'") -> str:
    return quote + text.replace(quote, quote * 2) + quote


def first_schema(search_path: str) -> str:
    """Where PostgreSQL creates a table, or nothing if that cannot be told.

    >>> [first_schema(path) for path in ('Yard, public', '"Yard"', "'yard, public'", '"$user", public', "f(x)")]
    ['yard', 'Yard', 'yard', '', '']
    """
    found = re.match(r"""'?(?:"(?P<quoted>[^"$]+)"|(?P<plain>\w+))'?\s*(?:,|$)""", search_path)
    return found["quoted"] or found["plain"].lower() if found else ""


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _mask(kind: str, text: str) -> str:
    return blank(text) if kind in ("comment", "rows") else text[0] + "_" * (len(text) - 2) + text[-1]


def end_of_comment(sql: str, start: int) -> int:
    """For a /* comment that may hold others."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


def splice(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for (start, end), new in edits:
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])
