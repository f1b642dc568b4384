"""What the operator and the steps in its Jobs tell each other."""

from typing import Literal

from pydantic import JsonValue

from headwater.extractors.databases.adapter import Address
from headwater.model.base import Record
from headwater.model.databases import EngineName, Recipe
from headwater.model.platforms import platform_of
from headwater.model.scans import Selection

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
    """All of the repository is wanted, since files import others."""


class JobTask(Record):
    job: str
    input_hash: str
    result_url: str
    git: GitTask | None = None


class ScanTask(JobTask):
    type: str
    uri: str
    include: list[str] = []
    exclude: list[str] = []
    options: dict[str, JsonValue] = {}
    secret: str | None = None


class Task(JobTask):
    """A DatabaseProxy's."""

    engine: EngineName
    selection: Selection
    recipe: Recipe
    runs_files: bool
    """False where the user's containers run the migrations."""
    files_digest: str | None = None
    """Of the ConfigMap, as the operator saw it."""

    def address(self, password: str | None = None) -> Address:
        """The database has production's name, which migrations may mention."""
        engine = platform_of(self.engine)
        return Address("127.0.0.1", engine.port, self.selection.database.parts[0], engine.superuser, password)


class StepFailure(Record):
    """A failed step's termination message."""

    cause: Literal["input", "transient"]
    message: str
    file: str = ""
    line: int = 0
