"""Rewrites SQL that sqlglot cannot parse as tokens that it can. No column is added or lost."""

import re
from collections.abc import Iterator, Sequence

from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sql.dialects import Flink, Rules
from headwater.extractors.sql.inputs import UntraceableError

# PostgreSQL lets anyone define an operator from these characters.
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_KNOWN_OPERATORS = {
    *("+", "-", "*", "/", "%", "=", "<", ">", "<=", ">=", "<>", "!=", "=>", "||", "->", "->>", "#>", "#>>"),
    *("~", "~*", "!~", "!~*", "~~", "~~*", "@>", "<@", "&&", "&", "|", "^"),
}
# Keywords of other dialects, which PostgreSQL prints without quotes.
_NOT_RESERVED = {"QUALIFY", "XOR", "GLOB", "REGEXP", "RLIKE", "DIV", "ASOF", "SEMI", "ANTI", "PIVOT", "UNPIVOT"}
_NOT_RESERVED |= {"ALTER", "DROP", "ROLLBACK", "UNCACHE", "APPLY", "INSERT", "REVOKE", "LOCK", "DESCRIBE"}

_WINDOWS = ("TUMBLE", "HOP", "CUMULATE", "SESSION")
_WINDOW_COLUMNS = ("window_start", "window_end", "window_time")
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET)
_AS_WRITTEN = (TokenType.STRING, TokenType.IDENTIFIER)


def fix_tokens(tokens: list[Token], sql: str, rules: Rules) -> list[Token]:
    """For the SQL that PostgreSQL and MySQL print."""
    if rules.family not in ("postgres", "mysql"):
        return tokens
    if "JSON_TABLE" in sql.upper():
        tokens = list(_json_tables(tokens, sql))
    return list(_postgres(tokens, sql) if rules.family == "postgres" else _mysql(tokens, sql))


def fix_flink_tokens(tokens: Sequence[Token]) -> list[Token]:
    """Puts what only Flink has in standard SQL with the same inputs."""
    fixed: list[Token] = []
    index = 0
    while index < len(tokens):
        words = _words(tokens[index : index + 4])
        end = index  # The last token that this round takes.
        if words[:2] == ["TABLE", "("]:
            end = _closing(tokens, index + 1)
            fixed += _table_function(tokens[index + 2 : end])
        elif words[0] in _WINDOWS and words[1:3] in (["(", "TABLE"], ["(", "DATA"]):  # Flink 2 needs no TABLE( ).
            end = _closing(tokens, index + 1)
            fixed += _table_function(tokens[index : end + 1])
        elif words[:2] == ["ROW", "<"] or words[:2] == ["MULTISET", "<"]:
            fixed += _tokenize("STRUCT" if words[0] == "ROW" else "ARRAY", tokens[index])
        elif words[:2] == ["JSON_QUERY", "("]:  # After the path come only options.
            end = _closing(tokens, index + 1)
            document, *rest = _split(tokens[index + 2 : end])
            path = [*_tokenize(",", tokens[end]), *rest[0][:1]] if rest else []
            fixed += [*tokens[index : index + 2], *fix_flink_tokens(document), *path, tokens[end]]
        elif words[:2] == ["MAP", "["]:
            end = _closing(tokens, index + 1)
            fixed += [*_tokenize("MAP(", tokens[index]), *fix_flink_tokens(tokens[index + 2 : end])]
            fixed += _tokenize(")", tokens[end])
        else:
            fixed.append(tokens[index])
        index = end + 1
    return fixed


def _as_written(tokens: list[Token], sql: str) -> list[str]:
    """Each token as written, so that a string or a quoted name is never taken for a keyword."""
    return [sql[token.start : token.end + 1].upper() for token in tokens]


def _json_tables(tokens: list[Token], sql: str) -> Iterator[Token]:
    """Keeps only the names of JSON_TABLE's columns. Their paths and defaults are constants."""
    words = _as_written(tokens, sql)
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
            yield from [_token(token, TokenType.COMMA, ","), token] if names else [token]
            names += 1
        if word == "(":
            opened.append(before)
            if opened[-2:] == ["JSON_TABLE", "COLUMNS"]:
                depth, names = len(opened), 0
        elif word == ")" and opened:
            opened.pop()


def _mysql(tokens: list[Token], sql: str) -> Iterator[Token]:
    """The server prints MATCH a, b AGAINST without its parentheses."""
    words, is_open = _as_written(tokens, sql), False
    for token, word, following in zip(tokens, words, [*words[1:], "("], strict=False):
        if word == "AGAINST" and is_open:
            is_open = False
            yield _token(token, TokenType.R_PAREN, ")")
        yield token
        if word == "MATCH" and following != "(":
            is_open = True
            yield _token(token, TokenType.L_PAREN, "(")


