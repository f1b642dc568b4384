"""Retention: removes the history that is older than a setting allows, in small batches beside other writers."""

import asyncio
import functools
import logging
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Table, delete, func, insert, select

from headwater.catalog.db.engine import Database
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.tables import commits, history, history_start, manifest_drift
from headwater.catalog.drift.past import evidence_ids
from headwater.catalog.drift.stored import drift_about
from headwater.model.base import counted
from headwater.model.errors import HeadwaterError

log = logging.getLogger(__name__)

_BATCH_ROWS = 500
_PAUSE_SECONDS = 0.1
"""Between batches. On SQLite, that is when others can write."""
_INTERVAL_SECONDS = 3600
_RETRY_SECONDS = 60


async def prune_periodically(database: Database, retention: timedelta) -> None:
    while True:
        cutoff, removed = datetime.now(UTC) - retention, 0
        batches = prune(database, cutoff)
        try:
            while (count := await asyncio.to_thread(next, batches, None)) is not None:
                removed += count
                await asyncio.sleep(_PAUSE_SECONDS)
        except Exception as error:  # Nothing here is worth the process.
            log.warning("Cannot remove old history: %s", error, exc_info=not isinstance(error, HeadwaterError))
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        if removed:
            log.info("Removed %s from before %s from the history", counted(removed, "change"), f"{cutoff:%F %R} UTC")
        await asyncio.sleep(_INTERVAL_SECONDS)


def prune(database: Database, cutoff: datetime) -> Iterator[int]:
    """Remove what happened before `cutoff`. Each step is one transaction, and yields how many changes it removed."""
    with database.reading() as connection:
        drifting = select(manifest_drift.c.subject).distinct().where(manifest_drift.c.document.is_not(None))
        # Drift is found again at each resync, and would clear without the change that shows it.
        kept = evidence_ids(connection, drift_about(connection, connection.scalars(drifting).all()))
        newest_commit = connection.scalar(select(func.max(commits.c.id)))

    for ids in _old_changes(database, cutoff, kept):
        yield database.write(functools.partial(_remove_changes, ids=ids, cutoff=cutoff))

    # The newest stays, since every operator's position is there when nothing is written.
    oldest = select(commits).where(commits.c.id < (newest_commit or 0)).order_by(commits.c.id).limit(_BATCH_ROWS)
    while True:
        with database.reading() as connection:
            ids = [row.id for row in connection.execute(oldest) if row.at < cutoff]
        if not ids:
            return
        database.write(functools.partial(_delete, table=commits, ids=ids))
        yield 0


def _old_changes(database: Database, cutoff: datetime, kept: Collection[int]) -> Iterator[list[int]]:
    """Batches of ids, the oldest first. Each must be deleted before the next is asked for."""
    oldest = select(history.c.id, history.c.at).where(history.c.at < cutoff).order_by(history.c.at)
    query = oldest = oldest.limit(_BATCH_ROWS + len(kept))
    while True:
        with database.reading() as connection:
            rows = [row for row in connection.execute(query) if row.id not in kept][:_BATCH_ROWS]
        if not rows:
            return
        yield [row.id for row in rows]
        query = oldest.where(history.c.at >= rows[-1].at)


def _remove_changes(connection: Connection, ids: Collection[int], cutoff: datetime) -> int:
    count = _delete(connection, history, ids)
    start = connection.scalar(select(history_start.c.at))
    if start is None or start < cutoff:
        connection.execute(delete(history_start))
        connection.execute(insert(history_start), {"at": cutoff})
    return count


def _delete(connection: Connection, table: Table, ids: Collection[int]) -> int:
    lock(connection, Level.DECLARER, ["retention"])  # Several processes may have the setting.
    return connection.execute(delete(table).where(table.c.id.in_(ids))).rowcount
