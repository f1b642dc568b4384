"""What planning migrations needs to know of an engine. Each engine's folder has its own, in migrations.py."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from headwater.extractors.databases.adapter import engine_module
from headwater.extractors.databases.migrations.script import Edit, MigrationError, Step
from headwater.extractors.databases.migrations.target_database import DatabaseEvent
from headwater.model.platforms import platform_of

INCLUDES_A_FILE = "reads another file; put that file's SQL here, or make it a numbered migration"
RUNS_A_PROGRAM = "runs a program, which the built-in runner does not do; run the migrations as a container"
CONNECTS = "connects to a server by itself; remove that line"


class Setting(NamedTuple):
    position: int
    name: str
    value: str | None
    """As written. None where it goes back to the default."""


class MigrationDialect(ABC):
    """How an engine's scripts are written, and its SQL for what the runner adds to them."""

    not_code: re.Pattern[str]
    """Finds comments and quotes. See `lexer`."""
    labels: tuple[set[str], ...]
    """The words that mark a folder or a file as this engine's, in order of preference."""
    refused_commands: Mapping[str, str]
    """A complaint for each pattern of a client's command that reaches beyond the file. Its group `at` is the place."""
    ignores_errors: str | None = None
    """A pattern for the client's commands that would hide a failure."""
    system_databases: set[str]
    """Those that a script switches to only to administer the server."""
    switch_reconnects = False
    """Whether switching to a database starts a new session."""
    history_types: Mapping[str, str] = {}
    """The engine's own types for the columns of tools' history tables, where they differ from PostgreSQL's."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.platform = platform_of(engine)
        assert self.platform.engine
        self.names = self.platform.engine

    @abstractmethod
    def database_events(self, step: Step) -> Iterable[DatabaseEvent]:
        """Where the script creates a table, or creates, drops or switches to a database."""

    @abstractmethod
    def create_database(self, name: str) -> str:
        """SQL that creates it, unless it exists."""

    @abstractmethod
    def create_role(self, name: str) -> str:
        """SQL that creates a role that nobody can log in as. The server may have it from an earlier run."""

    def create_schema(self, name: str) -> str:
        """SQL that creates it, unless it exists. Nothing where a schema is a database."""
        return ""

    def use_schema(self, name: str) -> str:
        """SQL that makes it the session's default. Nothing where a session cannot choose."""
        return ""

    def lasting_settings(self, step: Step) -> Iterable[Setting]:
        """Where the script changes, for the rest of its session, a setting that decides what a later one creates."""
        return ()

    def create_extension(self, name: str) -> str:
        raise MigrationError("only PostgreSQL has extensions; remove them", "bootstrap.extensions")

    def prerequisites(self, steps: list[Step]) -> tuple[list[Step], list[str]]:
        """The steps that create what these use and never create, and notes on them."""
        return [], []

    def client_variables(self, step: Step, values: Mapping[str, str]) -> Iterable[Edit]:
        """The edits that fill in the variables of the engine's client."""
        return ()

    def make_portable(self, step: Step, *, is_dump: bool) -> Step:
        """Takes out what ties a dump to the server that it came from. Migrations often begin with a pasted one."""
        return step

    def confine(self, step: Step) -> Step:
        """Refuses the client's commands that reach beyond the file, and drops those that hide a failure."""
        for pattern, complaint in self.refused_commands.items():
            if found := next(step.find(pattern), None):
                raise step.error(complaint, found.start("at"))
        return step.blanked(found.span() for found in step.find(self.ignores_errors)) if self.ignores_errors else step

    def quote(self, name: str) -> str:
        opening, closing = self.names.quotes[0], self.names.quotes[1]
        return opening + name.replace(closing, closing * 2) + closing


def load_dialect(engine: str) -> MigrationDialect:
    dialect: MigrationDialect = engine_module(engine, "migrations").DIALECT(engine)
    return dialect
