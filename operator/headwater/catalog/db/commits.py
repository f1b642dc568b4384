"""The order of commits, which a reader follows to miss no change.

The ids in history are no such order: a long write takes its ids early, and commits after others that took later ones.
So all the changes of a transaction have one time, and its last act is to add that time to `commits`.
"""

from datetime import UTC, datetime

from sqlalchemy import Connection, insert

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.tables import commits

_OPTION = "headwater_changed_at"


def change_time(connection: Connection) -> datetime:
    """The time of this transaction's changes. Ask for it only to store one."""
    if _OPTION not in connection.get_execution_options():
        connection.execution_options(**{_OPTION: datetime.now(UTC)})
    at: datetime = connection.get_execution_options()[_OPTION]
    return at


def commit(connection: Connection) -> None:
    if at := connection.get_execution_options().get(_OPTION):
        lock(connection, Level.COMMIT)  # So that no id becomes visible before a lower one.
        connection.execute(insert(commits), {"at": at})
    connection.commit()
