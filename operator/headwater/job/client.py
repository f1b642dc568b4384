"""A Job's client of the server. It authenticates with the token that names this Job."""

import time
from pathlib import Path

import httpx

from headwater import api
from headwater.job import contract
from headwater.model.base import Record
from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.limits import explaining_surrogates

_RETRY_SECONDS = (1, 2, 4, 8, 15)


def post(server: str, route: str, body: Record) -> bytes:
    """Post with retries, and return the response's body."""
    url = f"{server.rstrip('/')}{api.PREFIX}/{route}"
    with explaining_surrogates(body):
        content, headers = api.encode_body(body.compact_json())
    for wait in _RETRY_SECONDS:
        try:
            return _post_once(url, content, headers)
        except UnavailableError as error:
            print(f"{error}; trying again in {wait} s")
            time.sleep(wait)
    return _post_once(url, content, headers)


def _post_once(url: str, content: bytes, headers: dict[str, str]) -> bytes:
    token = Path(contract.TOKEN_FOLDER, "token").read_text()
    try:
        response = httpx.post(
            url,
            content=content,
            headers=headers | {"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(120, connect=10),
        )
    except httpx.TransportError as error:
        raise UnavailableError(f"cannot post the result to {url}: {error}") from None
    if response.status_code in (httpx.codes.REQUEST_ENTITY_TOO_LARGE, httpx.codes.UNPROCESSABLE_ENTITY):
        raise InvalidInputError(f"the server refused the result: {api.problem_detail(response.content)}")
    if not response.is_success:
        raise UnavailableError(f"the server did not take the result: {api.problem_detail(response.content)}")
    return response.content
