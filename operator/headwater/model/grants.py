"""Who may do what: the grants on an asset, and the roles of the system that holds it."""

from collections.abc import Iterable
from typing import Literal, get_args

from headwater.model.base import Record
from headwater.model.declarer import Declarer, Origin
from headwater.model.errors import InvalidInputError

Privilege = Literal["read", "insert", "update", "delete", "truncate", "own", "references", "trigger", "maintain"]
PRIVILEGES: tuple[Privilege, ...] = get_args(Privilege)
ROW_WRITES: tuple[Privilege, ...] = ("insert", "update", "delete")
DATA_PRIVILEGES: tuple[Privilege, ...] = ("read", *ROW_WRITES, "truncate")

PUBLIC = "PUBLIC"
"""The principal that stands for everybody who can connect."""

REPLICATION, SERVER_FILES = "replication", "the files of the server"
"""The scopes of a right to read that runs no query, so that neither schemas nor policies limit it."""

SUPERUSERS_UNKNOWN = "The brokers do not tell who is in super.users, and those need no ACL."
"""A gap among a system's roles that its Source closes, by stating a superuser."""

_MEANINGS: dict[str, tuple[Privilege, ...]] = {
    **{privilege: (privilege,) for privilege in PRIVILEGES},
    "select": ("read",),
    "write": ROW_WRITES,
    "all": DATA_PRIVILEGES,
    "all privileges": DATA_PRIVILEGES,
    "ownership": ("own",),
    "control": (*DATA_PRIVILEGES, "own"),
}


def parse_privileges(names: Iterable[str]) -> list[Privilege]:
    """The privileges that a system's or a user's words stand for.

    >>> parse_privileges(["Write", "SELECT"])
    ['read', 'insert', 'update', 'delete']
    """
    found: set[Privilege] = set()
    for name in names:
        if not (meaning := _MEANINGS.get(" ".join(name.lower().split()))):
            raise InvalidInputError(f"{name!r} is no privilege; write one of {', '.join(_MEANINGS)}")
        found.update(meaning)
    return sorted_privileges(found)


def sorted_privileges(privileges: Iterable[Privilege]) -> list[Privilege]:
    return sorted(set(privileges), key=PRIVILEGES.index)


class Grant(Record):
    principal: str
    privileges: list[Privilege]
    columns: list[str] = []
    """Without any, the whole asset."""
    deny: bool = False
    scope: str | None = None
    """What it was given on, in its system's words, if not on the asset itself."""


class WideGrant(Grant):
    """A grant on every asset under a URI."""

    schema_: str | None = None
    """Only on those in this schema."""


class Security(Record):
    """What else decides whom an asset lets in."""

    invoker: bool = False
    """A view that reads its inputs with its reader's privileges."""
    runs_as: str | None = None
    """Whose privileges any other view uses."""
    updatable: list[Privilege] = []
    """The writes that a view passes on to its input."""
    row_level: bool = False


class Member(Record):
    name: str
    inherit: bool = True
    """It has the role's privileges without asking for them."""
    set_role: bool = True
    """It may switch to the role."""


class Role(Record):
    """A user or a group. Most systems make no difference."""

    name: str
    members: list[Member] = []
    superuser: bool = False


class SchemaUsage(Record):
    """A schema whose tables only some may name."""

    name: str
    principals: list[str] = []


class GrantSource(Record):
    declarer: str
    workspace: str
    origin: Origin

    @classmethod
    def of(cls, declarer: Declarer) -> "GrantSource":
        return cls(declarer=declarer.key, workspace=declarer.workspace, origin=declarer.origin)


class StatedGrant(GrantSource, Grant):
    pass
