"""Error responses: every failure of the API becomes application/problem+json (RFC 9457)."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from headwater import api
from headwater.model.errors import HeadwaterError, UnavailableError


def install(app: FastAPI) -> None:
    @app.exception_handler(HeadwaterError)
    async def headwater_error(_: Request, error: HeadwaterError) -> Response:
        if isinstance(error, UnavailableError):
            return problem_response(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        statuses = (status for status, kind in api.ERRORS.items() if isinstance(error, kind))
        return problem_response(next(statuses, HTTPStatus.BAD_REQUEST), str(error))

    @app.exception_handler(RequestValidationError)
    async def validation_error(_: Request, error: RequestValidationError) -> Response:
        return problem_response(HTTPStatus.UNPROCESSABLE_ENTITY, validation_message(error))

    @app.exception_handler(HTTPException)
    async def http_error(_: Request, error: HTTPException) -> Response:
        response = problem_response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def disconnected(_request: Request, _error: ClientDisconnect) -> Response:
        """Nobody reads this answer, and the server has no fault to log."""
        return problem_response(HTTPStatus.BAD_REQUEST, "The client went away.")


def validation_message(error: RequestValidationError) -> str:
    return api.fault_list((fault["loc"][1:] or fault["loc"], fault["msg"]) for fault in error.errors())


def problem_response(status: int, detail: str) -> Response:
    printable = detail.encode(errors="replace").decode()
    body = api.ProblemDetails(title=HTTPStatus(status).phrase, status=status, detail=printable)
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    return Response(body.model_dump_json(), status, headers, media_type=api.PROBLEM_TYPE)
