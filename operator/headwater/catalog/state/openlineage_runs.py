"""The runs that are remembered for each OpenLineage declarer."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, func, null, select, update

from headwater.catalog.db.sql import rows_with, store_rows
from headwater.catalog.db.tables import aliases, declarers, job_runs
from headwater.model.scans import OPENLINEAGE, JobRun

RunsByDeclarer = Mapping[str, Mapping[str, JobRun]]


_is_superseded = job_runs.c.completed_at < func.max(job_runs.c.completed_at).over(partition_by=job_runs.c.declarer)
_RUNS = select(
    job_runs.c.declarer,
    *(job_runs.c[field] for field in JobRun._fields if field != "facts"),
    case((_is_superseded, null()), else_=job_runs.c.facts),
)


def load_runs(connection: Connection, events: Mapping[str, Collection[JobRun]]) -> RunsByDeclarer:
    """Facts are most of a run. They are left out where another completed later, unless one of the events is its own."""
    found: dict[str, dict[str, JobRun]] = {key: {} for key in events}
    for declarer, *fields in rows_with(connection, _RUNS, job_runs.c.declarer, events):
        run = JobRun(*fields)
        found[declarer][run.id] = run
    late = {
        _key(declarer, held)
        for declarer, own in events.items()
        for event in own
        if (held := found[declarer].get(event.id)) and held.facts is None
    }
    for row in rows_with(connection, select(job_runs), job_runs.c.key, late):
        found[row.declarer][row.id] = found[row.declarer][row.id]._replace(facts=row.facts)
    return found


def store_runs(connection: Connection, before: RunsByDeclarer, after: RunsByDeclarer) -> None:
    store_rows(connection, job_runs, _rows(before, unless_in=after), _rows(after, unless_in=before))


def forget_runs(connection: Connection, declarer_keys: Collection[str]) -> None:
    if gone := [{"gone": key} for key in declarer_keys if key.startswith(f"{OPENLINEAGE}/")]:
        connection.execute(delete(job_runs).where(job_runs.c.declarer == bindparam("gone")), gone)


def input_hashes(connection: Connection, declarer_keys: Collection[str]) -> dict[str, str | None]:
    query = select(declarers.c.key, declarers.c.input_hash)
    return {row.key: row.input_hash for row in rows_with(connection, query, declarers.c.key, declarer_keys)}


def confirm(connection: Connection, declarer_keys: Collection[str]) -> None:
    """All that repeating these declarations would change."""
    if declarer_keys:
        statement = update(declarers).where(declarers.c.key == bindparam("row_key"))
        now = datetime.now(UTC)
        connection.execute(statement, [{"row_key": key, "confirmed_at": now} for key in declarer_keys])


def known_aliases(connection: Connection, names: Collection[str]) -> set[str]:
    return {row.name for row in rows_with(connection, select(aliases.c.name), aliases.c.name, names)}


def _rows(runs: RunsByDeclarer, unless_in: RunsByDeclarer) -> dict[str, dict[str, Any]]:
    return {
        _key(declarer, run): run._asdict() | {"key": _key(declarer, run), "declarer": declarer}
        for declarer, held in runs.items()
        for run in held.values()
        if run != unless_in[declarer].get(run.id)
    }


def _key(declarer: str, run: JobRun) -> str:
    return f"{declarer} {run.id}"
