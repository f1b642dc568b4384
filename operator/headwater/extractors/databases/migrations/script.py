"""One file's SQL, and the means to look at it and to edit it without moving its lines.

Nothing here splits SQL for running. That is left to the engine's client.

Refuses the client's own commands where they would reach beyond the file, or hide a failure.
"""

import bisect
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from headwater.model.base import located
from headwater.model.databases import EngineName
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import redact

NAME = r"""(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|[^\W\d][\w$]*)"""
"""An identifier in `Step.code`."""

_PLAIN_STRING = r"'(?:[^']++|'')*+'"
_ESCAPED_STRING = r"'(?:[^'\\]++|\\.|'')*+'"
_DOUBLE_QUOTED = r'"(?:[^"]++|"")*+"'
_POSTGRES = rf"""
    (?P<comment>--[^\n]*) | (?P<nested>/\*) | (?P<name>{_DOUBLE_QUOTED})
  | (?P<string>(?<=\bE){_ESCAPED_STRING} | {_PLAIN_STRING} | (?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
  | (?:\\copy\b[^\n]*?)?\bFROM\s+stdin\b[^\n]*\n(?P<rows>.*?^\\\.$) | \\[^\n]*
"""
# What stands in /*!50001 ... */ is run, so only the marks around it count as comment.
_MYSQL = rf"""
    (?P<comment>(?:--(?=\s|\Z)|^--|\#)[^\n]* | /\*M?!\d* | /\*.*?\*/ | \*/(?!\*)) | (?P<name>`(?:[^`]++|``)*+`)
  | (?P<string>{_ESCAPED_STRING} | "(?:[^"\\]++|\\.|"")*+")
"""
_MSSQL = rf"""
    (?P<comment>--[^\n]*) | (?P<nested>/\*) | (?P<name>{_DOUBLE_QUOTED} | \[(?:[^\]]++|\]\])*+\])
  | (?P<string>{_PLAIN_STRING})
"""
_MAY_START = r"""(?=[-/*\#'"`\[$\\F])"""  # Only for speed.
_NOT_CODE = {
    engine: re.compile(f"{_MAY_START}(?:{pattern})", re.VERBOSE | re.DOTALL | re.IGNORECASE | re.MULTILINE)
    for engine, pattern in {"postgres": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL, "mssql": _MSSQL}.items()
}
_COMMENT_MARK = re.compile(r"/\*|\*/")

Span = tuple[int, int]

_INCLUDES = "reads another file; put that file's SQL here, or make it a numbered migration"
_RUNS = "runs a program, which the built-in runner does not do; run the migrations as a container"
_CONNECTS = "connects to a server by itself; remove that line"
_LINE = r"^[ \t]*"
_MYSQL_COMMANDS = {
    r"(?:\A|;)\s*(?P<at>source[ \t]+\S|\\\.)": _INCLUDES,
    r"(?:\A|;)\s*(?P<at>system[ \t]+\S|\\!)": _RUNS,
    r"(?:\A|;)\s*(?P<at>connect[ \t]+\S|\\r\b)": _CONNECTS,
    r"(?P<at>/\*)": "has a comment that is never closed",
}
_REFUSED = {
    "postgres": {
        r"(?P<at>\\(?:ir?|include|include_relative)\s)": _INCLUDES,
        r"(?P<at>\\(?:!|copy\b.*\bprogram\s+'|(?:[ogw]|gx|out|write)\s.*\||\w.*`))": _RUNS,
    },
    "mysql": _MYSQL_COMMANDS,
    "mariadb": _MYSQL_COMMANDS,
    "mssql": {
        rf"{_LINE}(?P<at>:r\s)": _INCLUDES,
        rf"{_LINE}(?P<at>:?!!)": _RUNS,
        rf"{_LINE}(?P<at>:connect\s)": _CONNECTS,
    },
}
_IGNORES_ERRORS = rf"\\(?:un)?set[ \t]+(?:ON_ERROR_STOP|VERBOSITY)\b.*|{_LINE}:on[ \t]+error[ \t]+ignore\b"


