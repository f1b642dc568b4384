"""Where a table's rows are stored, by its connector's options."""

import re
from dataclasses import dataclass

from headwater.extractors.flink.tables import FlinkTable
from headwater.extractors.sdk.java_regex import JavaRegex
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri
from headwater.model.errors import InvalidInputError
from headwater.model.scans import SchemaLookup
from headwater.model.uri import normalise_uri, parse_uri

_CDC_SCHEMES = {"postgres-cdc": "postgres", "mysql-cdc": "mysql", "sqlserver-cdc": "mssql"}
_NO_STORAGE = ("datagen", "print", "blackhole", "faker")
# The fields of a record under which each format keeps the row.
_ENVELOPES = {
    "debezium": ("after.", "before."),
    "ogg": ("after.", "before."),
    "canal": ("data[].",),
    "maxwell": ("data.",),
}


@dataclass(frozen=True)
class Storage:
    uris: list[str]
    """Empty if the table has no storage outside Flink."""
    envelope: tuple[str, ...] = ("",)
    """The prefixes under which a record holds the row, such as `after.`."""
    is_by_pattern: bool = False


def storage_of(table: FlinkTable, lookup: SchemaLookup) -> Storage:
    """Raises InvalidInputError, with the reason, if the storage is not known."""
    options, require, connector = table.options, table.require, table.options.get("connector", "")
    if connector in _NO_STORAGE:
        return Storage([])
    if connector in ("kafka", "upsert-kafka"):
        cluster = server_uri("kafka", require("properties.bootstrap.servers"), "properties.bootstrap.servers")
        envelope = _ENVELOPES.get(options.get("value.format", options.get("format", "")).partition("-")[0], ("",))
        if "topic-pattern" not in options:
            topics = require("topic").split(";")
            return Storage([normalise_uri(f"{cluster}/{topic.strip()}") for topic in topics], envelope)
        pattern = JavaRegex(require("topic-pattern"))
        if not (found := [uri for uri in lookup(cluster) if pattern.matches(uri.removeprefix(f"{cluster}/"))]):
            raise InvalidInputError(f"no known topic matches its topic-pattern; scan {cluster}")
        return Storage(sorted(found), envelope, is_by_pattern=True)
    if connector == "jdbc":
        return Storage([JdbcDatabase(options.get("url", ""), "url").table(require("table-name"), is_quoted=False)])
    if connector.startswith(("opensearch", "elasticsearch")):
        server = server_uri(connector.partition("-")[0], require("hosts"), "hosts")
        return Storage([normalise_uri(f"{server}/{require('index')}")])
    if connector == "filesystem":
        return Storage([normalise_uri(path if ":" in (path := require("path")) else f"file:{path}")])
    if scheme := _CDC_SCHEMES.get(connector):
        return _captured_tables(scheme, table, lookup)
    known = re.fullmatch(r"[\w-]+", connector)
    raise InvalidInputError(f"its connector {connector} is not known" if known else "it names no connector")


def _captured_tables(scheme: str, table: FlinkTable, lookup: SchemaLookup) -> Storage:
    """The tables of a CDC connector, whose names may be regular expressions."""
    options, require = table.options, table.require
    server = parse_uri(f"{scheme}://{require('hostname')}" + (f":{require('port')}" if "port" in options else ""))
    schema = [require("schema-name")] if scheme == "postgres" or "schema-name" in options else []
    names = [require("database-name"), *schema, *require("table-name").split(".")]
    if all(re.fullmatch(r"[\w$-]+", name) for name in names):
        return Storage([normalise_uri(str(server.child(*names)))])
    keys = [key for key in ("database-name", "schema-name", "table-name") if key in options]
    pattern = JavaRegex(r"\.".join(f"(?:{require(key)})" for key in keys))
    if not (found := [uri for uri in lookup(str(server)) if pattern.matches(".".join(parse_uri(uri).parts))]):
        raise InvalidInputError(f"no known table matches its patterns; scan {server}")
    return Storage(sorted(found), is_by_pattern=True)
