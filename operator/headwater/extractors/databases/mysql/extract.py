"""Reads the information_schema of MySQL and MariaDB, with one query for each kind of fact.

No query has a join: the time of one between these views can grow with the square of the number of tables.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pymysql
from pymysql.constants import ER

from headwater.extractors.databases import adapter, metadata
from headwater.extractors.databases.adapter import Adapter, Address, Session, read_error
from headwater.extractors.databases.migrations.script import quoted
from headwater.extractors.databases.mysql.grants import grants_on_database, read_permissions
from headwater.extractors.databases.mysql.routines import read_routines
from headwater.extractors.databases.sql_text import strip_brackets
from headwater.model.declaration import Asset
from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.uri import parse_uri

_OLDEST = {"MySQL": (5, 7), "MariaDB": (10, 5)}
_MYSQL_WITH_CHECKS = (8, 0, 16)
"""Older ones ignore a CHECK, and may keep no list of a view's tables."""
_NOW = re.compile(r"CURRENT_TIMESTAMP(?:\(\d\))?")
_ON_UPDATE = re.compile(r"on update ([^\s,]+)", re.IGNORECASE)
_ERRORS = {ER.DBACCESS_DENIED_ERROR: adapter.ClosedDatabaseError, ER.BAD_DB_ERROR: adapter.UnknownDatabaseError}


class MySqlAdapter(Adapter):
    lists_closed_databases = False
    internal_role_prefixes = ("mysql.", "mariadb.sys")

    def read_metadata(self, address: Address) -> metadata.Metadata:
        with _session(address) as session:
            return _read(session)

    def hidden_tables(self, address: Address, found: list[Asset], known: Callable[[], set[str]]) -> set[str]:
        # A view's columns are shown with those of the tables, and SHOW CREATE would need more than that.
        views = {asset.uri for asset in found if asset.sub_type == "View"}
        tables = {*known(), *(asset.uri for asset in found)} - views
        with _session(address) as session:
            return {uri for uri in tables if _is_hidden(session, parse_uri(uri).parts[-1])}

    def grants(self, permissions: metadata.Permissions, database: str, production: str) -> list[metadata.GrantRow]:
        return grants_on_database(permissions, database, production)

    def user_name(self, role: str) -> str:
        return role.rpartition("@")[0] if "@" in role else role


ADAPTER = MySqlAdapter()


class _Column(NamedTuple):
    table: str
    name: str
    type: str
    nullable: int
    default: str | None
    extra: str
    expression: str | None
    comment: str
    collation: str | None
    character_set: str | None


@contextlib.contextmanager
def _session(address: Address) -> Iterator[Session]:
    try:
        with pymysql.connect(
            host=address.host,
            port=address.port,
            database=address.database,
            user=address.user,
            password=(address.password or "").encode(),  # As text it would have to be Latin-1.
            connect_timeout=min(address.timeout or 10, 10),
            read_timeout=address.timeout,
            ssl=address.login.tls() if address.needs_verified_tls or address.login.cert_file else None,
            charset="utf8mb4",
            # Expressions are printed according to settings that a migration may have changed.
            init_command="SET sql_mode = '', sql_quote_show_create = 1",
        ) as connection:
            yield Session(connection.cursor())
    except pymysql.Error as error:
        raise read_error(str(error.args[-1]), address, _ERRORS.get(error.args[0], UnavailableError)) from None


def _is_hidden(session: Session, table: str) -> bool:
    """Whether the user may not see all of its columns, or may not even know whether it exists."""
    try:
        session.tuples(f"SHOW CREATE TABLE {quoted(table, '`')}")
    except pymysql.Error as error:
        if error.args[0] not in (ER.TABLEACCESS_DENIED_ERROR, ER.NO_SUCH_TABLE):
            raise
        return bool(error.args[0] == ER.TABLEACCESS_DENIED_ERROR)
    return False


