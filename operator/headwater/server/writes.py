"""What the routes that write share: their query parameters, and the choice of a workspace."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.declarers import managing_manifest
from headwater.model.errors import ForbiddenError, InvalidInputError, RefusedError
from headwater.server.auth import Permissions


class WorkspaceQuery(BaseModel, extra="forbid"):
    workspace: api.WorkspaceName | None = Field(None, description="Needed if the token may write to several.")


class DryRunQuery(BaseModel, extra="forbid"):
    """Other parameters are refused, or a misspelt dryRun would do the real write."""

    dry_run: bool = Field(False, alias="dryRun", description="Roll the write back. Needs only read access.")


async def _dry_run(options: Annotated[DryRunQuery, Query()]) -> bool:
    return options.dry_run


DryRun = Annotated[bool, Depends(_dry_run)]


def writable_workspace(catalog: Database, caller: Permissions, workspace: str | None, *, dry_run: bool = False) -> str:
    """Returns `workspace`, or by default the token's only one. Raises unless the caller may write to it."""
    workspace = workspace or _token_workspace(caller)
    if "/" in workspace:
        with catalog.reading() as connection:
            manifest = managing_manifest(connection, workspace)
        if manifest is None:
            raise InvalidInputError("workspace: namespace/name is reserved for manifests; use a name without a slash")
        raise RefusedError(f"The workspace {workspace} is kept by manifests and is read-only here; edit {manifest}.")
    if not dry_run:
        caller.require_write(workspace)
    return workspace


def _token_workspace(caller: Permissions) -> str:
    caller.require_token()
    if not (caller.writable or caller.is_admin):
        raise ForbiddenError("This token may only read; make one with `headwater token create --write WORKSPACE`.")
    if len(caller.writable) != 1:
        choices = ", ".join(sorted(caller.writable)) or "any"
        raise InvalidInputError(f"workspace: this token may write to several ({choices}); name one with ?workspace=")
    return min(caller.writable)
