"""Reads a system's REST API. It only ever sends GET, and follows no redirect."""

from http import HTTPStatus
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS, Credentials
from headwater.extractors.sdk.fields import is_web_address
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.uri import parse_uri


class RefusalError(UnavailableError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ResponseModel(BaseModel, extra="ignore", coerce_numbers_to_str=True):
    """The part of an answer that is used. Inside `with HttpClient(...)`, one of another shape is a plain error."""


class HttpClient:
    def __init__(self, system: str, url: str, credentials: Credentials, timeout: float) -> None:
        if not is_web_address(url):
            raise UsageError(f"Write the address of {system} as https://host:port, and give credentials apart from it.")
        if credentials.token and not (credentials.token.isascii() and credentials.token.isprintable()):
            raise UsageError("The token holds a line break or another character that a header cannot.")
        self._name, self._credentials, self._timeout = f"{system} at {url}", credentials, timeout
        self._http = httpx.Client(
            base_url=url,
            auth=(credentials.username, credentials.password or "") if credentials.username else None,
            headers={"Authorization": f"Bearer {credentials.token}"} if credentials.token else {},
            verify=credentials.tls(),
            timeout=timeout,
        )

    @classmethod
    def for_system(cls, system: str, uri: str, url: str | None, timeout: float) -> Self:
        """At `url`, or else at the host of the system's URI, with the credentials of the environment."""
        credentials, parsed = HTTP_CREDENTIALS.read(), parse_uri(uri)
        scheme = "http" if credentials == Credentials() else "https"
        default = str(parsed) if parsed.scheme.startswith("http") else f"{scheme}://{parsed.authority}"
        return cls(system, url or default, credentials, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._http.close()
        if isinstance(error, ValidationError):
            raise self._unexpected() from None

    def get(self, path: str, *names: str, **query: str | list[str]) -> Any:
        """Each name fills a {} in the path."""
        path = path.format(*(quote(name, safe="") for name in names))
        try:
            response = self._http.get(path, params=query, headers={"Accept": "application/json"})
        except httpx.TimeoutException:
            raise UnavailableError(f"{self._name} did not answer in {self._timeout:g} s.") from None
        except httpx.TransportError as error:
            advice = "; does it use TLS?" if "SSL" in str(error) or "disconnected" in str(error) else ""
            raise UnavailableError(
                f"Cannot reach {self._name}: {self._credentials.masked(str(error))}{advice}"
            ) from None
        if not response.is_success:
            # Not with the body, which may quote a connector's settings.
            raise RefusalError(f"{self._name} {_explain_status(response, path)}.", response.status_code)
        try:
            return response.json()
        except ValueError:
            raise self._unexpected() from None

    def get_unless(self, statuses: tuple[int, ...], path: str, *names: str, **query: str) -> Any:
        """None for one of these statuses."""
        try:
            return self.get(path, *names, **query)
        except RefusalError as error:
            if error.status not in statuses:
                raise
        return None

    def _unexpected(self) -> UnavailableError:
        return UnavailableError(f"{self._name} answered with something else than its API gives; check the address.")


def _explain_status(response: httpx.Response, path: str) -> str:
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        return "wants a user name and password, or refused those given"
    if response.status_code == HTTPStatus.FORBIDDEN:
        return f"does not let this user GET {path}"
    return f"answered GET {path} with {response.status_code} {response.reason_phrase}"
