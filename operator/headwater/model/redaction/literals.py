"""Masks the literals of SQL that ran, since they hold the values of rows and parameters.

The dialect is seldom known, and the text may be cut short or not be SQL at all. So it is not parsed, and whatever is a
string or a comment in some dialect is masked.
"""

import functools
import re
from collections.abc import Iterator

from headwater.model.redaction.credentials import masked, redact
from headwater.model.redaction.settings import Span
from headwater.model.redaction.values import without_personal_values

# In each alternative, the last group is what is masked. What is not closed takes all the rest.
_TOKEN = r"""
      (?<=[^\W\d_]{2})'(?:s|t|d|m|re|ll|ve)\b(?!')                                  # An apostrophe, in a description.
    | `[^`\n]{0,256}` | (?<![\w\])])\[[^\W\d][\w ]{0,128}'[\w ]{0,128}\]            # Names.
    | (?<!\w)[nN]?[qQ]' (?: \[(.*?)(?:\]'|\Z) | \{(.*?)(?:\}'|\Z) | \((.*?)(?:\)'|\Z) | <(.*?)(?:>'|\Z)
                          | (?P<sign>[!|\#~^])(.*?)(?:(?P=sign)'|\Z) )              # Oracle
    | (?<!\w)[eE]'((?:\\.|''|[^'])*+)'?                                             # PostgreSQL
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w{0,63})?\$)(.*?)(?:(?P=tag)|\Z)
    | TRIPLE'{3}(?!')((?:\\.|(?!'{3}).)*+)(?:'{3})?                                 # BigQuery
    | "{3}((?:ESCAPE(?!"{3}).)*+)(?:"{3})?
    | '((?:ESCAPE''|[^'])*+)'?
    | "(?P<double>(?:ESCAPE""|[^"])*+)"?
    | /\*[ ]?((?:NESTED(?![ ]?\*/).)*+)[ ]?(?:\*/)?
    | \b(?i:from|join|into|update|table|exists)\s{1,64}\#{1,2}\w                     # SQL Server's temporary tables.
    | (?:--|(?<!:)//|(?<![\w\#])\#(?![>\#-]|\w{1,128}\.\w))[ ]?(?P<line>[^\r\n]*)
    | \b(?i:from\s{1,64}stdin)\b[ \w(),]{0,128}+;?\s*+(?P<rows>.*?)(?=\n\\\.|\Z)     # COPY
    | \b(?i:limit|top|offset|fetch[ ]\w{4,5}|(?:group|order)[ ]by|decimal|numeric|number(?=\()|n?(?:var)?char2?)
      [ (]{1,2}\d{1,6}(?:,[ ]?\d{1,6}){0,64}\b                                      # Sizes and positions.
    | (?<![\w.$\#])(?P<number>NUMBER(?:,[ ]?NUMBER)*+)
"""
_NUMBER = r"(?i:0x[0-9a-f]++|(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?\d++)?(?:bd|[lsydfm])?)(?![\w.])"
_START = r"""(?=['`"$/\#.\[-]|(?<!\w)\w)"""  # Of every alternative, so that few places need to try them all.
_TOKEN = f"{_START}(?:{_TOKEN.replace('NUMBER', _NUMBER)})"
_READINGS = [
    re.compile(_TOKEN.replace("ESCAPE", escape).replace("NESTED", nested).replace("TRIPLE", triple), re.X | re.S)
    for escape, nested, triple in (
        ("", r"/\*(?:(?!\*/).)*+(?:\*/)?|", "(?!)"),  # As PostgreSQL and SQL Server read it,
        (r"\\.|", "", ""),  # and as MySQL, BigQuery and Spark do.
    )
]
_READ_DIFFERENTLY = re.compile(r"\\|'''|/\*")

_BEFORE_A_NAME = re.compile(r"(?:\.|\b(?:(?<!distinct )from|join|into|update|table|view|exists|as)\s+)\Z", re.I)
_BEFORE_A_VALUE = re.compile(
    r"(?:[=<>]|\b(?:r?like|ilike|regexp|between|then|else|from|in\s*\())[\s-]*\Z", re.IGNORECASE
)
_QUOTED_TABLE = re.compile(r"""(?:\b(?:(?<!distinct )from|join|into|update|table)\s+|[\w"]\.)"\w+"(?!\s*\))""", re.I)
_NAME = re.compile(r"[^\W\d][\w $#-]{0,127}")
_VALUES = re.compile(r"\bvalues\s*\(", re.IGNORECASE)
_QUOTES_NAMES = ("postgres", "redshift", "snowflake", "oracle", "trino", "presto", "athena", "duckdb", "mssql", "tsql")
_FACTOR = re.compile(r"[\d.]{1,6}(?:, ?\d)?")
_AFTER_A_FACTOR = re.compile(r"[\w)] ?[*/] ?\Z")
_LOOK_BACK = 32
_LONGEST_CACHED = 8192


