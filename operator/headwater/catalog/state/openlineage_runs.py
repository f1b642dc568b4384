"""The latest runs of each OpenLineage job, from which its declaration is derived."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, null, select, update

from headwater.catalog.db.sql import Lookup, store_rows
from headwater.catalog.db.tables import aliases, declarers, job_runs
from headwater.model.declarer import OPENLINEAGE
from headwater.model.job_runs import JobRun

RunsByDeclarer = Mapping[str, Mapping[str, JobRun]]

_FACTS_IF_NEEDED = case((job_runs.c.superseded, null()), else_=job_runs.c.facts)
_RUNS = Lookup(
    select(
        job_runs.c.declarer, *(_FACTS_IF_NEEDED if name == "facts" else job_runs.c[name] for name in JobRun._fields)
    ),
    job_runs.c.declarer,
)
_WHOLE_RUNS = Lookup(select(job_runs.c.declarer, *(job_runs.c[name] for name in JobRun._fields)), job_runs.c.declarer)
_ALIAS_NAMES = Lookup(select(aliases.c.name), aliases.c.name)


def load_runs(
    connection: Connection, declarer_keys: Collection[str], *, whole: bool = False
) -> dict[str, dict[str, JobRun]]:
    """Facts are most of a run's size, so those of superseded runs are left out unless `whole`."""
    runs: dict[str, dict[str, JobRun]] = {key: {} for key in declarer_keys}
    for declarer, *fields in (_WHOLE_RUNS if whole else _RUNS).rows(connection, declarer_keys):
        run = JobRun(*fields)
        runs[declarer][run.id] = run
    return runs


def store_runs(connection: Connection, before: RunsByDeclarer, after: RunsByDeclarer) -> None:
    store_rows(connection, job_runs, _rows(before, unless_in=after), _rows(after, unless_in=before))


def forget_runs(connection: Connection, declarer_keys: Collection[str]) -> None:
    if gone := [{"gone": key} for key in declarer_keys if key.startswith(f"{OPENLINEAGE}/")]:
        connection.execute(delete(job_runs).where(job_runs.c.declarer == bindparam("gone")), gone)


def confirm(connection: Connection, declarer_keys: Collection[str]) -> None:
    """Set the time of confirmation, which is all that repeating these declarations would change."""
    if declarer_keys:
        statement = update(declarers).where(declarers.c.key == bindparam("row_key"))
        now = datetime.now(UTC)
        connection.execute(statement, [{"row_key": key, "confirmed_at": now} for key in declarer_keys])


def known_aliases(connection: Connection, names: Collection[str]) -> set[str]:
    return {row.name for row in _ALIAS_NAMES.rows(connection, names)}


def _rows(runs: RunsByDeclarer, unless_in: RunsByDeclarer) -> dict[str, dict[str, Any]]:
    return {
        _key(declarer, run): run._asdict() | {"key": _key(declarer, run), "declarer": declarer}
        for declarer, by_id in runs.items()
        for run in by_id.values()
        if run != unless_in[declarer].get(run.id)
    }


def _key(declarer: str, run: JobRun) -> str:
    return f"{declarer} {run.id}"
