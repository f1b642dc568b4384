"""sqlglot's parsers, changed where they lose a column of SQL that a server prints.

Puts what servers print, and sqlglot cannot read, in tokens that it can. No column is added or lost.

From text to a query's syntax tree.

The tables of a query that could not be followed, from its tokens alone.
"""

import re
from collections.abc import Iterator
from functools import cache

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sql.dialects import Rules, in_standard_sql
from headwater.extractors.sql.inputs import UntraceableError

# PostgreSQL lets anyone define an operator from these characters.
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_KNOWN_OPERATORS = {
    "+",
    "-",
    "*",
    "/",
    "%",
    "=",
    "<",
    ">",
    "<=",
    ">=",
    "<>",
    "!=",
    "=>",
    "||",
    "->",
    "->>",
    "#>",
    "#>>",
}

# Keywords of other dialects, which PostgreSQL prints without quotes.
_NOT_RESERVED = {"QUALIFY", "XOR", "GLOB", "REGEXP", "RLIKE", "DIV", "ASOF", "SEMI", "ANTI", "PIVOT", "UNPIVOT"}

MAX_LENGTH = 500_000
"""Characters of SQL."""

_CHECK_OPTIONS = (["WITH", "CHECK", "OPTION"], *(["WITH", kind, "CHECK", "OPTION"] for kind in ("LOCAL", "CASCADED")))

_ENDS_FROM = {TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.HAVING, TokenType.WINDOW}


@cache
def parser_class(rules: Rules) -> type[Parser]:
    base: type[Parser] = rules.dialect.parser_class
    if rules.family not in ("postgres", "mysql", "tsql", "flink"):
        return base
    changes: dict[str, object] = {
        # Calls stay as written. Made ready for other dialects, date_trunc(unit, day) would no longer name `unit`.
        "FUNCTIONS": {},
        # f(document -> 'key') reads JSON, and is no lambda.
        "LAMBDAS": {token: parse for token, parse in base.LAMBDAS.items() if token != TokenType.ARROW},
    }
    if rules.family == "postgres":
        changes["UNARY_PARSERS"] = {**base.UNARY_PARSERS, TokenType.OPERATOR: _prefix_operator}
    return type(base.__name__, (base,), changes)


def _prefix_operator(parser: Parser) -> exp.Expr | None:
    """OPERATOR(@) a, as the call @(a)."""
    if not parser._match(TokenType.L_PAREN):
        return exp.column("operator")
    name = ""
    while parser._curr and not parser._match(TokenType.R_PAREN):
        name += parser._curr.text
        parser._advance()
    return exp.Anonymous(this=name, expressions=[parser._parse_unary()])


_KNOWN_OPERATORS |= {"~", "~*", "!~", "!~*", "~~", "~~*", "@>", "<@", "&&", "&", "|", "^"}

_NOT_RESERVED |= {"ALTER", "DROP", "ROLLBACK", "UNCACHE", "APPLY", "INSERT", "REVOKE", "LOCK", "DESCRIBE"}


def respelled(tokens: list[Token], sql: str, rules: Rules) -> list[Token]:
    if rules.family not in ("postgres", "mysql"):
        return tokens
    tokens = list(_json_tables(tokens, sql))
    return list(_postgres(tokens, sql) if rules.family == "postgres" else _mysql(tokens, sql))


def _words(tokens: list[Token], sql: str) -> list[str]:
    """As written, so that a string or a quoted name is never taken for a keyword."""
    return [sql[token.start : token.end + 1].upper() for token in tokens]


