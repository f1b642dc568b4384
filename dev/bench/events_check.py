"""Proves that no event was lost, by comparing the catalog with the jobs that sent them."""

import contextlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select

from dev.bench.pipelines import Job, Json, Run, Team
from headwater.catalog.db.engine import Database
from headwater.catalog.db.tables import job_runs
from headwater.client import ApiClient
from headwater.extractors.openlineage.draft import declarer_of


def check_catalog(catalog: str, workspace: str, team: Team, runs: Sequence[Run]) -> None:
    """`runs` has the latest of each job."""
    with ApiClient(catalog) as client:
        graph = client.export()
    tables = {table.uri: table for job in team.jobs for table in (*job.inputs, job.output)}
    columns = {uri: sorted(table.columns) for uri, table in tables.items()}
    columns |= {job.uri: [] for job in team.jobs}
    stored_columns = {
        asset.uri: sorted(column.name for column in asset.schema_.columns) if asset.schema_ else []
        for asset in graph.assets
        if asset.uri in columns and not asset.placeholder
    }
    _compare("asset", stored_columns, columns)

    stored_edges = {
        (edge.from_, edge.to): {(mapping.from_, mapping.to) for mapping in edge.columns}
        for edge in graph.edges
        if edge.to in columns
    }
    _compare("edge", stored_edges, {ends: mapped for job in team.jobs for ends, mapped in _edges(job).items()})

    # A run's first time comes from its START alone, and its last from its COMPLETE.
    times = {
        declarer_of(workspace, job.uri).key: (_microseconds(run.start), _microseconds(run.complete))
        for job, run in zip(team.jobs, runs, strict=True)
    }
    query = select(job_runs.c.declarer, job_runs.c.first_at, job_runs.c.completed_at).order_by(job_runs.c.last_at)
    with contextlib.closing(Database(catalog)) as database, database.reading() as connection:
        latest = {row.declarer: tuple(row[1:]) for row in connection.execute(query) if row.declarer in times}
    _compare("latest run of", latest, times)


def _edges(job: Job) -> dict[tuple[str, str], set[tuple[str, str]]]:
    edges: dict[tuple[str, str], set[tuple[str, str]]] = {(table.uri, job.uri): set() for table in job.inputs}
    edges[job.uri, job.output.uri] = set()
    for column, (table, source) in job.sources.items():
        edges.setdefault((table.uri, job.output.uri), set()).add((source, column))
    return edges


def _microseconds(event: Json) -> int:
    return int(datetime.fromisoformat(event["eventTime"]).timestamp()) * 1_000_000


def _compare(what: str, stored: Mapping[Any, object], expected: Mapping[Any, object]) -> None:
    for key in stored.keys() | expected.keys():
        if stored.get(key) != expected.get(key):
            raise RuntimeError(f"The {what} {key} is {stored.get(key)} in the catalog, and not {expected.get(key)}")
