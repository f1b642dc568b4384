"""Reads the migrated database, and posts its tables to the server."""

import os
from dataclasses import replace

from headwater import api
from headwater.extractors.databases.read import read_database
from headwater.job import contract
from headwater.job.contract import Task
from headwater.job.posting import post
from headwater.job.steps import read_handover
from headwater.model.errors import InvalidInputError


def run(task: Task) -> None:
    earlier = read_handover()
    address = task.address(os.environ[contract.PASSWORD_VARIABLE])
    extraction = read_database(
        task.engine, replace(address, database=earlier.database or address.database), task.selection
    )
    if not (extraction.declaration.assets or task.runs_files):
        raise InvalidInputError(
            f"the containers left no table in the database {address.database}; "
            "point them at DATABASE_URL, JDBC_URL or the engine's usual variables"
        )
    print(*extraction.notes, sep="\n")
    result = api.JobResult(
        job=task.job,
        input_hash=task.input_hash,
        declaration=extraction.declaration,
        commit=earlier.commit,
        notes=earlier.notes + extraction.notes,
    )
    post(task.result_url, "job-results", result)
