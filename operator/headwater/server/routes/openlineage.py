"""The OpenLineage endpoint. The events of concurrent requests are stored in one transaction."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.db.group_commit import GroupWriter
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.state import openlineage_runs
from headwater.catalog.write.replace import Write, WriteResult, changes_in_order, replace_declarations
from headwater.extractors.openlineage.draft import Draft, declarer_of
from headwater.extractors.openlineage.facts import facts_of
from headwater.extractors.openlineage.json_text import parse_json
from headwater.extractors.openlineage.reading import ParsedEvent, read_event
from headwater.extractors.openlineage.runs import add_events, needs_superseded
from headwater.model.base import ordered_union
from headwater.model.declarer import Declarer
from headwater.model.errors import InvalidInputError
from headwater.model.job_runs import JobRun
from headwater.model.responses.assets import Change
from headwater.server.auth import Caller, authenticate, read_bearer
from headwater.server.turns import Turn, in_thread
from headwater.server.writes import DryRunQuery, WorkspaceQuery, writable_workspace

T = TypeVar("T")

_MAX_NOTES = 1000
_SMALL_BODY_BYTES = 64 * 1024
_PER_ASSET, _PER_OBJECT, _PER_BYTE = 14_000, 700, 3  # Bytes of memory. An asset comes with an edge and their changes.
_NAME_ASSETS = ("job ", "parent ", "input ", "output ", "dataset ")
_WORKSPACE: TypeAdapter[str | None] = TypeAdapter(api.WorkspaceName | None)
# The body is parsed here, in one pass and whatever its Content-Type, so FastAPI cannot describe it by itself.
_EVENT_SCHEMA = {
    "type": "object",
    "description": "A run, job or dataset event, as https://openlineage.io/spec/2-0-2/OpenLineage.json defines them.",
    "required": ["eventTime"],
    "properties": {"eventTime": {"type": "string", "format": "date-time"}},
}
_BODY_SCHEMA = {"application/json": {"schema": {"anyOf": [_EVENT_SCHEMA, {"type": "array", "items": _EVENT_SCHEMA}]}}}


class _EventQuery(DryRunQuery, WorkspaceQuery):
    """Other parameters are refused."""


class _EventRoute(APIRoute):
    """FastAPI takes longer to find the arguments than an event takes to read. So it gets only those that are wrong."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        explain = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                options = _EventQuery.model_validate(dict(request.query_params))
                workspace = _WORKSPACE.validate_python(request.headers.get("headwater-workspace"))
            except ValidationError:
                return await explain(request)
            caller = await authenticate(request, await read_bearer(request))
            return await take_events(request, caller, options, workspace)

        return handle


router = APIRouter(route_class=_EventRoute)


@router.post(
    "/lineage",
    response_model=api.EventReport,
    openapi_extra={"requestBody": {"required": True, "content": _BODY_SCHEMA}},
)
async def take_events(
    request: Request,
    caller: Caller,
    options: Annotated[_EventQuery, Query()],
    headwater_workspace: Annotated[api.WorkspaceName | None, Header()] = None,
) -> Response:
    """One OpenLineage event, or an array, of which all are stored or none."""
    if options.workspace and headwater_workspace not in (None, options.workspace):
        raise InvalidInputError("workspace: ?workspace= and the header Headwater-Workspace differ; give only one")
    requested, dry_run = options.workspace or headwater_workspace, options.dry_run
    choose = functools.partial(writable_workspace, request.state.database, caller, requested, dry_run=dry_run)
    needs_database = any("/" in name for name in (requested or "", *caller.writable))
    workspace = await in_thread(choose) if needs_database else choose()

    turn = Turn(request)
    with contextlib.closing(turn.body):
        async for chunk in request.stream():
            turn.receive(chunk)
        return await turn.run(lambda: _answer(turn, request.state.event_writer, workspace, dry_run=dry_run))


async def _answer(turn: Turn, writer: "EventWriter", workspace: str, *, dry_run: bool) -> Response:
    async def do(work: Callable[[], T]) -> T:
        """The trip to a thread costs more than the work on one event."""
        return work() if turn.body.size < _SMALL_BODY_BYTES else await in_thread(work)

    parsed = await do(lambda: _parse_events(turn.body.read()))
    turn.reserve("its jobs and datasets", await do(lambda: _memory_to_store(parsed)))
    taken = await writer.take(workspace, parsed, dry_run=dry_run)
    report = await do(lambda: _report(workspace, parsed, taken, dry_run=dry_run).model_dump_json())
    return Response(report, media_type="application/json")


