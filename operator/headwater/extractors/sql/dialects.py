"""Flink SQL, for which sqlglot has no dialect. What it cannot parse is put in standard SQL with the same inputs.

How each dialect spells names and finds what they mean.
"""

import string
from collections.abc import Sequence
from functools import cache

from sqlglot import exp, generator, parser, tokens
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sql.inputs import UntraceableError
from headwater.model.platforms import dialect_of, platform_of

_WINDOWS = ("TUMBLE", "HOP", "CUMULATE", "SESSION")
_WINDOW_COLUMNS = ("window_start", "window_end", "window_time")
_NO_KEYWORDS = ("/*+", "SESSION")  # A hint is a comment, and SESSION a function.
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET)
_AS_WRITTEN = (TokenType.STRING, TokenType.IDENTIFIER)

_FOLDS = {
    NormalizationStrategy.LOWERCASE: str.maketrans(string.ascii_uppercase, string.ascii_lowercase),
    NormalizationStrategy.UPPERCASE: str.maketrans(string.ascii_lowercase, string.ascii_uppercase),
}
_IGNORING_CASE = (NormalizationStrategy.CASE_INSENSITIVE, NormalizationStrategy.CASE_INSENSITIVE_UPPERCASE)


class Flink(Dialect):
    NORMALIZATION_STRATEGY = NormalizationStrategy.CASE_SENSITIVE
    INDEX_OFFSET = 1

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ["`"]
        HEX_STRINGS = [("x'", "'"), ("X'", "'")]
        KEYWORDS = {
            **{word: kind for word, kind in tokens.Tokenizer.KEYWORDS.items() if word not in _NO_KEYWORDS},
            "BYTES": TokenType.VARBINARY,
            "MATCH_RECOGNIZE": TokenType.MATCH_RECOGNIZE,
        }

    class Parser(parser.Parser):
        FUNCTION_PARSERS = {**parser.Parser.FUNCTION_PARSERS, "JSON_VALUE": lambda self: self._parse_json_value()}

    class Generator(generator.Generator):
        TYPE_MAPPING = {exp.DType.TEXT: "STRING", exp.DType.TIMESTAMPLTZ: "TIMESTAMP_LTZ"}


def in_standard_sql(given: Sequence[Token]) -> list[Token]:
    found: list[Token] = []
    index = 0
    while index < len(given):
        words = _words(given[index : index + 4])
        if words[:2] == ["TABLE", "("]:
            end = _closing(given, index + 1)
            found += _table_function(given[index + 2 : end])
            index = end + 1
        elif words[0] in _WINDOWS and words[1:3] in (["(", "TABLE"], ["(", "DATA"]):  # Flink 2 needs no TABLE( ).
            end = _closing(given, index + 1)
            found += _table_function(given[index : end + 1])
            index = end + 1
        elif words[:2] == ["ROW", "<"] or words[:2] == ["MULTISET", "<"]:
            found += _tokens("STRUCT" if words[0] == "ROW" else "ARRAY", given[index])
            index += 1
        elif words[:2] == ["JSON_QUERY", "("]:  # After the path come only options.
            end = _closing(given, index + 1)
            document, *rest = _split(given[index + 2 : end])
            path = [*_tokens(",", given[end]), *rest[0][:1]] if rest else []
            found += [*given[index : index + 2], *in_standard_sql(document), *path, given[end]]
            index = end + 1
        elif words[:2] == ["MAP", "["]:
            end = _closing(given, index + 1)
            found += [*_tokens("MAP(", given[index]), *in_standard_sql(given[index + 2 : end])]
            found += _tokens(")", given[end])
            index = end + 1
        else:
            found.append(given[index])
            index += 1
    return found


def _table_function(call: Sequence[Token]) -> list[Token]:
    """A window becomes (SELECT *, TUMBLE(time) AS window_start, … FROM input). Any other call stands by itself."""
    if not call or _words(call)[0] not in _WINDOWS:
        return in_standard_sql(call)
    name = call[0]
    arguments = [each[2:] if _words(each[1:2]) == ["=>"] else each for each in _split(call[2:-1])]
    data = next((each for each in arguments if _words(each[:1]) in (["TABLE"], ["("])), None)
    time = next((each[2:-1] for each in arguments if _words(each[:1]) == ["DESCRIPTOR"]), None)
    if not data or not time:
        raise UntraceableError(f"{name.text.upper()} names no table or no time column")
    data = data[1:] if _words(data)[0] == "TABLE" else data
    start = _closing(data, 0) if _words(data)[0] == "(" else 0
    end = next((at for at in range(start, len(data)) if _words(data)[at] == "PARTITION BY"), len(data))
    keys = [*_tokens(",", name), *data[end + 1 :]] if data[end:] else []
    window = [*_tokens(f"{name.text.upper()}(", name), *time, *keys, *_tokens(")", name)]
    query = _tokens("(SELECT *", name)
    for column in _WINDOW_COLUMNS:
        query += [*_tokens(",", name), *window, *_tokens(f"AS {column}", name)]
    return [*query, *_tokens("FROM", name), *in_standard_sql(data[:end]), *_tokens(")", name)]


def _split(inside: Sequence[Token]) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in inside:
        depth += (token.token_type in _OPENING) - (token.token_type in _CLOSING)
        if token.token_type == TokenType.COMMA and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _closing(given: Sequence[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(given)):
        depth += (given[index].token_type in _OPENING) - (given[index].token_type in _CLOSING)
        if not depth:
            return index
    raise UntraceableError(f"the SQL could not be parsed at line {given[opening].line}")


def _words(given: Sequence[Token]) -> list[str]:
    """A string or a quoted name is never a keyword."""
    return ["" if token.token_type in _AS_WRITTEN else token.text.upper() for token in given]


def _tokens(sql: str, at: Token) -> list[Token]:
    return [Token(each.token_type, each.text, at.line, at.col, at.start, at.end) for each in Flink().tokenize(sql)]


class Rules:
    def __init__(self, name: str) -> None:
        if own := platform_of(name).dialect:
            name = own.name
        try:
            self.dialect = Flink() if name == "flink" else Dialect.get_or_raise(name)
        except ValueError:
            raise UntraceableError(f"the SQL dialect {name} is not known") from None
        self.traits = traits = dialect_of(name)
        self.family = traits.name
        self._fold = _FOLDS.get(self.dialect.normalization_strategy, {})
        self._tables_ignore_case = self.dialect.normalization_strategy in _IGNORING_CASE
        self._aliases_ignore_case = self._tables_ignore_case or traits.table_aliases_ignore_case
        self.columns_ignore_case = self._aliases_ignore_case or traits.columns_ignore_case

    def spelled(self, name: exp.Expr) -> str:
        """The name as the engine understands it. An engine that ignores case keeps it as written."""
        if isinstance(name, exp.ColumnDef):
            name = name.this
        identifier = name.this if isinstance(name, exp.Column) else name
        return name.name if identifier.args.get("quoted") else name.name.translate(self._fold)

    def table_key(self, name: str) -> str:
        """Of a name that a query gives: an alias or a CTE."""
        return name.lower() if self._aliases_ignore_case else name

    def stored_table_key(self, name: str) -> str:
        return name.lower() if self._tables_ignore_case else name

    def column_key(self, name: str) -> str:
        return name.lower() if self.columns_ignore_case else name

    def table_name(self, table: exp.Table) -> tuple[str, ...]:
        parts = [self.spelled(part) for part in table.parts]
        if table.catalog and not table.db:  # database..table
            parts.insert(-1, self.traits.omitted_schema)
        return tuple(parts)


rules_of = cache(Rules)
