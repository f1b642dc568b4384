"""SQL Server gives a column's type and origin in pieces.

One query of the catalog views for each kind of fact, however many tables there are.

Reads permissions and roles from the catalog views. None of these shows a password's hash.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import pymssql

from headwater.extractors.databases.adapter import (
    Address,
    CheckRow,
    ColumnRow,
    Contents,
    ForeignKeyRow,
    GrantRow,
    KeyRow,
    MemberRow,
    ReadRow,
    RelationRow,
    Rights,
    RoleRow,
    Session,
    unreadable,
)
from headwater.extractors.databases.naming import unwrapped
from headwater.model.errors import UsageError
from headwater.model.grants import ON_DATA, PUBLIC, ROW_WRITES, Privilege, Security

_BYTES_PER_UNIT = {"binary": 1, "varbinary": 1, "char": 1, "varchar": 1, "nchar": 2, "nvarchar": 2}
_PERIOD_ENDS = {1: "always as row start", 2: "always as row end"}

DATABASES = "SELECT d.name FROM sys.databases AS d ORDER BY d.name"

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
       CAST(p.value AS nvarchar(max)) AS description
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
READS = """
SELECT d.referencing_id AS relation, DB_NAME() AS other_database, s.name AS other_schema, o.name AS other_table,
       c.name AS other_column
FROM sys.sql_expression_dependencies AS d
JOIN sys.views AS v ON v.object_id = d.referencing_id
JOIN sys.objects AS o ON o.object_id = d.referenced_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
LEFT JOIN sys.columns AS c ON c.object_id = d.referenced_id AND c.column_id = d.referenced_minor_id
WHERE d.referencing_class = 1 AND d.referenced_class = 1 AND o.type IN ('U', 'V')
"""

# Class 0 is the database, 1 an object or its column, 3 a schema. State D denies, and G and W grant.
PERMISSIONS = """
SELECT p.class AS class, p.major_id AS major_id, u.name AS principal, p.permission_name AS permission,
       p.state AS state, c.name AS column_name, s.name AS schema_name
FROM sys.database_permissions AS p
JOIN sys.database_principals AS u ON u.principal_id = p.grantee_principal_id
LEFT JOIN sys.columns AS c ON p.class = 1 AND c.object_id = p.major_id AND c.column_id = p.minor_id
LEFT JOIN sys.schemas AS s ON p.class = 3 AND s.schema_id = p.major_id
WHERE p.class IN (0, 1, 3) AND p.major_id >= 0 AND p.state IN ('G', 'W', 'D')
  AND p.permission_name IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE', 'ALTER', 'CONTROL')
"""

# An object with no owner of its own is its schema's owner's.
OWNERS = """
SELECT o.object_id AS relation, u.name AS principal
FROM sys.objects AS o
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
JOIN sys.database_principals AS u ON u.principal_id = COALESCE(o.principal_id, s.principal_id)
WHERE o.type IN ('U', 'V')
"""

PRINCIPALS = """
SELECT u.name AS name, 0 AS is_superuser,
       CASE WHEN u.name IN ('dbo', 'sys', 'INFORMATION_SCHEMA', USER_NAME()) THEN 1 ELSE 0 END AS is_hidden,
       u.is_fixed_role AS is_predefined
