"""Reads requests as Sifflet does: JSON or YAML, with 400 for what is invalid.

The routes of Sifflet's declarative API.
"""

import json
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.aliases import AliasResolver
from headwater.catalog.write.replace import Write, replace_declarations, retraction
from headwater.catalog.write.unit_of_work import stored_bodies
from headwater.model.declaration import Declaration
from headwater.model.declarer import SYNC, Declarer
from headwater.model.entries import AssetEntry, Entry, SourceEntry
from headwater.model.errors import InvalidInputError
from headwater.model.statement import Subject, split_by_subject, subject_of
from headwater.resources.base import Part
from headwater.resources.crds import structural_schema
from headwater.resources.documents import UnreadableError, read_documents
from headwater.resources.problems import FieldProblem, explain
from headwater.server.auth import Caller, Catalog
from headwater.server.problems import complaints, problem
from headwater.server.sync.change_report import SyncReport, change_report
from headwater.server.sync.payload import Payload, Translation
from headwater.server.sync.pipeline_links import PipelineLink
from headwater.server.writes import DryRun, admit

MAX_YAML_BYTES = 8 * 1024 * 1024

_MAX_LISTED = 20
_JSON, _YAML = "application/json", "application/x-yaml"

P = TypeVar("P", bound=Part)


class BadRequestRoute(APIRoute):
    """Answers 400 where our own routes answer 422."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_invalid(request: Request) -> Response:
            try:
                return await handle(request)
            except InvalidInputError as error:
                return problem(HTTPStatus.BAD_REQUEST, str(error))
            except RequestValidationError as error:
                return problem(HTTPStatus.BAD_REQUEST, complaints(error))

        return handle_invalid


async def _content(request: Request) -> bytes:
    return await request.body()


def _document(request: Request, content: Annotated[bytes, Depends(_content)]) -> object:
    media_type = request.headers.get("content-type", _JSON).partition(";")[0].strip().lower()
    if media_type in (_YAML, "application/yaml", "text/yaml"):
        return _read_yaml(content)
    if media_type != _JSON:
        raise InvalidInputError(f"Content-Type: must be {_JSON} or {_YAML}")
    try:
        return json.loads(content)
    except RecursionError:
        raise InvalidInputError("body: values nest too deeply") from None
    except ValueError as error:
        raise InvalidInputError(f"body: not valid JSON: {error}") from None


Document = Annotated[object, Depends(_document)]


def _read_yaml(content: bytes) -> object:
    if len(content) > MAX_YAML_BYTES:
        detail = f"The YAML is larger than {MAX_YAML_BYTES >> 20} MiB; send it as JSON."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
    values = []
    for document in read_documents(content):
        if isinstance(document, UnreadableError):
            raise InvalidInputError(f"body, line {document.line}: {document}")
        if document.value is not None:
            values.append(document.value)
    if len(values) != 1:
        raise InvalidInputError(f"body: must be one YAML document, not {len(values)}")
    return values[0]


def parse(model: type[P], document: object) -> P:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        found = islice(explain(error, model, "body"), _MAX_LISTED)
        problems = (FieldProblem(each.path[1:] or each.path, each.message) for each in found)
        raise InvalidInputError("; ".join(map(str, problems))) from None


def described(model: type[Part]) -> dict[str, Any]:
    """For the OpenAPI description, in which FastAPI puts only the bodies that it reads itself."""
    schema = {"schema": structural_schema(model)}
    return {"requestBody": {"required": True, "content": {_JSON: schema, _YAML: schema}}}


router = APIRouter(route_class=BadRequestRoute)


class _LinkOptions(BaseModel, extra="forbid"):
    workspace: api.WorkspaceName | None = Field(None, description="Needed if the token may write to several.")


LinkOptions = Annotated[_LinkOptions, Query()]


@router.post("/assets/sync", openapi_extra=described(Payload))
def sync(dry_run: DryRun, document: Document, catalog: Catalog, caller: Caller) -> SyncReport:
    """Replace all that was synced to the workspace before."""
    payload = parse(Payload, document)
    admit(catalog, caller, payload.workspace, dry_run=dry_run)
    translation = Translation(payload)
    with catalog.writing(commit=not dry_run) as connection:
        return _replace(connection, payload.workspace, translation.declaration, translation.warnings)


@router.delete("/assets/{workspace:path}")
def delete_synced(workspace: api.WorkspaceName, dry_run: DryRun, catalog: Catalog, caller: Caller) -> SyncReport:
    """Remove all that was synced to the workspace."""
    admit(catalog, caller, workspace, dry_run=dry_run)
    with catalog.writing(commit=not dry_run) as connection:
        return _replace(connection, workspace, Declaration(), {})


@router.post("/lineages/_create", status_code=HTTPStatus.NO_CONTENT, openapi_extra=described(PipelineLink))
def create_link(options: LinkOptions, document: Document, catalog: Catalog, caller: Caller) -> None:
    """Say that a pipeline triggers a dbt model, or all models of a project and target."""
    write = parse(PipelineLink, document).write(admit(catalog, caller, options.workspace))
    with catalog.writing() as connection:
        replace_declarations(connection, [write])


@router.post("/lineages/_remove", status_code=HTTPStatus.NO_CONTENT, openapi_extra=described(PipelineLink))
def remove_link(options: LinkOptions, document: Document, catalog: Catalog, caller: Caller) -> None:
    """Take back the link that the same body created."""
    write = parse(PipelineLink, document).write(admit(catalog, caller, options.workspace))
    with catalog.writing() as connection:
        replace_declarations(connection, [retraction(write.declarer)])


def _replace(
    connection: Connection, workspace: str, declaration: Declaration, warnings: Mapping[Subject, Sequence[str]]
) -> SyncReport:
    declarer = Declarer(kind=SYNC, name="assets", workspace=workspace, origin="declared")
    before, after = stored_bodies(connection, [declarer.key])[declarer.key], split_by_subject(declaration)
    [written] = replace_declarations(connection, [Write(declarer, declaration)])
    names = AliasResolver(connection)
    entries = {
        subject_of(body): written.entries.get(subject)
        for subject, placed in names.place(declarer, after).items()
        for body in placed.written or [placed.body]
    }
    warnings = {subject: [*warnings.get(subject, ()), *_held_apart(names, subject, entries)] for subject in after}
    return change_report(declarer, before, after, entries, warnings)


def _held_apart(names: AliasResolver, subject: Subject, entries: Mapping[Subject, Entry | None]) -> Iterator[str]:
    entry = entries.get(subject)
    if isinstance(entry, AssetEntry | SourceEntry) and entry.uri == subject.key:
        for alias in names.index.matching(subject.key):
            yield (
                f"The workspace {alias.workspace} lists this as another name of {alias.applied_to(subject.key)}. "
                "Syncing it holds the two apart, and splits their lineage."
            )
