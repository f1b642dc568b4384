"""The `git` field of a DatabaseProxy or a Source: a path in a Git repository, which a Job fetches."""

import re
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from headwater.model.errors import InvalidInputError
from headwater.model.redaction import holds_credential
from headwater.resources.base import ManifestModel
from headwater.resources.fields import NO_PASSWORD, Name
from headwater.resources.pods import LocalReference

_PORTS = {"http": 80, "https": 443, "ssh": 22}
_HOST = r"(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_URL = re.compile(rf"(https?|ssh)://{_HOST}(:[0-9]{{1,5}})?/\S+|{_HOST}:[\w~/](?<!:/(?=/))\S*")


def _check_url(url: str) -> str:
    if holds_credential(url):
        raise InvalidInputError("the URL holds a user name, password or token; put them into the Secret of secretRef")
    if not _URL.fullmatch(url) or not 0 < _port_of(url) < 65536:
        raise InvalidInputError("write it as https://host/path, ssh://git@host/path or git@host:path")
    return url


def _port_of(url: str) -> int:
    if "://" not in url:
        return _PORTS["ssh"]
    parts = urlsplit(url)
    return parts.port or _PORTS.get(parts.scheme, 0)


def _check_path(path: str) -> str:
    if ".." in PurePosixPath(path).parts or not path.isprintable():
        raise InvalidInputError("write a path inside the repository, such as db/migrations")
    return path


class GitSource(ManifestModel):
    url: Annotated[Name, Field(json_schema_extra=NO_PASSWORD), AfterValidator(_check_url)]
    """https://host/path, ssh://git@host/path or git@host:path."""
    ref: Annotated[Name, Field(pattern=r"^[^-+\s:*][^\s:*]*$")] = "HEAD"
    """A branch, a tag or a whole commit id. Without it, the default branch."""
    path: Annotated[Name, AfterValidator(_check_path)] = "."
    """A folder or one file. Without it, the whole repository."""
    secret_ref: LocalReference | None = None
    """A Secret with username and password, or bearerToken, and ca.crt; for SSH, identity and known_hosts."""

    @property
    def port(self) -> int:
        return _port_of(self.url)

    @property
    def is_pinned(self) -> bool:
        """Only a commit cannot move."""
        return bool(re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", self.ref))
