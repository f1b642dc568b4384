"""Traces an INSERT to the stored columns of its tables, through views and computed columns.

Where a table's rows really are, by its connector's options.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from headwater.extractors.flink.parser import FlinkTable, Insert, Name, full_name
from headwater.extractors.kafka_connect.config import java_regex
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri
from headwater.extractors.sql.lineage import trace, trace_by_name
from headwater.extractors.sql.scope import Table
from headwater.model.base import united
from headwater.model.declaration import ANY_COLUMN, ColumnMapping, Edge, IndirectColumn
from headwater.model.errors import InvalidInputError
from headwater.model.lineage import enclosing
from headwater.model.scans import SchemaLookup
from headwater.model.uri import normalise_uri, parse_uri

_RESULT = "query:result"

_CHANGE_FEEDS = {"postgres-cdc": "postgres", "mysql-cdc": "mysql", "sqlserver-cdc": "mssql"}
_MADE_UP = ("datagen", "print", "blackhole", "faker")
# The fields of a record under which each format keeps the row.
_ENVELOPES = {
    "debezium": ("after.", "before."),
    "ogg": ("after.", "before."),
    "canal": ("data[].",),
    "maxwell": ("data.",),
}


@dataclass
class Lineage:
    """By the table that is read. Each edge's ends are stand-ins."""

    edges: list[tuple[Name, Edge]] = field(default_factory=list)
    columns: list[str] | None = None


class Tracer:
    def __init__(self, insert: Insert, tables: Mapping[Name, FlinkTable]) -> None:
        self._insert, self._tables = insert, tables
        self._names: list[Name] = []
        self._derived: dict[Name, Lineage | None] = {}
        self.gaps: list[str] = []

    def trace(self) -> list[tuple[Name, Edge]]:
        target = self._tables.get(self._insert.target)
        written = [name for name in target.columns if name not in target.not_written] if target else []
        edges, _ = self._query(self._insert.query, self._insert.columns or written)
        return edges

    def _query(self, sql: str, columns: list[str]) -> tuple[list[tuple[Name, Edge]], list[str] | None]:
        """With the result's columns, if they are known. `columns` name them by position."""
        if columns:
            traced = trace(sql, dialect="flink", target=_RESULT, columns=columns, find=self._find, reads={})
            edges, gap, names = traced.edges, traced.gap, list(columns)
        else:
            named = trace_by_name(sql, dialect="flink", target=_RESULT, find=self._find)
            edges, gap, names = named.edges, named.gap, named.columns if named.complete else []
        self.gaps += filter(None, [gap])
        return [each for edge in edges for each in self._resolved(edge)], names or None

    def _find(self, written: tuple[str, ...]) -> Table:
        name = full_name(written, self._insert.place)
        self._names += [] if name in self._names else [name]
        table = self._tables.get(name)
        columns = self._view(table).columns if table and table.query else list(table.columns) if table else None
        return Table(f"table:{self._names.index(name)}", columns or None)

    def _view(self, view: FlinkTable) -> Lineage:
        if view.name not in self._derived:
            self._derived[view.name] = None  # One that reads itself ends here.
            self._derived[view.name] = Lineage(*self._query(str(view.query), list(view.columns)))
        return self._derived[view.name] or Lineage()

    def _resolved(self, edge: Edge) -> Iterator[tuple[Name, Edge]]:
        name = self._names[int(edge.from_.removeprefix("table:"))]
        table = self._tables.get(name)
        if table and table.query:
            yield from ((source, _joined(inner, edge)) for source, inner in self._view(table).edges)
        else:
            yield name, _joined(_as_stored(table), edge) if table and table.columns else edge


def _as_stored(table: FlinkTable) -> Edge:
    """From the stored columns to all that the table shows."""
    stored = [each.column.name for each in table.stored]
    shown = {name: each if isinstance(each, str) else _quoted(name) for name, each in table.columns.items() if each}
    if list(shown) == stored:
        return Edge(from_="table:0", to=_RESULT, columns=[ColumnMapping(from_=name, to=name) for name in stored])
    traced = trace(
        f"SELECT {', '.join(shown.values())} FROM stored",
        dialect="flink",
        target=_RESULT,
        columns=list(shown),
        find=lambda _: Table("table:0", list(table.columns)),
        reads={"table:0": ()},
    )
    (edge,) = traced.edges
    return edge.model_copy(
        update={"columns": [each for each in edge.columns if each.from_ in stored], "indirect_columns": []}
    )


