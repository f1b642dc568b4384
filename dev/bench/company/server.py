"""The made-up company in PostgreSQL, behind a `headwater serve` process."""

import contextlib
import gc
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
from dev.shell import answers, free_port, wait_for
from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.state.tokens import create_token
from headwater.catalog.write.replace import replace_declarations


def store(company: Company, postgres: Postgres, name: str) -> None:
    """A transaction for each team."""
    gc.freeze()  # The company's plan is ours, and must not slow down the collections of the code under test.
    with contextlib.closing(Database(postgres.url(name))) as database:
        database.open()
        for team in company.teams:
            with database.writing() as connection:
                replace_declarations(connection, list(writes_of(company, team)))
    postgres.client("psql", name, "--command=VACUUM ANALYZE")  # As autovacuum would soon do.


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
