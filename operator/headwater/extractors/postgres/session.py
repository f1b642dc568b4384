"""A read-only session with the proxy database."""

import contextlib
from collections.abc import Iterator
from typing import Any

import psycopg2
from psycopg2.extras import NamedTupleCursor

from headwater.extractors.proxy import Address
from headwater.model.credentials import redact
from headwater.model.errors import UnavailableError


class Session:
    def __init__(self, cursor: NamedTupleCursor) -> None:
        self._cursor = cursor

    def rows(self, query: str, **parameters: object) -> list[Any]:
        self._cursor.execute(query, parameters)
        return self._cursor.fetchall()


@contextlib.contextmanager
def open_session(address: Address) -> Iterator[Session]:
    """All of its queries see one snapshot."""
    try:
        connection = psycopg2.connect(
            host=address.host,
            hostaddr="",  # Or PGHOSTADDR in the environment would win over the host.
            port=address.port,
            dbname=address.database,
            user=address.user,
            password=address.password,
            connect_timeout=10,
            client_encoding="UTF8",
            options="-c jit=off",
        )
        with contextlib.closing(connection):
            connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
            yield Session(connection.cursor(cursor_factory=NamedTupleCursor))
    except psycopg2.Error as error:
        cause = redact(str(error).strip().partition("\n")[0])
        raise UnavailableError(f"Cannot read the proxy database: {cause}") from None


def client_variables(address: Address) -> dict[str, str]:
    """The environment that points psql, or any other libpq program, at the database."""
    variables = {
        "PGHOST": address.host,
        "PGPORT": str(address.port),
        "PGDATABASE": address.database,
        "PGUSER": address.user,
    }
    return variables | ({"PGPASSWORD": address.password} if address.password else {})
