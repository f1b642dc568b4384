"""Routes for Jobs, which authenticate with their pod's token.

The declarer, workspace and origin of a result come from the operator's record of the run, never from the Job.
"""

import asyncio
from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import APIRouter
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.query.assets import schemas_under
from headwater.catalog.state.jobs import Result, expected_run, find_run, store_result
from headwater.catalog.write.guard import replace_guarded, stored_declarations
from headwater.catalog.write.replace import Write, WriteResult
from headwater.model.declaration import Declaration
from headwater.model.errors import RefusedError, UnauthenticatedError
from headwater.model.redaction import redact
from headwater.model.redaction.records import redact_record
from headwater.model.scans import ShrinkGuard
from headwater.server.auth import Bearer, JobIdentity
from headwater.server.dependencies import Catalog, Settings
from headwater.server.writes import validate_extracted

router = APIRouter()

_MAX_NOTES = 50
_MAX_NOTE_LENGTH = 1000


@router.post("/job-results", status_code=HTTPStatus.NO_CONTENT, include_in_schema=False)
async def receive_result(result: api.JobResult, bearer: Bearer, settings: Settings, catalog: Catalog) -> None:
    identity = await _authenticate_job(result.job, bearer, settings)
    await asyncio.to_thread(catalog.write, lambda connection: _store_result(connection, identity, result))


@router.post("/job-questions", include_in_schema=False)
async def look_up_schemas(
    question: api.JobLookup, bearer: Bearer, settings: Settings, catalog: Catalog
) -> api.KnownAssets:
    return await asyncio.to_thread(_look_up, catalog, await _authenticate_job(question.job, bearer, settings), question)


@router.post("/job-declarations", include_in_schema=False)
async def look_up_own_declaration(
    question: api.JobRequest, bearer: Bearer, settings: Settings, catalog: Catalog
) -> Declaration:
    identity = await _authenticate_job(question.job, bearer, settings)
    return await asyncio.to_thread(_own_declaration, catalog, identity, question.job)


async def _authenticate_job(job: str, bearer: Bearer, settings: Settings) -> JobIdentity:
    if settings.verify_job is None:
        raise UnauthenticatedError("This server takes no Job results; start it with --cluster.")
    if bearer is None:
        raise UnauthenticatedError("This needs the Job's token.")
    return await settings.verify_job(bearer.credentials, job)


def _look_up(catalog: Database, identity: JobIdentity, question: api.JobLookup) -> api.KnownAssets:
    with catalog.reading() as connection:
        run = find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=question.job)
        if run is None or not run.looks_up:
            raise RefusedError("This Job may not read the catalog, or its object has changed or is gone.")
        return api.KnownAssets(schemas=schemas_under(connection, question.under))


def _own_declaration(catalog: Database, identity: JobIdentity, job: str) -> Declaration:
    """Any Job may read what its object's last run stored."""
    with catalog.reading() as connection:
        run = find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=job)
        if run is None:
            raise RefusedError("The operator is not waiting for this Job; its object has changed or is gone.")
        return stored_declarations(connection, [run.declarer.key])[run.declarer.key]


def _store_result(connection: Connection, identity: JobIdentity, result: api.JobResult) -> None:
    if run := find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=result.job):
        lock(connection, Level.DECLARER, [run.declarer.key])
        run = expected_run(connection, run.declarer.key)  # The operator may have changed it before it was locked.
    if run is None or run.job != result.job or run.input_hash != result.input_hash:
        raise RefusedError("The operator is not waiting for this result; its object has changed or is gone.")
    declaration = validate_extracted(result.declaration)
    git = run.git._replace(revision=result.commit) if result.commit else run.git
    write = Write(run.declarer, declaration, run.input_hash, git, run.held_since)
    stored: WriteResult | ShrinkGuard | None = None
    if result.emptied and run.confirmed is None:
        before = stored_declarations(connection, [run.declarer.key])[run.declarer.key]
        cause = _status_notes([result.emptied])[0]
        stored = ShrinkGuard(found=len(declaration.assets), before=len(before.assets), cause=cause)
    elif run.registers:
        stored = replace_guarded(connection, write, result.unseen, confirmed=run.confirmed)
    reported = Result(
        job=run.job,
        input_hash=run.input_hash,
        at=datetime.now(UTC),
        commit=result.commit,
        notes=_status_notes(result.notes),
        unregistered=None if run.registers else redact_record(declaration),
        request=run.request,
        held_back=stored if isinstance(stored, ShrinkGuard) else None,
        looked_up=result.looked_up if run.looks_up else {},
    )
    store_result(connection, run.declarer.key, reported)


def _status_notes(notes: list[str]) -> list[str]:
    """Redacted, and cut to fit in an object's status."""
    more = [f"And {len(notes) - _MAX_NOTES} more, in the Job's logs"] if len(notes) > _MAX_NOTES else []
    return [redact(note)[:_MAX_NOTE_LENGTH] for note in notes[:_MAX_NOTES]] + more