def _postgres(tokens: list[Token], sql: str) -> Iterator[Token]:
    words = _as_written(tokens, sql)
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
                yield _token(token, TokenType.OPERATOR, "OPERATOR")
                yield _token(token, TokenType.L_PAREN, "(")
                yield _token(token, TokenType.VAR, word)
                yield _token(token, TokenType.R_PAREN, ")")
        elif word == "LATERAL" and following in (["ROWS", "FROM"], ["JSON_TABLE", "("]):
            continue  # A function sees its neighbours without it.
        elif word == "USING" and following and _OPERATOR.fullmatch(following[0]):  # ORDER BY a USING <
            while index < len(tokens) and _OPERATOR.fullmatch(words[index]):
                index += 1
        elif word == "BIT" and following[:1] == ["VARYING"]:
            index += 1
            yield _token(token, TokenType.VAR, "varbit")
        elif token.token_type == TokenType.OBJECT_IDENTIFIER and following == ["[", "]"]:
            yield _token(token, TokenType.VAR, "pg_catalog")
            yield _token(token, TokenType.DOT, ".")
            yield _token(token, TokenType.VAR, token.text)
        elif words[index - 2] == "::" and word.isidentifier() and token.token_type not in Parser.TYPE_TOKENS:
            yield _token(token, TokenType.VAR, token.text)  # A table's type, whose name may be a keyword.
        elif word == "INSERT" and (following[:1] == ["INTO"] or _is_merge_action(words, index - 1)):
            yield token
        elif word in _NOT_RESERVED or (word in ("CUBE", "ROLLUP", "IF") and following[:1] != ["("]):
            yield _token(token, TokenType.VAR, token.text)
        else:
            yield token


def _is_merge_action(words: list[str], index: int) -> bool:
    return words[index - 1] == "THEN" and words[index + 1 : index + 2] in (["("], ["VALUES"], ["DEFAULT"])


def _is_spelled_out(before: list[str]) -> bool:
    """OPERATOR(+) or OPERATOR(schema.+)"""
    return ["OPERATOR", "("] in (before[-2:], before[:2] if before[-1:] == ["."] else [])


def _continues(before: Token, token: Token, word: str) -> bool:
    return token.start == before.end + 1 and bool(_OPERATOR.fullmatch(word))


def _token(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.end)


def _table_function(call: Sequence[Token]) -> list[Token]:
    """A window becomes (SELECT *, TUMBLE(time) AS window_start, … FROM input). Any other call stands by itself."""
    if not call or _words(call)[0] not in _WINDOWS:
        return fix_flink_tokens(call)
    name = call[0]
    arguments = [argument[2:] if _words(argument[1:2]) == ["=>"] else argument for argument in _split(call[2:-1])]
    data = next((argument for argument in arguments if _words(argument[:1]) in (["TABLE"], ["("])), None)
    time = next((argument[2:-1] for argument in arguments if _words(argument[:1]) == ["DESCRIPTOR"]), None)
    if not data or not time:
        raise UntraceableError(f"{name.text.upper()} names no table or no time column")
    data = data[1:] if _words(data)[0] == "TABLE" else data
    start = _closing(data, 0) if _words(data)[0] == "(" else 0
    end = next((at for at in range(start, len(data)) if _words(data)[at] == "PARTITION BY"), len(data))
    keys = [*_tokenize(",", name), *data[end + 1 :]] if data[end:] else []
    window = [*_tokenize(f"{name.text.upper()}(", name), *time, *keys, *_tokenize(")", name)]
    query = _tokenize("(SELECT *", name)
    for column in _WINDOW_COLUMNS:
        query += [*_tokenize(",", name), *window, *_tokenize(f"AS {column}", name)]
    return [*query, *_tokenize("FROM", name), *fix_flink_tokens(data[:end]), *_tokenize(")", name)]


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


def _closing(tokens: Sequence[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index].token_type in _OPENING) - (tokens[index].token_type in _CLOSING)
        if not depth:
            return index
    raise UntraceableError(f"the SQL could not be parsed at line {tokens[opening].line}")


def _words(tokens: Sequence[Token]) -> list[str]:
    """A string or a quoted name is never a keyword."""
    return ["" if token.token_type in _AS_WRITTEN else token.text.upper() for token in tokens]


def _tokenize(sql: str, at: Token) -> list[Token]:
    return [_token(at, new.token_type, new.text) for new in Flink().tokenize(sql)]