FROM sys.database_principals AS u
WHERE u.name <> 'public'
"""

SYSADMINS = """
SELECT l.name AS name
FROM sys.server_role_members AS m
JOIN sys.server_principals AS r ON r.principal_id = m.role_principal_id
JOIN sys.server_principals AS l ON l.principal_id = m.member_principal_id
WHERE r.name = 'sysadmin' AND l.principal_id <> 1 AND l.name <> SUSER_SNAME()
"""

MEMBERS = """
SELECT r.name AS role, u.name AS member
FROM sys.database_role_members AS m
JOIN sys.database_principals AS r ON r.principal_id = m.role_principal_id
JOIN sys.database_principals AS u ON u.principal_id = m.member_principal_id
"""

ROW_LEVEL = """
SELECT p.target_object_id AS relation
FROM sys.security_predicates AS p
JOIN sys.security_policies AS y ON y.object_id = p.object_id
JOIN sys.tables AS t ON t.object_id = p.target_object_id
WHERE y.is_enabled = 1
"""

_BUILT_IN_LOGINS = ("BUILTIN\\", "NT AUTHORITY\\", "NT SERVICE\\", "##")
# TRUNCATE needs ALTER.
_MEANS: dict[str, tuple[Privilege, ...]] = {
    "SELECT": ("read",),
    "INSERT": ("insert",),
    "UPDATE": ("update",),
    "DELETE": ("delete",),
    "ALTER": ("truncate",),
    "CONTROL": ON_DATA,
}
_DATABASE = "the database"
# The permissions of fixed roles are in no view.
_OF_FIXED_ROLES = [
    GrantRow(None, "db_owner", [*ON_DATA], scope=_DATABASE),
    GrantRow(None, "db_ddladmin", ["truncate"], scope=_DATABASE),
    GrantRow(None, "db_datareader", ["read"], scope=_DATABASE),
    GrantRow(None, "db_datawriter", [*ROW_WRITES], scope=_DATABASE),
    GrantRow(None, "db_denydatareader", ["read"], deny=True, scope=_DATABASE),
    GrantRow(None, "db_denydatawriter", [*ROW_WRITES], deny=True, scope=_DATABASE),
]


class SysColumn(NamedTuple):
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

    def row(self) -> ColumnRow:
        default = self.default_value and unwrapped(self.default_value)
        return ColumnRow(
            self.relation, self.name, self._type(), bool(self.nullable), default, self._generation(), self.description
        )

    def _type(self) -> str:
        name = self.type_name
        if name in _BYTES_PER_UNIT:
            return f"{name}({'max' if self.max_length == -1 else self.max_length // _BYTES_PER_UNIT[name]})"
        if name in ("decimal", "numeric"):
            return f"{name}({self.digits},{self.scale})"
        return f"{name}({self.scale})" if name in ("datetime2", "datetimeoffset", "time") else name

    def _generation(self) -> str | None:
        if self.computed:
            return f"always as ({unwrapped(self.computed)})"
        if self.seed is not None:
            return f"identity({self.seed},{self.increment})"
        return _PERIOD_ENDS.get(self.generated_always_type)


def read_rights(session: Session) -> Rights:
    admins = [name for name in session.rows(str, SYSADMINS) if not name.startswith(_BUILT_IN_LOGINS)]
    return Rights(
        grants=[*session.rows(_permission, PERMISSIONS), *session.rows(_ownership, OWNERS), *_OF_FIXED_ROLES],
        roles=[*session.rows(RoleRow, PRINCIPALS), *(RoleRow(name, is_superuser=True) for name in admins)],
        members=session.rows(MemberRow, MEMBERS),
        security={relation: Security(row_level=True) for relation in session.rows(int, ROW_LEVEL)},
    )


def _permission(
    of_class: int, major_id: int, principal: str, permission: str, state: str, column: str | None, schema: str | None
) -> GrantRow:
    return GrantRow(
        major_id if of_class == 1 else None,
        PUBLIC if principal == "public" else principal,
        [*_MEANS[permission]],
        column,
        deny=state == "D",
        schema_name=schema,
        scope=_DATABASE if of_class == 0 else None,
    )


def _ownership(relation: int, principal: str) -> GrantRow:
    return GrantRow(relation, principal, [*ON_DATA, "own"])


def read_contents(address: Address) -> Contents:
    with _session(address) as session:
        return contents(session, address.database)


def sees_everything(address: Address) -> bool:
    """Without this permission, the system views silently leave out what the user has no right to."""
    with _session(address) as session:
        return all(session.rows(bool, "SELECT HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'VIEW DEFINITION')"))


@contextlib.contextmanager
def _session(address: Address) -> Iterator[Session]:
    if address.login.has_certificates:
        raise UsageError("SQL Server's driver takes certificates only from its freetds.conf; name that in FREETDSCONF.")
    try:
        with pymssql.connect(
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
        ) as connection:
            yield Session(connection.cursor())
    except pymssql.Error as error:
        raise unreadable(_message(error), address, is_closed="Cannot open database" in _message(error)) from None


def contents(session: Session, database: str) -> Contents:
    checks = session.rows(CheckRow, CHECKS)
    return Contents(
        "mssql",
        database,
        databases=session.rows(str, DATABASES),
        schemas=session.rows(str, SCHEMAS),
        relations=session.rows(RelationRow, RELATIONS),
        columns=[column.row() for column in session.rows(SysColumn, COLUMNS)],
        keys=session.rows(KeyRow, KEYS),
        checks=[check._replace(expression=unwrapped(check.expression)) for check in checks if check.expression],
        foreign_keys=session.rows(ForeignKeyRow, FOREIGN_KEYS),
        reads=session.rows(ReadRow, READS),
        rights=read_rights(session),
    )


def _message(error: Exception) -> str:
    """The driver gives a number and some lines as bytes, at times inside another tuple."""
    cause: object = error.args
    while isinstance(cause, tuple) and cause:
        cause = cause[-1]
    text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
    return " ".join(dict.fromkeys(text.splitlines()))
