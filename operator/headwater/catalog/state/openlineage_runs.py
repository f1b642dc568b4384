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
_CONFIRM = Lookup(
    update(declarers).values(confirmed_at=bindparam("now")).returning(declarers.c.key, declarers.c.input_hash),
    declarers.c.key,
)
_FORGET = Lookup(delete(job_runs), job_runs.c.declarer)
_ALIAS_NAMES = Lookup(select(aliases.c.name), aliases.c.name)


def load_runs(
    connection: Connection, declarer_keys: Collection[str], *, whole: bool = False
) -> dict[str, dict[str, JobRun]]:
    """Facts are most of a run's size, so those of superseded runs are left out unless `whole`."""
    runs: dict[str, dict[str, JobRun]] = {key: {} for key in declarer_keys}
    for row in (_WHOLE_RUNS if whole else _RUNS).rows(connection, declarer_keys):
        runs[row[0]][row[1]] = JobRun._make(row[1:])
    return runs


def store_runs(connection: Connection, before: RunsByDeclarer, after: RunsByDeclarer) -> None:
    old, new = _rows(before, unless_in=after), _rows(after, unless_in=before)
    # Apart from the others, so that their facts are not written again.
    same_facts = [key for key in new if key in old and new[key]["facts"] == old[key]["facts"]]
    store_rows(connection, job_runs, *({key: rows.pop(key) for key in same_facts} for rows in (old, new)))
    store_rows(connection, job_runs, old, new)


def forget_runs(connection: Connection, declarer_keys: Collection[str]) -> None:
    _FORGET.run(connection, [key for key in declarer_keys if key.startswith(f"{OPENLINEAGE}/")])


def confirm(connection: Connection, declarer_keys: Collection[str]) -> dict[str, str | None]:
    """Set the time of confirmation, which is all that repeating a declaration would change. Returns input hashes."""
    return {row[0]: row[1] for row in _CONFIRM.rows(connection, declarer_keys, now=datetime.now(UTC))}


def known_aliases(connection: Connection, names: Collection[str]) -> set[str]:
    return {row.name for row in _ALIAS_NAMES.rows(connection, names)}


def _rows(runs: RunsByDeclarer, unless_in: RunsByDeclarer) -> dict[str, dict[str, Any]]:
    return {
        _key(declarer, run): run._asdict() | {"key": _key(declarer, run), "declarer": declarer}
        for declarer, by_id in runs.items()
        for run in by_id.values()
        if run is not unless_in[declarer].get(run.id)
    }


def _key(declarer: str, run: JobRun) -> str:
    return f"{declarer} {run.id}"