class MigrationError(InvalidInputError):
    """The migrations cannot be put in order, or the database refused one."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        self.message = redact(message)
        self.file = file
        self.line = line
        super().__init__(located(self.message, file, line))


@dataclass(frozen=True)
class Step:
    file: str
    sql: str
    engine: EngineName
    transaction: bool = True

    @cached_property
    def code(self) -> str:
        """The SQL with comments blanked and quotes emptied. Every character keeps its place."""
        return _spliced(self.sql, ((span, _hidden(kind, self.sql[slice(*span)])) for kind, span in self._not_code))

    @cached_property
    def without_comments(self) -> str:
        return self.blanked(span for kind, span in self._not_code if kind in ("comment", "rows")).sql

    def kind_at(self, position: int) -> str:
        """One of code, comment, string, name (a quoted one) and rows (of a COPY)."""
        index = bisect.bisect_right(self._not_code, position, key=lambda part: part[1][0]) - 1
        return self._not_code[index][0] if index >= 0 and position < self._not_code[index][1][1] else "code"

    def find(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(pattern, self.code, re.IGNORECASE | re.MULTILINE)

    def name_at(self, span: Span) -> str:
        """The identifier as the server reads it."""
        written = self.sql[slice(*span)]
        if written[0] in "\"`['":
            return written[1:-1].replace(written[-1] * 2, written[-1])
        return written.lower() if self.engine == "postgres" else written

    def line_at(self, position: int) -> int:
        return self.sql.count("\n", 0, position) + 1

    def error(self, message: str, position: int) -> MigrationError:
        return MigrationError(message, self.file, self.line_at(position))

    def edited(self, edits: Iterable[tuple[Span, str]]) -> "Step":
        ordered = sorted(edits)
        return replace(self, sql=_spliced(self.sql, ordered)) if ordered else self

    def blanked(self, spans: Iterable[Span]) -> "Step":
        return self.edited((span, blank(self.sql[slice(*span)])) for span in spans)

    @cached_property
    def _not_code(self) -> list[tuple[str, Span]]:
        parts, position = [], 0
        while found := _NOT_CODE[self.engine].search(self.sql, position):
            position = found.end()
            if found.lastgroup == "nested":
                position = _end_of_comment(self.sql, found.start())
                parts.append(("comment", (found.start(), position)))
            elif found.lastgroup:
                parts.append((found.lastgroup, found.span(found.lastgroup)))
        return parts


def decode(name: str, content: bytes, encoding: str | None = None) -> str:
    """UTF-8, or the UTF-16 in which SQL Server's tools and PowerShell save."""
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise MigrationError("is not UTF-8; save it as that", name, content.count(b"\n", 0, error.start) + 1) from None
    except LookupError:
        raise MigrationError(f"is said to be in {encoding}, which is not a known encoding", name) from None
    if "\0" in text:
        raise MigrationError("is not text; a dump has to be plain SQL", name)
    return re.sub(r"\r+\n?", "\n", text.removeprefix("\ufeff"))


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def quote_name(name: str, engine: EngineName) -> str:
    opening, closing = {"postgres": ('"', '"'), "mssql": ("[", "]")}.get(engine, ("`", "`"))
    return opening + name.replace(closing, closing * 2) + closing


def _hidden(kind: str, text: str) -> str:
    return blank(text) if kind in ("comment", "rows") else text[0] + "_" * (len(text) - 2) + text[-1]


def _end_of_comment(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


def _spliced(text: str, edits: Iterable[tuple[Span, str]]) -> str:
    pieces, position = [], 0
    for (start, end), new in edits:
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])


def contained(step: Step) -> Step:
    for pattern, complaint in _REFUSED[step.engine].items():
        if found := next(step.find(pattern), None):
            raise step.error(complaint, found.start("at"))
    return step.blanked(found.span() for found in step.find(_IGNORES_ERRORS))
