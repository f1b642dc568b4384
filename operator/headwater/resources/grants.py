"""The fields for grants and roles, which DataAssets and Sources share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from headwater.model.grants import PUBLIC, parse_privileges
from headwater.resources.base import ManifestModel
from headwater.resources.fields import Line, Name, keyed_by


def _normalise_principal(name: str) -> str:
    return PUBLIC if name.upper() == PUBLIC else name


Principal = Annotated[Name, AfterValidator(_normalise_principal)]
_Privileges = Annotated[list[Name], Field(max_length=64), AfterValidator(parse_privileges)]


class GrantSpec(ManifestModel):
    principal: Principal
    """A user or role, exactly as its system spells it, or PUBLIC for everybody."""
    privileges: Annotated[_Privileges, Field(min_length=1)]
    """read, insert, update, delete, truncate or own. SQL's names serve in any case, as do write and all."""
    columns: Annotated[list[Name], Field(max_length=20_000)] = []
    """Only on these columns."""
    deny: bool = False
    """It takes these privileges away, from what this workspace's manifests grant."""
    scope: Line | None = None
    """What it was given on, in its system's words, such as a partition. It is shown, and changes no answer."""


class WideGrantSpec(GrantSpec):
    schema_: Name | None = None
    """Only on the tables in this schema."""


class SecuritySpec(ManifestModel):
    invoker: bool = False
    """For a view: it reads its inputs with its reader's privileges, and so lets nobody else in."""
    runs_as: Name | None = None
    """For any other view: the role whose privileges it uses."""
    updatable: _Privileges = []
    """For a view: which of insert, update and delete it passes on to its input."""
    row_level: bool = False
    """Row-level security decides which rows each principal gets."""


class MemberOfRoleSpec(ManifestModel):
    name: Name
    """A user, or another role."""
    inherit: bool = True
    """Whether it has the role's privileges without asking for them. By default it has."""
    set_role: bool = True
    """Whether it may switch to the role. By default it may."""


class RoleSpec(ManifestModel):
    name: Name
    """A role, group or user, exactly as its system spells it."""
    members: Annotated[list[MemberOfRoleSpec], Field(max_length=100_000), *keyed_by("name")] = []
    """Who belongs to it. Without any, nobody does."""
    superuser: bool = False
    """It may do anything to any asset here."""


class SchemaUsageSpec(ManifestModel):
    name: Name
    """A schema that is not open to everybody."""
    principals: Annotated[list[Principal], Field(max_length=100_000)] = []
    """Who has USAGE on it."""


Grants = Annotated[list[GrantSpec], Field(max_length=100_000)]
WideGrants = Annotated[list[WideGrantSpec], Field(max_length=100_000)]
Roles = Annotated[list[RoleSpec], Field(max_length=100_000), *keyed_by("name")]
SchemaUsages = Annotated[list[SchemaUsageSpec], Field(max_length=100_000), *keyed_by("name")]
