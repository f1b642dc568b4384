"""One query of information_schema for each kind of fact, however many tables there are.

None has a join: the time of one between these views can grow with the square of the tables.

MySQL and MariaDB print the same default or expression differently. Here both become plain SQL.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pymysql
from pymysql.constants import ER

from headwater.extractors.databases.adapter import (
    Address,
    CheckRow,
    ColumnRow,
    Contents,
    ForeignKeyRow,
    KeyRow,
    ReadRow,
    RelationRow,
    Session,
    unreadable,
)
from headwater.extractors.databases.mysql.grants import read_rights
from headwater.extractors.databases.naming import unwrapped
from headwater.model.errors import InvalidInputError

SERVER = "SELECT version(), database()"

DATABASES = "SELECT schema_name FROM information_schema.schemata ORDER BY schema_name"

TABLES = "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = database()"

DEFINITIONS = "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = database()"

PARTITION_KEYS = """
SELECT table_name, concat(partition_method, coalesce(concat(' (', nullif(partition_expression, ''), ')'), ''))
FROM information_schema.partitions
WHERE table_schema = database() AND partition_ordinal_position = 1
"""

COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable = 'YES', column_default, coalesce(extra, ''),
       generation_expression, column_comment
FROM information_schema.columns
WHERE table_schema = database()
ORDER BY ordinal_position
"""

# A part that is an expression has no column name.
KEYS = """
SELECT table_name, index_name, index_name = 'PRIMARY', column_name
FROM information_schema.statistics
WHERE table_schema = database() AND non_unique = 0
ORDER BY seq_in_index
"""

FOREIGN_KEYS = """
SELECT table_name, constraint_name, column_name, referenced_table_schema, NULL, referenced_table_name,
       referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = database() AND referenced_table_name IS NOT NULL
ORDER BY constraint_name, ordinal_position
"""

MYSQL_ENFORCED_CHECKS = """
SELECT constraint_name, table_name
FROM information_schema.table_constraints
WHERE table_schema = database() AND constraint_type = 'CHECK' AND enforced = 'YES'
ORDER BY constraint_name
"""

MYSQL_CHECK_CLAUSES = """
SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = database()
"""

MARIADB_CHECKS = """
SELECT table_name, check_clause
FROM information_schema.check_constraints
WHERE constraint_schema = database()
ORDER BY constraint_name
"""

# MariaDB keeps no such list.
MYSQL_READS = """
SELECT view_name, table_schema, NULL, table_name, NULL
FROM information_schema.view_table_usage
WHERE view_schema = database()
"""

_STRING = r"'(?:[^'\\]|\\.|'')*'"
_STRING_OR_NAME = re.compile(rf"{_STRING}|`((?:[^`]|``)+)`", re.DOTALL)
_INTRODUCED_STRING = re.compile(rf"(?:\b_(?:utf8\w*|latin1|ascii))?({_STRING})|(`[^`]*`)", re.DOTALL)
_NOW_FUNCTIONS = re.compile(r"current_timestamp(?:\(\)|(\(\d\)))?", re.IGNORECASE)
_UNQUOTED_TYPE = re.compile(r"(?:tiny|small|medium|big)?int|decimal|float|double|bit|year|(?:var)?binary")
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\0": "\\0"})

_OLDEST = {"MySQL": (5, 7), "MariaDB": (10, 5)}
_MYSQL_WITH_CHECKS = (8, 0, 16)
"""Older ones ignore a CHECK, and may keep no list of a view's tables."""
_NOW = re.compile(r"CURRENT_TIMESTAMP(?:\(\d\))?")
_ON_UPDATE = re.compile(r"on update ([^\s,]+)", re.IGNORECASE)


def mysql_expression(printed: str) -> str:
    """MySQL escapes it once too often, takes its bytes for characters, and names the client's character set."""
    text = re.sub(r"\\([\\'])", r"\1", printed)
    with contextlib.suppress(UnicodeError):  # Then they were characters after all.
        text = text.encode("latin-1").decode()
    return unwrapped(_INTRODUCED_STRING.sub(r"\1\2", text))


def mysql_default(printed: str | None, column_type: str, is_expression: bool) -> str | None:
    """MySQL gives a literal's value, with no quotes."""
    if printed is None:
        return None
    if is_expression:
        return with_plain_now(mysql_expression(printed))
    return printed if printed and _UNQUOTED_TYPE.match(column_type) else f"'{printed.translate(_ESCAPES)}'"


def mariadb_default(printed: str | None) -> str | None:
    return None if printed is None or printed == "NULL" else with_plain_now(printed)


def with_plain_now(expression: str) -> str:
    now = _NOW_FUNCTIONS.fullmatch(expression)
    return f"CURRENT_TIMESTAMP{now[1] or ''}" if now else expression


def only_column(expression: str) -> str | None:
    """The column that it names, if it names just one. Both servers quote every column."""
    names = {name.replace("``", "`") for name in _STRING_OR_NAME.findall(expression) if name}
    return names.pop() if len(names) == 1 else None


class _Column(NamedTuple):
    table: str
    name: str
    type: str
    nullable: int
    default: str | None
    extra: str
    expression: str | None
    comment: str


def read_contents(address: Address) -> Contents:
    with _session(address) as session:
        return _contents(session)


