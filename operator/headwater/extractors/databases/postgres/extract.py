"""Reads PostgreSQL's pg_catalog, with one query for each kind of fact, however many tables there are."""

import contextlib
import re
from typing import Any

import psycopg2

from headwater.extractors.databases import metadata
from headwater.extractors.databases.adapter import Adapter, Address, ClosedDatabaseError, Session, read_error
from headwater.extractors.databases.postgres.routines import read_routines
from headwater.extractors.databases.postgres.table_facts import collation_name, read_table_facts, read_types
from headwater.extractors.databases.postgres.tls import tls_settings
from headwater.model.errors import UnavailableError
from headwater.model.grants import REPLICATION, ROW_WRITES, SERVER_FILES, Security, parse_privileges

# Types, defaults and views are printed according to settings that a migration may have changed. They are set in the
# transaction, since a pooler refuses them at the start and would hand them on to others.
_SETTINGS = """
SET LOCAL jit = off; SET LOCAL search_path = public; SET LOCAL standard_conforming_strings = on;
SET LOCAL quote_all_identifiers = off; SET LOCAL statement_timeout = %s
"""
_CLOSED = re.compile("permission denied for database|not currently accepting connections|pg_hba.conf")
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


class PostgresAdapter(Adapter):
    """PostgreSQL shows its catalog to every user, so no table is hidden."""

    has_cross_database_names = False
    prints_default_schema = False

    def read_metadata(self, address: Address) -> metadata.Metadata:
        """All of its queries see one snapshot."""
        tls: dict[str, Any] = tls_settings(address)
        try:
            connection = psycopg2.connect(
                host=address.host,
                hostaddr="",  # Or PGHOSTADDR in the environment would win over the host.
                port=address.port,
                dbname=address.database,
                user=address.user,
                password=address.password,
                connect_timeout=min(address.timeout or 10, 10),
                client_encoding="UTF8",
                application_name="headwater",
                **tls,
            )
            with contextlib.closing(connection):
                connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
                connection.cursor().execute(_SETTINGS, [1000 * (address.timeout or 0)])
                return _read(Session(connection.cursor()), address.database)
        except psycopg2.Error as error:
            kind = ClosedDatabaseError if _CLOSED.search(str(error)) else UnavailableError
            cause = re.sub("authentication method requirement .*", "no password supplied", str(error))
            raise read_error(cause, address, kind) from None

    def needs_quotes(self, name: str) -> bool:
        return not _PLAIN_NAME.fullmatch(name)


ADAPTER = PostgresAdapter()


def _read(session: Session, database: str) -> metadata.Metadata:
    return metadata.Metadata(
        "postgres",
        database,
        databases=session.rows(str, _DATABASES),
        schemas=session.rows(str, _SCHEMAS),
        relations=session.rows(metadata.RelationRow, _RELATIONS),
        columns=session.rows(metadata.ColumnRow, _COLUMNS),
        keys=session.rows(metadata.KeyRow, _KEYS),
        checks=session.rows(metadata.CheckRow, _CHECKS),
        foreign_keys=session.rows(metadata.ForeignKeyRow, _FOREIGN_KEYS),
        dependencies=session.rows(metadata.DependencyRow, _DEPENDENCIES),
        permissions=metadata.Permissions(
            grants=[
                metadata.GrantRow(relation, principal, parse_privileges(held), column, scope=scope)
                for relation, principal, held, column, scope in session.tuples(_GRANTS)
            ],
            roles=session.rows(metadata.RoleRow, _ROLES),
            members=session.rows(metadata.MemberRow, _MEMBERS),
            security={relation: _security(*facts) for relation, *facts in session.tuples(_SECURITY)},
            usage=session.rows(metadata.UsageRow, _USAGE),
        ),
        routines=read_routines(session),
        types=read_types(session),
        table_facts=read_table_facts(session),
    )


