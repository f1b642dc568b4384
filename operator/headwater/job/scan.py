"""The step that runs a Source's extractor, and posts what it found."""

import os
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from headwater import api
from headwater.extractors.sdk.credentials import CredentialSet
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.inputs import emptied_file
from headwater.extractors.sdk.plan import Context
from headwater.extractors.sdk.registry import extractor_names, find_extractor
from headwater.job import contract
from headwater.job.client import post
from headwater.job.contract import ScanTask
from headwater.job.steps import read_handover
from headwater.model.base import unknown
from headwater.model.declaration import Declaration
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.responses.text import escape_controls
from headwater.model.scans import KnownSchemas, digest_of_schemas
from headwater.model.uri import normalise_uri


def run(task: ScanTask) -> None:
    spec = find_extractor(task.type)
    if spec is None:
        raise UsageError(f"discovery.type: in this image, {unknown('extractor', task.type, extractor_names())}")
    os.environ.update(secret_as_environment(task.secret, spec.credentials), HOME="/tmp")
    place = Path(contract.REPOSITORY_FOLDER, task.git.path.strip("/")) if task.git else Path("/tmp")
    os.chdir(place if place.is_dir() else place.parent)
    git_url, path = task.git.url if task.git else None, "." if place.is_dir() else place.name
    options = spec.options.from_source(task.options, task.uri, task.include, task.exclude, git_url, path)
    if isinstance(options, UserCodeOptions):
        options.pass_secret(secret_for_user_code(task.secret, spec.credentials))
    looked_up = {}

    def lookup(prefix: str) -> KnownSchemas:
        answer = post(task.result_url, "job-questions", api.JobLookup(job=task.job, under=prefix))
        schemas = api.KnownAssets.model_validate_json(answer).schemas
        looked_up[normalise_uri(prefix)] = digest_of_schemas(schemas)
        return schemas

    @cache
    def earlier() -> Declaration:
        return Declaration.model_validate_json(post(task.result_url, "job-declarations", api.JobRequest(job=task.job)))

    plan = spec.plan(options)
    found = plan.run(Context(lookup, earlier=earlier))
    print(*map(escape_controls, found.notes), sep="\n")
    handover = read_handover()
    result = api.JobResult(
        job=task.job,
        input_hash=task.input_hash,
        declaration=found.declaration,
        commit=handover.commit,
        notes=[*handover.notes, *found.notes],
        unseen=found.unseen,
        emptied=plan.inputs and emptied_file(plan.inputs, earlier, found),
        looked_up=looked_up if spec.uses_catalog else {},
    )
    post(task.result_url, "job-results", result)


def secret_as_environment(secret: str | None, credentials: Sequence[CredentialSet]) -> dict[str, str]:
    """The mounted Secret's keys that the extractor takes, as the variables that its command would read."""
    files = {file.name: file for file in sorted(Path(contract.SCAN_SECRET_FOLDER).glob("[!.]*"))}
    if secret and not files:
        raise UnavailableError(f"the Secret {secret} is missing or empty")
    # A Secret that lacks a key must not quietly give way to the node's own role.
    variables = {"AWS_EC2_METADATA_DISABLED": "true"} if secret else {}
    for taken in credentials:
        prefixes = (taken.variable_prefix, *taken.client_prefixes)
        variables |= {key: _read_value(file) for key, file in files.items() if key.startswith(prefixes)}
        for name in taken.fields:
            if file := files.get(taken.secret_key(name)):
                variables[taken.variable(name)] = _private_copy(file) if name.endswith("_file") else _read_value(file)
    return variables


def secret_for_user_code(secret: str | None, credentials: Sequence[CredentialSet]) -> dict[str, str]:
    """For an extractor that runs the user's code, the variables above, and each other key under its own name."""
    if not any(taken.for_user_code for taken in credentials):
        return {}
    renamed = {taken.secret_key(name) for taken in credentials for name in taken.fields}
    values = {file.name: _read_value(file) for file in Path(contract.SCAN_SECRET_FOLDER).glob("[!.]*")}
    others = {key: value for key, value in values.items() if key not in renamed and "\0" not in value}
    return secret_as_environment(secret, credentials) | others


def _read_value(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace").rstrip("\r\n")


def _private_copy(file: Path) -> str:
    """PostgreSQL's client refuses a key that others may read."""
    copy = Path(tempfile.gettempdir(), file.name)
    copy.touch(mode=0o600)
    copy.write_bytes(file.read_bytes())
    return str(copy)
