"""The routes of the sync API. As in Sifflet, a body is JSON or YAML, and invalid input is a 400."""

import json
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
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
from headwater.resources.base import ManifestModel
from headwater.resources.crds import structural_schema
from headwater.resources.documents import YamlError, read_documents
from headwater.resources.problems import FieldProblem, field_problems
from headwater.server.auth import Caller
from headwater.server.dependencies import Catalog
from headwater.server.problems import problem_response, validation_message
from headwater.server.sync.change_report import SyncReport, change_report
from headwater.server.sync.payload import Payload, Translation
from headwater.server.sync.pipeline_links import PipelineLink
from headwater.server.writes import DryRun, WorkspaceQuery, writable_workspace

_MAX_YAML_BYTES = 8 * 1024 * 1024
_MAX_LISTED = 20
_JSON, _YAML = "application/json", "application/x-yaml"

P = TypeVar("P", bound=ManifestModel)


class _BadRequestRoute(APIRoute):
    """Answers 400 where our own routes answer 422."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_invalid(request: Request) -> Response:
            try:
                return await handle(request)
            except InvalidInputError as error:
                return problem_response(HTTPStatus.BAD_REQUEST, str(error))
            except RequestValidationError as error:
                return problem_response(HTTPStatus.BAD_REQUEST, validation_message(error))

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


def _read_yaml(content: bytes) -> object:
    if len(content) > _MAX_YAML_BYTES:
        detail = f"The YAML is larger than {_MAX_YAML_BYTES >> 20} MiB; send it as JSON."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
    values = []
    for document in read_documents(content):
        if isinstance(document, YamlError):
            raise InvalidInputError(f"body, line {document.line}: {document}")
        if document.value is not None:
            values.append(document.value)
    if len(values) != 1:
        raise InvalidInputError(f"body: must be one YAML document, not {len(values)}")
    return values[0]


def _parse(model: type[P], document: object) -> P:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        explained = islice(field_problems(error, model, "body"), _MAX_LISTED)
        problems = (FieldProblem(problem.path[1:] or problem.path, problem.message) for problem in explained)
        raise InvalidInputError("; ".join(map(str, problems))) from None


def _openapi_body(model: type[ManifestModel]) -> dict[str, Any]:
    """Describes a body for openapi.json, where FastAPI lists only the bodies that it parses itself."""
    schema = {"schema": structural_schema(model)}
    return {"requestBody": {"required": True, "content": {_JSON: schema, _YAML: schema}}}


_Document = Annotated[object, Depends(_document)]
_LinkQuery = Annotated[WorkspaceQuery, Query()]

router = APIRouter(route_class=_BadRequestRoute)


@router.post("/assets/sync", openapi_extra=_openapi_body(Payload))
def sync(dry_run: DryRun, document: _Document, catalog: Catalog, caller: Caller) -> SyncReport:
    """Replace all that was synced to the workspace before."""
    payload = _parse(Payload, document)
    writable_workspace(catalog, caller, payload.workspace, dry_run=dry_run)
    translation = Translation(payload)
    with catalog.writing(commit=not dry_run) as connection:
        return _replace(connection, payload.workspace, translation.declaration, translation.warnings)


@router.delete("/assets/{workspace:path}")
def delete_synced(workspace: api.WorkspaceName, dry_run: DryRun, catalog: Catalog, caller: Caller) -> SyncReport:
    """Remove all that was synced to the workspace."""
    writable_workspace(catalog, caller, workspace, dry_run=dry_run)
    with catalog.writing(commit=not dry_run) as connection:
        return _replace(connection, workspace, Declaration(), {})


@router.post("/lineages/_create", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_openapi_body(PipelineLink))
def create_link(options: _LinkQuery, document: _Document, catalog: Catalog, caller: Caller) -> None:
    """Say that a pipeline triggers a dbt model, or all models of a project and target."""
    write = _parse(PipelineLink, document).write(writable_workspace(catalog, caller, options.workspace))
    with catalog.writing() as connection:
        replace_declarations(connection, [write])


@router.post("/lineages/_remove", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_openapi_body(PipelineLink))
def remove_link(options: _LinkQuery, document: _Document, catalog: Catalog, caller: Caller) -> None:
    """Remove the link that the same body created."""
    write = _parse(PipelineLink, document).write(writable_workspace(catalog, caller, options.workspace))
    with catalog.writing() as connection:
        replace_declarations(connection, [retraction(write.declarer)])


def _replace(
    connection: Connection, workspace: str, declaration: Declaration, warnings: Mapping[Subject, Sequence[str]]
) -> SyncReport:
    declarer = Declarer(kind=SYNC, name="assets", workspace=workspace, origin="declared")
    before, after = stored_bodies(connection, [declarer.key])[declarer.key], split_by_subject(declaration)
    [written] = replace_declarations(connection, [Write(declarer, declaration)])
    aliases = AliasResolver(connection)
    entries = {
        subject_of(body): written.entries.get(subject)
        for subject, resolved in aliases.resolve_statements(declarer, after).items()
        for body in resolved.written or [resolved.body]
    }
    warnings = {subject: [*warnings.get(subject, ()), *_alias_warnings(aliases, subject, entries)] for subject in after}
    return change_report(declarer, before, after, entries, warnings)


def _alias_warnings(aliases: AliasResolver, subject: Subject, entries: Mapping[Subject, Entry | None]) -> Iterator[str]:
    entry = entries.get(subject)
    if isinstance(entry, AssetEntry | SourceEntry) and entry.uri == subject.key:
        for alias in aliases.index.matching(subject.key):
            yield (
                f"The workspace {alias.workspace} lists this as another name of {alias.applied_to(subject.key)}. "
                "Syncing it holds the two apart, and splits their lineage."
            )