def _security(is_view: bool, owner: str, invoker: bool, updatable: int, row_level: bool) -> Security:
    return Security(
        invoker=invoker,
        runs_as=owner if is_view and not invoker else None,
        updatable=[write for write in ROW_WRITES if updatable & _UPDATABLE_BITS[write]],
        row_level=row_level,
    )


_UPDATABLE_BITS = {"update": 4, "insert": 8, "delete": 16}

_IS_RELATION = "c.relkind IN ('r', 'p', 'v', 'm', 'f')"
_IN_USERS_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"

_DATABASES = "SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY datname"

_SCHEMAS = f"SELECT nspname FROM pg_namespace n WHERE {_IN_USERS_SCHEMA} ORDER BY nspname"

_RELATIONS = f"""
SELECT c.oid, n.nspname, c.relname,
       CASE c.relkind WHEN 'r' THEN 'Table' WHEN 'p' THEN 'PartitionedTable' WHEN 'f' THEN 'ForeignTable'
                      WHEN 'v' THEN 'View' WHEN 'm' THEN 'MaterializedView' END,
       NOT ({_IN_USERS_SCHEMA}) OR extension.objid IS NOT NULL,
       CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END,
       d.description, pg_get_partkeydef(c.oid), false,
       CASE WHEN c.relkind IN ('v', 'm') AND {_IN_USERS_SCHEMA} THEN pg_get_viewdef(c.oid) END
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
LEFT JOIN pg_depend extension
       ON extension.classid = 'pg_class'::regclass AND extension.objid = c.oid AND extension.deptype = 'e'
WHERE {_IS_RELATION}
"""

# A default names no column, so it is printed without its table, which the server would have to open.
_COLUMNS = f"""
SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), NOT (a.attnotnull OR t.typnotnull),
       CASE WHEN a.attgenerated = '' THEN pg_get_expr(f.adbin, 0) END,
       CASE WHEN a.attgenerated <> '' THEN 'always as (' || pg_get_expr(f.adbin, f.adrelid) || ')'
            WHEN a.attidentity = 'a' THEN 'always as identity'
            WHEN a.attidentity = 'd' THEN 'by default as identity' END,
       d.description, a.attnum, {collation_name("a.attcollation")}
FROM pg_attribute a
JOIN pg_class c ON c.oid = a.attrelid
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
LEFT JOIN pg_description d
       ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
WHERE {_IS_RELATION} AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum
"""

# Every primary key and unique constraint has an index. A partial or expression index makes no column unique.
_KEYS = """
SELECT i.indrelid, c.relname, i.indisprimary, a.attname
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS u(number, position)
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = u.number
WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND u.position <= i.indnkeyatts
ORDER BY i.indexrelid, u.position
"""

_CHECKS = """
SELECT k.conrelid, a.attname,
       CASE k.contype WHEN 'c' THEN pg_get_expr(k.conbin, k.conrelid, true) ELSE pg_get_constraintdef(k.oid, true) END
FROM pg_constraint k
LEFT JOIN pg_attribute a
       ON k.contype = 'c' AND cardinality(k.conkey) = 1 AND a.attrelid = k.conrelid AND a.attnum = k.conkey[1]
          AND a.attnum > 0
WHERE k.conrelid <> 0 AND k.contype IN ('c', 'x')
ORDER BY k.conrelid, k.conname
"""

# A key to a partitioned table is repeated for each partition; those copies have a parent.
_FOREIGN_KEYS = """
SELECT k.conrelid, k.conname, ours.attname, current_database(), n.nspname, c.relname, theirs.attname
FROM pg_constraint k
CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS u(ours, theirs, position)
JOIN pg_attribute ours ON ours.attrelid = k.conrelid AND ours.attnum = u.ours
JOIN pg_attribute theirs ON theirs.attrelid = k.confrelid AND theirs.attnum = u.theirs
JOIN pg_class c ON c.oid = k.confrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE k.contype = 'f' AND k.conparentid = 0
ORDER BY k.conrelid, k.conname, u.position
"""

