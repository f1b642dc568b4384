"""The interface to a database engine. Each engine's folder, named after its URI scheme, has an Adapter in extract.py.

An engine that is only scanned needs nothing more than that and a spec.py, whose options extend `DatabaseScanOptions`.
One that also runs migrations has a migrations.py and a client.py.
"""

import importlib
import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from headwater.extractors.sdk.credentials import Credentials
from headwater.model.errors import UnavailableError
from headwater.model.platforms import platform_of

if TYPE_CHECKING:
    from headwater.extractors.databases.metadata import GrantRow, Metadata, Permissions, RelationRow
    from headwater.model.declaration import Asset

Row = TypeVar("Row")

_ABOUT_TLS = re.compile(r"\b(?:SSL|TLS|certificate)\b")


@dataclass(frozen=True)
class Address:
    """Where a database is, and how to log in to it."""

    host: str
    port: int
    database: str
    user: str
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    """The proxy's name for the one selected schema, if that is not production's."""
    login: Credentials = field(default_factory=Credentials)
    """The certificates to use, whether TLS may be done without, and the secrets to mask in errors."""
    timeout: int | None = None
    """For each query, in seconds."""

    @property
    def needs_verified_tls(self) -> bool:
        return bool(self.login.ca_file or (self.password and self.login.needs_tls(self.host)))


class Adapter(Protocol):
    """Reads one engine's catalog. Only `read_metadata` has no default."""

    lists_closed_databases: bool = True
    """Whether the server's list of databases has those that the user may not open."""
    hides_grants_with_tables: bool = False
    """Whether a user who may not see all tables also gets an incomplete list of grants."""
    internal_role_prefixes: tuple[str, ...] = ()
    """How the names of the server's own accounts begin. Nobody can log in as these, so a scan leaves them out."""
    has_cross_database_names: bool = True
    """Whether the SQL that the server prints may qualify a name with its database."""
    prints_default_schema: bool = True
    """Whether that SQL qualifies the names in the default schema."""

    @abstractmethod
    def read_metadata(self, address: Address) -> "Metadata":
        """Raises `read_error` for what the driver raises."""

    def hidden_tables(self, address: Address, found: "list[Asset]", known: Callable[[], set[str]]) -> set[str]:
        """The URIs, among those found now and those known from earlier scans, that the user may not see in full.

        Many servers leave out what the user has no right to, and do not say so.
        """
        return set()

    def grants(self, permissions: "Permissions", database: str, production: str) -> "list[GrantRow]":
        """The grants that would hold if `database` had production's name."""
        return permissions.grants

    def user_name(self, role: str) -> str:
        """The part of a role's name that any statement about it must spell out."""
        return role

    def own_schemas(self, view: "RelationRow") -> list[str | None]:
        """Where a bare name in a view's definition is looked for, before the default schema."""
        return []

    def needs_quotes(self, name: str) -> bool:
        """Whether the server would print this name of a database or schema in quotes."""
        return True


def load_adapter(engine: str) -> Adapter:
    """Imports this engine's driver, and no other."""
    adapter: Adapter = engine_module(engine, "extract").ADAPTER
    return adapter


def engine_module(engine: str, name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{platform_of(engine).scheme}.{name}")


class Session:
    """Runs queries on a DB-API cursor."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def rows(self, shape: Callable[..., Row], query: str) -> list[Row]:
        """`shape` gets the values of each row, in the order of the select list."""
        self._cursor.execute(query)
        return [shape(*values) for values in self._cursor.fetchall()]

    def tuples(self, query: str) -> list[Any]:
        return self.rows(lambda *values: values, query)


class ClosedDatabaseError(UnavailableError):
    """The server let the user in, and this one database did not."""


class UnknownDatabaseError(UnavailableError):
    """The server has no database of that name."""


_LOGGED_IN = (ClosedDatabaseError, UnknownDatabaseError)


def read_error(cause: str, address: Address, kind: type[UnavailableError] = UnavailableError) -> UnavailableError:
    first_line = address.login.masked(cause.strip().partition("\n")[0])
    if _ABOUT_TLS.search(first_line) and address.login.needs_tls(address.host) and not issubclass(kind, _LOGGED_IN):
        first_line = address.login.with_tls_advice(first_line)
    return kind(f"Cannot read the database at {address.host}:{address.port}: {first_line}")
