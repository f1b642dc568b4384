"""`register postgres` on a large database, beside DataHub's postgres source, and on one ten times as large."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from dev.bench import datahub, warehouse
from dev.bench.figures import RUNS, Figure
from dev.bench.whole_process import Measured, headwater, measure
from dev.servers.postgres import Postgres

TABLES = 2_000
GROWTH = 10
_PRODUCTION = "postgres://db.acme.io:5432/shop."


def run(folder: Path) -> Iterator[Figure]:
    server = Postgres(folder / "postgres")
    server.start()
    try:
        _sql(server, "postgres", warehouse.ROLES)
        yield from _figures(server, folder)
    finally:
        server.stop()


def _figures(server: Postgres, folder: Path) -> Iterator[Figure]:
    database = _warehouse(server, TABLES)
    ours, theirs = [], []
    for _ in range(RUNS):
        catalog = server.create_database()
        ours.append(_register(server, database, catalog))
        _verify("Headwater", TABLES, *_found_in(server, catalog))
        theirs.append(datahub.ingest(server.port, database, folder / "datahub.json"))
        _verify("DataHub", TABLES, *datahub.found_in(folder / "datahub.json"))
    seconds, megabytes = _medians(ours)
    their_seconds, their_megabytes = _medians(theirs)
    yield Figure(f"register postgres, {_size(TABLES)}, stored", seconds, "s")
    yield Figure("  peak memory", megabytes, "MB")
    yield Figure("  DataHub's postgres source, to a file", their_seconds, "s")
    yield Figure("  its peak memory", their_megabytes, "MB")
    yield Figure("  faster than DataHub", their_seconds / seconds, "times", at_least=5)

    yield from _one_column_changed(server, database, catalog)

    catalog = server.create_database()
    large = _register(server, _warehouse(server, TABLES * GROWTH), catalog)  # Once: it takes most of a minute.
    _verify("Headwater", TABLES * GROWTH, *_found_in(server, catalog))
    yield Figure(f"register postgres, {_size(TABLES * GROWTH)}, stored", large.seconds, "s")
    yield Figure("  peak memory", large.peak_megabytes, "MB")
    yield Figure(f"  time, against {TABLES:,} tables", large.seconds / seconds, "times", at_most=GROWTH)
    yield Figure(f"  peak memory, against {TABLES:,} tables", large.peak_megabytes / megabytes, "times", at_most=GROWTH)


def _one_column_changed(server: Postgres, database: str, catalog: str) -> Iterator[Figure]:
    """A row's xmin changes whenever it is written, even with the same values."""

    def versions(table: str, key: str) -> set[str]:
        return set(_sql(server, catalog, f"SELECT {key}, xmin FROM {table}").splitlines())

    table = next(warehouse.relations(TABLES))
    _sql(server, database, f"ALTER TABLE {table.name} ALTER status SET DEFAULT 'draft'")
    assets, history = versions("assets", "key"), versions("history", "id")
    yield Figure("register again with one column changed", _register(server, database, catalog).seconds, "s")
    yield Figure("  assets rewritten", len(versions("assets", "key") - assets), at_least=1, at_most=1)
    yield Figure("  history entries", len(versions("history", "id") - history), at_least=1, at_most=1)


def _warehouse(server: Postgres, tables: int) -> str:
    database = server.create_database()
    with ThreadPoolExecutor(2) as sessions:
        list(sessions.map(lambda script: _sql(server, database, f"BEGIN; {script} COMMIT;"), warehouse.scripts(tables)))
    _sql(server, database, "ANALYZE")
    return database


def _register(server: Postgres, database: str, catalog: str) -> Measured:
    return measure(
        *(headwater(), "register", "postgres", "--host=db.acme.io", "--db=shop", f"--catalog={server.url(catalog)}"),
        *("--proxy-host=127.0.0.1", f"--proxy-port={server.port}", f"--proxy-db={database}"),
    )


def _found_in(server: Postgres, catalog: str) -> tuple[dict[str, list[str]], dict[str, set[str]]]:
    def documents(table: str) -> Iterator[Any]:
        return map(json.loads, _sql(server, catalog, f"SELECT document FROM {table}").splitlines())

    columns = {
        _name(asset["uri"]): [column["name"] for column in asset["schema"]["columns"]] for asset in documents("assets")
    }
    inputs = defaultdict(set)
    for edge in documents("edges"):
        for flow in edge.get("columns", ()):
            inputs[f"{_name(edge['to'])}.{flow['to']}"].add(f"{_name(edge['from'])}.{flow['from']}")
    return columns, inputs


def _verify(who: str, tables: int, columns: Mapping[str, list[str]], inputs: Mapping[str, set[str]]) -> None:
    for relation in warehouse.relations(tables):
        if columns.get(relation.name) != relation.columns:
            raise RuntimeError(f"{who} does not have the columns of {relation.name}")
        if relation.amount_from and f"{relation.amount_from}.amount" not in inputs.get(f"{relation.name}.amount", ()):
            raise RuntimeError(f"{who} does not have the lineage of {relation.name}.amount")


def _sql(server: Postgres, database: str, script: str) -> str:
    options = ("--set=ON_ERROR_STOP=1", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align")
    return server.client("psql", *options, database, stdin=script)


def _name(uri: str) -> str:
    return uri.removeprefix(_PRODUCTION)


def _medians(runs: list[Measured]) -> tuple[float, float]:
    return median(measured.seconds for measured in runs), median(measured.peak_megabytes for measured in runs)


def _size(tables: int) -> str:
    return f"{tables:,} tables and {tables // warehouse.TABLES_PER_VIEW:,} views"
