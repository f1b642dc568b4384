"""Short ways to age and prune a catalog's history, and to merge without leaving jobs out."""

import contextlib
from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from headwater.catalog import retention
from headwater.catalog.db.tables import commits, history


def age(catalog, days):
    """As if all that has happened so far had happened that much earlier."""
    with catalog.database.writing() as connection:
        for table in (history, commits):
            for at in connection.scalars(select(table.c.at).distinct()).all():
                connection.execute(update(table).where(table.c.at == at).values(at=at - timedelta(days=days)))


def pruning(catalog, days):
    """One batch is removed for each item that is taken."""
    return retention.prune(catalog.database, datetime.now(UTC) - timedelta(days=days))


def prune(catalog, days):
    return sum(pruning(catalog, days))


def limit_batches(monkeypatch, rows):
    monkeypatch.setattr(retention, "_BATCH_ROWS", rows)


def list_only(monkeypatch, jobs):
    for module in ("alike_jobs", "write.listing"):
        monkeypatch.setattr(f"headwater.catalog.{module}.LISTED", jobs)


@contextlib.contextmanager
def listing_every_job(monkeypatch):
    """Every statement then takes part in every merge, as in the first releases."""
    with monkeypatch.context() as patch:
        list_only(patch, 10**6)
        yield
