"""OpenLineage events, one to a request, into `headwater serve` on PostgreSQL."""

import asyncio
import contextlib
import json
import statistics
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dev.bench.events_check import check_catalog
from dev.bench.figures import RUNS, Figure, percentile
from dev.bench.pipelines import Run, Team
from dev.processes import Processes
from dev.servers.postgres import Postgres
from dev.shell import free_port, wait_for
from headwater import api
from headwater.client import ApiClient
from headwater.extractors.openlineage.current import MAX_RUNS

JOBS = 300
SENDERS = 16
CHANGED_SHARE = 0.05
TARGET = 200
WORKSPACE = "pipelines"


@dataclass(frozen=True)
class Server:
    catalog: str
    port: int
    token: str


@dataclass(frozen=True)
class Timing:
    seconds: float
    latencies: list[float]


def run(folder: Path) -> Iterator[Figure]:
    with _serving(folder) as server:
        known = Team("known", JOBS)
        _fill_history(server, known)
        first, repeated = [], []
        for number in range(RUNS):
            first.append(_run_every_job(server, Team(f"new{number}", JOBS), SENDERS))
            known.add_columns(CHANGED_SHARE)
            repeated.append(_run_every_job(server, known, SENDERS))
        known.add_columns(CHANGED_SHARE)
        alone = _run_every_job(server, known, senders=1)

    for jobs, timings in (("new jobs", first), ("known jobs", repeated)):
        name = f"OpenLineage events of {jobs}, {SENDERS} senders, none lost"
        rate = statistics.median(len(timing.latencies) / timing.seconds for timing in timings)
        yield Figure(name, rate, "/s", at_least=TARGET)
        yield from _latencies(timings)
    yield Figure("OpenLineage events of known jobs, 1 sender, none lost", len(alone.latencies) / alone.seconds, "/s")
    yield from _latencies([alone])


def _latencies(timings: Sequence[Timing]) -> Iterator[Figure]:
    for rank in (50, 99):
        seconds = statistics.median(percentile(timing.latencies, rank) for timing in timings)
        yield Figure(f"  until committed and answered, p{rank}", seconds * 1000, "ms")


@contextlib.contextmanager
def _serving(folder: Path) -> Iterator[Server]:
    with contextlib.ExitStack() as stack:
        postgres, processes, port = Postgres(folder / "postgres"), Processes(folder), free_port()
        stack.callback(postgres.stop)
        postgres.start()
        catalog = postgres.url(postgres.create_database())
        with ApiClient(catalog) as client:
            server = Server(catalog, port, client.create_token(api.TokenRequest(write=[WORKSPACE])).token)
        stack.callback(processes.stop_all)
        flags = (f"--listen=127.0.0.1:{port}", f"--catalog={catalog}")
        processes.start("server", sys.executable, "-m", "headwater", "serve", *flags)
        wait_for("the server", lambda: "Serving on" in processes.log("server").read_text())
        yield server


def _fill_history(server: Server, team: Team) -> None:
    """A job that has been running for a month has as many runs stored as it will ever have."""
    arrays = [[json.dumps([team.run(job).complete for _ in range(MAX_RUNS)]).encode()] for job in team.jobs]
    _post(server, arrays, senders=2)


def _run_every_job(server: Server, team: Team, senders: int) -> Timing:
    runs: list[Run] = [team.run(job) for job in team.jobs]
    timing = _post(
        server, [[json.dumps(event).encode() for event in (run.start, run.complete)] for run in runs], senders
    )
    check_catalog(server.catalog, WORKSPACE, team, runs)
    return timing


def _post(server: Server, series: Sequence[Sequence[bytes]], senders: int) -> Timing:
    """Each sender keeps its connection, takes the next series, and posts each body when the last is answered.

    They share the cores with the server, so they run in one thread and speak no more HTTP than it takes.
    """
    waiting, latencies = deque(series), []
    head = (
        f"POST {api.PREFIX}/lineage HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {server.token}\r\n"
        "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    ).encode()

    async def send() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with contextlib.closing(writer):
            while waiting:
                for body in waiting.popleft():
                    sent = time.perf_counter()
                    writer.write(head % len(body) + body)
                    headers = (await reader.readuntil(b"\r\n\r\n")).lower()
                    answer = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
                    latencies.append(time.perf_counter() - sent)
                    if not headers.startswith(b"http/1.1 200"):
                        raise RuntimeError(f"The server answered: {answer.decode()}")

    async def send_all() -> None:
        await asyncio.gather(*(send() for _ in range(senders)))

    start = time.perf_counter()
    asyncio.run(send_all())
    return Timing(time.perf_counter() - start, latencies)
