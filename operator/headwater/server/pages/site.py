"""Adds the pages to the application."""

from fastapi import APIRouter, Depends, FastAPI

from headwater.server.pages import assets, browse, errors, lineage, rendering, sessions


def install(app: FastAPI) -> None:
    errors.install(app)
    # The check is on the router, so that no new page can forget it.
    guarded = APIRouter(dependencies=[Depends(sessions.authenticate_visitor)])
    for pages in (browse, assets, lineage):
        guarded.include_router(pages.router)
    for router in (guarded, sessions.router, rendering.router):
        app.include_router(router, include_in_schema=False)
