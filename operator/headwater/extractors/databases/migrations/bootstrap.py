"""What must exist before the first migration: the user's bootstrap, and what the migrations use and never create."""

import re
from collections.abc import Callable, Iterator

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.script import NAME, Step
from headwater.model.databases import Bootstrap, MigrationFormat

_ACCOUNT = rf"(?P<user>{NAME}|'_*')(?:@(?P<host>{NAME}|'_*'))?"
_GRANTEE = rf"(?:GROUP\s+)?(?:{NAME}|'_*')(?:@(?:{NAME}|'_*'))?"
_BEFORE_ROLES = (
    r"OWNER\s+TO",
    r"GRANT\s[^;]*?\bTO",
    r"REVOKE\s[^;]*?\bFROM",
    r"GRANTED\s+BY",
    r"DEFAULT\s+PRIVILEGES\s+FOR\s+(?:ROLE|USER)",
    r"CREATE\s+SCHEMA\s[^;]*?\bAUTHORIZATION",
    r"(?:CREATE|ALTER)\s+POLICY\s[^;(]*?(?<!RENAME)\sTO",
    r"USER\s+MAPPING\s+FOR",
)
_NOT_ROLES = re.compile(r"public|user|current_user|current_role|session_user|none|pg_.*", re.IGNORECASE)
_CREATES_ROLE = re.compile(
    r"""\b(?:CREATE\s+(?:OR\s+REPLACE\s+)?(?:ROLE|USER|GROUP)(?:\s+IF\s+NOT\s+EXISTS)?|ROLE\s+\S+\s+RENAME\s+TO)"""
    r"""\s+(?:["'`]([^"'`]+)|([\w$]+))""",
    re.IGNORECASE,
)

_HISTORY_TABLES = {
    "schema_migrations": "version varchar(255) NOT NULL PRIMARY KEY",
    "goose_db_version": "id {serial} PRIMARY KEY, version_id bigint NOT NULL, is_applied {boolean} NOT NULL, "
    "tstamp {goose_time} DEFAULT CURRENT_TIMESTAMP",
    "flyway_schema_history": "installed_rank int NOT NULL PRIMARY KEY, version varchar(50), "
    "description varchar(200) NOT NULL, type varchar(20) NOT NULL, script varchar(1000) NOT NULL, checksum int, "
    "installed_by varchar(100) NOT NULL, installed_on {time} NOT NULL DEFAULT CURRENT_TIMESTAMP, "
    "execution_time int NOT NULL, success {boolean} NOT NULL",
    "_prisma_migrations": "id varchar(36) NOT NULL PRIMARY KEY, checksum varchar(64) NOT NULL, finished_at {zoned}, "
    "migration_name varchar(255) NOT NULL, logs text, rolled_back_at {zoned}, "
    "started_at {zoned} NOT NULL DEFAULT {now}, applied_steps_count {count} NOT NULL DEFAULT 0",
    "__diesel_schema_migrations": "version varchar(50) NOT NULL PRIMARY KEY, "
    "run_on {time} NOT NULL DEFAULT CURRENT_TIMESTAMP",
}
_GOLANG_MIGRATE = {"schema_migrations": "version bigint NOT NULL PRIMARY KEY, dirty {boolean} NOT NULL"}
_HISTORY_TYPES = {
    "serial": "serial",
    "boolean": "boolean",
    "count": "int",
    "time": "timestamp",
    "zoned": "timestamptz",
    "now": "CURRENT_TIMESTAMP",
    "goose_time": "timestamp NOT NULL",
}


def bootstrap_steps(bootstrap: Bootstrap, dialect: MigrationDialect) -> list[Step]:
    parts = {
        "bootstrap.roles": "\n".join(map(dialect.create_role, bootstrap.roles)),
        "bootstrap.extensions": "\n".join(map(dialect.create_extension, bootstrap.extensions)),
        "bootstrap.sql": bootstrap.sql,
    }
    return [dialect.confine(Step(name, sql, dialect)) for name, sql in parts.items() if sql]


def missing_role_steps(steps: list[Step], dialect: MigrationDialect, create: Callable[[str], str]) -> list[Step]:
    """Creates the roles that own something or are granted something, and that no step creates."""
    created = {"".join(found).lower() for step in steps for found in _CREATES_ROLE.findall(step.without_comments)}
    named = {role for step in steps for role in _named_roles(step)}
    roles = sorted(user + host for user, host in named if user.lower() not in created)
    return [Step("the roles that the migrations name", "\n".join(map(create, roles)), dialect)] if roles else []


def history_table_steps(
    steps: list[Step], tool: MigrationFormat, dialect: MigrationDialect, session: str
) -> list[Step]:
    """Creates the table in which a tool records what it has run, if the migrations expect it."""
    tables = _HISTORY_TABLES | (_GOLANG_MIGRATE if tool == "golang-migrate" else {})
    types = {**_HISTORY_TYPES, **dialect.history_types}
    return [
        Step(f"the table {table}", f"CREATE TABLE {table} ({columns.format(**types)});", dialect, session=session)
        for table, columns in tables.items()
        if tool != "dump" and _is_expected(table, steps)
    ]


def _named_roles(step: Step) -> Iterator[tuple[str, str]]:
    for listed in step.find(rf"\b(?:{'|'.join(_BEFORE_ROLES)})\s+(?P<roles>{_GRANTEE}(?:\s*,\s*{_GRANTEE})*)"):
        for found in re.compile(rf"(?i:GROUP\s+)?{_ACCOUNT}").finditer(step.code, *listed.span("roles")):
            user = step.name_at(found.span("user"))
            if user and not _NOT_ROLES.fullmatch(user):
                yield user, f"@{step.name_at(found.span('host'))}" if found["host"] else ""


def _is_expected(table: str, steps: list[Step]) -> bool:
    texts = [step.without_comments for step in steps if table in step.sql.lower()]
    creates = rf"\b(?:CREATE\s+TABLE(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)\s+(?:\S+\.)?[\"`\[]?{table}\b"
    mentioned = any(re.search(rf"\b{table}\b", text, re.IGNORECASE) for text in texts)
    return mentioned and not any(re.search(creates, text, re.IGNORECASE) for text in texts)
