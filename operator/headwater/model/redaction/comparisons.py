"""Finds the strings that SQL compares with a secret column, also through the casts that servers and sqlglot add."""

import re
from collections.abc import Iterator

from headwater.model.redaction.secret_names import STEMS, Secrecy, secrecy
from headwater.model.redaction.settings import STRING_OR_COMMENT, Span

_OPERATOR = r"(?:==?|<>|!=|<=>|\b(?:not\ )?in\b|\bis\ (?:not\ )?distinct\ from\b)"
_OPENS = r"""(?:(?:(?:try_)?cast|lower|upper|trim|md5|sha\d{0,3}|digest|any|all)\ ?\(|array\[|[(\s]){0,16}+"""
_TYPE = r"\w{1,32}(?:\ varying)?(?:\((?:\d{1,6}|max)\))?(?:\ charset\ \w{1,32})?(?:\[\])?"
_CLOSES = rf"""(?:::{_TYPE}|\ as\ {_TYPE}|["`\])\s]){{0,16}}+"""
_PREFIX = r"(?:[ne]|_utf8\w{0,3})?"
_FLAGS = re.IGNORECASE | re.VERBOSE

_COLUMN_BEFORE = re.compile(rf"(?<!\w)(\w++){_CLOSES}(?P<operator>{_OPERATOR}{_OPENS}){_PREFIX}\Z", _FLAGS)
_COLUMN_AFTER = re.compile(
    rf"""{_CLOSES}{_OPERATOR}{_OPENS}(?:[\w"`\[\]]{{1,128}}\.){{0,4}}["`\[]?(\w{{1,128}}+)(?![.(])""", _FLAGS
)
_BETWEEN_ITEMS = re.compile(rf"{_CLOSES},{_OPENS}{_PREFIX}", _FLAGS)
_STARTS_LIST = re.compile(r"\b(?:in|any|all)\b", re.IGNORECASE)
_MAY_BE_A_KIND = re.compile(r"(?:secret|credential)s?$", re.IGNORECASE)
_LOOK_BACK = 160


def compared_strings(sql: str) -> Iterator[Span]:
    if "'" not in sql or not any(map(sql.lower().__contains__, STEMS)):
        return
    own, is_in_a_list, last_end = Secrecy.NONE, False, 0
    for string in STRING_OR_COMMENT.finditer(sql):
        start, end = string.span()
        if sql[start] != "'":
            continue
        if not (own and is_in_a_list and _BETWEEN_ITEMS.fullmatch(sql, last_end, start)):
            column, is_in_a_list = _compared_column(sql, start, end, last_end)
            own = secrecy(column.lower())
            if is_in_a_list and _MAY_BE_A_KIND.search(column):  # credential IN ('passport', 'licence') has no secret.
                own = min(own, Secrecy.DOUBTFUL)
        inside = start + 1, end - string[0][1:].endswith("'")
        if own.hides(sql[slice(*inside)]):
            yield inside
        last_end = end


def _compared_column(sql: str, start: int, end: int, last_end: int) -> tuple[str, bool]:
    """The name that a string is compared with, or an empty one, and whether the string begins a list."""
    if before := _COLUMN_BEFORE.search(sql, max(start - _LOOK_BACK, last_end), start):
        return before[1], bool(_STARTS_LIST.search(before["operator"]))
    is_a_key = sql[max(start - 4, 0) : start].rstrip().endswith(("->", "->>", "["))
    after = None if is_a_key else _COLUMN_AFTER.match(sql, end)
    return (after[1] if after else ""), False
