"""What a database's reader records among a schema's facts, for the rules that compare its tables."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, JsonValue, ValidationError

from headwater.model.base import Record
from headwater.model.schema import Column, Schema
from headwater.model.uri import normalise_uri

TABLE = "table"
"""The key of `TableFacts` among a schema's facts."""
STORED = "stored"
"""The key of `ColumnFacts` among a column's."""

ReplicaIdentity = Literal["nothing", "default", "index", "full"]
_Facts = TypeVar("_Facts", bound=Record)


class TypeField(Record):
    name: str
    type: str
    collation: str | None = None


class UserType(Record):
    """An enum, a domain, a composite type or a range."""

    name: str
    kind: Literal["enum", "domain", "composite", "range"]
    values: list[str] = []
    fields: list[TypeField] = []
    base: str = ""
    """What a domain restricts, or a range spans."""
    not_null: bool = False
    checks: list[str] = []
    collation: str | None = None


class Policy(Record):
    name: str
    command: str = "all"
    restrictive: bool = False
    roles: list[str] = []
    using: str | None = None
    check: str | None = None


class Publication(Record):
    """A table's part in one."""

    name: str
    operations: list[str] = []
    withheld: list[str] = []
    """The columns that it leaves out."""
    where: str | None = None


class TableFacts(Record):
    """A schema without them was stored before they were read, so nothing is known of these."""

    types: list[UserType] = []
    """Those that its columns use, however deep."""
    numbered: bool = False
    """The server gives each column a number that it keeps for life."""
    default_collation: str | None = None
    """What a column gets if no migration chooses."""
    row_security: Literal["off", "on", "forced"] = "off"
    policies: list[Policy] = []
    replica_identity: ReplicaIdentity | None = None
    """None in an engine that has no such setting. `default` is the primary key."""
    unlogged: bool = False
    publications: list[Publication] = []
    same_rows_as: str | None = None
    """For a view that neither filters, joins nor groups: the URI of what it selects from."""
    parents: list[Annotated[str, AfterValidator(normalise_uri)]] = []
    """The URIs of the tables that it inherits from. A query of those returns its rows too."""
    unlisted_views: list[str] = []
    """The URIs of the views that read it and were not selected."""
    revoked_from: list[str] = []
    """The principals that a migration's REVOKE names."""


class ColumnFacts(Record):
    number: int | None = None
    """Only where it is not the column's position."""
    collation: str | None = None
    character_set: str | None = None
    shows: str | None = None
    """With `same_rows_as`, the column there that it gives unchanged."""


def table_facts(schema: Schema | None) -> TableFacts | None:
    return _read(TableFacts, schema.facts.get(TABLE)) if schema else None


def column_facts(column: Column) -> ColumnFacts:
    return _read(ColumnFacts, column.facts.get(STORED)) or _NO_FACTS


def _read(shape: type[_Facts], stored: JsonValue) -> _Facts | None:
    """Any extractor may put anything among the facts."""
    try:
        return None if stored is None else shape.model_validate(stored)
    except ValidationError:
        return None


_NO_FACTS = ColumnFacts()
