"""The comments by which a file speaks to its tool: which part goes up, where a statement ends, and transactions.

To every other tool they are only comments.
"""

import re
from dataclasses import replace

from headwater.extractors.databases.migrations.script import Span, Step
from headwater.model.databases import MigrationFormat


def _mark(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*(?:--|#(?: ---)?)[ \t]*(?:{'|'.join(patterns)})", re.IGNORECASE | re.MULTILINE)


_DIRECTIONS: dict[MigrationFormat, re.Pattern[str]] = {
    "goose": _mark(r"\+goose[ \t]+(?:(?P<up>up)|down)\b.*"),
    "dbmate": re.compile(r"^--[ \t]*migrate:(?:(?P<up>up)|down)(?!\S).*", re.MULTILINE),
    "sql-migrate": re.compile(r"^-- \+migrate +(?:(?P<up>Up)|Down)(?!\S).*", re.MULTILINE),
}
_UP_MARKS = {"goose": "-- +goose Up", "dbmate": "-- migrate:up", "sql-migrate": "-- +migrate Up"}
# Where the tool is not known: those above, Play, then the down marks of tern and MyBatis.
_ANY_DIRECTION = _mark(
    r"(?P<up>\+(?:goose|migrate)[ \t]+up\b|migrate:up\b|!Ups\b).*",
    r"(?:\+(?:goose|migrate)[ \t]+down\b|migrate:down\b|!Downs\b|-- create above / drop below|//[ \t]*@UNDO\b).*",
)
# node-pg-migrate's could be anybody's prose, so they count only as a pair.
_PROSE_DIRECTION = _mark(r"(?P<up>up migration)[ \t]*$", r"down migration[ \t]*$")
_NO_TRANSACTION = _mark(
    r"\+goose[ \t]+NO TRANSACTION",
    r"\+migrate[ \t]+up[ \t]+notransaction",
    r"migrate:up\b.*\btransaction:false",
    r"no-transaction",
    r"atlas:txmode none",
    r"morph:nontransactional",
    r"-- tern: disable-tx",
)
_STATEMENT_END = _mark(r"\+(?:goose|migrate)[ \t]+StatementEnd.*")
_DRIZZLE_BREAK = re.compile(r"--> statement-breakpoint[ \t]*$", re.MULTILINE)

_ATLAS_DELIMITER = re.compile(r"\A-- atlas:delimiter +(.+)")
_ATLAS_ARCHIVE = re.compile(r"^-- atlas:txtar\b", re.MULTILINE)
_ATLAS_MEMBER = re.compile(r"^-- (?:(?P<up>migration\.sql)|\S+\.sql) --$", re.MULTILINE)
_UNKNOWN_TO_ATLAS = r"(?-i:atlas:(?!(?:nolint|lint|txmode|sum|checkpoint|delimiter|txtar|assert)\b)\w+)"
_UNKNOWN: dict[MigrationFormat, re.Pattern[str]] = {
    "goose": _mark(r"\+goose\b(?![ \t]+(?:up|down|StatementBegin|StatementEnd|NO TRANSACTION|ENVSUB O(?:N|FF))\s*?$)"),
    "dbmate": _mark(r"(?-i:migrate:(?!(?:up|down)(?:[ \t]+transaction:(?:true|false))?[ \t]*$))\S"),
    "sql-migrate": re.compile(
        r"^(?!-- \+migrate +(?:(?:Up|Down)(?: +notransaction)?|StatementBegin|StatementEnd)\s*?$)"
        r"[ \t]*--[ \t]*\+migrate\b",
        re.MULTILINE,
    ),
    "atlas": _mark(_UNKNOWN_TO_ATLAS),
    # The includes of graphile-migrate.
    "numbered": _mark(_UNKNOWN_TO_ATLAS, r"![ \t]*include\b"),
}


def follow_directives(step: Step, tool: MigrationFormat) -> Step:
    if tool in _UNKNOWN and (found := _UNKNOWN[tool].search(step.sql)):
        advice = "correct it, or run the tool itself as a container"
        raise step.error(f"has a directive that is not known in the format {tool}; {advice}", found.start())
    if _NO_TRANSACTION.search(step.sql):
        step = replace(step, transaction=False)
    if tool in ("atlas", "numbered"):
        step = _with_semicolons(step)
    marks = _direction_marks(step, tool)
    ends = [*(mark.start() for mark in marks), len(step.sql)][1:]
    unwanted = [(mark.start(), mark.end() if mark["up"] else end) for mark, end in zip(marks, ends, strict=True)]
    step = step.blanked([*_preamble(step, marks, tool), *unwanted])
    # A tool sends each part by itself, so a part need not end in a semicolon.
    breaks = [mark.span() for mark in marks[1:] if mark["up"]]
    breaks += [mark.span() for pattern in (_STATEMENT_END, _DRIZZLE_BREAK) for mark in pattern.finditer(step.sql)]
    return step.edited((span, ";") for span in breaks)


def _direction_marks(step: Step, tool: MigrationFormat) -> list[re.Match[str]]:
    if tool in _DIRECTIONS:
        marks = list(_DIRECTIONS[tool].finditer(step.sql))
        if not any(mark["up"] for mark in marks):
            raise step.error(f"has no line `{_UP_MARKS[tool]}`, so {tool} would refuse it", 0)
        return marks
    if tool in ("atlas", "numbered") and _ATLAS_ARCHIVE.search(step.sql):
        return list(_ATLAS_MEMBER.finditer(step.sql))
    if tool not in ("numbered", "dump"):
        return []
    prose = list(_PROSE_DIRECTION.finditer(step.sql))
    return list(_ANY_DIRECTION.finditer(step.sql)) or (prose if any(mark["up"] for mark in prose) else [])


def _preamble(step: Step, marks: list[re.Match[str]], tool: MigrationFormat) -> list[Span]:
    """What stands before the first mark. sql-migrate ignores it, and goose and dbmate refuse it."""
    if tool not in _DIRECTIONS:
        return []
    code = step.code[: marks[0].start()]
    if code.strip() and tool != "sql-migrate":
        raise step.error(
            f"has SQL before `{_UP_MARKS[tool]}`, so {tool} would refuse it", len(code) - len(code.lstrip())
        )
    return [(0, len(code))]


def _with_semicolons(step: Step) -> Step:
    """Atlas lets a file choose what ends its statements."""
    if not (chosen := _ATLAS_DELIMITER.match(step.sql)):
        return step
    delimiter = chosen[1].replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "")
    # After a line break, since the line before may end in a comment.
    semicolon = "\n" * delimiter.count("\n") + ";"
    found = re.compile(re.escape(delimiter)).finditer(step.sql, chosen.end())
    return step.edited((end.span(), semicolon) for end in found if step.kind_at(end.start()) not in ("string", "name"))
