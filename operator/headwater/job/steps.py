"""What all steps share: how one is run and reports a failure, and what it hands over to the later ones."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from headwater.extractors.databases.migrations.outcome import Outcome
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.job import contract
from headwater.job.contract import JobTask, NotEnforcedError, StepFailure
from headwater.model.base import Record
from headwater.model.errors import HeadwaterError, InvalidInputError, UsageError
from headwater.model.responses.text import escape_controls

T = TypeVar("T", bound=JobTask)

_HANDOVER_FILE = Path(contract.WORK_FOLDER, "handover.json")


def run_step(run: Callable[[T], None], task_type: type[T]) -> None:
    """Run a step on the task in the environment. A failure becomes the termination message, for the operator."""
    task = task_type.model_validate_json(os.environ[contract.TASK_VARIABLE], extra="ignore")
    try:
        run(task)
    except HeadwaterError as error:
        located = error if isinstance(error, MigrationError) else MigrationError(str(error))
        failure = StepFailure(
            cause=_cause_of(error),
            message=escape_controls(located.message)[: contract.MAX_MESSAGE_LENGTH],
            file=located.file and escape_controls(located.file),
            line=located.line,
        )
        Path(contract.TERMINATION_LOG).write_text(failure.compact_json(), encoding="utf-8")
        sys.exit(escape_controls(str(located)))


def _cause_of(error: HeadwaterError) -> Literal["input", "network", "transient"]:
    if isinstance(error, NotEnforcedError):
        return "network"
    return "input" if isinstance(error, InvalidInputError | UsageError) else "transient"


class Handover(Record):
    """What the earlier steps leave for the last one, in a volume that the user's containers do not mount."""

    commit: str | None = None
    database: str | None = None
    """The database that the migrations switch to, if they do."""
    notes: list[str] = []
    outcome: Outcome = Outcome()


def read_handover() -> Handover:
    return Handover.model_validate_json(_HANDOVER_FILE.read_bytes()) if _HANDOVER_FILE.exists() else Handover()


def hand_over(**fields: object) -> None:
    _HANDOVER_FILE.write_text(read_handover().model_copy(update=fields).compact_json(), encoding="utf-8")
