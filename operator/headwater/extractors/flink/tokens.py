"""Reads Flink SQL token by token, since sqlglot parses none of its DDL."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sdk.files import file_error, read_text
from headwater.extractors.sql.dialects import Flink
from headwater.model.errors import InvalidInputError

Name = tuple[str, ...]
"""A name in its parts. A full one has catalog, database and table."""

_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_GENERIC = ("ROW", "ARRAY", "MAP", "MULTISET")


class _Tokenizer(Flink.Tokenizer):
    COMMANDS: set[TokenType] = set()  # type: ignore[misc]
    # Each word by itself, and no >> where two types end together.
    KEYWORDS = {word: kind for word, kind in Flink.Tokenizer.KEYWORDS.items() if word.isalpha()}


@dataclass
class TokenReader:
    """A cursor over the tokens of a statement, or of a part of one."""

    file: Path
    script: str
    tokens: list[Token]

    @property
    def line(self) -> int:
        return self.tokens[0].line if self.tokens else 0

    @property
    def text(self) -> str:
        """What is left, as it was written."""
        return self.script[self.tokens[0].start : self.tokens[-1].end + 1] if self.tokens else ""

    def peek(self, *words: str) -> bool:
        return [_word(token) for token in self.tokens[: len(words)]] == list(words)

    def accept(self, *words: str) -> bool:
        """Consumes these words, if they come next."""
        if found := self.peek(*words):
            self.tokens = self.tokens[len(words) :]
        return found

    def next(self, what: str) -> str:
        if not self.tokens:
            raise InvalidInputError(f"{what} is missing")
        first, *self.tokens = self.tokens
        return first.text

    def name(self) -> Name:
        parts = [self.next("a name")]
        while self.accept("."):
            parts.append(self.next("a name"))
        return tuple(parts)

    def until(self, *words: str) -> "TokenReader":
        """Consumes the tokens up to the first of these words that is outside all brackets."""
        end = next((at for at, depth in self._depths() if not depth and _word(self.tokens[at]) in words), None)
        taken, self.tokens = (self.tokens[:end], self.tokens[end:]) if end is not None else (self.tokens, [])
        return TokenReader(self.file, self.script, taken)

    def bracketed(self) -> list["TokenReader"]:
        """The items between the commas of a list in round brackets, or none if no list comes now."""
        if not self.accept("("):
            return []
        inside = self.until(")")
        if not self.accept(")"):
            raise InvalidInputError("a bracket is not closed")
        return inside.items()

    def items(self) -> list["TokenReader"]:
        found = []
        while self.tokens:
            found.append(self.until(","))
            self.accept(",")
        return found

    def _depths(self) -> Iterator[tuple[int, int]]:
        """How many brackets are open before each token. < is one only after the name of a type."""
        open_brackets: list[str] = []
        for at, word in enumerate(map(_word, self.tokens)):
            yield at, len(open_brackets)
            if word in ("(", "[") or (word == "<" and at and _word(self.tokens[at - 1]) in _GENERIC):
                open_brackets.append(word)
            elif open_brackets and (word in (")", "]") or (word == ">" and open_brackets[-1] == "<")):
                open_brackets.pop()


def split_statements(file: Path) -> Iterator[TokenReader]:
    script = read_text(file)
    try:
        tokens = _Tokenizer(Flink()).tokenize(script)
    except TokenError:  # Its message quotes the script, which may hold a password.
        raise file_error(file, "a quote or a comment is not closed") from None
    start = 0
    for end in (*(at for at, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON), len(tokens)):
        if tokens[start:end]:
            yield TokenReader(file, script, tokens[start:end])
        start = end + 1


def _word(token: Token) -> str:
    return "" if token.token_type in _QUOTED else token.text.upper()
