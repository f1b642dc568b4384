"""Error pages. Outside /api, a failure is shown as HTML, and a 401 leads to the sign-in page."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from headwater import api
from headwater.model.errors import HeadwaterError, NotFoundError
from headwater.server.pages.rendering import render
from headwater.server.pages.urls import current_url, page_url
from headwater.server.problems import problem_response

_Handler = Callable[[Request, Exception], Awaitable[Response]]


class MovedError(Exception):
    """The page is about something that has another name now."""

    def __init__(self, location: str) -> None:
        self.location = location


class GoneError(NotFoundError):
    """The asset was removed, and only its history is left."""

    def __init__(self, message: str, history: str) -> None:
        super().__init__(message)
        self.history = history


def install(app: FastAPI) -> None:
    """Wraps the API's handlers, so that both say the same."""
    for kind in (HeadwaterError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _as_page(cast(_Handler, app.exception_handlers[kind])))

    @app.exception_handler(MovedError)
    async def moved(_: Request, error: MovedError) -> Response:
        return RedirectResponse(error.location, HTTPStatus.FOUND)  # Not permanent: an alias can be taken back.

    @app.exception_handler(Exception)
    async def unexpected(request: Request, _: Exception) -> Response:
        """The exception still reaches the log."""
        response = problem_response(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log says why.")
        return _page_unless_api(request, response)


def _as_page(as_problem: _Handler) -> _Handler:
    async def handle(request: Request, error: Exception) -> Response:
        history = error.history if isinstance(error, GoneError) else None
        return _page_unless_api(request, await as_problem(request, error), history)

    return handle


def _page_unless_api(request: Request, response: Response, history: str | None = None) -> Response:
    if request.url.path.startswith("/api/"):
        return response
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        return RedirectResponse(page_url("/sign-in", next=current_url(request)), HTTPStatus.SEE_OTHER)
    details = api.ProblemDetails.model_validate_json(bytes(response.body))
    return render(request, "error.html", status=details.status, problem=details, history=history)
