"""The database engines whose migrations can be run, and the choices that a run offers."""

from typing import Literal

from headwater.model.base import Record

EngineName = Literal["postgres", "mysql", "mariadb", "mssql"]
"""MySQL and MariaDB share a URI scheme, but neither server nor client."""

MigrationFormat = Literal[
    "flyway",
    "liquibase",
    "sqitch",
    "golang-migrate",
    "goose",
    "dbmate",
    "sql-migrate",
    "atlas",
    "supabase",
    "prisma",
    "diesel",
    "numbered",
    "dump",
]
FailOn = Literal["breaking", "consumed", "never"]


class Bootstrap(Record):
    """What production had before its first migration."""

    roles: list[str] = []
    extensions: list[str] = []
    sql: str = ""


class Recipe(Record):
    """How to run a folder of migrations."""

    format: MigrationFormat | None = None
    """Without it, the files tell."""
    placeholders: dict[str, str] = {}
    bootstrap: Bootstrap = Bootstrap()
    skip_code_migrations: bool = False
