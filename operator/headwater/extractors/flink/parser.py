"""Parses a Flink SQL script into tables, views and jobs, in the order in which Flink would run it.

sqlglot parses queries, and none of Flink's DDL, so statements are read token by token.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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

Name = tuple[str, ...]
"""A name in its parts. A full one has catalog, database and table."""

DEFAULT_NAMESPACE = ("default_catalog", "default_database")

_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_GENERIC = ("ROW", "ARRAY", "MAP", "MULTISET")
# These say nothing of where data goes.
_IGNORED = (
    *("ADD", "REMOVE", "LOAD", "UNLOAD", "MODULES", "DROP", "STOP"),
    *("SHOW", "DESCRIBE", "DESC", "EXPLAIN", "ANALYZE", "SELECT", "WITH"),
)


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


def _split_statements(file: Path) -> Iterator[TokenReader]:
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


@dataclass
class FlinkTable:
    """A table or a view."""

    name: Name
    columns: dict[str, Field | str | None] = field(default_factory=dict)
    """Each is stored, computed by an expression, or the connector's metadata."""
    not_written: set[str] = field(default_factory=set)
    primary_key: list[str] = field(default_factory=list)
    watermark: str | None = None
    comment: str | None = None
    options: dict[str, str] = field(default_factory=dict, repr=False)
    """The connector's options, which hold secrets."""
    query: str | None = None
    """The query of a view."""

    @property
    def stored(self) -> list[Field]:
        return [column for column in self.columns.values() if isinstance(column, Field)]

    def require(self, option: str) -> str:
        value = self.options.get(option, "")
        if not value or "${" in value or "{{" in value:
            raise InvalidInputError(f"its {option} is missing, or is only filled in later")
        return value

    def is_like(self, other: "FlinkTable") -> bool:
        return (list(self.columns), self.options, self.query) == (list(other.columns), other.options, other.query)

    def inherit(self, other: "FlinkTable", clauses: str) -> None:
        """Copies what CREATE TABLE ... LIKE copies, given its INCLUDING, EXCLUDING and OVERWRITING clauses."""

        def keeps(feature: str) -> bool:
            is_named = f"INCLUDING {feature}" in clauses or f"OVERWRITING {feature}" in clauses
            return f"EXCLUDING {feature}" not in clauses and (is_named or "EXCLUDING ALL" not in clauses)

        is_kept = {Field: True, str: keeps("GENERATED"), type(None): keeps("METADATA")}
        kept = {name: column for name, column in other.columns.items() if is_kept[type(column)]}
        self.columns = kept | self.columns
        self.not_written |= other.not_written & kept.keys()
        self.options = (other.options if keeps("OPTIONS") else {}) | self.options
        self.watermark = self.watermark or (other.watermark if keeps("WATERMARKS") else None)
        self.primary_key = self.primary_key or (other.primary_key if keeps("CONSTRAINTS") else [])


@dataclass(frozen=True)
class Insert:
    target: Name
    columns: list[str]
    query: str
    namespace: Name
    """The catalog and database in use."""
    tables: dict[Name, FlinkTable]
    """The tables as they were defined when the statement ran."""


@dataclass
class Job:
    file: Path
    line: int
    pipeline_name: str | None
    inserts: list[Insert] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Without pipeline.name, Flink names it after its sinks."""
        return self.pipeline_name or "insert-into_" + ",".join(".".join(insert.target) for insert in self.inserts)


class Script:
    def __init__(self, file: Path) -> None:
        self.tables: dict[Name, FlinkTable] = {}
        self.jobs: list[Job] = []
        self.notes: list[str] = []
        self._namespace: Name = DEFAULT_NAMESPACE
        self._job_name: str | None = None
        self._statement_set: Job | None = None
        for statement in _split_statements(file):
            line = statement.line
            try:
                self._read(statement)
            except InvalidInputError as error:
                raise file_error(file, str(error), line) from None
        if self._statement_set:
            raise file_error(file, "the statement set has no END", self._statement_set.line)

    def _read(self, reader: TokenReader) -> None:
        job = Job(reader.file, reader.line, self._job_name)
        reader.accept("EXECUTE")
        if reader.accept("STATEMENT", "SET", "BEGIN") or reader.accept("BEGIN", "STATEMENT", "SET"):
            self._statement_set = job
        if reader.accept("INSERT"):
            reader.next("INTO")
            self._insert(full_name(reader.name(), self._namespace), reader, job)
        elif reader.accept("CREATE") or reader.peek("REPLACE", "TABLE"):
            self._create(reader, job)
        elif reader.accept("END"):
            self._statement_set = None
        elif reader.accept("SET") or reader.accept("RESET"):
            key, value = _read_option(reader)
            self._job_name = (value or None) if key == "pipeline.name" else self._job_name
        elif reader.accept("USE", "CATALOG"):
            self._namespace = (reader.next("a catalog"), "default")
        elif reader.accept("USE") and not reader.peek("MODULES"):
            self._namespace = (self._namespace[0], *reader.name())[-2:]
        elif reader.tokens and not any(map(reader.peek, _IGNORED)):
            note = f"a statement that begins with {reader.next('')[:20]} is not read."
            self.notes.append(located(note, str(job.file), job.line))

    def _create(self, reader: TokenReader, job: Job) -> None:
        for words in (("OR", "REPLACE"), ("OR", "ALTER"), ("REPLACE",), ("TEMPORARY",), ("MATERIALIZED",)):
            reader.accept(*words)
        is_view = reader.accept("VIEW")
        if not (is_view or reader.accept("TABLE")):
            return
        is_optional = reader.accept("IF", "NOT", "EXISTS")
        table = _read_table(full_name(reader.name(), self._namespace), reader)
        if reader.accept("LIKE"):
            if (other := full_name(reader.name(), self._namespace)) not in self.tables:
                raise InvalidInputError(f"LIKE names {other[-1]}, which this file has not defined")
            table.inherit(self.tables[other], " ".join(reader.text.upper().split()))
        if is_optional and table.name in self.tables:
            return
        self.tables[table.name] = table
        if reader.accept("AS"):
            if is_view:
                table.query = reader.text
            else:
                self._insert(table.name, reader, job)

    def _insert(self, target: Name, reader: TokenReader, job: Job) -> None:
        columns, fixed = [], []
        if reader.accept("PARTITION"):
            fixed = [item.next("a column") for item in reader.bracketed() if len(item.tokens) > 1]
        if not any(reader.peek("(", word) for word in ("SELECT", "WITH", "(", "VALUES")):
            columns = [item.next("a column") for item in reader.bracketed()]
        if fixed and not columns and target in self.tables:
            table = self.tables[target]
            columns = [name for name in table.columns if name not in (*fixed, *table.not_written)]
        job = self._statement_set or job
        if not job.inserts:
            self.jobs.append(job)
        job.inserts.append(Insert(target, columns, reader.text, self._namespace, dict(self.tables)))


def full_name(name: Name, namespace: Name) -> Name:
    return (*namespace[: max(3 - len(name), 0)], *name)


def table_uri(job_uri: str, full_name: str) -> str:
    """The URI at which a running job and its SQL meet. It is the job's own, as two jobs may each have an `orders`."""
    return child(f"{job_uri}/tables", full_name.removeprefix(".".join(DEFAULT_NAMESPACE) + "."))


