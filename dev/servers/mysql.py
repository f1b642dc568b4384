"""Throw-away MySQL and MariaDB servers on loopback. Their user is root, with no password."""

import os
import uuid
from abc import ABC, abstractmethod
from pathlib import Path

from dev import tools
from dev.processes import Processes
from dev.shell import free_port, run, succeeds, wait_for

# Both run as root only when they are told to.
_AS_ROOT = ("--user=root",) if os.geteuid() == 0 else ()
_NOT_DURABLE = ("--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF")


class _Server(ABC):
    engine: str
    """Also the name of its client."""
    _settings: tuple[str, ...]

    def __init__(self, folder: Path, programs: Path) -> None:
        self.port = free_port()
        self._bin = programs
        self._processes = Processes(folder)
        self._data = folder / "data"
        self._options = ("--no-defaults", *_AS_ROOT, f"--datadir={self._data}", *_NOT_DURABLE, *self._settings)
        self._address = ("--no-defaults", "--host=127.0.0.1", f"--port={self.port}", "--user=root")

    @abstractmethod
    def _initialise(self) -> None: ...

    def start(self) -> None:
        if not self._data.exists():
            self._initialise()
        # The socket is relative to the data, since its path may have only 107 bytes.
        listen = ("--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket")
        self._processes.start(self.engine, self._bin / f"{self.engine}d", *self._options, *listen)
        wait_for(self.engine, lambda: succeeds(self._bin / self.engine, *self._address, "--execute=SELECT 1"))

    def stop(self) -> None:
        self._processes.stop(self.engine)

    def create_database(self) -> str:
        """Make an empty database and return its name."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def sql(self, script: str, database: str | None = None) -> str:
        """The rows that it selects, with tabs between their values."""
        options = ["--default-character-set=utf8mb4", "--skip-column-names", *([database] if database else [])]
        return self.client(self.engine, *options, stdin=script)

    def client(self, program: str, *arguments: str | Path, stdin: str = "") -> str:
        """Run mysqldump, mariadb-dump or another client against this server."""
        return run(self._bin / program, *self._address, *arguments, stdin=stdin)


class MySql(_Server):
    engine = "mysql"
    _settings = ("--mysqlx=OFF", "--skip-log-bin", "--innodb-redo-log-capacity=16M")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, tools.mysql())

    def _initialise(self) -> None:
        run(self._bin / "mysqld", *self._options, "--initialize-insecure")


class MariaDb(_Server):
    engine = "mariadb"
    _settings = ("--character-set-server=utf8mb4", "--innodb-log-file-size=16M", "--debug-no-sync")

    def __init__(self, folder: Path, *settings: str) -> None:
        super().__init__(folder, tools.mariadb())
        self._options += (f"--basedir={self._bin.parent}/root/usr", *settings)

    def _initialise(self) -> None:
        # Given a user, the script would also hand over the files of plugins that were not unpacked.
        options = [option for option in self._options if option not in _AS_ROOT]
        run(self._bin / "mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db")
