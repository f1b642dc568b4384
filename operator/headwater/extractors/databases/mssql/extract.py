"""Reads SQL Server's catalog views, with one query for each kind of fact, however many tables there are."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pymssql

from headwater.extractors.databases import metadata
from headwater.extractors.databases.adapter import Adapter, Address, ClosedDatabaseError, Session, read_error
from headwater.extractors.databases.mssql.grants import read_permissions
from headwater.extractors.databases.mssql.routines import SEES_ALL, read_routines
from headwater.extractors.databases.sql_text import strip_brackets
from headwater.model.base import unique
from headwater.model.compatibility.tables.facts import Policy, TableFacts
from headwater.model.declaration import Asset
from headwater.model.errors import UnavailableError, UsageError

_BYTES_PER_UNIT = {"binary": 1, "varbinary": 1, "char": 1, "varchar": 1, "nchar": 2, "nvarchar": 2}
_PERIOD_ENDS = {1: "always as row start", 2: "always as row end"}
_NO_HANDSHAKE = "error message 20002"
_CONFIGURING = threading.Lock()


class SqlServerAdapter(Adapter):
    hides_grants_with_tables = True

    def read_metadata(self, address: Address) -> metadata.Metadata:
        with _session(address) as session:
            return read_catalog(session, address.database)

    def hidden_tables(self, address: Address, found: list[Asset], known: Callable[[], set[str]]) -> set[str]:
        """Without this permission, the system views silently leave out what the user has no right to."""
        with _session(address) as session:
            sees_all = all(session.rows(bool, SEES_ALL))
        return set() if sees_all else {*known(), *(asset.uri for asset in found)}

    def own_schemas(self, view: metadata.RelationRow) -> list[str | None]:
        return [view.schema_name]


ADAPTER = SqlServerAdapter()


def read_catalog(session: Session, database: str) -> metadata.Metadata:
    checks = session.rows(metadata.CheckRow, CHECKS)
    row_security = _row_security(session)
    ((collation, server_collation),) = session.tuples(COLLATIONS)
    return metadata.Metadata(
        "mssql",
        database,
        databases=session.rows(str, DATABASES),
        schemas=session.rows(str, SCHEMAS),
        relations=session.rows(metadata.RelationRow, RELATIONS),
        columns=[column.row() for column in session.rows(SysColumn, COLUMNS)],
        keys=session.rows(metadata.KeyRow, KEYS),
        checks=[check._replace(expression=strip_brackets(check.expression)) for check in checks if check.expression],
        foreign_keys=session.rows(metadata.ForeignKeyRow, FOREIGN_KEYS),
        dependencies=session.rows(metadata.DependencyRow, DEPENDENCIES),
        permissions=read_permissions(session, row_level=row_security),
        routines=read_routines(session),
        table_facts=row_security,
        collation=collation,
        server_collation=server_collation,
    )


def _row_security(session: Session) -> dict[metadata.RelationId, TableFacts]:
    """A security policy that is on binds the owner too. One that is off does nothing."""

    def policy(name: str, blocks: bool, operation: str | None, predicate: str) -> Policy:
        if not blocks:
            return Policy(name=name, using=strip_brackets(predicate))
        command = (operation or "all").lower()
        return Policy(name=f"{name} (block {command})", command=command, check=strip_brackets(predicate))

    return {
        relation: TableFacts(row_security="forced", policies=[policy(*row[1:]) for row in rows])
        for relation, rows in metadata.group_by(session.tuples(PREDICATES), lambda row: row[0]).items()
    }


@contextlib.contextmanager
def _session(address: Address) -> Iterator[Session]:
    if address.login.cert_file:
        raise UsageError("SQL Server takes no client certificate; log in with a password.")
    try:
        with _tls_settings(address) as tls:
            connection = pymssql.connect(
                server=address.host,
                port=str(address.port),
                database=address.database,
                user=address.user,
                password=address.password or "",
                login_timeout=min(address.timeout or 10, 10),
                timeout=address.timeout or 0,
                charset="UTF-8",
                appname="headwater",
                autocommit=True,
                **tls,
            )
        with connection:
            yield Session(connection.cursor())
    except pymssql.Error as error:
        cause = _message(error)
        if address.needs_verified_tls and _NO_HANDSHAKE in cause and "Login failed" not in cause:
            cause = "the server offers no TLS, or its certificate cannot be verified"
        kind = ClosedDatabaseError if "Cannot open database" in cause else UnavailableError
        raise read_error(cause, address, kind) from None


@contextlib.contextmanager
def _tls_settings(address: Address) -> Iterator[dict[str, Any]]:
    """Yields the driver's arguments. FreeTDS takes an authority only from the file that a variable names."""
    if not address.needs_verified_tls:
        yield {}
        return
    settings = {
        "host": address.host,
        "encryption": "require",
        "ca file": address.login.authorities or "system",
        "check certificate hostname": "yes",
    }
    with _CONFIGURING, tempfile.TemporaryDirectory() as folder:
        file, before = Path(folder, "freetds.conf"), os.environ.get("FREETDSCONF")
        file.write_text(f"[{address.host}]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items()))
        os.environ["FREETDSCONF"] = str(file)
        try:
            # Left to choose, FreeTDS would try again with a version of the protocol that has no TLS.
            yield {"tds_version": "7.4", "encryption": "require"}
        finally:
            del os.environ["FREETDSCONF"]
            os.environ.update({"FREETDSCONF": before} if before else {})


def _message(error: Exception) -> str:
    """The driver gives a number and some lines as bytes, at times inside another tuple."""
    cause: object = error.args
    while isinstance(cause, tuple) and cause:
        cause = cause[-1]
    text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
    return " ".join(unique(text.splitlines()))


class SysColumn(NamedTuple):
    """A row of COLUMNS. SQL Server gives a column's type and origin in pieces."""

    relation: int
    name: str
    type_name: str
    max_length: int
    """In bytes, or -1 for max."""
    digits: int
    scale: int
    nullable: bool
    default_value: str | None = None
    computed: str | None = None
    seed: str | None = None
    increment: str | None = None
    generated_always_type: int = 0
    description: str | None = None
    number: int | None = None
    collation_name: str | None = None

    def row(self) -> metadata.ColumnRow:
        default = self.default_value and strip_brackets(self.default_value)
        row = metadata.ColumnRow(
            self.relation, self.name, self._type(), bool(self.nullable), default, self._generation(), self.description
        )
        return row._replace(number=self.number, collation=self.collation_name)

    def _type(self) -> str:
        name = self.type_name
        if name in _BYTES_PER_UNIT:
            return f"{name}({'max' if self.max_length == -1 else self.max_length // _BYTES_PER_UNIT[name]})"
        if name in ("decimal", "numeric"):
            return f"{name}({self.digits},{self.scale})"
        return f"{name}({self.scale})" if name in ("datetime2", "datetimeoffset", "time") else name

    def _generation(self) -> str | None:
        if self.computed:
            return f"always as ({strip_brackets(self.computed)})"
        if self.seed is not None:
            return f"identity({self.seed},{self.increment})"
        return _PERIOD_ENDS.get(self.generated_always_type)


DATABASES = "SELECT d.name FROM sys.databases AS d ORDER BY d.name"

COLLATIONS = """
SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS sysname), CAST(SERVERPROPERTY('Collation') AS sysname)
"""

PREDICATES = """
SELECT p.target_object_id AS relation, y.name AS name, p.predicate_type AS blocks, p.operation_desc AS operation,
       p.predicate_definition AS predicate
FROM sys.security_predicates AS p
JOIN sys.security_policies AS y ON y.object_id = p.object_id
WHERE y.is_enabled = 1
ORDER BY y.name, p.predicate_type, p.operation
"""

# Ids from 16384 on are those of the fixed roles' schemas.
SCHEMAS = """
SELECT s.name FROM sys.schemas AS s
WHERE s.schema_id < 16384 AND s.name NOT IN ('sys', 'INFORMATION_SCHEMA', 'guest')
ORDER BY s.name
"""

# A property's value is a sql_variant, which drivers cannot all read. Management Studio marks its own tables.
RELATIONS = """
SELECT o.object_id AS relation, s.name AS schema_name, o.name AS name,
       CASE WHEN o.type = 'V' THEN 'View' WHEN t.is_external = 1 THEN 'ForeignTable'
            WHEN pc.name IS NOT NULL THEN 'PartitionedTable' ELSE 'Table' END AS sub_type,
       CASE WHEN o.is_ms_shipped = 1 OR tools.name IS NOT NULL THEN 1 ELSE 0 END AS is_internal,
       NULL AS partition_of,
       CAST(p.value AS nvarchar(max)) AS description,
       pc.name AS partition_key,
       CASE WHEN t.temporal_type = 2 THEN 1 ELSE 0 END AS is_versioned,
       m.definition AS definition
FROM sys.all_objects AS o
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
LEFT JOIN sys.tables AS t ON t.object_id = o.object_id
LEFT JOIN sys.sql_modules AS m ON m.object_id = o.object_id
LEFT JOIN sys.index_columns AS ic ON ic.object_id = t.object_id AND ic.index_id <= 1 AND ic.partition_ordinal = 1
LEFT JOIN sys.columns AS pc ON pc.object_id = ic.object_id AND pc.column_id = ic.column_id
LEFT JOIN sys.extended_properties AS p
       ON p.class = 1 AND p.major_id = o.object_id AND p.minor_id = 0 AND p.name = 'MS_Description'
LEFT JOIN sys.extended_properties AS tools
       ON tools.class = 1 AND tools.major_id = o.object_id AND tools.minor_id = 0
          AND tools.name = 'microsoft_database_tools_support'
WHERE o.type IN ('U', 'V')
"""

# An alias type is given as the type that it stands for.
COLUMNS = """
SELECT c.object_id AS relation, c.name AS name,
       TYPE_NAME(CASE WHEN t.is_user_defined = 1 AND t.is_assembly_type = 0 THEN c.system_type_id
                      ELSE c.user_type_id END) AS type_name,
       c.max_length AS max_length, c.precision AS digits, c.scale AS scale, c.is_nullable AS nullable,
       d.definition AS default_value, cc.definition AS computed,
       CAST(i.seed_value AS nvarchar(40)) AS seed, CAST(i.increment_value AS nvarchar(40)) AS increment,
       c.generated_always_type AS generated_always_type,
       CAST(p.value AS nvarchar(max)) AS description, c.column_id AS number, c.collation_name AS collation_name
FROM sys.columns AS c
JOIN sys.objects AS o ON o.object_id = c.object_id
JOIN sys.types AS t ON t.user_type_id = c.user_type_id
LEFT JOIN sys.default_constraints AS d ON d.object_id = c.default_object_id
LEFT JOIN sys.computed_columns AS cc ON cc.object_id = c.object_id AND cc.column_id = c.column_id
LEFT JOIN sys.identity_columns AS i ON i.object_id = c.object_id AND i.column_id = c.column_id AND o.type = 'U'
LEFT JOIN sys.extended_properties AS p
       ON p.class = 1 AND p.major_id = c.object_id AND p.minor_id = c.column_id AND p.name = 'MS_Description'
WHERE o.type IN ('U', 'V')
ORDER BY c.object_id, c.column_id
"""

# A filtered index makes no column unique, and a column that is only included has no key_ordinal.
KEYS = """
SELECT i.object_id AS relation, i.name AS key_name, i.is_primary_key AS is_primary, c.name AS column_name
FROM sys.indexes AS i
JOIN sys.index_columns AS ic ON ic.object_id = i.object_id AND ic.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = ic.object_id AND c.column_id = ic.column_id
WHERE i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND ic.key_ordinal > 0
ORDER BY i.object_id, i.index_id, ic.key_ordinal
"""

# Not ordered by name, here and below: the names that the server makes up differ from run to run.
CHECKS = """
SELECT k.parent_object_id AS relation, c.name AS column_name, k.definition AS expression
FROM sys.check_constraints AS k
LEFT JOIN sys.columns AS c ON c.object_id = k.parent_object_id AND c.column_id = k.parent_column_id
WHERE k.is_disabled = 0
ORDER BY k.parent_object_id, k.definition
"""

FOREIGN_KEYS = """
SELECT k.parent_object_id AS relation, k.name AS key_name, ours.name AS column_name, DB_NAME() AS other_database,
       s.name AS other_schema, o.name AS other_table, theirs.name AS other_column
FROM sys.foreign_keys AS k
JOIN sys.foreign_key_columns AS kc ON kc.constraint_object_id = k.object_id
JOIN sys.columns AS ours ON ours.object_id = kc.parent_object_id AND ours.column_id = kc.parent_column_id
JOIN sys.columns AS theirs ON theirs.object_id = kc.referenced_object_id AND theirs.column_id = kc.referenced_column_id
JOIN sys.objects AS o ON o.object_id = k.referenced_object_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
ORDER BY k.parent_object_id, s.name, o.name, kc.constraint_column_id, ours.column_id
"""

# Columns are listed only for schema-bound views. A name in another database has no id, and may be a function's.
DEPENDENCIES = """
SELECT d.referencing_id AS relation, DB_NAME() AS other_database, s.name AS other_schema, o.name AS other_table,
       c.name AS other_column
FROM sys.sql_expression_dependencies AS d
JOIN sys.views AS v ON v.object_id = d.referencing_id
JOIN sys.objects AS o ON o.object_id = d.referenced_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
LEFT JOIN sys.columns AS c ON c.object_id = d.referenced_id AND c.column_id = d.referenced_minor_id
WHERE d.referencing_class = 1 AND d.referenced_class = 1 AND o.type IN ('U', 'V')
"""
