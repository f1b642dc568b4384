"""Cuts a script into statements, and reads one token by token. sqlglot parses queries, and none of Flink's DDL.

Reads CREATE TABLE.

The URIs at which a running job and its SQL meet.

Reads a script's tables, views and jobs, in the order in which Flink would run them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.sdk.files import file_error, read_text
from headwater.extractors.sdk.naming import child
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested
from headwater.extractors.sql.dialects import Flink
from headwater.model.base import located
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column

_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_GENERIC = ("ROW", "ARRAY", "MAP", "MULTISET")

DEFAULT_PLACE = ("default_catalog", "default_database")

Name = tuple[str, ...]

# These say nothing of where data goes.
_HARMLESS = (
    "ADD",
    "REMOVE",
    "LOAD",
    "UNLOAD",
    "SHOW",
    "DESCRIBE",
    "DESC",
    "EXPLAIN",
    "SELECT",
    "WITH",
    "ANALYZE",
    "STOP",
)


class _Tokenizer(Flink.Tokenizer):
    COMMANDS: set[TokenType] = set()  # type: ignore[misc]
    # Each word by itself, and no >> where two types end together.
    KEYWORDS = {word: kind for word, kind in Flink.Tokenizer.KEYWORDS.items() if word.isalpha()}


@dataclass
class Reader:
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

    def sees(self, *words: str) -> bool:
        return [_word(token) for token in self.tokens[: len(words)]] == list(words)

    def takes(self, *words: str) -> bool:
        if found := self.sees(*words):
            self.tokens = self.tokens[len(words) :]
        return found

    def next(self, what: str) -> str:
        if not self.tokens:
            raise InvalidInputError(f"{what} is missing")
        first, *self.tokens = self.tokens
        return first.text

    def name(self) -> tuple[str, ...]:
        parts = [self.next("a name")]
        while self.takes("."):
            parts.append(self.next("a name"))
        return tuple(parts)

    def until(self, *words: str) -> "Reader":
        """Up to the first of these words that is in no brackets."""
        end = next((at for at, depth in self._depths() if not depth and _word(self.tokens[at]) in words), None)
        taken, self.tokens = (self.tokens[:end], self.tokens[end:]) if end is not None else (self.tokens, [])
        return Reader(self.file, self.script, taken)

    def bracketed(self) -> list["Reader"]:
        """The items between the commas of a list in round brackets, or none if no list comes now."""
        if not self.takes("("):
            return []
        inside = self.until(")")
        if not self.takes(")"):
            raise InvalidInputError("a bracket is not closed")
        return inside.items()

    def items(self) -> list["Reader"]:
        found = []
        while self.tokens:
            found.append(self.until(","))
            self.takes(",")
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


def statements_in(file: Path) -> Iterator[Reader]:
    script = read_text(file)
    try:
        tokens = _Tokenizer(Flink()).tokenize(script)
    except TokenError:  # Its message quotes the script, which may hold a password.
        raise file_error(file, "a quote or a comment is not closed") from None
    start = 0
    for end in (*(at for at, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON), len(tokens)):
        if tokens[start:end]:
            yield Reader(file, script, tokens[start:end])
        start = end + 1


def _word(token: Token) -> str:
    return "" if token.token_type in _QUOTED else token.text.upper()


@dataclass
class FlinkTable:
    name: tuple[str, ...]
    columns: dict[str, Field | str | None] = field(default_factory=dict)
    """Each is stored, computed by an expression, or the connector's metadata."""
    not_written: set[str] = field(default_factory=set)
    primary_key: list[str] = field(default_factory=list)
    watermark: str | None = None
    comment: str | None = None
    options: dict[str, str] = field(default_factory=dict, repr=False)
    """They hold secrets."""
    query: str | None = None
    """A view's."""

    @property
    def stored(self) -> list[Field]:
        return [each for each in self.columns.values() if isinstance(each, Field)]

    def is_like(self, other: "FlinkTable") -> bool:
        return (list(self.columns), self.options, self.query) == (list(other.columns), other.options, other.query)

    def inherit(self, other: "FlinkTable", excluded: str) -> None:
        """As LIKE does. `excluded` is its list of clauses."""

        def keeps(feature: str) -> bool:
            is_named = f"INCLUDING {feature}" in excluded or f"OVERWRITING {feature}" in excluded
            return f"EXCLUDING {feature}" not in excluded and (is_named or "EXCLUDING ALL" not in excluded)

        features = {str: "GENERATED", type(None): "METADATA"}
        kept = {
            name: each for name, each in other.columns.items() if isinstance(each, Field) or keeps(features[type(each)])
        }
        self.columns = kept | self.columns
        self.not_written |= other.not_written & kept.keys()
        self.options = (other.options if keeps("OPTIONS") else {}) | self.options
        self.watermark = self.watermark or (other.watermark if keeps("WATERMARKS") else None)
        self.primary_key = self.primary_key or (other.primary_key if keeps("CONSTRAINTS") else [])


