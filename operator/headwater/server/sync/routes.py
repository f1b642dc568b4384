"""The routes of the sync API. As in Sifflet, a body is JSON or YAML, and invalid input is a 400."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError

from headwater import api
from headwater.catalog.write.replace import replace_declarations, retraction
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import redact
from headwater.model.schema import duplicates
from headwater.resources.base import ManifestModel
from headwater.resources.crds import structural_schema
from headwater.resources.documents import YamlError, read_documents
from headwater.resources.problems import FieldProblem, field_problems
from headwater.server.answers import answer, json_pieces
from headwater.server.auth import Caller
from headwater.server.costs import yaml_cost
from headwater.server.dependencies import Catalog
from headwater.server.parsing import SMALL_BODY_BYTES, RecordBuilder, read_json
from headwater.server.problems import problem_response, validation_message
from headwater.server.reservations import PER_SUBJECT, SUBJECTS, reserve_for_sync
from headwater.server.sync.change_report import SyncReport, noting_errors
from headwater.server.sync.payload import Payload, Translation, count_subjects
from headwater.server.sync.pipeline_links import PipelineLink
from headwater.server.sync.store import declarer_of, store_sync
from headwater.server.turn_route import CurrentTurn, TurnRoute
from headwater.server.turns import BODY, Turn
from headwater.server.writes import DryRun, DryRunQuery, WorkspaceQuery, writable_workspace

_MAX_YAML_BYTES = 8 * 1024 * 1024
_MAX_LISTED = 20
_JSON, _YAML = "application/json", "application/x-yaml"

P = TypeVar("P", bound=ManifestModel)


class _BadRequestRoute(TurnRoute):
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


def _document(request: Request, turn: Turn) -> object:
    media_type = request.headers.get("content-type", _JSON).partition(";")[0].strip().lower()
    if media_type in (_YAML, "application/yaml", "text/yaml"):
        return _read_yaml(turn)
    if media_type != _JSON:
        raise InvalidInputError(f"Content-Type: must be {_JSON} or {_YAML}")
    return read_json(turn.body, _mapping)


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON parsers keep the last of two equal keys, so a second `assets` would delete those of the first."""
    if len(mapping := dict(pairs)) < len(pairs):
        raise InvalidInputError(f"the key {redact(duplicates(key for key, _ in pairs)[0])[:100]!r} comes twice")
    return mapping


def _read_yaml(turn: Turn) -> object:
    if turn.body.size > _MAX_YAML_BYTES:
        detail = f"The YAML is larger than {_MAX_YAML_BYTES >> 20} MiB; send it as JSON."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
    content, values = turn.body.read(), []
    turn.reserve(BODY, yaml_cost(content))
    for document in read_documents(content):
        if isinstance(document, YamlError):
            raise InvalidInputError(f"body, line {document.line}: {document}")
        if document.value is not None:
            values.append(document.value)
    if len(values) != 1:
        raise InvalidInputError(f"body: must be one YAML document, not {len(values)}")
    return values[0]


def _parse(model: type[P], document: object, turn: Turn) -> P:
    try:
        if turn.body.size <= SMALL_BODY_BYTES:
            return model.model_validate(document)
        return RecordBuilder().build(model, document)
    except ValidationError as error:
        explained = islice(field_problems(error, model, "body"), _MAX_LISTED)
        problems = (FieldProblem(problem.path[1:] or problem.path, problem.message) for problem in explained)
        raise InvalidInputError("; ".join(map(str, problems))) from None


def _openapi_body(model: type[ManifestModel]) -> dict[str, Any]:
    """Describes a body for openapi.json, where FastAPI lists only the bodies that it parses itself."""
    schema = {"schema": structural_schema(model)}
    return {"requestBody": {"required": True, "content": {_JSON: schema, _YAML: schema}}}


class _SyncQuery(DryRunQuery):
    force: bool = Field(False, description="Store the sync even if it has under half of what the last one had.")


_LinkQuery = Annotated[WorkspaceQuery, Query()]

router = APIRouter(route_class=_BadRequestRoute)


@router.post("/assets/sync", response_model=SyncReport, openapi_extra=_openapi_body(Payload))
def sync(
    options: Annotated[_SyncQuery, Query()], request: Request, catalog: Catalog, caller: Caller, turn: CurrentTurn
) -> Response:
    """Replace all that was synced to the workspace before."""
    document = _document(request, turn)
    turn.reserve(SUBJECTS, count_subjects(document) * PER_SUBJECT)
    payload = _parse(Payload, document, turn)
    del document
    writable_workspace(catalog, caller, payload.workspace, dry_run=options.dry_run)
    return _store(catalog, turn, Translation(payload), force=options.force, dry_run=options.dry_run)


@router.delete("/assets/{workspace:path}", response_model=SyncReport)
def delete_synced(
    workspace: api.WorkspaceName, dry_run: DryRun, catalog: Catalog, caller: Caller, turn: CurrentTurn
) -> Response:
    """Remove all that was synced to the workspace."""
    writable_workspace(catalog, caller, workspace, dry_run=dry_run)
    nothing = Payload(workspace=workspace, assets=[], sources=[], lineages=[])
    return _store(catalog, turn, Translation(nothing), force=True, dry_run=dry_run)


def _store(catalog: Catalog, turn: Turn, translation: Translation, *, force: bool, dry_run: bool) -> Response:
    reserve_for_sync(turn, catalog, translation.declaration, declarer_of(translation.workspace).key)
    changes = catalog.write(lambda connection: store_sync(connection, translation, force=force), commit=not dry_run)
    report = SyncReport(changes=[], errors=[])
    return answer(turn, json_pieces(report, changes=noting_errors(changes, report.errors)))


@router.post("/lineages/_create", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_openapi_body(PipelineLink))
def create_link(options: _LinkQuery, request: Request, catalog: Catalog, caller: Caller, turn: CurrentTurn) -> None:
    """Say that a pipeline triggers a dbt model, or all models of a project and target."""
    link = _parse(PipelineLink, _document(request, turn), turn)
    write = link.write(writable_workspace(catalog, caller, options.workspace))
    catalog.write(lambda connection: replace_declarations(connection, [write]))


@router.post("/lineages/_remove", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_openapi_body(PipelineLink))
def remove_link(options: _LinkQuery, request: Request, catalog: Catalog, caller: Caller, turn: CurrentTurn) -> None:
    """Remove the link that the same body created."""
    link = _parse(PipelineLink, _document(request, turn), turn)
    write = link.write(writable_workspace(catalog, caller, options.workspace))
    catalog.write(lambda connection: replace_declarations(connection, [retraction(write.declarer)]))
