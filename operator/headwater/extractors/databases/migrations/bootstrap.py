"""What has to be there before the first migration: databases, roles, extensions and the user's own SQL.

The table in which a tool notes what it has run. It is made only for migrations that expect it.

Makes the PostgreSQL schemas that migrations fill and never create. Their tool does that, from its own settings.
"""

import re
from collections.abc import Iterator

from headwater.extractors.databases.migrations.preprocess import is_pg_dump
from headwater.extractors.databases.migrations.script import NAME, MigrationError, Step, quote_name
from headwater.model.databases import Bootstrap, EngineName, MigrationFormat

_ACCOUNT = rf"(?P<user>{NAME}|'_*')(?:@(?P<host>{NAME}|'_*'))?"
_ONE = rf"(?:GROUP\s+)?(?:{NAME}|'_*')(?:@(?:{NAME}|'_*'))?"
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

_COLUMNS = {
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
_POSTGRES_TYPES = {
    "serial": "serial",
    "boolean": "boolean",
    "count": "int",
    "time": "timestamp",
    "zoned": "timestamptz",
    "now": "CURRENT_TIMESTAMP",
    "goose_time": "timestamp NOT NULL",
}
_MYSQL_TYPES = _POSTGRES_TYPES | {
    "count": "int unsigned",
    "zoned": "datetime(3)",
    "now": "CURRENT_TIMESTAMP(3)",
    "goose_time": "datetime NULL",
}
_MSSQL_TYPES = _POSTGRES_TYPES | {
    "serial": "int IDENTITY",
    "boolean": "bit",
    "time": "datetime",
    "zoned": "datetimeoffset",
    "goose_time": "datetime NULL",
}
_TYPES = {"postgres": _POSTGRES_TYPES, "mssql": _MSSQL_TYPES}

_KIND = r"(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW|TYPE|SEQUENCE|FUNCTION)"
_FILLS = rf"\bCREATE\s+(?:OR\s+REPLACE\s+)?{_KIND}\s+(?:IF\s+NOT\s+EXISTS\s+)?(?P<schema>{NAME})\."
# Also in a string, which a DO block is. There the name may be put together as it runs.
_CREATES = re.compile(
    r"""\b(?:CREATE\s+SCHEMA(?:\s+IF\s+NOT\s+EXISTS)?(?:\s+AUTHORIZATION)?|SCHEMA\s+\S+\s+RENAME\s+TO)"""
    r"""\s+(?:"([^"%']+)"|(\w[\w$]*+)(?![%'])|)""",
    re.IGNORECASE,
)
_ALWAYS_THERE = re.compile(r"public|information_schema|pg_.*")


def create_databases(names: list[str], engine: EngineName) -> Step:
    def statement(name: str) -> str:
        create, text = f"CREATE DATABASE {quote_name(name, engine)}", _text(name, engine)
        if engine == "postgres":
            return f"SELECT {_text(create, engine)} WHERE {text} NOT IN (SELECT datname FROM pg_database) \\gexec"
        if engine == "mssql":
            return f"IF DB_ID({text}) IS NULL {create};"
        return f"CREATE DATABASE IF NOT EXISTS {quote_name(name, engine)};"

    return Step("the script's own database", "\n".join(map(statement, names)), engine, transaction=False)


def bootstrap_steps(bootstrap: Bootstrap, engine: EngineName) -> list[Step]:
    if bootstrap.extensions and engine != "postgres":
        raise MigrationError("only PostgreSQL has extensions; remove them", "bootstrap.extensions")
    parts = {
        "bootstrap.roles": "\n".join(_create_role(role, engine) for role in bootstrap.roles),
        "bootstrap.extensions": "\n".join(
            f"CREATE EXTENSION IF NOT EXISTS {quote_name(name, engine)} CASCADE;" for name in bootstrap.extensions
        ),
        "bootstrap.sql": bootstrap.sql,
    }
    return [Step(name, sql, engine) for name, sql in parts.items() if sql]


def missing_roles(steps: list[Step], engine: EngineName) -> list[Step]:
    """Creates those that own something or are granted something, and that no step creates."""
    if engine == "mssql":
        return []
    created = {"".join(found).lower() for step in steps for found in _CREATES_ROLE.findall(step.without_comments)}
    named = {role for step in steps for role in _named_roles(step)}
    roles = sorted(user + host for user, host in named if user.lower() not in created)
    sql = "\n".join(_create_role(role, engine, as_role=False) for role in roles)
    return [Step("the roles that the migrations name", sql, engine)] if roles else []


def _named_roles(step: Step) -> Iterator[tuple[str, str]]:
    for listed in step.find(rf"\b(?:{'|'.join(_BEFORE_ROLES)})\s+(?P<roles>{_ONE}(?:\s*,\s*{_ONE})*)"):
        for found in re.compile(rf"(?i:GROUP\s+)?{_ACCOUNT}").finditer(step.code, *listed.span("roles")):
            user = step.name_at(found.span("user"))
            if user and not _NOT_ROLES.fullmatch(user):
                yield user, f"@{step.name_at(found.span('host'))}" if found["host"] else ""


def _create_role(role: str, engine: EngineName, as_role: bool = True) -> str:
    """Nobody can log in as it. The server may have it from an earlier run."""
    name, text = quote_name(role, engine), _text(role, engine)
    if engine == "postgres":
        return (
            f"SELECT {_text(f'CREATE ROLE {name}', engine)} WHERE {text} NOT IN (SELECT rolname FROM pg_roles) \\gexec"
        )
    if engine == "mssql":
        return f"IF DATABASE_PRINCIPAL_ID({text}) IS NULL CREATE USER {name} WITHOUT LOGIN;"
    user, host = role.rsplit("@", 1) if "@" in role else (role, "%")
    account = f"CREATE USER IF NOT EXISTS {quote_name(user, engine)}@{quote_name(host, engine)} ACCOUNT LOCK;"
    # In MySQL an account serves as a role too. MariaDB keeps the two apart.
    both = as_role and engine == "mariadb" and "@" not in role
    return f"{account} CREATE ROLE IF NOT EXISTS {name};" if both else account


def _text(value: str, engine: EngineName) -> str:
    return ("N'" if engine == "mssql" else "'") + value.replace("'", "''") + "'"


def bookkeeping_steps(steps: list[Step], tool: MigrationFormat | None, engine: EngineName) -> list[Step]:
    tables = _COLUMNS | (_GOLANG_MIGRATE if tool == "golang-migrate" else {})
    types = _TYPES.get(engine, _MYSQL_TYPES)
    return [
        Step(f"the table {table}", f"CREATE TABLE {table} ({columns.format(**types)});", engine)
        for table, columns in tables.items()
        if tool != "dump" and _is_expected(table, steps)
    ]


def _is_expected(table: str, steps: list[Step]) -> bool:
    texts = [step.without_comments for step in steps if table in step.sql.lower()]
    creates = rf"\b(?:CREATE\s+TABLE(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)\s+(?:\S+\.)?[\"`\[]?{table}\b"
    mentioned = any(re.search(rf"\b{table}\b", text, re.IGNORECASE) for text in texts)
    return mentioned and not any(re.search(creates, text, re.IGNORECASE) for text in texts)


def missing_schemas(steps: list[Step]) -> tuple[list[Step], list[str]]:
    """The step that creates them, and notes: a mistyped name would be made too."""
    steps = [step for step in steps if step.engine == "postgres"]
    created = {"".join(found).lower() for step in steps for found in _CREATES.findall(step.without_comments)}
    if "" in created:
        return [], []
    first_use: dict[str, str] = {}
    for step in steps:
        # A schema that a dump fills and does not create is an extension's, which wants to make it itself.
        for found in () if is_pg_dump(step) else step.find(_FILLS):
            name = step.name_at(found.span("schema"))
            if name.lower() not in created and not _ALWAYS_THERE.fullmatch(name) and "${" not in name:
                first_use.setdefault(name, step.file)
    sql = "\n".join(f"CREATE SCHEMA IF NOT EXISTS {quote_name(name, 'postgres')};" for name in first_use)
    notes = [f"Made the schema {name}, which {file} uses and no migration creates" for name, file in first_use.items()]
    return [Step("the schemas that the migrations fill", sql, "postgres")] if sql else [], notes
