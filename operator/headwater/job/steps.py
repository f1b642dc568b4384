"""Runs one step, and leaves any failure where the operator reads it.

What the earlier steps leave for the last one, in a volume that the user's containers do not mount.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from headwater.extractors.databases.migrations.script import MigrationError
from headwater.job import contract
from headwater.job.contract import WORK_FOLDER, JobTask, StepFailure
from headwater.model.base import Record
from headwater.model.errors import HeadwaterError, InvalidInputError, UsageError

T = TypeVar("T", bound=JobTask)

_FILE = Path(WORK_FOLDER, "handover.json")


def run_step(run: Callable[[T], None], kind: type[T]) -> None:
    task = kind.model_validate_json(os.environ[contract.TASK_VARIABLE], extra="ignore")
    try:
        run(task)
    except HeadwaterError as error:
        located = error if isinstance(error, MigrationError) else MigrationError(str(error))
        failure = StepFailure(
            cause="input" if isinstance(error, InvalidInputError | UsageError) else "transient",
            message=located.message[: contract.MAX_MESSAGE_LENGTH],
            file=located.file,
            line=located.line,
        )
        Path(contract.TERMINATION_LOG).write_text(failure.compact_json(), encoding="utf-8")
        sys.exit(str(located))


class Handover(Record):
    commit: str | None = None
    database: str | None = None
    """The one that the migrations switch to."""
    notes: list[str] = []


def read_handover() -> Handover:
    return Handover.model_validate_json(_FILE.read_bytes()) if _FILE.exists() else Handover()


def hand_over(**fields: object) -> None:
    _FILE.write_text(read_handover().model_copy(update=fields).compact_json(), encoding="utf-8")
