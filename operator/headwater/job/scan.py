"""Hands a Source's Secret to its scan as the variables that the command would read.

The step of a Job that runs a Source's discovery. It is here since it takes the commands' own flags.
"""

import os
from pathlib import Path

from headwater import api
from headwater.cli.extractors.declared import prepare_declared
from headwater.extractors.sdk.credentials import REGISTRY, SCAN
from headwater.job import contract
from headwater.job.contract import SCAN_SECRET_FOLDER, ScanTask
from headwater.job.posting import post
from headwater.job.steps import read_handover, run_step
from headwater.model.discovery import ALSO_FROM_FILES
from headwater.model.errors import UnavailableError
from headwater.model.scans import KnownSchemas, digest_of_schemas
from headwater.model.uri import normalise_uri

_VALUES = {"username": "USERNAME", "password": "PASSWORD", "bearerToken": "TOKEN"}
_FILES = {"ca.crt": "CA_FILE", "tls.crt": "CERT_FILE", "tls.key": "KEY_FILE"}
_AS_THEY_ARE = ("AWS_", "PG", "MYSQL_", "SQLCMD", SCAN, REGISTRY)


def secret_as_environment(name: str | None) -> dict[str, str]:
    files = sorted(Path(SCAN_SECRET_FOLDER).glob("[!.]*"))
    if name and not files:
        raise UnavailableError(f"the Secret {name} is missing or empty")
    # A Secret that lacks a key must not quietly give way to the node's own role.
    variables = {"AWS_EC2_METADATA_DISABLED": "true"} if name else {}
    for file in files:
        prefix, key = (REGISTRY, file.name[9:]) if file.name.startswith("registry.") else (SCAN, file.name)
        if key in _FILES:
            variables[f"{prefix}_{_FILES[key]}"] = _private_copy(file)
        elif key in _VALUES or file.name.startswith(_AS_THEY_ARE):
            value = file.read_text(encoding="utf-8", errors="replace").rstrip("\r\n")
            variables[f"{prefix}_{_VALUES[key]}" if key in _VALUES else file.name] = value
    return variables


def _private_copy(file: Path) -> str:
    """PostgreSQL's client refuses a key that others may read."""
    copy = Path("/tmp", file.name)
    copy.touch(mode=0o600)
    copy.write_bytes(file.read_bytes())
    return str(copy)


def run(task: ScanTask) -> None:
    os.environ.update(secret_as_environment(task.secret), HOME="/tmp")
    place = Path(contract.REPOSITORY_FOLDER, task.git.path.strip("/")) if task.git else Path("/tmp")
    os.chdir(place if place.is_dir() else place.parent)
    looked_up = {}

    def look_up(prefix: str) -> KnownSchemas:
        answer = post(task.result_url, "job-questions", api.JobQuestion(job=task.job, under=prefix))
        known = api.KnownAssets.model_validate_json(answer).schemas
        looked_up[normalise_uri(prefix)] = digest_of_schemas(known)
        return known

    found = prepare_declared(task, "." if place.is_dir() else place.name).run(look_up)
    print(*found.notes, sep="\n")
    result = api.JobResult(
        job=task.job,
        input_hash=task.input_hash,
        declaration=found.declaration,
        commit=read_handover().commit,
        notes=found.notes,
        unseen=found.unseen,
        looked_up=looked_up if task.type in ALSO_FROM_FILES else {},
    )
    post(task.result_url, "job-results", result)


if __name__ == "__main__":
    run_step(run, ScanTask)
