"""The made-up company in PostgreSQL, behind a `headwater serve` process."""

import contextlib
import functools
import gc
import multiprocessing
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from dev.bench.company.assets import Company
from dev.bench.company.questions import Question
from dev.bench.company.writes import writes_of
from dev.processes import Processes
from dev.servers.postgres import Postgres
from dev.shell import answers, free_port, progress, wait_for
from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.state.tokens import create_token
from headwater.catalog.write.replace import replace_declarations

_WRITERS = 2


def planned(size: int) -> Company:
    """The plan is ours, and must not slow down the collections of the code under test."""
    gc.disable()
    company = Company(size)
    gc.freeze()
    gc.enable()
    return company


def store(company: Company, postgres: Postgres, name: str) -> None:
    """By ordinary writes, from several processes."""
    url, context = postgres.url(name), multiprocessing.get_context("fork")  # So they share the plan.
    with contextlib.closing(Database(url)) as database:
        database.open()
    writers = [context.Process(target=_store_share, args=(company, url, number)) for number in range(_WRITERS)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    if any(writer.exitcode for writer in writers):
        raise RuntimeError("A writer failed.")
    postgres.client("vacuumdb", "--analyze", f"--jobs={_WRITERS}", name)  # As autovacuum would soon do.


def _store_share(company: Company, url: str, writer: int) -> None:
    gc.set_threshold(50_000, 10)  # As in a server.
    with contextlib.closing(Database(url)) as database:
        for number in range(writer, len(company.teams), _WRITERS):
            writes = list(writes_of(company, company.teams[number]))
            # From the core layer on, every team reads the same hubs, and so the writers take turns.
            core = [write.declarer.name for write in writes].index("core")
            for some in (writes[:core], writes[core:]):
                database.write(functools.partial(replace_declarations, writes=some))
            if number and number % 200 == 0:
                progress(f"{number} of {len(company.teams)} teams")


@contextlib.contextmanager
def served(url: str, folder: Path) -> Iterator[httpx.Client]:
    """A client that has a token and keeps its connection."""
    with contextlib.closing(Database(url)) as database, database.writing() as connection:
        token, _ = create_token(connection, name="bench", write=[])
    address, processes = f"127.0.0.1:{free_port()}", Processes(folder)
    processes.start("serve", sys.executable, "-m", "headwater", "serve", f"--listen={address}", f"--catalog={url}")
    headers = {"Authorization": f"Bearer {token}"}
    try:
        with httpx.Client(base_url=f"http://{address}", headers=headers, timeout=60, trust_env=False) as client:
            wait_for("the server", lambda: answers(f"http://{address}{api.PREFIX}/ready"))
            yield client
    finally:
        processes.stop("serve")


def milliseconds(client: httpx.Client, question: Question) -> float:
    """Until the last byte has arrived. The answer is checked after that."""
    is_page = question.path.startswith("/")
    start = time.perf_counter()
    response = client.get(question.path if is_page else f"{api.PREFIX}/{question.path}", params=question.parameters)
    took = time.perf_counter() - start
    response.raise_for_status()
    if not question.is_right(response.text if is_page else response.json()):
        raise AssertionError(f"A wrong answer to {response.url}")
    return took * 1000
