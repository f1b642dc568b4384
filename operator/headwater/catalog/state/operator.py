"""What each operator keeps in the catalog: its leader's epoch, and its objects that are not Ready."""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import starmap

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import load_rows, store_row, store_rows
from headwater.catalog.db.tables import epochs, troubles
from headwater.catalog.state.sweeps import silent_clusters
from headwater.model.base import Record
from headwater.model.errors import LeadershipLostError


class Fence:
    """Keeps a former leader from writing. A Lease alone cannot, since a frozen process outlives its Lease."""

    def __init__(self, scope: str, holder: str, holds_lease: Callable[[], bool]) -> None:
        self._scope = scope
        self._holder = holder
        self._holds_lease = holds_lease
        self._epoch: int | None = None

    def check(self, connection: Connection) -> None:
        """Call it first in every write. A new leader's first call raises the epoch."""
        lock(connection, Level.EPOCH, (), shared=[self._scope])
        rows = load_rows(connection, epochs, [self._scope])
        stored = rows.get(self._scope, {"epoch": 0})
        if self._epoch is not None and stored["epoch"] >= self._epoch:
            if stored["holder"] == self._holder:
                return
            raise LeadershipLostError(
                f"A write of epoch {self._epoch} was refused: {stored['holder']} leads in epoch {stored['epoch']}."
            )
        # This is a first write, or the catalog was restored. The lock waits for a former leader's last writes, and
        # lets no successor get between this look at the Lease and the commit.
        lock(connection, Level.EPOCH, [self._scope])
        if not self._holds_lease():
            raise LeadershipLostError("A write was refused: the Lease has run out.")
        self._epoch = self._epoch or stored["epoch"] + 1
        row = {"scope": self._scope, "epoch": self._epoch, "holder": self._holder, "raised_at": datetime.now(UTC)}
        store_rows(connection, epochs, rows, {self._scope: row})


MAX_NOT_READY = 1000
"""For each operator."""


# An object that is not Ready. The operator lists these here, since the server cannot look into a cluster.
class Trouble(Record):
    cluster: str
    kind: str
    namespace: str
    name: str
    workspace: str
    reason: str
    message: str
    since: str


_OBJECT_LIST = TypeAdapter(list[Trouble])


def not_ready_objects(connection: Connection, scope: str | None = None) -> list[Trouble]:
    """The objects that are not Ready: one operator's, or every operator's if there is no scope."""
    query = select(troubles.c.document).order_by(troubles.c.scope)
    documents = connection.scalars(query.where(troubles.c.scope == scope) if scope else query)
    reported = [trouble for document in documents for trouble in _OBJECT_LIST.validate_json(document)]
    return reported if scope else [*starmap(_silent_cluster, silent_clusters(connection).items()), *reported]


def _silent_cluster(name: str, since: datetime) -> Trouble:
    """No operator is left to report this."""
    return Trouble(
        cluster=name,
        kind="Cluster",
        namespace="",
        name=name,
        workspace="",
        reason="NotWatched",
        message="Its operator no longer runs, so what it declared may be stale. "
        f"If it is gone for good, run `headwater retract --cluster {name}`.",
        since=f"{since:%Y-%m-%dT%H:%M:%SZ}",
    )


def store_not_ready(connection: Connection, scope: str, cluster: str, objects: list[Trouble]) -> None:
    row = {"scope": scope, "cluster": cluster, "document": _OBJECT_LIST.dump_json(objects).decode()}
    store_row(connection, troubles, scope, row if objects else None)


def forget_not_ready(connection: Connection, cluster: str) -> None:
    connection.execute(delete(troubles).where(troubles.c.cluster == cluster))
