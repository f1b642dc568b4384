"""The job's throw-away database: the manifest's image in Docker, or without Docker that version from conda-forge."""

import asyncio
import contextlib
import os
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import platformdirs

from headwater.cli.commands.operator import DATABASE_IMAGES
from headwater.extractors.databases.adapter import Address, load_adapter
from headwater.extractors.databases.extract import proxy_address, refuse_production
from headwater.extractors.sdk.credentials import Credentials
from headwater.model.databases import EngineName
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.platforms import platform_of
from headwater.resources.database_proxy import DatabaseProxySpec

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_NOBODY = 65534
_OWN_DATABASE = "start an empty database yourself, and give its URL as the input proxy"
_OFFICIAL_IMAGE = re.compile(
    r"(?:.+/library/|docker\.io/|library/)?(?P<engine>postgres|mysql):(?P<major>\d+)(?P<minor>\.\d+)?[\w.-]*(?:@.+)?"
)
# The first keeps a large dump within one transaction. The second keeps a failing statement's password out of the log.
_POSTGRES_SETTINGS = ("-c", "max_locks_per_transaction=1024", "-c", "log_min_messages=log", "-c", "fsync=off")
_MYSQL_SETTINGS = ("--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF")


@contextlib.contextmanager
def throw_away_database(spec: DatabaseProxySpec, url: str) -> Iterator[Address]:
    """A database that answers: the one at `url`, or else a new one on loopback."""
    name, image = spec.selection.database.parts[0], spec.image or DATABASE_IMAGES[spec.engine]
    if url:
        yield _given(spec, url, name)
        return
    if spec.engine == "mssql":
        raise UsageError(f"The job cannot start SQL Server; {_OWN_DATABASE}.")
    address = proxy_address(spec.engine, _LOOPBACK, None, name, None, secrets.token_hex(16))
    print(f"Starting {image}", flush=True)
    with (_in_docker if _has_docker() else _from_conda)(spec.engine, image, address) as started:
        yield started


def _has_docker() -> bool:
    """A daemon on another machine, or outside the job's container, would publish the port on its own loopback."""
    with contextlib.suppress(FileNotFoundError):
        daemon = subprocess.run(["docker", "info", "--format={{.Name}}"], capture_output=True, text=True)
        return daemon.stdout.strip() == socket.gethostname()
    return False


def _given(spec: DatabaseProxySpec, url: str, name: str) -> Address:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host:
        raise UsageError("Write the input proxy as postgres://USER:PASSWORD@HOST:PORT/DATABASE, or with mysql://.")
    user, password, database = (unquote(text or "") for text in (parts.username, parts.password, parts.path[1:]))
    address = proxy_address(spec.engine, host, port, database or name, user, password or None)
    refuse_production(address, spec.selection.database)
    # A name without a dot is a service on the job's own network, which has no certificate.
    is_service = bool(re.fullmatch(r"[a-z][\w-]*", host))
    address = replace(address, login=Credentials(password=address.password, insecure=is_service))
    _wait_for(spec.engine, address, lambda: None, seconds=60)
    return address


@contextlib.contextmanager
def _in_docker(engine: EngineName, image: str, address: Address) -> Iterator[Address]:
    if engine == "postgres":
        variables = {"POSTGRES_PASSWORD": str(address.password), "POSTGRES_DB": address.database}
        arguments = ["postgres", *_POSTGRES_SETTINGS]
    else:
        variables = {"MYSQL_ROOT_PASSWORD": str(address.password), "MYSQL_DATABASE": address.database}
        arguments = [*_MYSQL_SETTINGS]
    name, port = f"headwater-{secrets.token_hex(6)}", platform_of(engine).port

    def last_words() -> str | None:
        if _run("docker", "inspect", "--format={{.State.Running}}", name).strip() == "true":
            return None
        return _run("docker", "logs", "--tail=10", name)

    options = ["--detach", f"--name={name}", f"--publish={_LOOPBACK}::{port}", *(f"--env={one}" for one in variables)]
    try:
        _run("docker", "run", *options, "--", image, *arguments, env=os.environ | variables)
        if (log := last_words()) is not None:
            raise _ended(log)
        address = replace(address, port=int(_run("docker", "port", name, f"{port}/tcp").rpartition(":")[2]))
        _wait_for(engine, address, last_words)
        yield address
    finally:
        subprocess.run(["docker", "rm", "--force", "--volumes", name], capture_output=True)


