"""Parses a Flink SQL script into tables, views and jobs, in the order in which Flink would run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwater.extractors.flink.tables import FlinkTable, altered, read_option, read_table
from headwater.extractors.flink.tokens import Name, TokenReader, split_statements
from headwater.extractors.sdk.files import file_error
from headwater.extractors.sdk.naming import child
from headwater.model.base import located
from headwater.model.errors import InvalidInputError

DEFAULT_NAMESPACE = ("default_catalog", "default_database")

# These say nothing of where data goes.
_IGNORED = (
    *("ADD", "REMOVE", "LOAD", "UNLOAD", "MODULES", "STOP"),
    *("SHOW", "DESCRIBE", "DESC", "EXPLAIN", "ANALYZE", "SELECT", "WITH"),
)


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
    def __init__(self, file: Path, shared: Mapping[Name, FlinkTable] | None = None) -> None:
        """`shared` are the tables of other files, which this one may alter."""
        self._shared = shared
        self.alters_others = False
        self._temporary: dict[Name, FlinkTable | None] = {}
        """The name of each temporary table, with the permanent one that it hides."""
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
        elif any(reader.accept("ALTER", *kind) for kind in (("TABLE",), ("VIEW",), ("MATERIALIZED", "TABLE"))):
            self._alter(reader, job)
        elif reader.accept("DROP"):
            self._drop(reader)
        elif reader.accept("END"):
            self._statement_set = None
        elif reader.accept("SET") or reader.accept("RESET"):
            key, value = read_option(reader)
            self._job_name = (value or None) if key == "pipeline.name" else self._job_name
        elif reader.accept("USE", "CATALOG"):
            self._namespace = (reader.next("a catalog"), "default")
        elif reader.accept("USE") and not reader.peek("MODULES"):
            self._namespace = (self._namespace[0], *reader.name())[-2:]
        elif reader.tokens and not any(map(reader.peek, _IGNORED)):
            note = f"a statement that begins with {reader.next('')[:20]} is not read."
            self.notes.append(located(note, str(job.file), job.line))

    def _create(self, reader: TokenReader, job: Job) -> None:
        for words in (("OR", "REPLACE"), ("OR", "ALTER"), ("REPLACE",), ("MATERIALIZED",)):
            reader.accept(*words)
        is_temporary = reader.accept("TEMPORARY")
        is_view = reader.accept("VIEW")
        if not (is_view or reader.accept("TABLE")):
            return
        is_optional = reader.accept("IF", "NOT", "EXISTS")
        table = read_table(full_name(reader.name(), self._namespace), reader)
        if reader.accept("LIKE"):
            if (other := full_name(reader.name(), self._namespace)) not in self.tables:
                raise InvalidInputError(f"LIKE names {other[-1]}, which this file has not defined")
            table.inherit(self.tables[other], " ".join(reader.text.upper().split()))
        if is_temporary and table.name not in self._temporary:
            self._temporary[table.name] = self.tables.pop(table.name, None)
        if not is_temporary and table.name in self._temporary:
            self._temporary[table.name] = table
        elif is_optional and table.name in self.tables:
            return
        else:
            self.tables[table.name] = table
        if reader.accept("AS"):
            if is_view:
                table.query = reader.text
            else:
                self._insert(table.name, reader, job)

    def _alter(self, reader: TokenReader, job: Job) -> None:
        """Earlier statements keep the table as it was, so each change makes a new one."""
        reader.accept("IF", "EXISTS")
        name = full_name(reader.name(), self._namespace)
        self.alters_others |= name not in self.tables
        if not (table := self.tables.get(name) or (self._shared or {}).get(name)):
            if self._shared is not None:  # Or a version from before the change might be found later.
                self.tables[name] = FlinkTable(name)
            return
        if reader.accept("RENAME", "TO"):
            new = full_name(reader.name(), name[:2])
            self.tables.pop(name, None)
            self.tables[new] = replace(table, name=new)
        elif reader.accept("AS"):
            self.tables[name] = replace(table, columns={}, query=reader.text) if table.query else table
            if not table.query:
                self._insert(name, reader, job)
        elif changed := altered(table, reader):
            self.tables[name] = changed
        else:
            self.tables[name] = FlinkTable(name)
            self.notes.append(located(f"this change of {name[-1]} is not understood.", str(job.file), job.line))

    def _drop(self, reader: TokenReader) -> None:
        reader.accept("TEMPORARY")
        reader.accept("MATERIALIZED")
        kind = next(filter(reader.accept, ("TABLE", "VIEW", "DATABASE", "CATALOG")), None)
        reader.accept("IF", "EXISTS")
        if kind in ("TABLE", "VIEW"):
            name = full_name(reader.name(), self._namespace)
            self.tables.pop(name, None)
            if hidden := self._temporary.pop(name, None):
                self.tables[name] = hidden
        elif kind:
            start = reader.name() if kind == "CATALOG" else (self._namespace[0], *reader.name())[-2:]
            kept = (name for name in self.tables if name[: len(start)] != start or name in self._temporary)
            self.tables = {name: self.tables[name] for name in kept}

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