def _read_table(name: Name, reader: TokenReader) -> FlinkTable:
    """Reads CREATE TABLE from after the name, up to any LIKE or AS."""
    table = FlinkTable(name)
    for item in reader.bracketed():
        _read_item(table, item)
    while reader.tokens and not (reader.peek("LIKE") or reader.peek("AS")):
        if reader.accept("COMMENT"):
            table.comment = reader.next("the comment")
        elif reader.accept("WITH"):
            table.options = dict(map(_read_option, reader.bracketed()))
        elif any(map(reader.accept, ("PARTITIONED", "DISTRIBUTED", "FRESHNESS", "REFRESH_MODE"))):
            reader.until("COMMENT", "WITH", "LIKE", "AS")
        else:
            raise InvalidInputError(f"CREATE TABLE is not understood from line {reader.line} on; is a ; missing?")
    return table


def _read_option(reader: TokenReader) -> tuple[str, str]:
    key = "".join(token.text for token in reader.until("=").tokens)
    return key, reader.tokens[1].text if len(reader.tokens) == 2 else reader.text[1:].strip()


def _read_item(table: FlinkTable, item: TokenReader) -> None:
    if item.peek("WATERMARK", "FOR"):
        table.watermark = " ".join(item.text.split())
        return
    if item.accept("CONSTRAINT"):
        item.name()
    if item.accept("PRIMARY", "KEY"):
        table.primary_key = [column.next("a column") for column in item.bracketed()]
        return
    name = item.next("a column")
    if item.accept("AS"):
        table.columns[name] = item.until("COMMENT").text
        table.not_written.add(name)
        return
    table.columns[name] = _field(name, item)
    if item.accept("METADATA"):
        table.columns[name] = None
        item.until("VIRTUAL")
        table.not_written |= {name} if item.tokens else set()
    item.until("PRIMARY")
    table.primary_key = [name] if item.tokens else table.primary_key


def _field(name: str, item: TokenReader) -> Field:
    written = item.until("NOT", "NULL", "METADATA", "CONSTRAINT", "PRIMARY", "COMMENT")
    is_required = item.accept("NOT", "NULL")
    rest = replace(item)
    rest.until("COMMENT")
    comment = rest.next("the comment") if rest.accept("COMMENT") else None
    if written.tokens[1:] and written.tokens[-1].token_type.name == "STRING":  # The comment of a ROW's field.
        comment, written.tokens = written.tokens[-1].text, written.tokens[:-1]
    type = " ".join(written.text.split()) or None
    column = Column(name=name, type=type, nullable=False if is_required else None, description=comment)
    return Field(column, list(_nested(written, "")))


def _nested(written: TokenReader, step: str) -> Iterator[Nested]:
    inner = replace(written, tokens=written.tokens[2:-1]).items()
    if written.peek("ROW"):
        yield Nested(lambda: (_field(item.next("a field"), item) for item in map(replace, inner)), step=step)
    elif inner and written.peek("ARRAY", "<"):
        yield from _nested(inner[0], step + ITEMS)
    elif inner and written.peek("MAP", "<"):
        yield from _nested(inner[-1], step + VALUES)
