"""The SQL that a user wrote in a changeset, which Liquibase splits at a delimiter of the user's choice."""

import re
from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.databases.migrations.liquibase.tree import Node
from headwater.extractors.databases.migrations.script import Span, Step

_OWN_LINE = r"^[ \t]*(?P<mark>{})[ \t]*(?:--.*)?$"
# A delimiter is a regular expression, but people use that only to ask for a line of its own.
_AROUND = re.compile(r"^(?:\\+[nr]\??|\\+s[*+]?|\^|\s)+|(?:\\+[nr]\??|\\+s[*+]?|(?<=[^$\\])\$$|\s)+$")
_BLOCK = r"\b(?P<open>BEGIN(?!\s+(?:TRAN|DIALOG|CONVERSATION|DISTRIBUTED))|CASE)\b|\b(?P<close>END)\b|;"
_SETTING = re.compile(
    r"(?:\A|;)\s*+(?P<all>SET\s+(?:SESSION\s+)?(?!(?:LOCAL|TRANSACTION|CONSTRAINTS|GLOBAL|PERSIST|PASSWORD)\b)"
    r"(?P<name>[@\w.]+)(?P<value>[^;]*))",
    re.IGNORECASE,
)
_ROUTINE = r"\bCREATE\b[^;(]*?\b(?:PROCEDURE|PROC|FUNCTION|TRIGGER|EVENT)\b"


def delimited(step: Step, node: Node) -> list[Step]:
    """The SQL with semicolons for its delimiters. SQL Server needs each statement as a batch, which here is a step."""
    splits = node.flag("splitStatements", True)
    node.flag("stripComments")
    written = getattr(node.child("endDelimiter"), "text", "")
    ends = list(_delimiters(step, written))
    if step.dialect.engine != "mssql":
        return [step.edited((span, ";") for span in ends)]
    if splits and written in ("", ";"):
        ends = sorted({*ends, *_semicolons(step)})
    batches, position, line = [], 0, step.first_line
    for start, end in [*ends, (len(step.sql),) * 2]:
        batches.append(replace(step, sql=step.sql[position : start + (step.sql[start:end] == ";")], first_line=line))
        position, line = end, line + step.sql.count("\n", position, end)
    return batches


def session_settings(step: Step) -> Iterator[tuple[str, str]]:
    """Each SET that would last into later changesets, by its name. One that cannot be repeated there is empty."""
    routine = None if step.dialect.engine == "postgres" else next(step.find(_ROUTINE), None)
    for found in _SETTING.finditer(step.code, 0, routine.start() if routine else len(step.code)):
        is_constant = not re.search(r"[@(]" if step.dialect.engine != "mssql" else r"[@(]|\S\s*\n\s*\S", found["value"])
        is_constant &= step.dialect.engine != "mssql" or not found["name"].startswith("@")
        statement = step.without_comments[slice(*found.span("all"))].replace("\n", " ")
        yield found["name"].lower(), f"{statement};" if is_constant else ""


def _delimiters(step: Step, written: str) -> Iterator[Span]:
    mark = re.sub(r"\\(\W)", r"\1", _AROUND.sub("", written))
    if mark == ";":
        return
    if not mark or mark == "/":
        pattern = _OWN_LINE.format(mark or "GO|/")
    else:
        pattern = rf"(?<!\w)(?P<mark>{re.escape(mark)})(?!\w)" if mark[0].isalnum() else f"(?P<mark>{re.escape(mark)})"
    for found in re.finditer(pattern, step.sql, re.IGNORECASE | re.MULTILINE):
        at = found.start("mark")
        # In MySQL, the delimiter # would start a comment.
        if step.kind_at(at) == "code" or (step.kind_at(at) == "comment" and step.kind_at(at - 1) != "comment"):
            yield found.span("mark")


def _semicolons(step: Step) -> Iterator[Span]:
    depth = 0
    for found in step.find(_BLOCK):
        depth = max(0, depth + bool(found["open"]) - bool(found["close"]))
        if found[0] == ";" and not depth:
            yield found.span()
