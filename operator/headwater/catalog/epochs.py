"""The fence that keeps a former leader from writing. A Lease alone cannot: a frozen process outlives its Lease."""

from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Connection

from headwater.catalog.sql import load_rows, store_rows
from headwater.catalog.tables import epochs
from headwater.model.errors import LeadershipLostError


class Fence:
    def __init__(self, scope: str, holder: str, holds_lease: Callable[[], bool]) -> None:
        self._scope = scope
        self._holder = holder
        self._holds_lease = holds_lease
        self._epoch: int | None = None

    def check(self, connection: Connection) -> None:
        """Call it first in every write. A new leader's first call raises the epoch."""
        rows = load_rows(connection, epochs, [self._scope])
        stored = rows.get(self._scope, {"epoch": 0})
        if self._epoch is not None and stored["epoch"] >= self._epoch:
            if stored["holder"] == self._holder:
                return
            raise LeadershipLostError(
                f"A write of epoch {self._epoch} was refused: {stored['holder']} leads in epoch {stored['epoch']}."
            )
        # This is a first write, or the catalog was restored. The write lock is held, so no successor can get between
        # this look at the Lease and the commit.
        if not self._holds_lease():
            raise LeadershipLostError("A write was refused: the Lease has run out.")
        self._epoch = self._epoch or stored["epoch"] + 1
        row = {"scope": self._scope, "epoch": self._epoch, "holder": self._holder, "raised_at": datetime.now(UTC)}
        store_rows(connection, epochs, rows, {self._scope: row})
