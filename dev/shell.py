"""Running a program to its end, and waiting for things."""

import contextlib
import functools
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import httpx

T = TypeVar("T")

_PORTS_PER_BLOCK = 1000


class CommandError(Exception):
    """A program failed. The message holds what it printed."""


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None, stdin: str = "") -> str:
    done = subprocess.run(command, env=env, cwd=cwd, input=stdin, text=True, capture_output=True)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise CommandError(f"{words} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def succeeds(*command: str | Path, env: Mapping[str, str] | None = None) -> bool:
    return subprocess.run(command, env=env, capture_output=True).returncode == 0


@functools.cache
def http() -> httpx.Client:
    """For servers on loopback. A client for each request would load every certificate authority each time."""
    return httpx.Client(timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def answers(url: str) -> bool:
    with contextlib.suppress(httpx.TransportError):
        return http().get(url).is_success
    return False


def wait_for(what: str, check: Callable[[], T | None], timeout: float = 60) -> T:
    """Poll `check` until it returns something true. It slows down as the wait goes on, to leave the CPU to others."""
    began = time.monotonic()
    while True:
        started = time.monotonic()
        if found := check():
            return found
        if (waited := time.monotonic() - began) > timeout:
            raise TimeoutError(f"Waited {timeout:g} s for {what}")
        time.sleep(min(max(0.1, waited / 5, 2 * (time.monotonic() - started)), 0.5))


def _own_ports() -> Iterator[int]:
    """A process claims a block by holding its first port, so that two never choose the same one."""
    for first in range(12_000, 30_000, _PORTS_PER_BLOCK):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", first)):
            yield from random.SystemRandom().sample(range(first + 1, first + _PORTS_PER_BLOCK), _PORTS_PER_BLOCK - 1)


_PORTS = _own_ports()


def free_port() -> int:
    """One that the kernel never lends to a connection, so that it is still free when its server is restarted."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is left")


def progress(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)
