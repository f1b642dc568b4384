"""What the operator and the steps in its Jobs tell each other."""

from typing import Literal

from headwater.model.record import Record

TASK_VARIABLE = "HEADWATER_TASK"
MIGRATIONS_FOLDER = "/migrations"
WORK_FOLDER = "/work"
TOKEN_FOLDER = "/var/run/headwater"
TERMINATION_LOG = "/dev/termination-log"
MAX_MESSAGE_LENGTH = 900
"""In characters: a termination message holds 4 KB, and one character can take four bytes."""


class Task(Record):
    job: str
    input_hash: str
    files_digest: str
    production: str
    schemas: list[str]
    result_url: str


class StepFailure(Record):
    """A failed step's termination message."""

    cause: Literal["input", "transient"]
    message: str
    file: str = ""
    line: int = 0
