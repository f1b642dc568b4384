"""Masks the literals in names that are SQL: a job or a dataset named after its query, a column after its expression.

Spark names such a column without the quotes of its strings, as in `(name = Ann Lee)`. There, nothing tells a string
from a column.
"""

import re

from headwater.model.redaction.literals import mask_literals
from headwater.model.redaction.settings import MASK

_HOLDS_SQL = re.compile(
    r"""(?:^|[(:.])\s{0,64} (?: select\s | with\s+\w+\s+as\b | insert\s+(?:into|overwrite)\b
                              | update\s+\S{1,256}\s+set\b | delete\s+from\b | merge\s+into\b )
    | \bvalues\s?\( | (?:[=<>(,]|\b(?:like|from|to))\s?'[^']{0,256}'(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_EXPRESSION = re.compile(r"\(|CASE |(?:[a-z_\d]+|[A-Z_\d]+)\(")
_OPERATOR = re.compile(r"(?:,| [=<>!]{1,3}| (?:[RI]?LIKE|IN|THEN)) ")
_FIRST_OPERAND = re.compile(r"(?:CASE WHEN |NOT |DISTINCT |\w*+\()*+(?:[\w.]++(?: AS \w++| IS(?: NOT)? NULL)?\)*+)?")
_BACKTICKED = re.compile(r"`([^`]+)`")
_WORD = (
    r"(?!(?i:a[ns]d?|or|not|is|null|in|like|case|when|then|else|end|distinct|by|asc|desc|nulls|from|interval|between"
    r"|select|rows|range|over)\b)[^\W_][\w.-]{0,64}+"
)
_UNQUOTED = re.compile(
    rf"(?:(?:(?<=[=<>,] )|(?<=\()|(?<=LIKE |THEN |ELSE )){_WORD}(?: {_WORD}){{1,16}}+|(?<=[=<>] )[A-Z][a-z]++)"
    r"(?=[,)]| END| ELSE| WHEN)"
)


def mask_query_name(name: str) -> str:
    """Leaves a name that is not SQL as it is."""
    return mask_literals(name) if _HOLDS_SQL.search(name) else name


def mask_column_name(name: str) -> str:
    """Of an expression with several operands, only the first stays.

    >>> [mask_column_name(name) for name in ("CASE WHEN (name = Ann) THEN 1 END", "sum(total)", "Size (w, h)")]
    ['CASE WHEN (name = ***', 'sum(total)', 'Size (w, h)']
    """
    if not (start := _EXPRESSION.match(name)):
        return mask_query_name(name)
    if not (operator := _OPERATOR.search(name)):
        return _UNQUOTED.sub(MASK, mask_query_name(name))
    head = name[: operator.start()]
    if _FIRST_OPERAND.fullmatch(head):
        return mask_literals(head + operator[0] + MASK)
    return start[0] + MASK


def mask_transformation(text: str) -> str:
    """Spark quotes the strings here, but not those in the names of columns. Words that can be no SQL are masked too.

    >>> mask_transformation("CASE WHEN (name = Ann Lee) THEN price END AS `(city = bonn)`")
    'CASE WHEN (name = ***) THEN price END AS `(city = ***`'
    """
    text = mask_literals(_BACKTICKED.sub(lambda name: f"`{mask_column_name(name[1])}`", text))
    return _UNQUOTED.sub(MASK, text) if _EXPRESSION.match(text) else text
