"""The changes that write rows. A catalog keeps no rows, but later changes and preconditions may need them."""

import csv
import io
from collections.abc import Iterator

from headwater.extractors.databases.migrations.liquibase.database import Database
from headwater.extractors.databases.migrations.liquibase.settings import names_in
from headwater.extractors.databases.migrations.liquibase.tree import Node
from headwater.extractors.databases.migrations.script import MigrationError

_TRUE = ("true", "t", "yes", "y", "1")


def write_rows(node: Node, database: Database) -> str:
    """An insert, an update or a delete."""
    table = database.table(node)
    values = {database.name(column.require("name")): _value(column, database) for column in node.all("column")}
    if node.name == "insert":
        return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    where = node.get("where")
    for parameter in (each for group in node.all("whereParams") for each in group.all("param")):
        where = where.replace(":name", database.name(parameter.get("name")), bool(parameter.get("name")))
        mark = min(("?", ":value"), key=lambda mark: (mark not in where, where.find(mark)))
        where = where.replace(mark, _value(parameter, database), 1)
    assignments = ", ".join(f"{name} = {value}" for name, value in values.items())
    start = f"UPDATE {table} SET {assignments}" if node.name == "update" else f"DELETE FROM {table}"
    return f"{start} WHERE {where}" if where else start


def load_rows(node: Node, file: str, text: str, database: Database) -> Iterator[str]:
    """loadData and loadUpdateData."""
    table, (header, *rows) = database.table(node), list(_records(node, file, text)) or [[]]
    names, types = [name.strip() for name in header], [""] * len(header)
    for place, column in enumerate(node.all("column")):
        label, name, kind = column.get("header") or column.get("name"), column.get("name"), column.get("type").lower()
        index = column.number("index", names.index(label) if label in names else len(names) if label else place)
        column.rest()
        if index < len(names):
            names[index], types[index] = name or names[index], kind
    kept = [index for index, kind in enumerate(types) if kind != "skip" and names[index]]
    keys = names_in(node.require("primaryKey")) if node.name == "loadUpdateData" else []
    only_updates = node.flag("onlyUpdate")
    for row in rows:
        if len(row) != len(header):
            raise MigrationError(f"has a row of {len(row)} values, under {len(header)} headings", file)
        values = {database.name(names[index]): _cell(row[index], types[index], database) for index in kept}
        insert = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join(values.values())})"
        assignments = ", ".join(f"{name} = {value}" for name, value in values.items())
        if only_updates:
            where = " AND ".join(f"{key} = {values.get(key, 'NULL')}" for key in map(database.name, keys))
            yield f"UPDATE {table} SET {assignments} WHERE {where}"
        elif keys and database.is_postgres:
            yield f"{insert} ON CONFLICT ({database.names(','.join(keys))}) DO UPDATE SET {assignments}"
        else:
            yield f"{insert} ON DUPLICATE KEY UPDATE {assignments}" if keys else insert


def _value(column: Node, database: Database) -> str:
    """What a file holds changes no schema, so its name stands in for it."""
    column.all("type", "encoding", "remarks")
    database.value(column, "defaultValue")
    text = column.get("valueBlobFile", "valueClobFile") or (column.text or "").strip()
    return database.value(column, "value") or (database.text(text) if text else "NULL")


def _records(node: Node, file: str, text: str) -> Iterator[list[str]]:
    separator = getattr(node.child("separator"), "text", "").replace("\\t", "\t") or ","
    quote, comment = node.get("quotchar") or '"', getattr(node.child("commentLineStartsWith"), "text", "#")
    try:
        for row in csv.reader(io.StringIO(text), delimiter=separator[0], quotechar=quote[0], escapechar="\\"):
            if "".join(row).strip() and not (comment and row[0].startswith(comment)):
                yield row
    except (csv.Error, ValueError) as error:
        raise MigrationError(f"is not CSV: {error}", file) from None


def _cell(text: str, kind: str, database: Database) -> str:
    if text.strip().lower() == "null" or not (text.strip() or kind == "string"):
        return "NULL"
    if kind == "computed" or (kind != "string" and text.lower() in ("now()", "current_timestamp")):
        return text
    if kind == "boolean" or (not kind and not database.is_postgres and text.lower() in ("true", "false")):
        return str(text.strip().lower() in _TRUE).upper()
    if kind == "blob":  # In PostgreSQL it is an OID, and elsewhere any bytes will do.
        return "'0'"
    return database.text(text)