# A view is a rule of type 1, SELECT. Its other rules write.
_DEPENDENCIES = f"""
SELECT r.ev_class, current_database(), n.nspname, c.relname, a.attname
FROM pg_rewrite r
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
JOIN pg_class c ON c.oid = d.refobjid
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid AND a.attnum > 0
WHERE r.ev_type = '1' AND c.oid <> r.ev_class AND {_IS_RELATION}
"""

_USERS_RELATIONS = f"pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND {_IN_USERS_SCHEMA} AND {_IS_RELATION}"


def _name(role: str) -> str:
    """SQL for the name of a role's id. pg_database_owner stands for another role in each database."""
    return f"""
    CASE WHEN {role} = 0 THEN 'PUBLIC'
         WHEN pg_get_userbyid({role}) = 'PUBLIC' THEN '"PUBLIC"'
         WHEN pg_get_userbyid({role}) = 'pg_database_owner'
         THEN (SELECT pg_get_userbyid(datdba)::text FROM pg_database WHERE datname = current_database())
         ELSE pg_get_userbyid({role})::text END"""


# An owner's privileges are written down only once somebody changes them. Who may copy the log or the server's files
# reads every table without any.
_GRANTS = f"""
SELECT c.oid, {_name("held.grantee")}, array_agg(held.privilege_type), held.attname, NULL
FROM {_USERS_RELATIONS}
CROSS JOIN LATERAL (
    SELECT grantee, privilege_type, NULL::name AS attname
    FROM aclexplode(coalesce(c.relacl, acldefault('r', c.relowner)))
    UNION ALL
    SELECT grantee, privilege_type, a.attname FROM pg_attribute a, aclexplode(a.attacl)
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attacl IS NOT NULL
    UNION ALL
    SELECT c.relowner, 'OWN', NULL
) held
WHERE held.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'OWN')
GROUP BY c.oid, held.grantee, held.attname
UNION ALL
SELECT NULL, {_name("oid")}, ARRAY['SELECT'], NULL,
       CASE WHEN rolreplication THEN '{REPLICATION}' ELSE '{SERVER_FILES}' END
FROM pg_roles
WHERE (rolreplication AND NOT rolsuper) OR rolname IN ('pg_read_server_files', 'pg_execute_server_program')
"""

# pg_roles, unlike pg_authid, shows no password's hash.
# The role that initdb made has the id 10. In a pod it is called postgres, so that name is left out everywhere.
_ROLES = f"""
SELECT {_name("oid")}, rolsuper, oid = 10 OR rolname IN (session_user, 'postgres'), rolname ~ '^pg_'
FROM pg_roles WHERE rolname <> 'pg_database_owner'
"""

# Before PostgreSQL 16 a membership has no options, and the member's own attribute decides.
_MEMBERS = f"""
SELECT {_name("m.roleid")}, {_name("m.member")},
       bool_or(coalesce((to_jsonb(m) ->> 'inherit_option')::boolean, r.rolinherit)),
       bool_or(coalesce((to_jsonb(m) ->> 'set_option')::boolean, true))
FROM pg_auth_members m JOIN pg_roles r ON r.oid = m.member
GROUP BY m.roleid, m.member
"""

_SECURITY = f"""
SELECT c.oid, c.relkind = 'v', {_name("c.relowner")},
       coalesce((SELECT option_value::boolean FROM pg_options_to_table(c.reloptions)
                 WHERE option_name = 'security_invoker'), false),
       CASE WHEN c.relkind = 'v' THEN pg_relation_is_updatable(c.oid, true) ELSE 0 END,
       c.relrowsecurity
FROM {_USERS_RELATIONS}
WHERE c.relkind IN ('v', 'm') OR c.relrowsecurity
"""

_USAGE = f"""
SELECT n.nspname, {_name("held.grantee")}
FROM pg_namespace n
LEFT JOIN LATERAL aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner))) held ON held.privilege_type = 'USAGE'
WHERE {_IN_USERS_SCHEMA}
"""
