"""Reads the grant tables of MySQL and MariaDB. No query names a column that holds a password's hash."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pymysql
from pymysql.constants import ER

from headwater.extractors.databases.adapter import Session
from headwater.extractors.databases.metadata import DatabaseGrantRow, GrantRow, MemberRow, Permissions, RoleRow
from headwater.model.grants import PUBLIC, ROW_WRITES, Privilege, Security

_PIECE = re.compile(r"\\?.", re.DOTALL)
_WILDCARDS = {"%": ".*", "_": "."}
_PART = r"""`(?:[^`]|``)*`|'(?:[^']|'')*'|"(?:[^"]|"")*"|[^\s,@]+"""
_ACCOUNT = re.compile(f"({_PART})(?:@({_PART}))?")
_EXTERNAL_PLUGIN = re.compile("pam|ldap|windows|gssapi")

# TRUNCATE needs DROP.
_MEANS: dict[str, Privilege] = {
    "select": "read",
    "insert": "insert",
    "update": "update",
    "delete": "delete",
    "drop": "truncate",
}
_HELD = "concat_ws(',', {})".format(", ".join(f"if({name}_priv = 'Y', '{name}', NULL)" for name in _MEANS))
# Those of the servers themselves, of their images and of Debian's packages.
_BUILT_IN = {"root", "mysql.sys", "mysql.session", "mysql.infoschema", "mariadb.sys", "debian-sys-maint"}
_BUILT_IN_IF_LOCAL = {"mysql", "healthcheck", ""}
_LOCAL_HOSTS = {"localhost", "127.0.0.1", "::1"}

_ACCOUNTS = (
    "SELECT user, host, {held}, concat(user, '@', host) = current_user(), {is_role}, plugin, {more} FROM mysql.user"
)
_ON_DATABASES = f"SELECT user, host, db, {_HELD} FROM mysql.db"
_ON_TABLES = """
SELECT user, host, table_name, NULL, concat(table_priv) FROM mysql.tables_priv WHERE db = database()
UNION ALL
SELECT user, host, table_name, column_name, concat(column_priv) FROM mysql.columns_priv WHERE db = database()
"""
_VIEWS = """
SELECT table_name, security_type = 'INVOKER', definer, is_updatable = 'YES'
FROM information_schema.views WHERE table_schema = database()
"""
_SETTINGS = """
SHOW GLOBAL VARIABLES WHERE variable_name IN ('mandatory_roles', 'activate_all_roles_on_login', 'check_proxy_users')
"""
# A role and its member, whether it is granted, and whether it is a default. A mandatory one needs no grant.
_MYSQL_MEMBERS = """
SELECT from_user, from_host, to_user, to_host, true, false FROM mysql.role_edges
UNION ALL
SELECT default_role_user, default_role_host, user, host, false, true FROM mysql.default_roles
"""
_MARIADB_MEMBERS = """
SELECT m.role, '', m.user, m.host, true, BINARY m.role = BINARY u.default_role
FROM mysql.roles_mapping m LEFT JOIN mysql.user u ON BINARY u.user = BINARY m.user AND BINARY u.host = BINARY m.host
"""


def read_permissions(session: Session, *, is_mariadb: bool, version: tuple[int, ...]) -> Permissions | None:
    """None if the user may not read them."""
    try:
        return _Reader(session, is_mariadb, version).permissions()
    except pymysql.OperationalError as error:
        if error.args[0] in (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR):
            return None
        raise


class _Reader:
    def __init__(self, session: Session, is_mariadb: bool, version: tuple[int, ...]) -> None:
        self._session, self._is_mariadb = session, is_mariadb
        self._has_roles = is_mariadb or version >= (8,)
        self._has_revokes = not is_mariadb and version >= (8, 0, 16)

    def permissions(self) -> Permissions:
        is_role = "is_role = 'Y'" if self._is_mariadb else "account_locked = 'Y' AND password_expired = 'Y'"
        more = "user_attributes->'$.Restrictions', @@partial_revokes" if self._has_revokes else "NULL, 0"
        grants, roles, on_databases, pure_roles, has_wildcards = [], [], [], set(), True
        hosts: dict[str, list[str]] = defaultdict(list)
        gaps = []
        accounts = self._session.tuples(_ACCOUNTS.format(held=_HELD, is_role=is_role, more=more))
        for user, host, held, is_self, cannot_log_in, plugin, revokes, is_literal in accounts:
            name, has_wildcards = self._name(user, host), not is_literal
            is_built_in = user in _BUILT_IN or (user in _BUILT_IN_IF_LOCAL and host in _LOCAL_HOSTS)
            roles += [RoleRow(name, is_hidden=bool(is_self or is_built_in))] if name != PUBLIC else []
            grants.append(GrantRow(None, name, _privileges(held.split(",")), scope="*.*"))
            hosts[user] += [] if is_built_in or not host else [host]
            if _EXTERNAL_PLUGIN.search(plugin or ""):
                gaps.append(f"{name} logs in through {plugin}, which may let in others, or as another account.")
            pure_roles.update([name] if cannot_log_in else [])
            on_databases += [
                DatabaseGrantRow(_escape(revoke["Database"]), name, _privileges(revoke["Privileges"]), revokes=True)
                for revoke in json.loads(revokes or "[]")
            ]
        of_databases, of_tables = self._session.tuples(_ON_DATABASES), self._session.tuples(_ON_TABLES)
        on_databases += [
            DatabaseGrantRow(db if has_wildcards else _escape(db), self._name(user, host), _privileges(held.split(",")))
            for user, host, db, held in of_databases
        ]
        grants += [
            GrantRow(table, self._name(user, host), _privileges(held.split(",")), column)
            for user, host, table, column, held in of_tables
        ]
        # The server looks a grant up by the client's host, and not by the account that the client logged in as.
        gaps += [
            f"What is granted to {self._name(user, host)} may also reach {self._name(user, other)}."
            for user, host in sorted({row[:2] for row in (*of_databases, *of_tables)})
            for other in hosts[user]
            if other != host and matches_database(host, other)
        ]
        settings = dict(self._session.tuples(_SETTINGS))
        if settings.get("check_proxy_users") == "ON":
            gaps.append("check_proxy_users is on, and who may act as another account is not read.")
        members = self._members({role.name for role in roles}, pure_roles, settings)
        return Permissions(grants, roles, members, dict(self._views()), database_grants=on_databases, gaps=gaps)

    def _members(self, accounts: set[str], pure_roles: set[str], settings: dict[str, str]) -> list[MemberRow]:
        """A user inherits only from the roles that are active when it logs in, and a role from all that it has."""
        rows = self._session.tuples(_MARIADB_MEMBERS if self._is_mariadb else _MYSQL_MEMBERS) if self._has_roles else []
        listed = [(self._name(*row[:2]), self._name(*row[2:4]), *row[4:]) for row in rows]
        edges = {(role, member) for role, member, is_granted, _ in listed if is_granted}
        defaults = {(role, member) for role, member, _, is_default in listed if is_default}
        as_roles = pure_roles | {role for role, _ in edges}
        mandatory = {
            self._name(_unquoted(user), _unquoted(host) or "%")
            for user, host in _ACCOUNT.findall(settings.get("mandatory_roles", ""))
        }
        edges |= {(role, user) for role in mandatory & accounts for user in accounts - pure_roles - {role}}
        are_all_active = settings.get("activate_all_roles_on_login") == "ON"
        return [MemberRow(*edge, are_all_active or edge in defaults or edge[1] in as_roles) for edge in sorted(edges)]

    def _views(self) -> Iterator[tuple[str, Security]]:
        for name, is_invoker, definer, is_updatable in self._session.tuples(_VIEWS):
            user, _, host = definer.rpartition("@")
            runs_as = None if is_invoker else self._name(user, host)
            yield name, Security(invoker=is_invoker, runs_as=runs_as, updatable=[*ROW_WRITES] if is_updatable else [])

    def _name(self, user: str, host: str) -> str:
        """An account's name, as short as GRANT takes it. In MariaDB a bare name is a role's."""
        return user if user and host == ("" if self._is_mariadb else "%") else f"{user}@{host}"


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name.startswith(("`", "'", '"')) else name


