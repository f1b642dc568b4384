"""Browser sessions. Only a hash of each cookie is stored, so reading the database gives nobody a session."""

from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, insert, select

from headwater.catalog.db.tables import sessions

MAX_SESSIONS = 10_000
"""For each token, since even one that may only read can sign in without end. The oldest go first."""


def store_session(connection: Connection, session_hash: str, token: str, expires_at: datetime) -> None:
    own = select(sessions.c.hash).where(sessions.c.token == token).order_by(sessions.c.expires_at.desc())
    is_surplus = sessions.c.hash.in_(own.offset(MAX_SESSIONS - 1))
    connection.execute(delete(sessions).where(is_surplus | (sessions.c.expires_at <= datetime.now(UTC))))
    connection.execute(insert(sessions), {"hash": session_hash, "token": token, "expires_at": expires_at})


def token_of_session(connection: Connection, hashes: Collection[str]) -> str | None:
    """The token of the session that has one of these hashes, unless it has run out."""
    is_open = sessions.c.hash.in_(hashes) & (sessions.c.expires_at > datetime.now(UTC))
    token: str | None = connection.scalar(select(sessions.c.token).where(is_open))
    return token


def delete_session(connection: Connection, hashes: Collection[str]) -> None:
    connection.execute(delete(sessions).where(sessions.c.hash.in_(hashes)))
