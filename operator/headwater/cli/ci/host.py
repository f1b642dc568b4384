"""What a job needs of its Git host: why it runs, the pull request, and the host's REST API."""

import contextlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from headwater.extractors.sdk.credentials import Credentials
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.uri import is_loopback

_RETRY_SECONDS = (1, 3)


class HostError(UnavailableError):
    """The Git host did not answer, or refused."""


class Annotation(NamedTuple):
    path: str
    """From the repository's root."""
    line: int
    fails: bool
    title: str
    message: str


class PullRequest(NamedTuple):
    """As it is now, which may be later than the event that started the job."""

    author: str
    head: str


class Comment(NamedTuple):
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class Event:
    """Why the job runs."""

    repository: str
    """Such as acme/shop."""
    root: Path
    commit: str
    """For a pull request its head, and not the merge that is checked out."""
    number: int | None = None
    """The pull request's."""
    is_queued: bool = False
    """The commit is a merge queue's, which holds the pull request's current head."""
    default_branch: str | None = None
    """Set only where the job runs for that branch."""


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"The job lacks its host's variable {name}.")
    return os.environ[name]


class Host(ABC):
    """User names are in lower case, since neither host tells cases apart."""

    name: str
    comment_advice: str
    """What lets the token comment."""
    group_advice: str
    """What lets the token list a group's members."""

    def __init__(self, event: Event, api_url: str, token: str) -> None:
        self.event, self._api_url, self._token = event, api_url, token
        self._http = httpx.Client(timeout=60, trust_env=not is_loopback(httpx.URL(api_url).host))

    def close(self) -> None:
        self._http.close()

    @abstractmethod
    def pull_request(self) -> PullRequest: ...

    @abstractmethod
    def changed_files(self) -> list[str]:
        """Of the pull request."""

    @abstractmethod
    def changed_since(self) -> list[str]:
        """The files that the default branch has changed after the job's commit."""

    @abstractmethod
    def approvers(self, head: str) -> set[str]:
        """Those whose approval stands, and was given for this commit."""

    @abstractmethod
    def members(self, account: str) -> set[str]:
        """The people behind a user's or a group's name."""

    @abstractmethod
    def own_name(self) -> str:
        """The user that the token acts as."""

    @abstractmethod
    def comments(self) -> list[Comment]: ...

    @abstractmethod
    def write_comment(self, body: str, replaced: Comment | None) -> None: ...

    @abstractmethod
    def publish(self, summary: str, annotations: Sequence[Annotation]) -> None:
        """Shows the result on the job itself, which needs no token."""

    def plain_log(self) -> contextlib.AbstractContextManager[None]:
        """Inside it, nothing that is printed is taken for a command to the runner."""
        return contextlib.nullcontext()

    def _get(self, path: str, **query: str) -> Any:
        return self._send("GET", path, params=query).json()

    def _list(self, path: str) -> Iterator[Any]:
        for page in count(1):
            response = self._send("GET", path, params={"per_page": 100, "page": page})
            yield from response.json()
            if "next" not in response.links and not response.headers.get("X-Next-Page"):
                return

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Follows no redirect and no link, so the token goes to no other address."""
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise HostError(f"the job has no usable token for {self.name}")
        url = httpx.URL(path if "://" in path else self._api_url + path)
        credentials = Credentials(token=self._token)
        if url.scheme != "https" and credentials.needs_tls(url.host):
            raise HostError(f"the token would travel unencrypted to {url.host}, and was not sent")
        waits = [] if method == "POST" else [*_RETRY_SECONDS]  # A second POST could make a second comment.
        headers = {"Authorization": f"Bearer {self._token}"}
        while True:
            try:
                response = self._http.request(method, url, headers=headers, **options)
            except httpx.TransportError as error:
                cause = f"{self.name} cannot be reached: {credentials.masked(str(error))}"
            else:
                if response.is_success and "json" in response.headers.get("Content-Type", ""):
                    return response
                cause = f"{self.name} answered {method} {url.path} with {response.status_code} {response.reason_phrase}"
                if not response.is_server_error:
                    raise HostError(cause + (", but not in JSON" if response.is_success else ""))
            if not waits:
                raise HostError(cause)
            time.sleep(waits.pop(0))