def _privileges(names: Iterable[str]) -> list[Privilege]:
    return [_MEANS[name.lower()] for name in names if name.lower() in _MEANS]


def grants_on_database(permissions: Permissions, proxy: str, production: str) -> list[GrantRow]:
    """All grants, with those on patterns of database names that match production's.

    Where several of an account's patterns match, the server uses only the most specific.
    """
    matching: dict[str, list[DatabaseGrantRow]] = defaultdict(list)
    revoked: set[tuple[str, str]] = set()
    for row in permissions.database_grants:
        pattern = row.pattern
        if _literal(pattern) == proxy and pattern != production:
            pattern = production if pattern == proxy else _escape(production)
        if matches_database(pattern, production):
            if row.revokes:
                revoked.update((row.principal, privilege) for privilege in row.privileges)
            else:
                matching[row.principal].append(row._replace(pattern=pattern))
    grants = [
        row._replace(privileges=[held for held in row.privileges if (row.principal, held) not in revoked])
        if revoked and row.relation is None
        else row
        for row in permissions.grants
    ]
    for principal, rows in matching.items():
        best = max(_specificity(row.pattern) for row in rows)
        used = (row for row in rows if _specificity(row.pattern) == best)
        grants += [GrantRow(None, principal, row.privileges, scope=f"{row.pattern}.*") for row in used]
    return grants


def _escape(name: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", name)


def _literal(pattern: str) -> str:
    return "".join(piece[-1] for piece in _PIECE.findall(pattern))


def matches_database(pattern: str, name: str) -> bool:
    pieces = _PIECE.findall(re.sub(r"(?<!\\)%+", "%", pattern))
    return bool(re.fullmatch("".join(_WILDCARDS.get(piece) or re.escape(piece[-1]) for piece in pieces), name))


def _specificity(pattern: str) -> float:
    """How much stands before the first wildcard."""
    return next((at for at, piece in enumerate(_PIECE.findall(pattern)) if piece in _WILDCARDS), float("inf"))