def read_table(name: tuple[str, ...], reader: Reader) -> FlinkTable:
    """From after its name up to any LIKE or AS."""
    table = FlinkTable(name)
    for item in reader.bracketed():
        _read_item(table, item)
    while reader.tokens and not (reader.sees("LIKE") or reader.sees("AS")):
        if reader.takes("COMMENT"):
            table.comment = reader.next("the comment")
        elif reader.takes("WITH"):
            table.options = dict(map(read_option, reader.bracketed()))
        elif (
            reader.takes("PARTITIONED")
            or reader.takes("DISTRIBUTED")
            or reader.takes("FRESHNESS")
            or reader.takes("REFRESH_MODE")
        ):
            reader.until("COMMENT", "WITH", "LIKE", "AS")
        else:
            raise InvalidInputError(f"CREATE TABLE is not understood from line {reader.line} on; is a ; missing?")
    return table


def read_option(reader: Reader) -> tuple[str, str]:
    key = "".join(token.text for token in reader.until("=").tokens)
    return key, reader.tokens[1].text if len(reader.tokens) == 2 else reader.text[1:].strip()


def _read_item(table: FlinkTable, item: Reader) -> None:
    if item.sees("WATERMARK", "FOR"):
        table.watermark = " ".join(item.text.split())
        return
    if item.takes("CONSTRAINT"):
        item.name()
    if item.takes("PRIMARY", "KEY"):
        table.primary_key = [each.next("a column") for each in item.bracketed()]
        return
    name = item.next("a column")
    if item.takes("AS"):
        table.columns[name] = item.until("COMMENT").text
        table.not_written.add(name)
        return
    table.columns[name] = _field(name, item)
    if item.takes("METADATA"):
        table.columns[name] = None
        item.until("VIRTUAL")
        table.not_written |= {name} if item.tokens else set()
    item.until("PRIMARY")
    table.primary_key = [name] if item.tokens else table.primary_key


def _field(name: str, item: Reader) -> Field:
    written = item.until("NOT", "NULL", "METADATA", "CONSTRAINT", "PRIMARY", "COMMENT")
    is_required = item.takes("NOT", "NULL")
    rest = replace(item)
    rest.until("COMMENT")
    comment = rest.next("the comment") if rest.takes("COMMENT") else None
    if written.tokens[1:] and written.tokens[-1].token_type.name == "STRING":  # That of a ROW's field.
        comment, written.tokens = written.tokens[-1].text, written.tokens[:-1]
    column = Column(
        name=name,
        type=" ".join(written.text.split()) or None,
        nullable=False if is_required else None,
        description=comment,
    )
    return Field(column, list(_nested(written, "")))


def _nested(written: Reader, step: str) -> Iterator[Nested]:
    inner = replace(written, tokens=written.tokens[2:-1]).items()
    if written.sees("ROW"):
        yield Nested(partial(_row_fields, inner), step=step)
    elif inner and written.sees("ARRAY", "<"):
        yield from _nested(inner[0], step + ITEMS)
    elif inner and written.sees("MAP", "<"):
        yield from _nested(inner[-1], step + VALUES)


def _row_fields(items: list[Reader]) -> Iterator[Field]:
    return (_field(each.next("a field"), each) for each in map(replace, items))


def table_uri(job_uri: str, full_name: str) -> str:
    """A table's name means something only within its job: two may each call another topic `orders`."""
    return child(f"{job_uri}/tables", full_name.removeprefix(".".join(DEFAULT_PLACE) + "."))