def hidden_tables(address: Address, names: Iterable[str]) -> list[str]:
    """Those of these tables of which the user may not see all columns, or may not even know whether they exist."""

    def is_hidden(name: str) -> bool:
        try:
            session.rows(lambda *_: None, f"SHOW CREATE TABLE `{name.replace('`', '``')}`")
        except pymysql.Error as error:
            if error.args[0] not in (ER.TABLEACCESS_DENIED_ERROR, ER.NO_SUCH_TABLE):
                raise
            return bool(error.args[0] == ER.TABLEACCESS_DENIED_ERROR)
        return False

    with _session(address) as session:
        return list(filter(is_hidden, names))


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
            ssl=address.login.tls() if address.login.has_certificates else None,
            charset="utf8mb4",
            # Expressions are printed according to settings that a migration may have changed.
            init_command="SET sql_mode = '', sql_quote_show_create = 1",
        ) as connection:
            yield Session(connection.cursor())
    except pymysql.Error as error:
        raise unreadable(str(error.args[-1]), address, is_closed=error.args[0] == ER.DBACCESS_DENIED_ERROR) from None


def _contents(session: Session) -> Contents:
    ((version, database),) = session.rows(_pair, SERVER)
    is_mariadb = "MariaDB" in version
    _refuse_old("MariaDB" if is_mariadb else "MySQL", version)
    is_old_mysql = not is_mariadb and _numbers(version) < _MYSQL_WITH_CHECKS

    relations = _relations(session)
    views = {row.relation for row in relations if row.is_view}
    columns = session.rows(_Column, COLUMNS)
    checks = [] if is_old_mysql else _checks(session, is_mariadb)
    # MariaDB's JSON is another name for longtext with this check.
    as_json = {_json_check(each) for each in columns if is_mariadb and each.type == "longtext"}.intersection(checks)
    return Contents(
        "mariadb" if is_mariadb else "mysql",
        database,
        databases=session.rows(str, DATABASES),
        schemas=[],
        relations=relations,
        columns=[_column(each, is_mariadb, each.table in views, _json_check(each) in as_json) for each in columns],
        keys=_keys(session, columns),
        checks=[each for each in checks if each not in as_json],
        foreign_keys=session.rows(ForeignKeyRow, FOREIGN_KEYS),
        reads=[] if is_mariadb or is_old_mysql else session.rows(ReadRow, MYSQL_READS),
        rights=read_rights(session, is_mariadb=is_mariadb, version=_numbers(version)),
    )


def _pair(first: str, second: str) -> tuple[str, str]:
    return first, second


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _refuse_old(server: str, version: str) -> None:
    if _numbers(version) < _OLDEST[server]:
        oldest = ".".join(map(str, _OLDEST[server]))
        raise InvalidInputError(f"the server is {server} {version}; use {oldest} or newer")


def _relations(session: Session) -> list[RelationRow]:
    definitions = dict(session.rows(_pair, DEFINITIONS))
    partition_keys = dict(session.rows(_pair, PARTITION_KEYS))

    def relation(name: str, kind: str, comment: str) -> RelationRow:
        if kind == "VIEW":  # It can have no comment. In that place stands VIEW, or an error.
            return RelationRow(name, None, name, "View", definition=definitions.get(name))
        return RelationRow(
            name,
            None,
            name,
            "PartitionedTable" if name in partition_keys else "Table",
            is_internal=kind == "SEQUENCE",
            description=comment,
            partition_key=partition_keys.get(name),
            is_versioned=kind == "SYSTEM VERSIONED",
        )

    return session.rows(relation, TABLES)


def _checks(session: Session, is_mariadb: bool) -> list[CheckRow]:
    if is_mariadb:
        checks = session.rows(_pair, MARIADB_CHECKS)
    else:
        clauses = dict(session.rows(_pair, MYSQL_CHECK_CLAUSES))
        enforced = session.rows(_pair, MYSQL_ENFORCED_CHECKS)
        checks = [(table, mysql_expression(clauses[name])) for name, table in enforced]
    return [CheckRow(table, only_column(text), text) for table, text in checks]


def _json_check(column: _Column) -> CheckRow:
    return CheckRow(column.table, column.name, f"json_valid(`{column.name.replace('`', '``')}`)")


def _column(column: _Column, is_mariadb: bool, is_of_view: bool, is_json: bool) -> ColumnRow:
    if is_of_view:  # Both servers make up defaults for a view's columns.
        default = None
    elif is_mariadb:
        default = mariadb_default(column.default)
    else:
        # MySQL 5.7 has this one expression, and does not mark it.
        is_now = column.type.startswith(("timestamp", "datetime")) and bool(_NOW.fullmatch(column.default or ""))
        default = mysql_default(column.default, column.type, is_now or "DEFAULT_GENERATED" in column.extra)
    generation = None if is_of_view else _generation(column, is_mariadb)
    column_type = "json" if is_json else column.type
    return ColumnRow(column.table, column.name, column_type, bool(column.nullable), default, generation, column.comment)


def _generation(column: _Column, is_mariadb: bool) -> str | None:
    if column.expression in ("ROW START", "ROW END"):
        return f"always as {column.expression.lower()}"
    if column.expression:
        return f"always as ({column.expression if is_mariadb else mysql_expression(column.expression)})"
    if on_update := _ON_UPDATE.search(column.extra):
        return f"on update {with_plain_now(on_update[1])}"
    return "auto_increment" if "auto_increment" in column.extra else None


def _keys(session: Session, columns: list[_Column]) -> list[KeyRow]:
    """A unique prefix makes the whole value unique, so it counts. A unique expression does not."""
    parts = session.rows(KeyRow, KEYS)
    functional = {(part.relation, part.key_name) for part in parts if not part.column_name}
    # MariaDB adds this column to each key of a versioned table. The current rows are unique without it.
    row_ends = {(column.table, column.name) for column in columns if column.expression == "ROW END"}
    return [
        part
        for part in parts
        if (part.relation, part.key_name) not in functional and (part.relation, part.column_name) not in row_ends
    ]
