"""Runs Headwater as a user does. The recorder needs these too, so they are no fixtures."""

import contextlib
import io
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import httpx

import headwater
from headwater.cli.main import main

CHECKOUT = Path(headwater.__file__).parents[2]
INPUTS = Path(__file__).parent / "inputs"
"""What the releases were given. Add files, and change none."""


class Result(NamedTuple):
    code: int
    out: str
    err: str


def run(command, **variables):
    with (
        mock.patch.dict(os.environ, variables),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        try:
            main(shlex.split(command))
        except SystemExit as ended:
            return Result(ended.code, out.getvalue(), err.getvalue())


def answer(command, **variables):
    """Exit code 1 is an answer too: one of the objects is in conflict."""
    result = run(command, **variables)
    assert result.code in (0, 1), f"headwater {command}: {result.err}"
    assert result.out, f"headwater {command}: {result.err}"
    return json.loads(result.out)


@contextlib.contextmanager
def users_checkout():
    """Works in a clone of github.com/acme/shop that holds the inputs, with an empty catalog and no cluster."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(INPUTS, Path(scratch, "shop"))
        for arguments in (["init", "--quiet"], ["remote", "add", "origin", "git@github.com:acme/shop.git"]):
            subprocess.run(["git", *arguments], cwd=folder, check=True)
        variables = {
            "HEADWATER_CATALOG": f"sqlite:///{scratch}/catalog.db",
            "KUBECONFIG": f"{scratch}/no-kubeconfig",
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with contextlib.chdir(folder), mock.patch.dict(os.environ, variables):
            try:
                yield folder
            finally:
                sys.modules.pop("acme_assets", None)


@contextlib.contextmanager
def closed_port():
    """An address on loopback that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextlib.contextmanager
def served(catalog):
    """A client of `headwater serve`, which runs in a process of its own."""
    with closed_port() as address:
        command = [sys.executable, "-m", "headwater", "serve", f"--listen={address}", f"--catalog={catalog}"]
    with (
        subprocess.Popen(command, cwd=CHECKOUT / "operator") as server,
        httpx.Client(base_url=f"http://{address}", timeout=60) as client,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(client):
                assert server.poll() is None, "the server ended"
                assert time.monotonic() < deadline, "the server does not answer"
                time.sleep(0.05)
            yield client
        finally:
            server.terminate()


def _answers(client):
    with contextlib.suppress(httpx.TransportError):
        return client.get("/healthz").is_success


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes


@contextlib.contextmanager
def refusing_server():
    """Gives its URL and the requests that it got, each of which it answers with 403."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def refuse(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(Request(self.path, dict(self.headers), body))
            self.send_error(403)

        do_GET = do_POST = refuse

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
