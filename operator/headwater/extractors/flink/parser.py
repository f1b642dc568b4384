"""Parses a Flink SQL script into tables, views and jobs, in the order in which Flink would run it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from headwater.extractors.flink.tokens import Name, TokenReader, split_statements
from headwater.extractors.sdk.files import file_error
from headwater.extractors.sdk.naming import child
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested
from headwater.model.base import located
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column

DEFAULT_NAMESPACE = ("default_catalog", "default_database")

# These say nothing of where data goes.
_IGNORED = (
    *("ADD", "REMOVE", "LOAD", "UNLOAD", "MODULES", "DROP", "STOP"),
    *("SHOW", "DESCRIBE", "DESC", "EXPLAIN", "ANALYZE", "SELECT", "WITH"),
)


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

    def is_like(self, other: "FlinkTable") -> bool:
        return (list(self.columns), self.options, self.query) == (list(other.columns), other.options, other.query)

    def inherit(self, other: "FlinkTable", clauses: str) -> None:
        """Copies what CREATE TABLE ... LIKE copies, given its INCLUDING, EXCLUDING and OVERWRITING clauses."""

        def keeps(feature: str) -> bool:
            is_named = f"INCLUDING {feature}" in clauses or f"OVERWRITING {feature}" in clauses
            return f"EXCLUDING {feature}" not in clauses and (is_named or "EXCLUDING ALL" not in clauses)

        features = {str: "GENERATED", type(None): "METADATA"}
        kept = {
            name: column
            for name, column in other.columns.items()
            if isinstance(column, Field) or keeps(features[type(column)])
        }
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
        for statement in split_statements(file):
            line = statement.line
            try:
                self._read(statement)
            except InvalidInputError as error:
                raise file_error(file, str(error), line) from None

    def _read(self, reader: TokenReader) -> None:
        job = Job(reader.file, reader.line, self._job_name)
        reader.accept("EXECUTE")
        if reader.accept("STATEMENT", "SET", "BEGIN") or reader.accept("BEGIN", "STATEMENT", "SET"):
            self._statement_set = job
        if reader.accept("INSERT"):
            reader.next("INTO")
            self._insert(self._full(reader.name()), reader, job)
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
            self.notes.append(
                located(f"a statement that begins with {reader.next('')[:20]} is not read.", str(job.file), job.line)
            )

    def _create(self, reader: TokenReader, job: Job) -> None:
        for words in (("OR", "REPLACE"), ("OR", "ALTER"), ("REPLACE",), ("TEMPORARY",), ("MATERIALIZED",)):
            reader.accept(*words)
        is_view = reader.accept("VIEW")
        if not (is_view or reader.accept("TABLE")):
            return
        is_optional = reader.accept("IF", "NOT", "EXISTS")
        table = _read_table(self._full(reader.name()), reader)
        if reader.accept("LIKE"):
            if (other := self._full(reader.name())) not in self.tables:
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

    def _full(self, name: Name) -> Name:
        return full_name(name, self._namespace)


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
    client = replace(item)
    client.until("COMMENT")
    comment = client.next("the comment") if client.accept("COMMENT") else None
    if written.tokens[1:] and written.tokens[-1].token_type.name == "STRING":  # The comment of a ROW's field.
        comment, written.tokens = written.tokens[-1].text, written.tokens[:-1]
    column = Column(
        name=name,
        type=" ".join(written.text.split()) or None,
        nullable=False if is_required else None,
        description=comment,
    )
    return Field(column, list(_nested(written, "")))


def _nested(written: TokenReader, step: str) -> Iterator[Nested]:
    inner = replace(written, tokens=written.tokens[2:-1]).items()
    if written.peek("ROW"):
        yield Nested(partial(_row_fields, inner), step=step)
    elif inner and written.peek("ARRAY", "<"):
        yield from _nested(inner[0], step + ITEMS)
    elif inner and written.peek("MAP", "<"):
        yield from _nested(inner[-1], step + VALUES)


def _row_fields(items: list[TokenReader]) -> Iterator[Field]:
    return (_field(item.next("a field"), item) for item in map(replace, items))