def _joined(first: Edge, second: Edge) -> Edge:
    """One edge for two in a row."""
    into = defaultdict(list)
    for each in first.columns:
        into[each.to].append(each)

    def inputs(column: str) -> Iterator[tuple[str, str | None]]:
        for name in (column, *enclosing(column)):
            for each in into.get(name, ()):
                yield each.from_ + ("" if each.transformation else column.removeprefix(name)), each.transformation

    columns = [
        ColumnMapping(from_=name, to=each.to, transformation=each.transformation or earlier)
        for each in second.columns
        for name, earlier in inputs(each.from_)
    ]
    indirect = [
        each.model_copy(update={"from_": name}) for each in second.indirect_columns for name, _ in inputs(each.from_)
    ]
    indirect += (
        IndirectColumn(from_=each.from_, transformation=each.transformation) for each in first.indirect_columns
    )
    untraced = [each.to for each in second.columns if each.from_ in first.untraced_columns]
    untraced += [ANY_COLUMN] if ANY_COLUMN in first.untraced_columns else []
    fields = {"columns": united([columns]), "indirect_columns": united([indirect])}
    return second.model_copy(update=fields | {"untraced_columns": united([second.untraced_columns, untraced])})


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


@dataclass(frozen=True)
class Storage:
    uris: list[str]
    """Without any, the table is all there is."""
    envelope: tuple[str, ...] = ("",)
    is_by_pattern: bool = False


def storage_of(table: FlinkTable, look_up: SchemaLookup) -> Storage:
    """An InvalidInputError says why it is not known."""
    options, connector = table.options, table.options.get("connector", "")

    def need(*keys: str) -> str:
        value = next((options[key] for key in keys if options.get(key)), "")
        if not value or "${" in value or "{{" in value:
            raise InvalidInputError(f"its {keys[0]} is missing, or is only filled in later")
        return value

    if connector in _MADE_UP:
        return Storage([])
    if connector in ("kafka", "upsert-kafka"):
        cluster = server_uri("kafka", need("properties.bootstrap.servers"), "properties.bootstrap.servers")
        envelope = _ENVELOPES.get(options.get("value.format", options.get("format", "")).partition("-")[0], ("",))
        if "topic-pattern" not in options:
            return Storage([normalise_uri(f"{cluster}/{name.strip()}") for name in need("topic").split(";")], envelope)
        pattern = java_regex(need("topic-pattern"))
        if not (found := [uri for uri in look_up(cluster) if pattern.fullmatch(uri.removeprefix(f"{cluster}/"))]):
            raise InvalidInputError(f"no known topic matches its topic-pattern; scan {cluster}")
        return Storage(sorted(found), envelope, is_by_pattern=True)
    if connector == "jdbc":
        return Storage([JdbcDatabase(options.get("url", ""), "url").table(need("table-name"), is_quoted=False)])
    if connector.startswith(("opensearch", "elasticsearch")):
        return Storage(
            [normalise_uri(f"{server_uri(connector.partition('-')[0], need('hosts'), 'hosts')}/{need('index')}")]
        )
    if connector == "filesystem":
        return Storage([normalise_uri(path if ":" in (path := need("path")) else f"file:{path}")])
    if scheme := _CHANGE_FEEDS.get(connector):
        server = parse_uri(f"{scheme}://{need('hostname')}" + (f":{need('port')}" if "port" in options else ""))
        schema = [need("schema-name")] if scheme == "postgres" or "schema-name" in options else []
        names = [need("database-name"), *schema, *need("table-name").split(".")]
        if all(re.fullmatch(r"[\w$-]+", name) for name in names):
            return Storage([normalise_uri(str(server.child(*names)))])
        pattern = java_regex(
            r"\.".join(f"(?:{need(key)})" for key in ("database-name", "schema-name", "table-name") if key in options)
        )
        if not (found := [uri for uri in look_up(str(server)) if pattern.fullmatch(".".join(parse_uri(uri).parts))]):
            raise InvalidInputError(f"no known table matches its patterns; scan {server}")
        return Storage(sorted(found), is_by_pattern=True)
    known = re.fullmatch(r"[\w-]+", connector)
    raise InvalidInputError(f"its connector {connector} is not known" if known else "it names no connector")