def mask_literals(sql: str, dialect: str | None = None) -> str:
    """Masks strings, comments and numbers, and keeps the rest as it is written.

    >>> mask_literals("select pgp_sym_decrypt(iban, 'key') from pay where id = 7 -- for Ann")
    "select pgp_sym_decrypt(iban, '***') from pay where id = *** -- ***"
    """
    return _mask_short(sql, dialect) if len(sql) <= _LONGEST_CACHED else _mask(sql, dialect)


def _mask(sql: str, dialect: str | None) -> str:
    quotes_names = (dialect or "").lower().startswith(_QUOTES_NAMES)
    readings = [list(pattern.finditer(sql)) for pattern in _READINGS[: 2 if _READ_DIFFERENTLY.search(sql) else 1]]
    # A reading that leaves a string open is the wrong one, unless both do. What either of the rest takes is masked.
    likely = [tokens for tokens in readings if len(readings) == 1 or all(map(_is_closed, tokens))] or readings
    spans = sorted(span for tokens in likely for span in _literals(sql, tokens, quotes_names))
    return redact(without_personal_values(masked(sql, _united(spans))), is_sql=True)


_mask_short = functools.lru_cache(maxsize=1024)(_mask)  # Each event of a job repeats its query.


def _is_closed(token: re.Match[str]) -> bool:
    if not token.lastindex or token.lastgroup in ("line", "rows", "number"):
        return True
    runs_on = token[0][-1] in "'\"" and token.string[token.end() : token.end() + 1].isalnum()
    return token.end(token.lastindex) < token.end() and not runs_on


def _literals(sql: str, tokens: list[re.Match[str]], quotes_names: bool) -> Iterator[Span]:
    if any(token.lastgroup == "double" for token in tokens) and not quotes_names:
        # MySQL, BigQuery and Spark take no double quotes around a table, and the others no backticks.
        code = masked(sql, (token.span() for token in tokens if token.lastindex and token.lastgroup != "double"))
        quotes_names = "`" not in code and bool(_QUOTED_TABLE.search(code))
    rows = found.end() if (found := _VALUES.search(sql)) else len(sql)
    for token in tokens:
        if not (token.lastindex and token[token.lastindex]):
            continue
        before = sql[max(token.start() - _LOOK_BACK, 0) : token.start()]
        if token.lastgroup == "double" and _is_a_name(token, before, quotes_names and token.start() < rows):
            continue
        if token.lastgroup == "number" and _is_a_constant(token[0], before, is_in_a_row=token.start() >= rows):
            continue
        yield token.span(token.lastindex)


def _is_a_constant(number: str, before: str, *, is_in_a_row: bool) -> bool:
    """Whether a number belongs to the query's logic, as in `1 = 1`, `round(x, 2)` and `cents / 100`."""
    if is_in_a_row:
        return False
    if len(number) == 1:
        return number in "01" or not _BEFORE_A_VALUE.search(before)
    return bool(_FACTOR.fullmatch(number) and _AFTER_A_FACTOR.search(before))


def _is_a_name(token: re.Match[str], before: str, quotes_names: bool) -> bool:
    """Whether text in double quotes is a name, and not a string."""
    after = token.string[token.end() : token.end() + 2]
    if not _is_closed(token):
        return False
    if before.endswith(".") or re.fullmatch(r'\.[\w"*]', after):
        return True
    if not _NAME.fullmatch(token["double"]):
        return False
    return bool(_BEFORE_A_NAME.search(before) and after[:1] != ")") or (
        quotes_names and not _BEFORE_A_VALUE.search(before)
    )


def _united(spans: list[Span]) -> list[Span]:
    united: list[Span] = []
    for start, end in spans:
        if united and start <= united[-1][1]:
            start, last = united.pop()
            end = max(end, last)
        united.append((start, end))
    return united
