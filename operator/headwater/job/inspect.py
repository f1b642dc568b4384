"""The step `inspect`: reads the migrated database, and posts its tables to the server."""

import os
from dataclasses import replace

from headwater import api
from headwater.extractors.databases.adapter import load_adapter
from headwater.extractors.databases.declaration import declare
from headwater.job import contract
from headwater.job.client import post
from headwater.job.contract import ProxyTask
from headwater.job.steps import read_handover
from headwater.model.errors import InvalidInputError
from headwater.model.responses.text import escape_controls


def run(task: ProxyTask) -> None:
    handover = read_handover()
    address = task.address(os.environ[contract.PASSWORD_VARIABLE])
    migrated = replace(address, database=handover.database or address.database)
    extraction = declare(load_adapter(task.engine).read_metadata(migrated), task.selection)
    extraction = handover.outcome.applied_to(extraction)
    if not (extraction.declaration.assets or task.runs_files):
        raise InvalidInputError(
            f"the containers left no table in the database {address.database}; "
            "point them at DATABASE_URL, JDBC_URL or the engine's usual variables"
        )
    print(*map(escape_controls, extraction.notes), sep="\n")
    result = api.JobResult(
        job=task.job,
        input_hash=task.input_hash,
        declaration=extraction.declaration,
        commit=handover.commit,
        notes=handover.notes + extraction.notes,
    )
    post(task.result_url, "job-results", result)
