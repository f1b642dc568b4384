"""The contract between the operator and the steps in its Jobs: a task goes in, and a failure may come out."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import JsonValue

from headwater.extractors.databases.adapter import Address
from headwater.model.base import Record
from headwater.model.databases import EngineName, Recipe
from headwater.model.errors import HeadwaterError
from headwater.model.platforms import platform_of
from headwater.model.selection import Selection

TASK_VARIABLE = "HEADWATER_TASK"
PASSWORD_VARIABLE = "HEADWATER_PROXY_PASSWORD"
MIGRATIONS_FOLDER = "/migrations"
REPOSITORY_FOLDER = "/repository"
WORK_FOLDER = "/work"
GIT_SECRET_FOLDER = "/var/run/git"
SCAN_SECRET_FOLDER = "/var/run/scan"
TOKEN_FOLDER = "/var/run/headwater"
TERMINATION_LOG = "/dev/termination-log"
MAX_MESSAGE_LENGTH = 900
"""In characters: a termination message holds 4 KB, and one character can take four bytes."""


class GitTask(Record):
    url: str
    ref: str
    path: str
    secret: str | None = None
    whole: bool = False
    """Fetch the whole repository and not only `path`, since files may import others."""
    with_project: bool = False
    """Also fetch the settings and the code that a migration tool would find around `path`."""


class JobTask(Record):
    """What every step is told, as JSON in the variable HEADWATER_TASK."""

    job: str
    input_hash: str
    result_url: str
    git: GitTask | None = None
    probe_port: int | None = None
    """A second port of the server, on which the pod tests its NetworkPolicy."""


class ScanTask(JobTask):
    """The task of a Source's discovery."""

    type: str
    uri: str
    include: list[str] = []
    exclude: list[str] = []
    options: dict[str, JsonValue] = {}
    secret: str | None = None


class ProxyTask(JobTask):
    """The task of a DatabaseProxy."""

    engine: EngineName
    selection: Selection
    recipe: Recipe
    runs_files: bool
    """False where the user's containers run the migrations."""
    files_digest: str | None = None
    """The digest of the ConfigMap's files, as the operator saw them."""

    def address(self, password: str | None = None) -> Address:
        """The sidecar's address. Its database has production's name, which migrations may mention."""
        platform = platform_of(self.engine)
        return Address("127.0.0.1", platform.port, self.selection.database.parts[0], platform.superuser, password)


def port_of(result_url: str) -> int:
    url = urlsplit(result_url)
    return url.port or (443 if url.scheme == "https" else 80)


class NotEnforcedError(HeadwaterError):
    """The pod reached an address that its NetworkPolicy forbids."""


class StepFailure(Record):
    """A failed step's termination message."""

    cause: Literal["input", "network", "transient"]
    message: str
    file: str = ""
    line: int = 0