def _read(session: Session) -> metadata.Metadata:
    ((version, database, collation, server_collation),) = session.tuples(_SERVER)
    is_mariadb, numbers = "MariaDB" in version, tuple(map(int, re.findall(r"\d+", version)))
    server = "MariaDB" if is_mariadb else "MySQL"
    if numbers < _OLDEST[server]:
        oldest = ".".join(map(str, _OLDEST[server]))
        raise InvalidInputError(f"the server is {server} {version}; use {oldest} or newer")
    is_old_mysql = not is_mariadb and numbers < _MYSQL_WITH_CHECKS

    relations = _relations(session)
    views = {row.relation for row in relations if row.is_view}
    columns = session.rows(_Column, _COLUMNS)
    # The server keeps a view whose table was dropped, and no longer knows its columns.
    invalid = views - {column.table for column in columns}
    checks = [] if is_old_mysql else _checks(session, is_mariadb)
    # MariaDB's JSON is another name for longtext with this check.
    as_json = {_json_check(row) for row in columns if is_mariadb and row.type == "longtext"}.intersection(checks)
    return metadata.Metadata(
        server.lower(),
        database,
        databases=session.rows(str, _DATABASES),
        schemas=[],
        relations=[row._replace(is_invalid=True) if row.relation in invalid else row for row in relations],
        columns=[_column(row, is_mariadb, row.table in views, _json_check(row) in as_json) for row in columns],
        keys=_keys(session, columns),
        checks=[row for row in checks if row not in as_json],
        foreign_keys=session.rows(metadata.ForeignKeyRow, _FOREIGN_KEYS),
        dependencies=[] if is_mariadb or is_old_mysql else session.rows(metadata.DependencyRow, _MYSQL_DEPENDENCIES),
        permissions=read_permissions(session, is_mariadb=is_mariadb, version=numbers),
        routines=read_routines(session, database),
        collation=_with_new_name(collation),
        server_collation=_with_new_name(server_collation),
    )


def _relations(session: Session) -> list[metadata.RelationRow]:
    definitions = dict(session.tuples(_DEFINITIONS))
    partition_keys = dict(session.tuples(_PARTITION_KEYS))

    def relation(name: str, kind: str, comment: str) -> metadata.RelationRow:
        if kind == "VIEW":  # It can have no comment. In that place stands VIEW, or an error.
            return metadata.RelationRow(name, None, name, "View", definition=definitions.get(name))
        return metadata.RelationRow(
            name,
            None,
            name,
            "PartitionedTable" if name in partition_keys else "Table",
            is_internal=kind == "SEQUENCE",
            description=comment,
            partition_key=partition_keys.get(name),
            is_versioned=kind == "SYSTEM VERSIONED",
        )

    return session.rows(relation, _TABLES)


def _checks(session: Session, is_mariadb: bool) -> list[metadata.CheckRow]:
    if is_mariadb:
        checks = session.tuples(_MARIADB_CHECKS)
    else:
        clauses = dict(session.tuples(_MYSQL_CHECK_CLAUSES))
        enforced = session.tuples(_MYSQL_ENFORCED_CHECKS)
        checks = [(table, _mysql_expression(clauses[name])) for name, table in enforced]
    return [metadata.CheckRow(table, _only_column(text), text) for table, text in checks]


def _json_check(column: _Column) -> metadata.CheckRow:
    return metadata.CheckRow(column.table, column.name, f"json_valid({quoted(column.name, '`')})")


def _column(column: _Column, is_mariadb: bool, is_of_view: bool, is_json: bool) -> metadata.ColumnRow:
    if is_of_view:  # Both servers make up defaults for a view's columns.
        default = None
    elif is_mariadb:
        default = None if column.default is None or column.default == "NULL" else _with_plain_now(column.default)
    else:
        # MySQL 5.7 has this one expression, and does not mark it.
        is_now = column.type.startswith(("timestamp", "datetime")) and bool(_NOW.fullmatch(column.default or ""))
        default = _mysql_default(column.default, column.type, is_now or "DEFAULT_GENERATED" in column.extra)
    generation = None if is_of_view else _generation(column, is_mariadb)
    column_type = "json" if is_json else column.type
    row = metadata.ColumnRow(
        column.table, column.name, column_type, bool(column.nullable), default, generation, column.comment
    )
    if is_of_view or is_json:  # A literal in a view has the character set of whichever client made it.
        return row
    return row._replace(collation=_with_new_name(column.collation), character_set=_with_new_name(column.character_set))


def _with_new_name(collation: str | None) -> str | None:
    """Older servers call utf8mb3 utf8."""
    return collation and re.sub("^utf8(?=_|$)", "utf8mb3", collation)


def _generation(column: _Column, is_mariadb: bool) -> str | None:
    if column.expression in ("ROW START", "ROW END"):
        return f"always as {column.expression.lower()}"
    if column.expression:
        return f"always as ({column.expression if is_mariadb else _mysql_expression(column.expression)})"
    if on_update := _ON_UPDATE.search(column.extra):
        return f"on update {_with_plain_now(on_update[1])}"
    return "auto_increment" if "auto_increment" in column.extra else None


