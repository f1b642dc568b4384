"""Adds the pages to the application."""

from fastapi import APIRouter, Depends, FastAPI

from headwater.server.pages import assets, browsing, errors, lineage, rendering, sessions
from headwater.server.pages import sessions as forms


def install(app: FastAPI) -> None:
    errors.install(app)
    # The check is on the router, so that no new page can forget it.
    guarded = APIRouter(dependencies=[Depends(sessions.admit)])
    for pages in (browsing, assets, lineage):
        guarded.include_router(pages.router)
    for router in (guarded, forms.router, rendering.router):
        app.include_router(router, include_in_schema=False)
