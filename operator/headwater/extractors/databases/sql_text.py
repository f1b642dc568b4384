"""Small edits to SQL that a server printed. They leave the rest of the text as it is."""

import re
from collections.abc import Collection, Iterator

from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from headwater.extractors.databases.migrations.script import Edit, quoted, splice

_QUOTED_OR_BRACKET = re.compile(r"""'(?:[^']|'')*'|`[^`]*`|\[[^]]*]|"[^"]*"|[()]""")
_BEFORE_A_TABLE = {TokenType.FROM, TokenType.JOIN, TokenType.STRAIGHT_JOIN, TokenType.ONLY}


def strip_brackets(expression: str) -> str:
    """Removes the brackets that servers put around a whole expression."""
    while expression.startswith("(") and _closing_bracket(expression) == len(expression) - 1:
        expression = expression[1:-1]
    return expression


def requalify(
    sql: str,
    dialect: str,
    old: str,
    new: str | None,
    *,
    columns: Collection[str],
    least_parts: int = 2,
    ignore_case: bool = False,
) -> str:
    """Puts `new`, or nothing, wherever the database or schema `old` qualifies a name.

    `columns` are all that the database has, in lower case. They help where a table or alias is called `old` too.
    """
    if old.lower() not in sql.lower():
        return sql
    try:
        tokens = tokenize(sql, dialect)
    except TokenError:
        return sql

    def is_old(token: Token) -> bool:
        return token.text.lower() == old.lower() if ignore_case else token.text == old

    names = list(_dotted_names(tokens))
    is_also_a_table = any(is_old(parts[-1]) for _, parts in names)
    aliases = {parts[0].text.lower() for _, parts in names if len(parts) == 1}

    def is_a_column(before: Token | None, parts: list[Token]) -> bool:
        last = parts[-1].text.lower()
        could_be = len(parts) == 2 and is_also_a_table and (last in columns or last in aliases or last == "*")
        return could_be and not (before and before.token_type in _BEFORE_A_TABLE)

    edits: list[Edit] = [
        ((parts[0].start, parts[0].end + 1), new) if new else ((parts[0].start, parts[1].start), "")
        for before, parts in names
        if len(parts) >= least_parts and is_old(parts[0]) and not is_a_column(before, parts)
    ]
    for index, token in enumerate(tokens):  # As in nextval('audit.log_id_seq'::regclass).
        if _is_string(token) and [other.text for other in tokens[index + 1 : index + 3]] == ["::", "regclass"]:
            edits.append(((token.start, token.end + 1), quoted(requalify(token.text, dialect, old, new, columns=()))))
    return splice(sql, sorted(edits))


def _dotted_names(tokens: list[Token]) -> Iterator[tuple[Token | None, list[Token]]]:
    """The parts of each name, and what stands before it apart from brackets. In db..table a dot is a part."""
    before, index = None, 0
    while index < len(tokens):
        parts = [tokens[index]]
        index += 1
        while index + 1 < len(tokens) and tokens[index].token_type == TokenType.DOT:
            parts.append(tokens[index + 1])
            index += 1 if parts[-1].token_type == TokenType.DOT else 2
        if not _is_string(parts[0]):
            yield before, parts
        if parts[-1].token_type != TokenType.L_PAREN:
            before = parts[-1]


def _closing_bracket(expression: str) -> int | None:
    depth = 0
    for found in _QUOTED_OR_BRACKET.finditer(expression):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if depth == 0:
            return found.start()
    return None


def _is_string(token: Token) -> bool:
    return token.token_type.name.endswith("STRING")
