"""`register postgres` on a large database, beside the last release and DataHub, and on one ten times as large."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from dev import shell
from dev.bench import datahub, release, warehouse
from dev.bench.figures import RUNS, Figure
from dev.bench.whole_process import Measured, headwater, measure
from dev.processes import Processes
from dev.servers.postgres import Postgres
from dev.shell import free_port, wait_for

TABLES = 2_000
GROWTH = 10
MAX_MEGABYTES = 1000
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
    runs: dict[str, list[Measured]] = defaultdict(list)
    for _ in range(RUNS):
        for who, command in (("release", release.headwater()), ("ours", headwater())):
            catalog = server.create_database()
            runs[who].append(_register(command, server, database, server.url(catalog)))
            _verify(who, TABLES, *_found_in(server, catalog))
            runs[f"{who} again"].append(again := _register(command, server, database, server.url(catalog)))
            if again.output != "No changes.\n":
                raise RuntimeError(f"A repeat by {who} printed: {again.output[:200]}")
        runs["DataHub"].append(datahub.ingest(server.port, database, folder / "datahub.json"))
        _verify("DataHub", TABLES, *datahub.found_in(folder / "datahub.json"))
    found = {who: _median(measured) for who, measured in runs.items()}
    ours, before, theirs = found["ours"], found["release"], found["DataHub"]

    yield from _beside(f"register postgres, {_size(TABLES)}, stored", ours, before)
    yield Figure(f"  CPU, against {release.COMMIT}", ours.cpu_seconds / before.cpu_seconds, "times", at_most=0.5)
    saving = before.peak_megabytes / ours.peak_megabytes
    yield Figure(f"  less memory than {release.COMMIT}", saving, "times", at_least=1.7)
    yield Figure("  DataHub's postgres source, to a file", theirs.seconds, "s")
    yield Figure("  its peak memory", theirs.peak_megabytes, "MB")
    yield Figure("  faster than DataHub", theirs.seconds / ours.seconds, "times", at_least=12)

    yield from _beside("the same again, unchanged", found["ours again"], found["release again"])
    share = found["ours again"].cpu_seconds / found["release again"].cpu_seconds
    yield Figure(f"  CPU, against {release.COMMIT}", share, "times", at_most=1 / 3)

    yield from _one_column_changed(server, database, catalog)
    yield from _ten_times_as_large(server, folder, ours)


def _beside(work: str, ours: Measured, before: Measured) -> Iterator[Figure]:
    yield Figure(work, ours.seconds, "s")
    yield Figure("  CPU", ours.cpu_seconds, "s")
    yield Figure("  peak memory", ours.peak_megabytes, "MB")
    yield Figure(f"  commit {release.COMMIT}", before.seconds, "s")
    yield Figure("  its CPU", before.cpu_seconds, "s")
    yield Figure("  its peak memory", before.peak_megabytes, "MB")


def _ten_times_as_large(server: Postgres, folder: Path, small: Measured) -> Iterator[Figure]:
    """Each once, since they are slow."""
    tables = TABLES * GROWTH
    database, catalog = _warehouse(server, tables), server.create_database()
    before = _register(release.headwater(), server, database, server.url(server.create_database()))
    ours = _register(headwater(), server, database, server.url(catalog))
    _verify("ours", tables, *_found_in(server, catalog))
    yield from _beside(f"register postgres, {_size(tables)}, stored", ours, before)
    yield Figure(f"  time, against {TABLES:,} tables", ours.seconds / small.seconds, "times", at_most=GROWTH)
    yield Figure("  the command's memory, with a database", ours.peak_megabytes, "MB", at_most=MAX_MEGABYTES)

    catalog, processes, address = server.create_database(), Processes(folder), f"127.0.0.1:{free_port()}"
    token = shell.run(headwater(), "token", "create", "--write=default", f"--catalog={server.url(catalog)}").strip()
    try:
        processes.start("server", headwater(), "serve", f"--listen={address}", f"--catalog={server.url(catalog)}")
        wait_for("the server", lambda: shell.answers(f"http://{address}/healthz"))
        sent = _register(headwater(), server, database, f"http://{address}", token)
    finally:
        processes.stop_all()
    _verify("ours, through a server,", tables, *_found_in(server, catalog))
    yield Figure("  the command's memory, with a server", sent.peak_megabytes, "MB", at_most=MAX_MEGABYTES)


def _one_column_changed(server: Postgres, database: str, catalog: str) -> Iterator[Figure]:
    """A row's xmin changes whenever it is written, even with the same values."""

    def versions(table: str, key: str) -> set[str]:
        return set(_sql(server, catalog, f"SELECT {key}, xmin FROM {table}").splitlines())

    table = next(warehouse.relations(TABLES))
    _sql(server, database, f"ALTER TABLE {table.name} ALTER status SET DEFAULT 'draft'")
    assets, history = versions("assets", "key"), versions("history", "id")
    changed = _register(headwater(), server, database, server.url(catalog))
    yield Figure("the same again, with one column changed", changed.seconds, "s")
    yield Figure("  CPU", changed.cpu_seconds, "s")
    yield Figure("  assets rewritten", len(versions("assets", "key") - assets), at_least=1, at_most=1)
    yield Figure("  history entries", len(versions("history", "id") - history), at_least=1, at_most=1)


def _warehouse(server: Postgres, tables: int) -> str:
    database = server.create_database()
    with ThreadPoolExecutor(2) as sessions:
        list(sessions.map(lambda script: _sql(server, database, f"BEGIN; {script} COMMIT;"), warehouse.scripts(tables)))
    _sql(server, database, "ANALYZE")
    return database


def _register(command: Path, server: Postgres, database: str, catalog: str, token: str = "") -> Measured:
    return measure(
        *(command, "register", "postgres", "--host=db.acme.io", "--db=shop", f"--catalog={catalog}"),
        *("--proxy-host=127.0.0.1", f"--proxy-port={server.port}", f"--proxy-db={database}"),
        env=os.environ | {"HEADWATER_TOKEN": token},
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


def _median(runs: list[Measured]) -> Measured:
    return Measured(
        median(one.seconds for one in runs),
        median(one.cpu_seconds for one in runs),
        median(one.peak_megabytes for one in runs),
        output="",
    )


def _size(tables: int) -> str:
    return f"{tables:,} tables and {tables // warehouse.TABLES_PER_VIEW:,} views"
