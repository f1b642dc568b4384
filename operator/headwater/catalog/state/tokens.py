"""Bearer tokens. Only their hashes are stored; they are random enough to need no salt."""

import json
import secrets
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, insert, select

from headwater.catalog.db.sql import AnyRow
from headwater.catalog.db.tables import tokens
from headwater.model.base import digest
from headwater.model.errors import InvalidInputError, NotFoundError
from headwater.model.responses.assets import TokenInfo

# Built once, since every request asks it.
_BY_HASH = select(tokens).where(tokens.c.hash == bindparam("hash"))


def create_token(
    connection: Connection, *, name: str | None, write: Collection[str], expires_at: datetime | None = None
) -> tuple[str, TokenInfo]:
    if has_expired(expires_at):
        raise InvalidInputError("The token would have expired already; give a time in the future.")
    secret = f"hw_{secrets.token_urlsafe(32)}"
    info = TokenInfo(
        id=secrets.token_hex(6),
        name=name,
        write=sorted(set(write)),
        created_at=datetime.now(UTC),
        expires_at=expires_at and in_utc(expires_at),
    )
    connection.execute(insert(tokens), dict(info) | {"hash": digest([secret]), "write": json.dumps(info.write)})
    return secret, info


def find_token(connection: Connection, secret: str) -> TokenInfo | None:
    """It may have expired."""
    row = connection.execute(_BY_HASH, {"hash": digest([secret])}).first()
    return _info(row) if row else None


def get_token(connection: Connection, token_id: str) -> TokenInfo | None:
    row = connection.execute(select(tokens).where(tokens.c.id == token_id)).first()
    return _info(row) if row else None


def list_tokens(connection: Connection) -> list[TokenInfo]:
    return [_info(row) for row in connection.execute(select(tokens).order_by(tokens.c.created_at))]


def revoke_token(connection: Connection, token_id: str) -> None:
    if not connection.execute(delete(tokens).where(tokens.c.id == token_id)).rowcount:
        raise NotFoundError("No token has that id; `headwater token list` shows them.")


def has_expired(expires_at: datetime | None) -> bool:
    return expires_at is not None and in_utc(expires_at) <= datetime.now(UTC)


def in_utc(time: datetime) -> datetime:
    """A time with no zone is in UTC already."""
    try:
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise InvalidInputError("The time lies outside the years 1 to 9999.") from None


def _info(row: AnyRow) -> TokenInfo:
    write = json.loads(row.write)
    return TokenInfo(id=row.id, name=row.name, write=write, created_at=row.created_at, expires_at=row.expires_at)