@dataclass(frozen=True)
class Insert:
    target: Name
    columns: list[str]
    query: str
    place: Name
    """The catalog and database in use."""
    tables: dict[Name, FlinkTable]
    """As they were defined then."""


@dataclass
class Job:
    file: Path
    line: int
    stated_name: str | None
    inserts: list[Insert] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Without pipeline.name, Flink names it after its sinks."""
        return self.stated_name or "insert-into_" + ",".join(".".join(each.target) for each in self.inserts)


class Script:
    def __init__(self, file: Path) -> None:
        self.tables: dict[Name, FlinkTable] = {}
        self.jobs: list[Job] = []
        self.notes: list[str] = []
        self._place: Name = DEFAULT_PLACE
        self._job_name: str | None = None
        self._statement_set: Job | None = None
        for statement in statements_in(file):
            line = statement.line
            try:
                self._read(statement)
            except InvalidInputError as error:
                raise file_error(file, str(error), line) from None

    def _read(self, reader: Reader) -> None:
        job = Job(reader.file, reader.line, self._job_name)
        reader.takes("EXECUTE")
        if reader.takes("STATEMENT", "SET", "BEGIN") or reader.takes("BEGIN", "STATEMENT", "SET"):
            self._statement_set = job
        if reader.takes("INSERT"):
            reader.next("INTO")
            self._insert(self._full(reader.name()), reader, job)
        elif reader.takes("CREATE") or reader.sees("REPLACE", "TABLE"):
            self._create(reader, job)
        elif reader.takes("END"):
            self._statement_set = None
        elif reader.takes("SET") or reader.takes("RESET"):
            key, value = read_option(reader)
            self._job_name = (value or None) if key == "pipeline.name" else self._job_name
        elif reader.takes("USE", "CATALOG"):
            self._place = (reader.next("a catalog"), "default")
        elif reader.takes("USE") and not reader.sees("MODULES"):
            self._place = (self._place[0], *reader.name())[-2:]
        elif reader.tokens and not any(map(reader.sees, (*_HARMLESS, "DROP", "MODULES"))):
            self.notes.append(
                located(f"a statement that begins with {reader.next('')[:20]} is not read.", str(job.file), job.line)
            )

    def _create(self, reader: Reader, job: Job) -> None:
        for words in (("OR", "REPLACE"), ("OR", "ALTER"), ("REPLACE",), ("TEMPORARY",), ("MATERIALIZED",)):
            reader.takes(*words)
        is_view = reader.takes("VIEW")
        if not (is_view or reader.takes("TABLE")):
            return
        is_optional = reader.takes("IF", "NOT", "EXISTS")
        table = read_table(self._full(reader.name()), reader)
        if reader.takes("LIKE"):
            if (other := self._full(reader.name())) not in self.tables:
                raise InvalidInputError(f"LIKE names {other[-1]}, which this file has not defined")
            table.inherit(self.tables[other], " ".join(reader.text.upper().split()))
        if is_optional and table.name in self.tables:
            return
        self.tables[table.name] = table
        if reader.takes("AS"):
            if is_view:
                table.query = reader.text
            else:
                self._insert(table.name, reader, job)

    def _insert(self, target: Name, reader: Reader, job: Job) -> None:
        columns, fixed = [], []
        if reader.takes("PARTITION"):
            fixed = [each.next("a column") for each in reader.bracketed() if len(each.tokens) > 1]
        if not any(reader.sees("(", word) for word in ("SELECT", "WITH", "(", "VALUES")):
            columns = [each.next("a column") for each in reader.bracketed()]
        if fixed and not columns and target in self.tables:
            table = self.tables[target]
            columns = [name for name in table.columns if name not in (*fixed, *table.not_written)]
        job = self._statement_set or job
        self.jobs += [] if job.inserts else [job]
        job.inserts.append(Insert(target, columns, reader.text, self._place, dict(self.tables)))

    def _full(self, name: Name) -> Name:
        return full_name(name, self._place)


def full_name(name: Name, place: Name) -> Name:
    return (*place[: max(3 - len(name), 0)], *name)
