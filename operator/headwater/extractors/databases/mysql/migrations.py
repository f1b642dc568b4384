"""The migration scripts of MySQL and MariaDB: the clients' commands, mysqldump's output, and accounts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.databases.migrations import dialect, target_database
from headwater.extractors.databases.migrations.bootstrap import missing_role_steps
from headwater.extractors.databases.migrations.script import ESCAPED_STRING, NAME, Step, lexer
from headwater.extractors.databases.migrations.target_database import DatabaseEvent

# What stands in /*!50001 ... */ is run, so only the marks around it count as comment.
_NOT_CODE = rf"""
    (?P<comment>(?:--(?=\s|\Z)|^--|\#)[^\n]* | /\*M?!\d* | /\*.*?\*/ | \*/(?!\*)) | (?P<name>`(?:[^`]++|``)*+`)
  | (?P<string>{ESCAPED_STRING} | "(?:[^"\\]++|\\.|"")*+")
"""

_ACCOUNT_PART = rf"(?:{NAME}|'_*'|[\w.%]+)"
_NOT_PORTABLE = (
    rf"\bDEFINER\s*=\s*(?:CURRENT_USER(?:\(\))?|{_ACCOUNT_PART}(?:@{_ACCOUNT_PART})?)"
    r"(?=\s+(?:SQL|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|AGGREGATE)\b)",
    r"^SET\s+(?:@@GLOBAL\.GTID_PURGED|GLOBAL\s+gtid_slave_pos)\b[^;]*;",
    r"^CHANGE\s+(?:MASTER|REPLICATION\s+SOURCE)\s+TO\b[^;]*;",
)
_LASTING = re.compile(
    r"(?:\bSET|,)\s*(?:SESSION\s+|LOCAL\s+|@@(?:SESSION\.|LOCAL\.)?)?"
    r"(?P<name>sql_mode|explicit_defaults_for_timestamp|sql_generate_invisible_primary_key"
    r"|default_collation_for_utf8mb4)\s*:?=\s*(?P<value>[^\s,;]+)",
    re.IGNORECASE,
)
_SANDBOX = re.compile(r"/\*M?!999999\\- enable the sandbox mode \*/")
_GONE_MODE = re.compile(r",NO_AUTO_CREATE_USER\b|\bNO_AUTO_CREATE_USER\b,?", re.IGNORECASE)


class MySqlDialect(dialect.MigrationDialect):
    not_code = lexer(_NOT_CODE)
    refused_commands = {
        r"(?:\A|;)\s*(?P<at>source[ \t]+\S|\\\.)": dialect.INCLUDES_A_FILE,
        r"(?:\A|;)\s*(?P<at>system[ \t]+\S|\\!)": dialect.RUNS_A_PROGRAM,
        r"(?:\A|;)\s*(?P<at>connect[ \t]+\S|\\r\b)": dialect.CONNECTS,
        r"(?P<at>/\*)": "has a comment that is never closed",
    }
    system_databases = {"mysql", "sys", "information_schema"}
    history_types = {
        "count": "int unsigned",
        "zoned": "datetime(3)",
        "now": "CURRENT_TIMESTAMP(3)",
        "goose_time": "datetime NULL",
    }

    def __init__(self, engine: str) -> None:
        super().__init__(engine)
        self.labels = ({engine}, {"mysql", "mariadb"})

    def database_events(self, step: Step) -> Iterator[DatabaseEvent]:
        yield from target_database.table_events(step, qualifier_is_database=True)
        yield from target_database.use_events(step)
        for event, found in target_database.create_drop_events(step, "(?:DATABASE|SCHEMA)"):
            if event.kind == "create" and found["rest"].strip():  # Its character set decides how long an index may be.
                lines = "\n" * step.sql.count("\n", found.start(), found.start("name"))
                replacement = f"ALTER DATABASE {lines}{step.sql[found.start('name') : found.end()]}"
            else:  # It may stand inside a /*! */, which must not be left empty or open.
                lines = "\n" * step.sql.count("\n", *event.span)
                closes = step.sql.count("*/", *event.span) > step.sql.count("/*", *event.span)
                replacement = f"DO 0{lines}{' */' if closes else ''}"
            yield replace(event, replacement=replacement)

    def create_database(self, name: str) -> str:
        return f"CREATE DATABASE IF NOT EXISTS {self.quote(name)};"

    def create_role(self, name: str) -> str:
        """In MySQL an account serves as a role too. MariaDB keeps the two apart."""
        account = self._create_account(name)
        needs_both = self.engine == "mariadb" and "@" not in name
        return f"{account} CREATE ROLE IF NOT EXISTS {self.quote(name)};" if needs_both else account

    def lasting_settings(self, step: Step) -> Iterator[dialect.Setting]:
        for statement in step.find(r"(?:\A|;)\s*SET\s[^;]*"):
            for found in _LASTING.finditer(step.code, *statement.span()):
                value = step.sql[slice(*found.span("value"))]
                # A variable is how a script puts back what it has saved.
                is_restored = value.startswith("@") or value.upper() == "DEFAULT"
                yield dialect.Setting(found.start("name"), found["name"].lower(), None if is_restored else value)

    def prerequisites(self, steps: list[Step]) -> tuple[list[Step], list[str]]:
        return missing_role_steps(steps, self, self._create_account), []

    def make_portable(self, step: Step, *, is_dump: bool) -> Step:
        step = step.blanked(found.span() for found in _SANDBOX.finditer(step.sql))
        step = step.blanked(found.span() for found in step.find("|".join(_NOT_PORTABLE)))
        # MariaDB and MySQL 5.7 dump this mode with each trigger, and MySQL 8 refuses it.
        modes = [found.span() for found in step.find(r"""\bsql_mode\s*=\s*['"]_*""")]
        return step.edited((span, _GONE_MODE.sub("", step.sql[slice(*span)])) for span in modes)

    def _create_account(self, name: str) -> str:
        user, host = name.rsplit("@", 1) if "@" in name else (name, "%")
        return f"CREATE USER IF NOT EXISTS {self.quote(user)}@{self.quote(host)} ACCOUNT LOCK;"


DIALECT = MySqlDialect
