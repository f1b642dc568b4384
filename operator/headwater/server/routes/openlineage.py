"""The OpenLineage endpoint. The events of concurrent requests are stored in one transaction."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.db.group_commit import GroupWriter
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import input_hashes
from headwater.catalog.state import openlineage_runs
from headwater.catalog.write.replace import Write, changes_in_order, replace_declarations
from headwater.extractors.openlineage.draft import declarer_of, draft
from headwater.extractors.openlineage.events import Event, validation_message
from headwater.extractors.openlineage.reading import ParsedEvent, parse_event
from headwater.extractors.openlineage.runs import add_events, needs_superseded
from headwater.model.base import ordered_union
from headwater.model.declarer import Declarer
from headwater.model.errors import InvalidInputError
from headwater.model.job_runs import JobRun
from headwater.model.responses.assets import Change
from headwater.server.auth import Caller
from headwater.server.dependencies import Catalog
from headwater.server.writes import DryRunQuery, WorkspaceQuery, writable_workspace

router = APIRouter()

_MAX_NOTES = 1000
_SMALL_BODY_BYTES = 64 * 1024
_EVENT_LIST = TypeAdapter(list[Event])
# The body is parsed here, in one pass and whatever its Content-Type, so FastAPI cannot describe it by itself.
_EVENT_SCHEMA = {
    "type": "object",
    "description": "A run, job or dataset event, as https://openlineage.io/spec/2-0-2/OpenLineage.json defines them.",
    "required": ["eventTime"],
    "properties": {"eventTime": {"type": "string", "format": "date-time"}},
}
_BODY_SCHEMA = {"application/json": {"schema": {"anyOf": [_EVENT_SCHEMA, {"type": "array", "items": _EVENT_SCHEMA}]}}}

_RunsByDeclarer = dict[Declarer, list[JobRun]]


class _EventQuery(DryRunQuery, WorkspaceQuery):
    """Other parameters are refused."""


@router.post("/lineage", openapi_extra={"requestBody": {"required": True, "content": _BODY_SCHEMA}})
async def take_events(
    request: Request,
    catalog: Catalog,
    caller: Caller,
    options: Annotated[_EventQuery, Query()],
    headwater_workspace: Annotated[api.WorkspaceName | None, Header()] = None,
) -> api.EventReport:
    """One OpenLineage event, or an array, of which all are stored or none."""
    if options.workspace and headwater_workspace not in (None, options.workspace):
        raise InvalidInputError("workspace: ?workspace= and the header Headwater-Workspace differ; give only one")
    requested, body = options.workspace or headwater_workspace, await request.body()

    def parse() -> tuple[str, list[ParsedEvent]]:
        return writable_workspace(catalog, caller, requested, dry_run=options.dry_run), _parse_events(body)

    # The trip to a thread costs more than parsing one event. Only a workspace with a slash needs the database.
    is_small = len(body) < _SMALL_BODY_BYTES and not any("/" in name for name in (requested or "", *caller.writable))
    workspace, parsed = parse() if is_small else await run_in_threadpool(parse)
    writer: EventWriter = request.state.event_writer
    changes = await writer.take(workspace, parsed, dry_run=options.dry_run)
    keys = sorted({declarer_of(workspace, event.subject).key for event in parsed})
    return api.EventReport(
        dry_run=options.dry_run,
        outcomes=[api.Outcome(declarer=key, reason="Synced") for key in keys],
        changes=changes,
        notes=ordered_union(event.notes for event in parsed)[:_MAX_NOTES],
    )


def _parse_events(body: bytes) -> list[ParsedEvent]:
    is_array = body.lstrip().startswith(b"[")
    try:
        events = _EVENT_LIST.validate_json(body) if is_array else [Event.model_validate_json(body)]
    except ValidationError as error:
        raise InvalidInputError(validation_message(error)) from None
    parsed = []
    for index, event in enumerate(events):
        try:
            parsed.append(parse_event(event))
        except InvalidInputError as error:
            raise InvalidInputError(f"{index}.{error}" if is_array else str(error)) from None
    return parsed


class EventWriter:
    """Writes events to the catalog, with group commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._requests = GroupWriter(database, self._commit, size=len)

    async def take(self, workspace: str, parsed: Sequence[ParsedEvent], *, dry_run: bool = False) -> list[Change]:
        """Returns after the commit."""
        events: _RunsByDeclarer = defaultdict(list)
        for event in parsed:
            events[declarer_of(workspace, event.subject)].append(event.run)
        if dry_run:
            return await asyncio.to_thread(self._database.write, lambda each: _store(each, events), commit=False)
        return await self._requests.submit(events)

    def _commit(self, connection: Connection, requests: list[_RunsByDeclarer]) -> list[list[Change]]:
        merged: _RunsByDeclarer = defaultdict(list)
        for events in requests:
            for declarer, runs in events.items():
                merged[declarer] += runs
        changes = _store(connection, merged)
        keys = ({declarer.key for declarer in events} for events in requests)
        return [[change for change in changes if change.declarer in own] for own in keys]


def _store(connection: Connection, events: _RunsByDeclarer) -> list[Change]:
    declarers = {declarer.key: declarer for declarer in events}
    lock(connection, Level.DECLARER, declarers)
    before = openlineage_runs.load_runs(connection, declarers)
    unsettled = [key for key, declarer in declarers.items() if needs_superseded(before[key].values(), events[declarer])]
    before |= openlineage_runs.load_runs(connection, unsettled, whole=True)
    after = {key: add_events(before[key], events[declarer]) for key, declarer in declarers.items()}
    openlineage_runs.store_runs(connection, before, after)

    # Most events only repeat what the job's last run said.
    stored_hashes = input_hashes(connection, declarers)
    writes = []
    for key in sorted(declarers):
        drafted = draft(after[key].values())
        if (input_hash := drafted.digest()) != stored_hashes.get(key):
            writes.append(Write(declarers[key], drafted.declaration(), input_hash))
    openlineage_runs.confirm(connection, declarers.keys() - {write.declarer.key for write in writes})
    steps = [_symlinks_first(connection, writes), writes]
    return [change for step in steps if step for change in changes_in_order(replace_declarations(connection, step))]


def _symlinks_first(connection: Connection, writes: list[Write]) -> list[Write]:
    """States new symlinks before the edges to them, or history would show those edges come and go."""
    assets = (asset for write in writes if write.declaration for asset in write.declaration.assets)
    symlinks = {name for asset in assets for name in asset.symlinks}
    new = symlinks - openlineage_runs.known_aliases(connection, symlinks)
    first = []
    for write in writes:
        if (declaration := write.declaration) and any(new & {edge.from_, edge.to} for edge in declaration.edges):
            edges = [edge for edge in declaration.edges if not new & {edge.from_, edge.to}]
            first.append(replace(write, declaration=declaration.model_copy(update={"edges": edges})))
    return first
