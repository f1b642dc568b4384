"""A throw-away PostgreSQL server on loopback."""

import signal
import uuid
from pathlib import Path

from dev import tools
from dev.processes import NOT_ROOT, Processes
from dev.shell import free_port, run, succeeds, wait_for


class Postgres:
    def __init__(self, folder: Path, *settings: str) -> None:
        self._settings = settings
        self.port = free_port()
        self._bin = tools.postgres()
        self._processes = Processes(folder)
        self._data = folder / "data"
        self._address = ("--host=127.0.0.1", f"--port={self.port}", "--username=postgres")

    def start(self) -> None:
        if not self._data.exists():
            options = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
            run(*NOT_ROOT, self._bin / "initdb", *options, self._data)
        settings = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off")
        flags = [f"--{setting}" for setting in (*settings, *self._settings)]
        self._processes.start("postgres", *NOT_ROOT, self._bin / "postgres", "-D", self._data, *flags)
        wait_for("PostgreSQL", lambda: succeeds(self._bin / "pg_isready", *self._address))

    def stop(self) -> None:
        self._processes.stop("postgres", signal.SIGINT)

    def create_database(self, template: str = "template1") -> str:
        """Make a database, which is empty unless it copies another, and return its name."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.client("createdb", f"--template={template}", name)
        return name

    def drop_databases(self) -> None:
        """Drop those that `create_database` has made, except for templates. Each takes 8 MB, even if it is empty."""
        made = r"FROM pg_database WHERE datname LIKE 'db\_%' AND NOT datistemplate"
        self.client("psql", "postgres", stdin=rf"SELECT format('DROP DATABASE %I WITH (FORCE)', datname) {made} \gexec")

    def url(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def client(self, program: str, *arguments: str | Path, stdin: str = "") -> str:
        """Run psql, pg_dump or another client against this server."""
        return run(self._bin / program, *self._address, *arguments, stdin=stdin)
