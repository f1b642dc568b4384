"""Parses a query with sqlglot, and finds the tables of one that cannot be parsed from its tokens alone."""

from collections.abc import Iterator
from functools import cache, lru_cache

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.token_fixups import fix_flink_tokens, fix_tokens

MAX_LENGTH = 500_000
"""Characters of SQL."""

_CHECK_OPTIONS = (["WITH", "CHECK", "OPTION"], *(["WITH", kind, "CHECK", "OPTION"] for kind in ("LOCAL", "CASCADED")))

_ENDS_FROM = {TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.HAVING, TokenType.WINDOW}
_ENDS_FROM |= {TokenType.SELECT, TokenType.LIMIT, TokenType.QUALIFY, TokenType.WITH, TokenType.VALUES}


def tokenize_query(sql: str, rules: Rules) -> list[Token]:
    """The tokens of a query, without a CREATE VIEW around it."""
    if len(sql) > MAX_LENGTH:
        raise UntraceableError(f"the query is longer than {MAX_LENGTH:,} characters")
    try:
        tokens = list(_tokens(sql, rules))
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
    return fix_flink_tokens(tokens) if rules.family == "flink" else tokens


@lru_cache(maxsize=1)
def _tokens(sql: str, rules: Rules) -> tuple[Token, ...]:
    """A view is traced, and then read again for its fingerprints and its facts."""
    return tuple(rules.dialect.tokenize(sql))


def parse(tokens: list[Token], sql: str, rules: Rules) -> exp.Expr:
    # sqlglot backtracks, for a time that doubles with each JOIN that has no ON.
    parser = _parser_class(rules)(dialect=rules.dialect, max_nodes=20_000 + 10 * len(tokens))
    try:
        statements = [item for item in parser.parse(fix_tokens(tokens, sql, rules), sql) if item]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        if str(error).startswith("Maximum number of AST nodes"):
            raise UntraceableError("the query is too complex") from None
        # sqlglot's message quotes the SQL, which may hold a credential.
        place = "".join(f" at line {item['line']}, column {item['col']}" for item in error.errors[:1])
        raise UntraceableError(f"the SQL could not be parsed{place}") from None
    if len(statements) != 1:
        raise UntraceableError("the SQL is not one query")
    return statements[0]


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


@cache
def _parser_class(rules: Rules) -> type[Parser]:
    """sqlglot's parser, changed where it loses a column of SQL that a server prints."""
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
