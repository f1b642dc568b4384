"""What routes receive: the catalog, the server's settings, and the query parameters that several of them share."""

from typing import Annotated

from fastapi import Depends, Query, Request

from headwater.catalog.db.engine import Database
from headwater.model.lineage import Direction
from headwater.server.auth import ServerSettings


# These are async because FastAPI would send a plain function to a thread.
async def _settings(request: Request) -> ServerSettings:
    settings: ServerSettings = request.state.settings
    return settings


async def _database(request: Request) -> Database:
    database: Database = request.state.database
    return database


Settings = Annotated[ServerSettings, Depends(_settings)]
Catalog = Annotated[Database, Depends(_database)]

PageSize = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
PositiveInt = Annotated[int | None, Query(ge=1, lt=2**63)]


def directions_of(upstream: bool, downstream: bool) -> list[Direction]:
    """Neither flag means both directions."""
    if upstream == downstream:
        return ["upstream", "downstream"]
    return ["upstream" if upstream else "downstream"]