def _keys(session: Session, columns: list[_Column]) -> list[metadata.KeyRow]:
    """A unique prefix makes the whole value unique, so it counts. A unique expression does not."""
    parts = session.rows(metadata.KeyRow, _KEYS)
    functional = {(part.relation, part.key_name) for part in parts if not part.column_name}
    # MariaDB adds this column to every key of a versioned table. The current rows are unique without it.
    row_ends = {(column.table, column.name) for column in columns if column.expression == "ROW END"}
    parts = [part for part in parts if (part.relation, part.key_name) not in functional]
    return [part for part in parts if (part.relation, part.column_name) not in row_ends]


# MySQL and MariaDB print the same default or expression differently. These make plain SQL of both.
_STRING = r"'(?:[^'\\]|\\.|'')*'"
_STRING_OR_NAME = re.compile(rf"{_STRING}|`((?:[^`]|``)+)`", re.DOTALL)
_INTRODUCED_STRING = re.compile(rf"(?:\b_(?:utf8\w*|latin1|ascii))?({_STRING})|(`[^`]*`)", re.DOTALL)
_NOW_FUNCTIONS = re.compile(r"current_timestamp(?:\(\)|(\(\d\)))?", re.IGNORECASE)
_UNQUOTED_TYPE = re.compile(r"(?:tiny|small|medium|big)?int|decimal|float|double|bit|year|(?:var)?binary")
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\0": "\\0"})


def _mysql_expression(printed: str) -> str:
    """MySQL escapes it once too often, takes its bytes for characters, and names the client's character set."""
    text = re.sub(r"\\([\\'])", r"\1", printed)
    with contextlib.suppress(UnicodeError):  # Then they were characters after all.
        text = text.encode("latin-1").decode()
    return strip_brackets(_INTRODUCED_STRING.sub(r"\1\2", text))


def _mysql_default(printed: str | None, column_type: str, is_expression: bool) -> str | None:
    """MySQL gives a literal's value, with no quotes."""
    if printed is None:
        return None
    if is_expression:
        return _with_plain_now(_mysql_expression(printed))
    return printed if printed and _UNQUOTED_TYPE.match(column_type) else f"'{printed.translate(_ESCAPES)}'"


def _with_plain_now(expression: str) -> str:
    now = _NOW_FUNCTIONS.fullmatch(expression)
    return f"CURRENT_TIMESTAMP{now[1] or ''}" if now else expression


def _only_column(expression: str) -> str | None:
    """The column that it names, if it names just one. Both servers quote every column."""
    names = {name.replace("``", "`") for name in _STRING_OR_NAME.findall(expression) if name}
    return names.pop() if len(names) == 1 else None


_SERVER = "SELECT version(), database(), @@collation_database, @@global.collation_server"

_DATABASES = "SELECT schema_name FROM information_schema.schemata ORDER BY schema_name"

_TABLES = "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = database()"

_DEFINITIONS = "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = database()"

_PARTITION_KEYS = """
SELECT table_name, concat(partition_method, coalesce(concat(' (', nullif(partition_expression, ''), ')'), ''))
FROM information_schema.partitions
WHERE table_schema = database() AND partition_ordinal_position = 1
"""

_COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable = 'YES', column_default, coalesce(extra, ''),
       generation_expression, column_comment, collation_name, character_set_name
FROM information_schema.columns
WHERE table_schema = database()
ORDER BY ordinal_position
"""

# A part that is an expression has no column name.
_KEYS = """
SELECT table_name, index_name, index_name = 'PRIMARY', column_name
FROM information_schema.statistics
WHERE table_schema = database() AND non_unique = 0
ORDER BY seq_in_index
"""

_FOREIGN_KEYS = """
SELECT table_name, constraint_name, column_name, referenced_table_schema, NULL, referenced_table_name,
       referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = database() AND referenced_table_name IS NOT NULL
ORDER BY constraint_name, ordinal_position
"""

_MYSQL_ENFORCED_CHECKS = """
SELECT constraint_name, table_name
FROM information_schema.table_constraints
WHERE table_schema = database() AND constraint_type = 'CHECK' AND enforced = 'YES'
ORDER BY constraint_name
"""

_MYSQL_CHECK_CLAUSES = """
SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = database()
"""

_MARIADB_CHECKS = """
SELECT table_name, check_clause
FROM information_schema.check_constraints
WHERE constraint_schema = database()
ORDER BY constraint_name
"""

# MariaDB keeps no such list.
_MYSQL_DEPENDENCIES = """
SELECT view_name, table_schema, NULL, table_name, NULL
FROM information_schema.view_table_usage
WHERE view_schema = database()
"""
