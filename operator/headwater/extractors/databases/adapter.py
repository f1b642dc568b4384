"""What a database says about who may do what, in the same rows for every engine.

What a database says about itself, in the same rows for every engine and still under the proxy's names.

What every database extractor is told: where the database is.

What the three drivers have in common.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from headwater.extractors.sdk.credentials import Credentials
from headwater.model.databases import EngineName
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.grants import Privilege, Security
from headwater.model.uri import Uri

RelationId = int | str
"""Whatever tells the engine's relations apart."""

_THIS_MACHINE = frozenset({"localhost", "127.0.0.1", "::1"})

Row = TypeVar("Row")


class GrantRow(NamedTuple):
    relation: int | str | None
    """None for a grant on all tables, or on all in a schema."""
    principal: str
    privileges: list[Privilege]
    column_name: str | None = None
    deny: bool = False
    schema_name: str | None = None
    scope: str | None = None


class DatabaseGrantRow(NamedTuple):
    """MySQL's grant on the databases whose names match a pattern, or its partial revoke of one on all."""

    pattern: str
    principal: str
    privileges: list[Privilege]
    revokes: bool = False


class RoleRow(NamedTuple):
    name: str
    is_superuser: bool = False
    is_hidden: bool = False
    """It is the proxy's own, and says nothing of production."""
    is_predefined: bool = False
    """It comes with the engine, and matters only if it has members."""


class MemberRow(NamedTuple):
    role: str
    member: str
    inherit: bool = True
    set_role: bool = True


class UsageRow(NamedTuple):
    schema_name: str
    principal: str | None
    """None where nobody has it."""


@dataclass(frozen=True)
class Rights:
    grants: list[GrantRow]
    roles: list[RoleRow]
    members: list[MemberRow]
    security: dict[int | str, Security]
    """By relation."""
    usage: list[UsageRow] = field(default_factory=list)
    database_grants: list[DatabaseGrantRow] = field(default_factory=list)


class RelationRow(NamedTuple):
    relation: RelationId
    schema_name: str | None
    """None in an engine that has no schemas."""
    name: str
    sub_type: str
    is_internal: bool = False
    """It belongs to the engine or an extension, so it is no asset and gives no edge."""
    partition_of: RelationId | None = None
    description: str | None = None
    partition_key: str | None = None
    is_versioned: bool = False
    definition: str | None = None

    @property
    def is_view(self) -> bool:
        return self.sub_type.endswith("View")

    @property
    def is_asset(self) -> bool:
        return not self.is_internal and self.partition_of is None


class ColumnRow(NamedTuple):
    relation: RelationId
    name: str
    type: str
    nullable: bool
    default_value: str | None
    generation: str | None
    description: str | None


class KeyRow(NamedTuple):
    """One column of a primary or unique key."""

    relation: RelationId
    key_name: str
    is_primary: bool
    column_name: str


class CheckRow(NamedTuple):
    relation: RelationId
    column_name: str | None
    """The one column that it is about."""
    expression: str


class ForeignKeyRow(NamedTuple):
    """One column of a foreign key, and the one that it refers to."""

    relation: RelationId
    key_name: str
    column_name: str
    other_database: str
    other_schema: str | None
    other_table: str
    other_column: str


class ReadRow(NamedTuple):
    """A table, or one of its columns, that a view depends on."""

    relation: RelationId
    other_database: str
    other_schema: str | None
    other_table: str
    other_column: str | None


@dataclass(frozen=True)
class Contents:
    """The columns of a relation or key come in their own order."""

    engine: EngineName
    database: str
    databases: list[str]
    """All on the server."""
    schemas: list[str]
    relations: list[RelationRow]
    columns: list[ColumnRow]
    keys: list[KeyRow]
    checks: list[CheckRow]
    foreign_keys: list[ForeignKeyRow]
    reads: list[ReadRow]
    rights: Rights | None
    """None if the user may not read them."""


class _OfRelation(Protocol):
    @property
    def relation(self) -> RelationId: ...


AnyRow = TypeVar("AnyRow", bound=_OfRelation)


def by_relation(rows: Iterable[AnyRow]) -> defaultdict[RelationId, list[AnyRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.relation].append(row)
    return grouped


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    database: str
    user: str
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    """What it calls the one selected schema, if not what production does."""
    login: Credentials = field(default_factory=Credentials)
    """For its certificates."""
    timeout: int | None = None
    """For each query, in seconds."""


def refuse_production(proxy: Address, production: Uri) -> None:
    """Compares names only. To resolve production's name would already be to reach for it."""
    host, _, port = str(production.authority).rpartition(":")
    hosts = {each.lower().strip("[].") for each in (host, proxy.host)}
    if int(port) == proxy.port and (len(hosts) == 1 or hosts <= _THIS_MACHINE):
        raise UsageError(
            "The proxy's address is production's; point --proxy-host and --proxy-port at a throw-away database."
        )


class Session:
    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def rows(self, shape: Callable[..., Row], query: str) -> list[Row]:
        """`shape` gets the values of each row, in the order of the select list."""
        self._cursor.execute(query)
        return [shape(*values) for values in self._cursor.fetchall()]


class ClosedDatabaseError(UnavailableError):
    """The server let the user in, and this one database did not."""


def unreadable(cause: str, address: Address, *, is_closed: bool = False) -> UnavailableError:
    first_line = address.login.masked(cause.strip().partition("\n")[0])
    message = f"Cannot read the database at {address.host}:{address.port}: {first_line}"
    return ClosedDatabaseError(message) if is_closed else UnavailableError(message)
