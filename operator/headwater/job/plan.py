"""The step `plan`: puts the migrations in order, as a script that the database's own image runs."""

from pathlib import Path

from headwater.extractors.databases.migrations.folder import files_digest, read_folder
from headwater.extractors.databases.migrations.plan import plan_migrations
from headwater.extractors.databases.migrations.runner import write_script
from headwater.job import contract
from headwater.job.contract import ProxyTask
from headwater.job.steps import hand_over, read_handover
from headwater.model.errors import UnavailableError
from headwater.model.responses.text import escape_controls


def run(task: ProxyTask) -> None:
    files = read_folder(Path(contract.MIGRATIONS_FOLDER)) if task.runs_files or task.files_digest else {}
    # The kubelet's copy of a ConfigMap can be older or newer than the one that the operator hashed.
    if task.files_digest and files_digest(files) != task.files_digest:
        raise UnavailableError("the mounted migrations are not the ones that this run was started for")
    plan = plan_migrations(files if task.runs_files else None, task.recipe, task.engine)
    for name in plan.passed_over:
        print(f"Passed over {escape_controls(name)}")
    write_script(plan, task.engine, task.address(), Path(contract.WORK_FOLDER), contract.TERMINATION_LOG)
    fetched = read_handover()
    outcome = plan.outcome.model_copy(update={"gaps": [*fetched.outcome.gaps, *plan.outcome.gaps]})
    hand_over(database=plan.database, notes=[*fetched.notes, *plan.notes, *plan.remarks], outcome=outcome)
