"""Stands in for the `docker` command. Its one image is a real PostgreSQL, set up as the official image documents."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from dev import ROOT


def install(folder, *, runs):
    """Returns a folder for the PATH. Without `runs`, it answers as where there is no daemon."""
    folder.mkdir()
    working = f'PYTHONPATH={ROOT} exec {sys.executable} {__file__} {folder} "$@"'
    (folder / "docker").write_text(f"#!/bin/sh\n{working if runs else 'exit 1'}\n")
    (folder / "docker").chmod(0o755)
    return folder


def calls(folder):
    return [json.loads(line) for line in (folder / "calls").read_text().splitlines()]


def _run(folder, arguments):
    from dev.servers.postgres import Postgres

    variables = {name: os.environ[name] for one in arguments if (name := one.partition("--env=")[2])}
    program, *settings = arguments[arguments.index("--") + 2 :]
    assert program == "postgres"
    server = Postgres(folder / "server", *settings[1::2])
    server.start()
    server.client("createdb", variables["POSTGRES_DB"])
    (folder / "server/data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
    password = f"ALTER ROLE postgres PASSWORD '{variables['POSTGRES_PASSWORD']}'"
    server.client("psql", "--command", password, "--command", "SELECT pg_reload_conf()")
    (folder / "port").write_text(str(server.port))


def _main(folder, command, *arguments):
    with (folder / "calls").open("a") as log:
        print(json.dumps([command, *arguments]), file=log)
    if command == "run":
        _run(folder, arguments)
    elif command == "rm":
        from dev.processes import Processes

        Processes(folder / "server").stop("postgres", signal.SIGINT)
    elif command == "port":
        print(f"127.0.0.1:{(folder / 'port').read_text()}")
    else:
        print({"info": socket.gethostname(), "inspect": "true"}[command])


if __name__ == "__main__":
    _main(Path(sys.argv[1]), *sys.argv[2:])
