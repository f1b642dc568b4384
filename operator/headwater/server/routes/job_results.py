"""Routes for Jobs, which authenticate with their pod's token.

The declarer, workspace and origin of a result come from the operator's record of the run, never from the Job.
"""

import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.state.jobs import Result, expected_run, find_run, store_result
from headwater.catalog.write.guard import replace_guarded
from headwater.catalog.write.replace import Write, WriteResult
from headwater.catalog.write.statements import stored_subjects
from headwater.model.errors import InvalidInputError, RefusedError, UnauthenticatedError
from headwater.model.redaction import redact
from headwater.model.redaction.records import redact_record
from headwater.model.scans import ShrinkGuard
from headwater.server.auth import JobIdentity, read_bearer
from headwater.server.dependencies import Catalog
from headwater.server.operations.writes import validate_extracted
from headwater.server.parsing import SMALL_BODY_BYTES
from headwater.server.reservations import reserve_for_kept, reserve_for_write
from headwater.server.routes.export import declaration_answer, known_assets_answer
from headwater.server.turn_route import CurrentTurn, TurnRoute, in_lane
from headwater.server.turns import Turn

_MAX_NOTES = 50
_MAX_NOTE_LENGTH = 1000
_JOB_NAME = re.compile(rb'"job"\s*:\s*"([^"\\]{1,253})"')


class _JobRoute(TurnRoute):
    async def check_caller(self, request: Request, chunks: AsyncIterator[bytes], turn: Turn) -> None:
        """A token is made for one Job, which the body names first. No more than that start is read unchecked."""
        verify, bearer = request.state.settings.verify_job, await read_bearer(request)
        if verify is None:
            raise UnauthenticatedError("This server takes no Job results; start it with --cluster.")
        if bearer is None:
            raise UnauthenticatedError("This needs the Job's token.")
        start = b""
        while not (named := _JOB_NAME.search(start)):
            if len(start) > SMALL_BODY_BYTES or (chunk := await anext(chunks, None)) is None:
                raise InvalidInputError("job: the body must start with the Job's name")
            start += chunk
        request.state.job = named[1].decode(errors="replace")
        request.state.job_identity = await verify(bearer.credentials, request.state.job)
        turn.receive(start)


router = APIRouter(route_class=_JobRoute, include_in_schema=False)


@router.post("/job-results", status_code=HTTPStatus.NO_CONTENT)
def receive_result(result: api.JobResult, request: Request, catalog: Catalog, turn: CurrentTurn) -> None:
    identity = _identity(request, result.job)
    with catalog.reading() as connection:
        run = find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=result.job)
    if run:
        reserve_for_write(turn, catalog, [result.declaration], [run.declarer.key])
        reserve_for_kept(turn, catalog, [], result.unseen)
    catalog.write(lambda connection: _store_result(connection, identity, result))


@router.post("/job-questions")
@in_lane("long read")
def look_up_schemas(question: api.JobLookup, request: Request, catalog: Catalog, turn: CurrentTurn) -> Response:
    identity = _identity(request, question.job)
    with catalog.reading() as connection:
        run = find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=question.job)
        if run is None or not run.looks_up:
            raise RefusedError("This Job may not read the catalog, or its object has changed or is gone.")
        return known_assets_answer(turn, connection, question.under)


@router.post("/job-declarations")
@in_lane("long read")
def look_up_own_declaration(
    question: api.JobRequest, request: Request, catalog: Catalog, turn: CurrentTurn
) -> Response:
    """Any Job may read what its object's last run stored."""
    identity = _identity(request, question.job)
    with catalog.reading() as connection:
        run = find_run(connection, cluster=identity.cluster, namespace=identity.namespace, job=question.job)
        if run is None:
            raise RefusedError("The operator is not waiting for this Job; its object has changed or is gone.")
        return declaration_answer(turn, connection, run.declarer.key)


def _identity(request: Request, job: str) -> JobIdentity:
    identity: JobIdentity = request.state.job_identity
    if job != request.state.job:
        raise UnauthenticatedError("The token does not belong to a pod of that Job.")
    return identity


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
        before = stored_subjects(connection, [run.declarer.key])[run.declarer.key]
        cause = _status_notes([result.emptied])[0]
        assets = sum(subject.kind == "asset" for subject in before)
        stored = ShrinkGuard(found=len(declaration.assets), before=assets, cause=cause)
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
