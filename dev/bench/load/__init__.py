"""`headwater serve` under large writes, beside the last release: how long others wait, and its peak memory."""

import contextlib
import itertools
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from dev.bench import release, warehouse
from dev.bench.figures import Figure, seconds
from dev.bench.load.heavy_bodies import KINDS
from dev.bench.whole_process import headwater
from dev.processes import Processes
from dev.servers.postgres import Postgres
from dev.shell import answers, free_port, wait_for
from dev.shell import run as run_command
from headwater import api
from headwater.client import ApiClient

WRITTEN_TABLES = 8_000
LARGE_TABLES = 20_000
MEMORY_MIB = 1024
_PROBE_SECONDS = 0.1
_STEP = 0.8
_SMALL_ASSET = "kafka://broker:9092/orders"


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    pid: int

    def post(self, path: str, body: bytes) -> httpx.Response:
        return self.http.post(path, content=body)

    def megabytes(self, field: str = "VmHWM") -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6


def run(folder: Path) -> Iterator[Figure]:
    postgres = Postgres(folder / "postgres")
    postgres.start()
    try:
        postgres.client("psql", "postgres", stdin=warehouse.ROLES)
        yield from figures(postgres, folder)
    finally:
        postgres.stop()


def figures(postgres: Postgres, folder: Path) -> Iterator[Figure]:
    for command, is_today in ((headwater(), True), (release.headwater(), False)):
        sample = _scanned_schema(command, postgres)
        who = "" if is_today else f", commit {release.COMMIT}"
        with _serving(command, postgres, folder) as server:
            took, read, write = _waits(server, _registration(sample, WRITTEN_TABLES))
        yield Figure(f"{WRITTEN_TABLES:,} tables, written through the server{who}", took, "s")
        yield Figure("  a read's longest wait", 100 * read / took, "%", at_most=15 if is_today else None)
        yield Figure(
            "  another's small write's longest wait", 100 * write / took, "%", at_most=35 if is_today else None
        )

        limit = 1000 if is_today else None
        with _serving(command, postgres, folder) as server:
            body = _registration(sample, LARGE_TABLES)
            server.post("/registrations", body).raise_for_status()
            yield Figure(f"the server's peak memory, {LARGE_TABLES:,} tables{who}", server.megabytes(), "MB", limit)
            if is_today:
                took = seconds(partial(_check, server, body))
                yield Figure("  a check of them, with ten changes", took, "s")
                changed = [body.replace(b"One row", b"Row %d" % number) for number in range(2)]
                with ThreadPoolExecutor(3) as senders:
                    for response in senders.map(server.post, ["/registrations"] * 3, [body, *changed]):
                        response.raise_for_status()
                server.http.get("/export").raise_for_status()
                yield Figure("  after that, three more at once, and an export", server.megabytes(), "MB", limit)
                yield Figure("  what it keeps afterwards", server.megabytes("VmRSS"), "MB")
    for name, (path, make, most) in KINDS.items():
        with _serving(headwater(), postgres, folder) as server:
            count = _largest_accepted(server, path, make, most)
            yield Figure(f"peak memory, {count:,} {name}", server.megabytes() * 1e6 / 2**20, "MiB", MEMORY_MIB)


def _waits(server: Server, body: bytes) -> tuple[float, float, float]:
    """The seconds that a large write takes, and the longest that a read and a small write take meanwhile."""
    versions = itertools.count()

    def write() -> None:
        declaration = {"assets": [{"uri": _SMALL_ASSET, "description": f"Version {next(versions)}"}]}
        small = {"workspace": "small", "type": "test", "name": "small", "declaration": declaration}
        server.http.post("/registrations", json=small).raise_for_status()

    def read() -> None:
        server.http.get("/asset", params={"uri": _SMALL_ASSET}).raise_for_status()

    def longest(probe: Callable[[], None], until: Future[float]) -> float:
        taken = [seconds(probe)]
        while not until.done():
            time.sleep(_PROBE_SECONDS)
            taken.append(seconds(probe))
        return max(taken)

    write()
    read()
    with ThreadPoolExecutor(3) as threads:
        large = threads.submit(seconds, lambda: server.post("/registrations", body).raise_for_status())
        reads, writes = (threads.submit(longest, probe, large) for probe in (read, write))
        return large.result(), reads.result(), writes.result()


def _check(server: Server, registration: bytes) -> None:
    """Of what was registered, with another name for ten columns."""
    renamed = registration.replace(b'{"name":"status"', b'{"name":"state"', 10)
    request = {
        "replaces": "Registration/large/postgres/shop",
        "selection": {"production": "postgres://db.acme.io/shop"},
    }
    body = json.dumps(request | {"declaration": json.loads(renamed)["declaration"]}, separators=(",", ":"))
    report = server.post("/checks", body.encode()).raise_for_status().json()
    assert sum(change["kind"] == "column-dropped" for change in report["changes"]) == 10, report["summary"]


def _largest_accepted(server: Server, path: str, make: Callable[[int], bytes], count: int) -> int:
    """Sends ever smaller bodies, until one is not too large."""
    while (response := server.post(path, make(count))).status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        count = int(count * _STEP)
    if response.is_server_error:
        response.raise_for_status()
    return count


def _scanned_schema(command: Path, postgres: Postgres) -> dict[str, Any]:
    """What this command's scan finds in one schema of the warehouse."""
    database, catalog = postgres.create_database(), postgres.url(postgres.create_database())
    postgres.client("psql", database, stdin=next(warehouse.scripts(warehouse.TABLES_PER_SCHEMA)))
    run_command(
        *(command, "register", "postgres", "--host=db.acme.io", "--db=shop", f"--catalog={catalog}"),
        *("--proxy-host=127.0.0.1", f"--proxy-port={postgres.port}", f"--proxy-db={database}"),
    )
    with ApiClient(catalog) as client:
        return client.stored_declaration(next(client.assets()).declarers[0].name).compact_dict()


def _registration(sample: dict[str, Any], tables: int) -> bytes:
    """As many copies of the schema as make that many tables."""
    declaration = dict(sample)
    for part in ("assets", "edges"):
        text = json.dumps(sample[part])
        schemas = range(tables // warehouse.TABLES_PER_SCHEMA)
        declaration[part] = [one for number in schemas for one in json.loads(text.replace("team_0", f"team_{number}"))]
    registration = {"workspace": "large", "type": "postgres", "name": "shop", "declaration": declaration}
    return json.dumps(registration, separators=(",", ":")).encode()


@contextlib.contextmanager
def _serving(command: Path, postgres: Postgres, folder: Path) -> Iterator[Server]:
    catalog, address = postgres.url(postgres.create_database()), f"127.0.0.1:{free_port()}"
    token = run_command(command, "token", "create", "--write=large", "--write=small", f"--catalog={catalog}").strip()
    processes = Processes(folder)
    environment = os.environ | {"HEADWATER_MEMORY": str(MEMORY_MIB)}
    processes.start("server", command, "serve", f"--listen={address}", f"--catalog={catalog}", env=environment)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        wait_for("the server", lambda: answers(f"http://{address}/healthz"))
        with httpx.Client(
            base_url=f"http://{address}{api.PREFIX}", headers=headers, timeout=900, trust_env=False
        ) as http:
            process = processes.find("server")
            assert process
            yield Server(http, process.pid)
    finally:
        processes.stop_all()
