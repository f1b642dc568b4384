"""Reads a system's REST API. It only ever sends GET, and follows no redirect."""

from http import HTTPStatus
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx
from pydantic import BaseModel, ValidationError

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS, Credentials
from headwater.extractors.sdk.fields import ScanOptions, is_web_address
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.uri import is_loopback, parse_uri


class RefusalError(UnavailableError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ResponseModel(BaseModel, extra="ignore", coerce_numbers_to_str=True):
    """The part of an answer that is used. Inside `with HttpClient(...)`, one of another shape is a plain error."""


class HttpClient:
    """Use it in `with`. It refuses an address to which the credentials may not be sent."""

    def __init__(self, system: str, url: str, credentials: Credentials, timeout: float) -> None:
        if not is_web_address(url):
            raise UsageError(f"Write the address of {system} as https://host:port, and give credentials apart from it.")
        if credentials.token and not (credentials.token.isascii() and credentials.token.isprintable()):
            raise UsageError("The token holds a line break or another character that a header cannot.")
        if credentials.has_login:
            credentials.check_url(url)
        self._name, self._credentials, self._timeout = f"{system} at {url}", credentials, timeout
        self._http = httpx.Client(
            base_url=url,
            auth=(credentials.username, credentials.password or "") if credentials.username else None,
            headers={"Authorization": f"Bearer {credentials.token}"} if credentials.token else {},
            verify=credentials.tls(),
            timeout=timeout,
            trust_env=not is_loopback(urlsplit(url).hostname or ""),  # HTTP_PROXY would take it off the machine.
        )

    @classmethod
    def for_system(cls, system: str, uri: str, url: str | None, options: ScanOptions) -> Self:
        """At `url`, or else at the host of the system's URI, with the credentials of the environment."""
        credentials, parsed = HTTP_CREDENTIALS.read(options), parse_uri(uri)
        scheme = "https" if credentials.has_login or credentials.has_certificates else "http"
        default = str(parsed) if parsed.scheme.startswith("http") else f"{scheme}://{parsed.authority}"
        return cls(system, url or default, credentials, options.timeout)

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
            raise UnavailableError(f"Cannot reach {self._name}: {self._explain(error)}") from None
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

    def _explain(self, error: httpx.TransportError) -> str:
        cause = self._credentials.masked(str(error))
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return self._credentials.with_tls_advice(cause)
        if "SSL" not in cause:
            return f"{cause}; does it use TLS?" if "disconnected" in cause else cause
        is_refused = self._credentials.has_login and self._credentials.needs_tls(self._http.base_url.host)
        allow = f", and allow unencrypted credentials with {self._credentials.insecure_setting}" if is_refused else ""
        return f"{cause}; does it use TLS? If not, give its address with http://{allow}."

    def _unexpected(self) -> UnavailableError:
        return UnavailableError(f"{self._name} answered with something else than its API gives; check the address.")


def _explain_status(response: httpx.Response, path: str) -> str:
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        return "wants a user name and password, or refused those given"
    if response.status_code == HTTPStatus.FORBIDDEN:
        return f"does not let this user GET {path}"
    return f"answered GET {path} with {response.status_code} {response.reason_phrase}"
