"""The FastAPI application: the API's routes, its health checks and the web pages."""

import functools
import logging

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.dependencies.utils import get_flat_params
from starlette.types import ASGIApp, Receive, Scope, Send

from headwater import __version__, api
from headwater.catalog.db.engine import Database
from headwater.model.base import unknown
from headwater.model.errors import CatalogUnavailableError, InvalidInputError
from headwater.server import problems
from headwater.server.auth import ServerSettings, authenticate, token_lookups
from headwater.server.body_limit import BodyLimit
from headwater.server.dependencies import Catalog, Settings
from headwater.server.routes import export, job_results, manifests, openlineage, overview, query, registrations, tokens
from headwater.server.sync import routes as sync
from headwater.server.turns import in_thread

log = logging.getLogger(__name__)


def create_app(database: Database, settings: ServerSettings, *, for_jobs: bool = False) -> ASGIApp:
    """The application for one catalog. Routes find what belongs to it in `request.state`."""
    shared = _job_app() if for_jobs else _shared_app(with_pages=not settings.in_process)
    state = {
        "database": database,
        "settings": settings,
        "event_writer": openlineage.EventWriter(database),
        "token_lookups": token_lookups(database),
    }

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await shared({**scope, "state": dict(state)}, receive, send)

    return app


@functools.cache  # Building the routes costs more than most requests, and a Python program may open many clients.
def _shared_app(*, with_pages: bool) -> FastAPI:
    app = FastAPI(
        title="Headwater", version=__version__, openapi_url=f"{api.PREFIX}/openapi.json", docs_url=None, redoc_url=None
    )
    app.add_middleware(BodyLimit, max_bytes=api.MAX_BODY_BYTES)
    problems.install(app)

    # This one checks the token itself, since nested routers are slow to match.
    app.include_router(openlineage.router, prefix=api.PREFIX)
    # The check is on the router, so that no new route can forget it.
    guarded = APIRouter(dependencies=[Depends(authenticate), Depends(_refuse_unknown_parameters)])
    for routes in (overview, query, export, manifests, registrations, sync, tokens):
        guarded.include_router(routes.router)
    app.include_router(guarded, prefix=api.PREFIX)
    app.include_router(job_results.router, prefix=api.PREFIX)
    if with_pages:
        from headwater.server.pages import site  # Here, so that no command waits for what only a browser needs.

        site.install(app)

    @app.get("/healthz", include_in_schema=False)
    async def alive() -> str:
        return "ok"

    @app.get(f"{api.PREFIX}/ready", include_in_schema=False)
    async def ready(database: Catalog, settings: Settings) -> str:
        try:
            async with settings.capacity.lanes["readiness"].place():
                if await in_thread(database.is_ready):
                    return "ok"
        except CatalogUnavailableError as error:
            log.warning("%s", error)  # It names the database's address, which is not for callers without a token.
        raise CatalogUnavailableError("The server's database is unavailable; its log says why.")

    return app


@functools.cache
def _job_app() -> FastAPI:
    """No header or setting lets a caller of this one read the catalog."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(BodyLimit, max_bytes=api.MAX_BODY_BYTES)
    problems.install(app)
    app.include_router(job_results.router, prefix=api.PREFIX)
    return app


async def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt parameter must not be ignored: ?colum=email would answer for the whole asset."""
    if request.method == "GET":
        known = [field.alias for field in get_flat_params(request.scope["route"].dependant)]
        for name in request.query_params:
            if name not in known:
                raise InvalidInputError(f"{name[:100]!r}: {unknown('parameter', name[:100], known)}")
