"""Bearer tokens. Only their hashes are stored; they are random enough to need no salt."""

import json
import secrets
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, insert, select

from headwater.catalog.db.sql import AnyRow
from headwater.catalog.db.tables import tokens
from headwater.model.base import digest
from headwater.model.errors import NotFoundError
from headwater.model.responses.assets import TokenInfo

# Built once, since every request asks it.
_BY_HASH = select(tokens).where(tokens.c.hash == bindparam("hash"))


def create_token(connection: Connection, *, name: str | None, write: Collection[str]) -> tuple[str, TokenInfo]:
    secret = f"hw_{secrets.token_urlsafe(32)}"
    info = TokenInfo(id=secrets.token_hex(6), name=name, write=sorted(set(write)), created_at=datetime.now(UTC))
    connection.execute(insert(tokens), dict(info) | {"hash": digest([secret]), "write": json.dumps(info.write)})
    return secret, info


def find_token(connection: Connection, secret: str) -> TokenInfo | None:
    row = connection.execute(_BY_HASH, {"hash": digest([secret])}).first()
    return _info(row) if row else None


def stored_hash(connection: Connection, token_id: str) -> str | None:
    found: str | None = connection.scalar(select(tokens.c.hash).where(tokens.c.id == token_id))
    return found


def list_tokens(connection: Connection) -> list[TokenInfo]:
    return [_info(row) for row in connection.execute(select(tokens).order_by(tokens.c.created_at))]


def revoke_token(connection: Connection, token_id: str) -> None:
    if not connection.execute(delete(tokens).where(tokens.c.id == token_id)).rowcount:
        raise NotFoundError("No token has that id; `headwater token list` shows them.")


def _info(row: AnyRow) -> TokenInfo:
    return TokenInfo(id=row.id, name=row.name, write=json.loads(row.write), created_at=row.created_at)
