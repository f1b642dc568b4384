"""Reads SQL Server's permissions and roles from its catalog views. None of these shows a password's hash."""

from collections.abc import Iterable

from headwater.extractors.databases.adapter import Session
from headwater.extractors.databases.metadata import GrantRow, MemberRow, Permissions, RelationId, RoleRow
from headwater.model.grants import DATA_PRIVILEGES, PUBLIC, ROW_WRITES, Privilege, Security

_BUILT_IN_LOGINS = ("BUILTIN\\", "NT AUTHORITY\\", "NT SERVICE\\", "##")
# TRUNCATE needs ALTER.
_MEANS: dict[str, tuple[Privilege, ...]] = {
    "SELECT": ("read",),
    "INSERT": ("insert",),
    "UPDATE": ("update",),
    "DELETE": ("delete",),
    "ALTER": ("truncate",),
    "CONTROL": DATA_PRIVILEGES,
}
_DATABASE = "the database"
_NOT_READ = "Server permissions other than sysadmin, IMPERSONATE and the members of Windows groups are not read."
# The permissions of fixed roles are in no view.
_OF_FIXED_ROLES = [
    GrantRow(None, "db_owner", [*DATA_PRIVILEGES], scope=_DATABASE),
    GrantRow(None, "db_ddladmin", ["truncate"], scope=_DATABASE),
    GrantRow(None, "db_datareader", ["read"], scope=_DATABASE),
    GrantRow(None, "db_datawriter", [*ROW_WRITES], scope=_DATABASE),
    GrantRow(None, "db_denydatareader", ["read"], deny=True, scope=_DATABASE),
    GrantRow(None, "db_denydatawriter", [*ROW_WRITES], deny=True, scope=_DATABASE),
]


def read_permissions(session: Session, row_level: Iterable[RelationId]) -> Permissions:
    """`row_level` are the tables that have a security policy."""
    admins = [name for name in session.rows(str, SYSADMINS) if not name.startswith(_BUILT_IN_LOGINS)]
    return Permissions(
        grants=[*session.rows(_permission, PERMISSIONS), *session.rows(_ownership, OWNERS), *_OF_FIXED_ROLES],
        roles=[*session.rows(RoleRow, PRINCIPALS), *(RoleRow(name, is_superuser=True) for name in admins)],
        members=session.rows(MemberRow, MEMBERS),
        security={relation: Security(row_level=True) for relation in row_level},
        gaps=[_NOT_READ],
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
    return GrantRow(relation, principal, [*DATA_PRIVILEGES, "own"])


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
