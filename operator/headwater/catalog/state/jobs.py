"""The Kubernetes Jobs that run migrations and scans, as the operator and the server share them.

The operator records the `Run` that it awaits for each declarer, and the server accepts a result from no other Job.
The server stores the last successful `Result`, and the operator puts it into the object's status.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, delete, select

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import starts_with, store_row
from headwater.catalog.db.tables import results, runs
from headwater.model.base import Record
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.scans import ShrinkGuard


class Run(Record):
    declarer: Declarer
    job: str
    input_hash: str
    git: GitLocation = GitLocation()
    registers: bool = True
    """False if its result is only to be checked."""
    looks_up: bool = False
    """Whether the Job may ask for the names of assets and their columns."""
    request: str | None = None
    """The token of the reconcile-now annotation that it was started under."""
    confirmed: int | None = None
    """How few assets a run may find, since somebody has accepted that."""
    held_since: int | None = None
    """Since when its object has held what it finds, in case the catalog has lost that."""


def expect_run(connection: Connection, run: Run) -> None:
    key = run.declarer.key
    lock(connection, Level.DECLARER, [key])
    store_row(connection, runs, key, {"declarer": key, "job": run.job, "document": run.compact_json()})


def forget_run(connection: Connection, declarer_key: str) -> None:
    lock(connection, Level.DECLARER, [declarer_key])
    connection.execute(delete(runs).where(runs.c.declarer == declarer_key))


def expected_run(connection: Connection, declarer_key: str) -> Run | None:
    document = connection.scalar(select(runs.c.document).where(runs.c.declarer == declarer_key))
    return Run.model_validate_json(document) if document else None


def finished_runs(connection: Connection, jobs: Collection[str]) -> list[Run]:
    """The runs of these Jobs that are still expected, though their result has arrived."""
    its_result = (results.c.declarer == runs.c.declarer) & (results.c.job == runs.c.job)
    documents = connection.scalars(select(runs.c.document).join(results, its_result).where(runs.c.job.in_(jobs)))
    return list(map(Run.model_validate_json, documents))


def find_run(connection: Connection, *, cluster: str, namespace: str, job: str) -> Run | None:
    found = map(Run.model_validate_json, connection.scalars(select(runs.c.document).where(runs.c.job == job)).all())
    return next((run for run in found if (run.declarer.cluster, run.declarer.namespace) == (cluster, namespace)), None)


class Result(Record):
    job: str
    input_hash: str
    at: datetime
    commit: str | None = None
    notes: list[str] = []
    unregistered: Declaration | None = None
    """The declaration of a run that was only to be checked."""
    request: str | None = None
    held_back: ShrinkGuard | None = None
    looked_up: dict[str, str] = {}
    """The digest of what the catalog had under each prefix that a scan's lineage was made from."""

    def confirmed_by(self, request: str | None) -> int | None:
        """Only a request to reconcile that came after a run was held back confirms that run."""
        return self.held_back.found if self.held_back and self.request != request else None


def store_result(connection: Connection, declarer_key: str, result: Result) -> None:
    row = {"declarer": declarer_key, "job": result.job, "document": result.compact_json()}
    store_row(connection, results, declarer_key, row)


def get_result(connection: Connection, declarer_key: str) -> Result | None:
    document = connection.scalar(select(results.c.document).where(results.c.declarer == declarer_key))
    return Result.model_validate_json(document) if document else None


def forget_result(connection: Connection, declarer_key: str) -> None:
    lock(connection, Level.DECLARER, [declarer_key])
    connection.execute(delete(results).where(results.c.declarer == declarer_key))


def keys_with_results(connection: Connection, cluster: str) -> list[str]:
    return list(connection.scalars(select(results.c.declarer).where(starts_with(results.c.declarer, f"{cluster}/"))))
