"""SQL Server's migration scripts: sqlcmd's commands, and batches."""

import re
from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.databases.migrations import dialect, target_database
from headwater.extractors.databases.migrations.script import DOUBLE_QUOTED, PLAIN_STRING, Span, Step, lexer, quoted
from headwater.extractors.databases.migrations.target_database import DatabaseEvent

_NOT_CODE = rf"""
    (?P<comment>--[^\n]*) | (?P<nested>/\*) | (?P<name>{DOUBLE_QUOTED} | \[(?:[^\]]++|\]\])*+\])
  | (?P<string>{PLAIN_STRING})
"""
_LINE = r"^[ \t]*"


class SqlServerDialect(dialect.MigrationDialect):
    not_code = lexer(_NOT_CODE)
    labels = ({"mssql", "sqlserver"},)
    refused_commands = {
        rf"{_LINE}(?P<at>:r\s)": dialect.INCLUDES_A_FILE,
        rf"{_LINE}(?P<at>:?!!)": dialect.RUNS_A_PROGRAM,
        rf"{_LINE}(?P<at>:connect\s)": dialect.CONNECTS,
    }
    ignores_errors = rf"{_LINE}:on[ \t]+error[ \t]+ignore\b"
    system_databases = {"master", "msdb", "tempdb"}
    history_types = {
        "serial": "int IDENTITY",
        "boolean": "bit",
        "time": "datetime",
        "zoned": "datetimeoffset",
        "goose_time": "datetime NULL",
    }

    def database_events(self, step: Step) -> Iterator[DatabaseEvent]:
        yield from target_database.table_events(step)
        yield from target_database.use_events(step)
        for event, found in target_database.create_drop_events(step, rest=""):
            yield replace(event, span=_batch(step, found))

    def create_database(self, name: str) -> str:
        return f"IF DB_ID(N{quoted(name)}) IS NULL CREATE DATABASE {self.quote(name)};"

    def create_schema(self, name: str) -> str:
        return f"IF SCHEMA_ID(N{quoted(name)}) IS NULL EXEC(N{quoted(f'CREATE SCHEMA {self.quote(name)}')});"

    def create_role(self, name: str) -> str:
        return f"IF DATABASE_PRINCIPAL_ID(N{quoted(name)}) IS NULL CREATE USER {self.quote(name)} WITHOUT LOGIN;"


DIALECT = SqlServerDialect


def _batch(step: Step, found: re.Match[str]) -> Span:
    """T-SQL wraps these statements in IF and needs no semicolon, so only a GO or a USE shows where they end."""
    ends = [end.span() for end in step.find(rf"^[ \t]*GO\b.*|{target_database.USE}")]
    start = max((end for _, end in ends if end <= found.start()), default=0)
    end = min((start for start, _ in ends if start >= found.end()), default=len(step.sql))
    if re.search(target_database.CREATE_TABLE, step.code[start:end], re.IGNORECASE):
        raise step.error("creates or drops a database in one batch with tables; put a GO between them", found.start())
    return start, end
