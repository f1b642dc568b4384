"""OpenLineage events, one to a request, into `headwater serve` on PostgreSQL, beside the last release."""

import asyncio
import contextlib
import json
import statistics
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dev import shell
from dev.bench import release, whole_process
from dev.bench.events_check import check_catalog
from dev.bench.figures import RUNS, Figure, percentile
from dev.bench.pipelines import Run, Team
from dev.processes import Processes
from dev.servers.postgres import Postgres
from dev.shell import free_port, wait_for
from headwater import api
from headwater.extractors.openlineage.current import MAX_RUNS

JOBS = 300
SENDERS = 16
CHANGED_SHARE = 0.05
TARGET = 3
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

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def run(folder: Path) -> Iterator[Figure]:
    with contextlib.ExitStack() as stack:
        postgres = Postgres(folder / "postgres")
        stack.callback(postgres.stop)
        postgres.start()
        commands = {"today": whole_process.headwater(), "release": release.headwater()}
        today, before = (stack.enter_context(_serving(folder / name, postgres, one)) for name, one in commands.items())
        known = Team("known", JOBS)
        _fill_history([today, before], known)
        first, repeated = [], []
        for number in range(RUNS):
            first.append(_run_every_job(today, before, Team(f"new{number}", JOBS), SENDERS))
            known.add_columns(CHANGED_SHARE)
            repeated.append(_run_every_job(today, before, known, SENDERS))
        known.add_columns(CHANGED_SHARE)
        alone = _run_every_job(today, before, known, senders=1)

    yield from _figures(f"new jobs, {SENDERS} senders", first, TARGET)
    yield from _figures(f"known jobs, {SENDERS} senders", repeated, TARGET)
    yield from _figures("known jobs, 1 sender", [alone], None)


def _figures(name: str, pairs: Sequence[tuple[Timing, Timing]], target: float | None) -> Iterator[Figure]:
    today, before = (statistics.median(timing.rate for timing in side) for side in zip(*pairs, strict=True))
    yield Figure(f"OpenLineage events of {name}, none lost", today, "/s")
    yield Figure(f"  commit {release.COMMIT}", before, "/s")
    yield Figure("  against that commit", today / before, "times", at_least=target)
    for rank in (50, 99):
        seconds = statistics.median(percentile(timing.latencies, rank) for timing, _ in pairs)
        yield Figure(f"  until committed and answered, p{rank}", seconds * 1000, "ms")


@contextlib.contextmanager
def _serving(folder: Path, postgres: Postgres, headwater: Path) -> Iterator[Server]:
    catalog, processes, port = postgres.url(postgres.create_database()), Processes(folder), free_port()
    token = shell.run(headwater, "token", "create", f"--write={WORKSPACE}", f"--catalog={catalog}").strip()
    try:
        processes.start("server", headwater, "serve", f"--listen=127.0.0.1:{port}", f"--catalog={catalog}")
        wait_for("the server", lambda: "Serving on" in processes.log("server").read_text())
        yield Server(catalog, port, token)
    finally:
        processes.stop_all()


def _fill_history(servers: Sequence[Server], team: Team) -> None:
    """A job that has been running for a month has as many runs stored as it will ever have."""
    arrays = [[json.dumps([team.run(job).complete for _ in range(MAX_RUNS)]).encode()] for job in team.jobs]
    for server in servers:
        _post(server, arrays, senders=2)


def _run_every_job(today: Server, before: Server, team: Team, senders: int) -> tuple[Timing, Timing]:
    """Both get the same events, one after the other."""
    runs: list[Run] = [team.run(job) for job in team.jobs]
    series = [[json.dumps(event).encode() for event in (run.start, run.complete)] for run in runs]
    timings = _post(today, series, senders), _post(before, series, senders)
    check_catalog(today.catalog, WORKSPACE, team, runs)
    return timings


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