def _json_tables(tokens: list[Token], sql: str) -> Iterator[Token]:
    """Of JSON_TABLE's columns, keeps only the names. Their paths and defaults are constants."""
    words = _words(tokens, sql)
    opened: list[str] = []  # The word before each open parenthesis.
    depth = 0  # Of the outermost list of columns, while in it.
    names = 0
    for index, (token, word) in enumerate(zip(tokens, words, strict=True)):
        before = words[index - 1]
        if not depth:
            names_path = opened[-1:] == ["JSON_TABLE"] and "AS" in (word, before)
            if not names_path:
                yield token
        elif word == ")" and len(opened) == depth:
            depth = 0
            yield token
        elif opened[-1] == "COLUMNS" and before in ("(", ",") and word != "NESTED":
            yield from [_like(token, TokenType.COMMA, ","), token] if names else [token]
            names += 1
        if word == "(":
            opened.append(before)
            if opened[-2:] == ["JSON_TABLE", "COLUMNS"]:
                depth, names = len(opened), 0
        elif word == ")" and opened:
            opened.pop()


def _mysql(tokens: list[Token], sql: str) -> Iterator[Token]:
    """The server prints MATCH a, b AGAINST without its parentheses."""
    words, is_open = _words(tokens, sql), False
    for token, word, following in zip(tokens, words, [*words[1:], "("], strict=False):
        if word == "AGAINST" and is_open:
            is_open = False
            yield _like(token, TokenType.R_PAREN, ")")
        yield token
        if word == "MATCH" and following != "(":
            is_open = True
            yield _like(token, TokenType.L_PAREN, "(")


def _postgres(tokens: list[Token], sql: str) -> Iterator[Token]:
    words = _words(tokens, sql)
    index = 0
    while index < len(tokens):
        token, word, following = tokens[index], words[index], words[index + 1 : index + 3]
        index += 1
        if _OPERATOR.fullmatch(word):
            start = index - 1
            while index < len(tokens) and _continues(tokens[index - 1], tokens[index], words[index]):
                word += words[index]
                index += 1
            has_sign = word[-1] in "+-" and not set(word) & set("~!@#%^&|?")  # a<-1
            if word in _KNOWN_OPERATORS or has_sign or _is_spelled_out(words[max(0, start - 4) : start]):
                yield from tokens[start:index]
            else:
                yield _like(token, TokenType.OPERATOR, "OPERATOR")
                yield _like(token, TokenType.L_PAREN, "(")
                yield _like(token, TokenType.VAR, word)
                yield _like(token, TokenType.R_PAREN, ")")
        elif word == "LATERAL" and following in (["ROWS", "FROM"], ["JSON_TABLE", "("]):
            continue  # A function sees its neighbours without it.
        elif word == "USING" and following and _OPERATOR.fullmatch(following[0]):  # ORDER BY a USING <
            while index < len(tokens) and _OPERATOR.fullmatch(words[index]):
                index += 1
        elif word == "BIT" and following[:1] == ["VARYING"]:
            index += 1
            yield _like(token, TokenType.VAR, "varbit")
        elif token.token_type == TokenType.OBJECT_IDENTIFIER and following == ["[", "]"]:
            yield _like(token, TokenType.VAR, "pg_catalog")
            yield _like(token, TokenType.DOT, ".")
            yield _like(token, TokenType.VAR, token.text)
        elif word in _NOT_RESERVED or (word in ("CUBE", "ROLLUP", "IF") and following[:1] != ["("]):
            yield _like(token, TokenType.VAR, token.text)
        else:
            yield token


def _is_spelled_out(before: list[str]) -> bool:
    """OPERATOR(+) or OPERATOR(schema.+)"""
    return ["OPERATOR", "("] in (before[-2:], before[:2] if before[-1:] == ["."] else [])


def _continues(before: Token, token: Token, word: str) -> bool:
    return token.start == before.end + 1 and bool(_OPERATOR.fullmatch(word))


def _like(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.end)


def tokenise(sql: str, rules: Rules) -> list[Token]:
    """The tokens of a query, without a CREATE VIEW around it."""
    if len(sql) > MAX_LENGTH:
        raise UntraceableError(f"the query is longer than {MAX_LENGTH:,} characters")
    try:
        tokens = rules.dialect.tokenize(sql)
    except TokenError:
        raise UntraceableError("the SQL could not be parsed") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if tokens and tokens[0].token_type in (TokenType.CREATE, TokenType.ALTER):
        start = next((index for index, token in enumerate(tokens) if token.token_type == TokenType.ALIAS), -1)
        tokens = tokens[start + 1 :]
    for words in _CHECK_OPTIONS:
        if [token.text.upper() for token in tokens[-len(words) :]] == words:
            del tokens[-len(words) :]
    return in_standard_sql(tokens) if rules.family == "flink" else tokens