def _parse_events(body: bytes) -> list[ParsedEvent]:
    document = parse_json(body)
    if not isinstance(document, list):
        return [read_event(document)[1]]
    return [read_event(fields, index)[1] for index, fields in enumerate(document)]


def _memory_to_store(parsed: list[ParsedEvent]) -> int:
    """What a job's events repeat counts once."""
    facts = {(event.subject, name, value) for event in parsed for name, (_, value) in facts_of(event.run).items()}
    return sum(
        _PER_ASSET * name.startswith(_NAME_ASSETS) + _PER_OBJECT * value.count(b"{") + _PER_BYTE * len(value)
        for _, name, value in facts
    )


class Taken(NamedTuple):
    changes: list[Change]
    warnings: dict[str, str]
    """By the declarer's key."""


def _report(workspace: str, parsed: list[ParsedEvent], taken: Taken, *, dry_run: bool) -> api.EventReport:
    keys = sorted({declarer_of(workspace, subject).key for subject in {event.subject for event in parsed}})
    return api.EventReport(
        dry_run=dry_run,
        outcomes=[api.Outcome(declarer=key, reason="Synced", message=taken.warnings.get(key, "")) for key in keys],
        changes=taken.changes,
        notes=ordered_union(event.notes for event in parsed)[:_MAX_NOTES],
    )


class EventWriter:
    """Writes events to the catalog, with group commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._requests = GroupWriter(database, _store_requests, size=lambda request: len(request[1]), gathers=True)

    async def take(self, workspace: str, parsed: Sequence[ParsedEvent], *, dry_run: bool = False) -> Taken:
        """Returns after the commit."""
        if not dry_run:
            return await self._requests.submit((workspace, parsed))
        work = functools.partial(_store_requests, requests=[(workspace, parsed)], preview=True)
        return (await in_thread(lambda: self._database.write(work, commit=False)))[0]


def _store_requests(
    connection: Connection, requests: list[tuple[str, Sequence[ParsedEvent]]], *, preview: bool = False
) -> list[Taken]:
    """Each request gets the changes of the jobs that it names."""
    declarers: dict[str, Declarer] = {}
    events: dict[str, list[JobRun]] = defaultdict(list)
    senders: dict[str, set[int]] = defaultdict(set)
    for number, (workspace, parsed) in enumerate(requests):
        for event in parsed:
            declarer = declarer_of(workspace, event.subject)
            declarers[key := declarer.key] = declarer
            events[key].append(event.run)
            senders[key].add(number)
    answers = [Taken([], {}) for _ in requests]
    for results in _store(connection, declarers, events):
        for change in changes_in_order(results, preview=preview):
            for number in senders[change.declarer]:
                answers[number].changes.append(change)
        for result in results:
            for number in senders[result.declarer.key] if result.unsettled else ():
                answers[number].warnings[result.declarer.key] = result.alias_warning
    return answers


def _store(
    connection: Connection, declarers: dict[str, Declarer], events: dict[str, list[JobRun]]
) -> list[list[WriteResult]]:
    lock(connection, Level.DECLARER, declarers)
    before = openlineage_runs.load_runs(connection, declarers)
    unsettled = [key for key in declarers if needs_superseded(before[key].values(), events[key])]
    before |= openlineage_runs.load_runs(connection, unsettled, whole=True)
    after = {key: add_events(before[key], events[key]) for key in declarers}
    openlineage_runs.store_runs(connection, before, after)

    # Most events only repeat what the job's last run said.
    stored_hashes = openlineage_runs.confirm(connection, [key for key in declarers if before[key]])
    writes = []
    for key in sorted(declarers):
        draft = Draft(after[key].values())
        if (input_hash := draft.digest()) != stored_hashes.get(key):
            writes.append(Write(declarers[key], draft.declaration(), input_hash))
    steps = [_symlinks_first(connection, writes), writes]
    return [replace_declarations(connection, step) for step in steps if step]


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
