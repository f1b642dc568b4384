"""How cost grows with the input, on PostgreSQL: each figure is the time at ten times a size, over that at the size."""

import contextlib
import gc
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from dev.bench.figures import RUNS, Figure, seconds
from dev.bench.growth import cases
from dev.servers.postgres import Postgres
from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from headwater.extractors.openlineage.events import Event

READERS, RUNS_UNDER_NEW_NAMES, ANNOTATORS, SIZE = 1000, 500, 200, 1000

# Work that grows just as its input does comes out at 10, and constant work at 1. The clock adds noise.
_CONSTANT, _LINEAR = 2, 11

_NewUrl = Callable[[], str]


def run(folder: Path) -> Iterator[Figure]:
    postgres = Postgres(folder / "postgres")
    try:
        postgres.start()
        yield from figures(lambda: postgres.url(postgres.create_database()))
    finally:
        postgres.stop()


def figures(new_url: _NewUrl) -> Iterator[Figure]:
    name = f"{READERS:,} jobs read one table, against a tenth of them"
    yield Figure(name, _events(new_url, READERS, writes=False), "times", at_most=_LINEAR)
    name = f"{RUNS_UNDER_NEW_NAMES:,} runs, each under a new job name, against a tenth"
    yield Figure(name, _events(new_url, RUNS_UNDER_NEW_NAMES, writes=True), "times", at_most=_LINEAR)
    for group, limit in ((cases.CONSTANT, _CONSTANT), (cases.LINEAR, _LINEAR)):
        for case in group:
            size = ANNOTATORS if "annotators" in case.__name__ else SIZE
            small, large = (_seconds(new_url, case, one) for one in (size // 10, size))
            name = f"{case.__name__.replace('_', ' ').capitalize()}: {size:,} against {size // 10:,}"
            target = 10 if case is cases.an_edit_among_annotators else limit
            yield Figure(name, large / small, "times", at_most=target)


def _seconds(new_url: _NewUrl, case: cases.Case, size: int) -> float:
    times = []
    for _ in range(RUNS):
        with contextlib.closing(Database(new_url())) as database:
            database.open()
            work = case(database, size)
            with database.writing() as connection:
                connection.exec_driver_sql("ANALYZE")  # As autovacuum soon would.
            gc.collect()  # A full collection takes longer than most of this work.
            times.append(seconds(work))
    return statistics.median(times)


def _events(new_url: _NewUrl, count: int, *, writes: bool) -> float:
    """One event to a request."""

    def time_of(jobs: int) -> float:
        with ApiClient(new_url()) as client:
            client.send_events([_event("warm-up", "other", writes=writes)], "etl")
            events = [_event(f"job_{number}", "orders", writes=writes) for number in range(jobs)]
            took = seconds(lambda: [client.send_events([event], "etl") for event in events])
            if (found := len(client.show("postgres://db/shop.public.orders").declarers)) != jobs:
                raise RuntimeError(f"{jobs} jobs read the table, and it has {found} declarers")
            return took

    return statistics.median(time_of(count) / time_of(count // 10) for _ in range(RUNS))


def _event(job: str, table: str, *, writes: bool) -> Event:
    columns = [f"column_{number}" for number in range(20)]
    read = {"namespace": "postgres://db", "name": f"shop.public.{table}"}
    schema = {"schema": {"fields": [{"name": column, "type": "text"} for column in columns]}}
    lineage = {"columnLineage": {"fields": {column: {"inputFields": [read | {"field": column}]} for column in columns}}}
    written = {"namespace": "postgres://db", "name": f"shop.marts.{table}", "facets": {**schema, **lineage}}
    fields = {"eventType": "COMPLETE", "eventTime": "2025-01-01T00:00:00Z", "run": {"runId": job}}
    datasets = {"inputs": [{**read, "facets": schema}], "outputs": [written] if writes else []}
    return Event.model_validate({**fields, **datasets, "job": {"namespace": "etl", "name": job}})