def parse(tokens: list[Token], sql: str, rules: Rules) -> exp.Expr:
    # sqlglot backtracks, for a time that doubles with each JOIN that has no ON.
    parser = parser_class(rules)(dialect=rules.dialect, max_nodes=20_000 + 10 * len(tokens))
    try:
        statements = [each for each in parser.parse(respelled(tokens, sql, rules), sql) if each]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        if str(error).startswith("Maximum number of AST nodes"):
            raise UntraceableError("the query is too complex") from None
        # sqlglot's message quotes the SQL, which may hold a credential.
        place = "".join(f" at line {each['line']}, column {each['col']}" for each in error.errors[:1])
        raise UntraceableError(f"the SQL could not be parsed{place}") from None
    if len(statements) != 1:
        raise UntraceableError("the SQL is not one query")
    return statements[0]


_ENDS_FROM |= {TokenType.SELECT, TokenType.LIMIT, TokenType.QUALIFY, TokenType.WITH, TokenType.VALUES}


def table_names(tokens: list[Token], rules: Rules) -> Iterator[tuple[str, ...]]:
    """Names that stand where a table does. One that might be a CTE's is left out."""
    defined = {tokens[index].text.lower() for index in _cte_positions(tokens)}
    for index in _table_positions(tokens):
        parts = [tokens[index]]
        while _is(tokens, index + 1, TokenType.DOT) and index + 2 < len(tokens):
            index += 2
            parts.append(tokens[index])
        if not _is(tokens, index + 1, TokenType.L_PAREN) and (len(parts) > 1 or parts[0].text.lower() not in defined):
            names = [exp.Identifier(this=part.text, quoted=part.token_type == TokenType.IDENTIFIER) for part in parts]
            yield tuple(rules.spelled(name) for name in names)


def _is(tokens: list[Token], index: int, *kinds: TokenType) -> bool:
    return index < len(tokens) and tokens[index].token_type in kinds


def _cte_positions(tokens: list[Token]) -> Iterator[int]:
    for index in range(1, len(tokens)):
        follows = _is(tokens, index - 1, TokenType.WITH, TokenType.RECURSIVE, TokenType.COMMA)
        has_body = _is(tokens, index + 1, TokenType.ALIAS) and index + 2 < len(tokens)
        has_body = has_body and tokens[index + 2].text.upper() in ("(", "MATERIALIZED", "NOT")
        if follows and (has_body or _is(tokens, index + 1, TokenType.L_PAREN)):
            yield index


def _table_positions(tokens: list[Token]) -> Iterator[int]:
    # The clause that each open parenthesis is in. It starts in none, so that EXTRACT(x FROM y) names no table.
    clauses: list[TokenType | None] = [None]
    expected = False
    for index, token in enumerate(tokens):
        kind = token.token_type
        if kind == TokenType.L_PAREN:
            clauses.append(TokenType.FROM if expected else None)
            continue
        if kind == TokenType.R_PAREN and len(clauses) > 1:
            clauses.pop()
        elif kind in _ENDS_FROM and (expected or kind != TokenType.WITH):
            clauses[-1] = kind
        elif kind == TokenType.FROM and clauses[-1] == TokenType.SELECT:
            if not _is(tokens, index - 1, TokenType.DISTINCT):
                clauses[-1], expected = kind, True
                continue
        elif expected and kind == TokenType.ONLY:
            continue
        elif expected and kind != TokenType.STRING:
            yield index
        expected = clauses[-1] == TokenType.FROM and kind in (TokenType.JOIN, TokenType.COMMA, TokenType.STRAIGHT_JOIN)