@contextlib.contextmanager
def _from_conda(engine: EngineName, image: str, address: Address) -> Iterator[Address]:
    """The packages bring the client too, which a job's image seldom has."""
    official = _OFFICIAL_IMAGE.fullmatch(image)
    if not official or official["engine"] != engine:
        raise UsageError(f"The image {image} needs Docker, which this job does not have; {_OWN_DATABASE}.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="headwater-")))
        programs, home = folder / "server/bin", folder / "home"
        version = official["major"] + ((official["minor"] or "") if engine == "mysql" else "")
        packages = ["postgresql"] if engine == "postgres" else ["mysql-server", "mysql-client"]
        _install([f"{package} {version}.*" for package in packages], programs.parent)

        # A migration can make the server run programs, so that gets none of the job's variables.
        process: dict[str, Any] = {"cwd": home, "env": {"PATH": os.defpath, "HOME": str(home)}}
        home.mkdir(mode=0o700)
        if os.geteuid() == 0:  # Neither server runs as root.
            folder.chmod(0o711)
            os.chown(home, _NOBODY, _NOBODY)
            process |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        with socket.create_server((_LOOPBACK, 0)) as unused:
            address = replace(address, port=unused.getsockname()[1])
        command = (_set_up_postgres if engine == "postgres" else _set_up_mysql)(programs, address, process)

        log = stack.enter_context((folder / "log").open("w"))
        server = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, **process))
        stack.callback(server.send_signal, signal.SIGQUIT if engine == "postgres" else signal.SIGKILL)
        _wait_for(engine, address, lambda: None if server.poll() is None else Path(log.name).read_text())
        stack.callback(os.environ.update, PATH=os.environ["PATH"])
        # Only the clients: the packages' other programs must not take the place of the job's.
        (folder / "clients").mkdir()
        for client in ("psql", "pg_dump") if engine == "postgres" else ("mysql", "mysqldump"):
            (folder / "clients" / client).symlink_to(programs / client)
        os.environ["PATH"] = os.pathsep.join([str(folder / "clients"), os.environ["PATH"]])
        yield address


def _install(packages: Sequence[str], prefix: Path) -> None:
    try:
        import rattler
        from rattler import exceptions
    except ImportError:
        raise UnavailableError("Without Docker, starting a database needs the extra headwater[ci].") from None
    cache = platformdirs.user_cache_path("headwater") / "conda"

    async def install() -> None:
        gateway, machine = rattler.Gateway(cache_dir=cache / "index"), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    try:
        asyncio.run(install())
    except (exceptions.SolverError, exceptions.GatewayError, exceptions.InstallerError) as error:
        cause = _tail(str(error)).rstrip(".")
        raise UnavailableError(f"Cannot install {packages[0]} from conda-forge: {cause}; {_OWN_DATABASE}.") from None


def _set_up_postgres(programs: Path, address: Address, process: dict[str, Any]) -> list[str]:
    """Returns the command that starts the server."""
    options = ("--username=postgres", "--auth-host=md5", "--encoding=UTF8", "--no-locale", "--no-sync")
    _run(programs / "initdb", *options, "data", **process)
    name = address.database.replace('"', '""')
    statements = f"ALTER ROLE postgres PASSWORD '{address.password}'\n"
    statements += "" if name == "postgres" else f'CREATE DATABASE "{name}"\n'
    _run(programs / "postgres", "--single", "-F", "-D", "data", "postgres", input=statements, **process)
    listen = ("-h", address.host, "-p", str(address.port), "-k", "")
    return [str(programs / "postgres"), "-D", "data", *listen, *_POSTGRES_SETTINGS]


def _set_up_mysql(programs: Path, address: Address, process: dict[str, Any]) -> list[str]:
    """Returns the command that starts the server."""
    home, name = process["cwd"], address.database.replace("`", "``")
    (home / "first.sql").write_text(
        f"ALTER USER root@localhost IDENTIFIED BY '{address.password}';\nCREATE DATABASE `{name}`;\n", encoding="utf-8"
    )
    not_durable = ("--innodb-flush-method=nosync", "--innodb-doublewrite=OFF")
    server = [str(programs / "mysqld"), "--no-defaults", f"--datadir={home}/data", *not_durable, *_MYSQL_SETTINGS]
    _run(*server, "--initialize-insecure", f"--init-file={home}/first.sql", **process)
    return [*server, f"--bind-address={address.host}", f"--port={address.port}", "--socket=socket", "--mysqlx=OFF"]


def _wait_for(
    engine: EngineName, address: Address, last_words: Callable[[], str | None], seconds: int = _START_SECONDS
) -> None:
    """`last_words` gives the server's log once it has ended."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            load_adapter(engine).read_metadata(address)
            return
        except UnavailableError:
            if (log := last_words()) is not None:
                raise _ended(log) from None
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)


def _ended(log: str) -> UnavailableError:
    return UnavailableError(f"The throw-away database ended as it started: {_tail(log)}")


def _run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", **options)
    if done.returncode:
        raise UnavailableError(f"Cannot start the throw-away database: {_tail(done.stdout)}")
    return str(done.stdout)


def _tail(output: str) -> str:
    return Credentials().masked(output)[-600:]
