"""Stores registrations, and tells what earlier ones have read."""

from collections import defaultdict
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.declarers import find_declarers, input_hashes
from headwater.catalog.state.registrations import RunRecord, repeat
from headwater.catalog.write.guard import Replacement, replace_together
from headwater.catalog.write.replace import Write, WriteResult
from headwater.model.base import Record
from headwater.model.declaration import Asset, Declaration
from headwater.model.declarer import REGISTRATION, SCAN
from headwater.model.errors import InvalidInputError, RefusedError
from headwater.model.limits import explaining_surrogates
from headwater.model.scans import ShrinkGuard
from headwater.server.operations.writes import validate_extracted, write_report

R = TypeVar("R", bound=Record)


def refuse_managed(workspace: str) -> None:
    if "/" in workspace:
        raise RefusedError(
            f"The workspace {workspace} is kept by manifests and is read-only here; register into one with "
            "a bare name, or commit the output of `register -o yaml`."
        )


def recorded_inputs(catalog: Database, workspace: str, type: str, *, scans: bool) -> dict[str, list[str]]:
    prefix = f"{type}/"
    with catalog.reading() as connection:
        declarers = find_declarers(connection, workspace=workspace, kind=SCAN if scans else REGISTRATION)
        names = {one.key: one.name.removeprefix(prefix) for one in declarers if one.name.startswith(prefix)}
        inputs = input_hashes(connection, names)
    return {names[key]: list(RunRecord.parse(text).inputs) for key, text in inputs.items()}


def store(catalog: Database, request: api.RegistrationBatch, *, dry_run: bool) -> api.Report:
    # The files of one run are measured together, and each running system by itself.
    runs = defaultdict(list)
    for one in request.registrations:
        refuse_managed(one.workspace)
        runs[one.workspace, one.type, one.name if one.scan and not one.inputs else None].append(_replacement(one))

    def work(connection: Connection) -> list[WriteResult]:
        results = []
        for replacements in runs.values():
            stored = replace_together(connection, replacements)
            if isinstance(stored, ShrinkGuard):
                raise RefusedError(
                    f"{stored}. If the others are really gone, run it again with --force (in a program, set force)."
                )
            results += stored
        return results

    return write_report(catalog.write(work, commit=not dry_run), dry_run=dry_run)


def store_again(catalog: Database, request: api.Registration, *, dry_run: bool) -> api.Repetition:
    refuse_managed(request.workspace)
    if not (run := request.run) or request.declaration != Declaration() or request.only is not None:
        raise InvalidInputError("A repeat has `run`, an empty declaration, and no `only`.")
    repeated = catalog.write(
        lambda connection: repeat(connection, request.declarer, run.digest, request.inputs), commit=not dry_run
    )
    if not repeated:
        return api.Repetition()
    result, notes = repeated
    return api.Repetition(report=write_report([result], dry_run=dry_run), notes=list(notes))


def _record(registration: api.Registration) -> RunRecord:
    run = registration.run
    return RunRecord(registration.inputs, run.digest, run.notes) if run else RunRecord(registration.inputs)


def _replacement(registration: api.Registration) -> Replacement:
    declaration, scan = validate_extracted(registration.declaration), registration.scan or api.Scan()
    # A declarer with inputs keeps its row, which one that is retracted must not.
    record = _record(registration).text() if declaration != Declaration() or registration.only else None
    write = Write(registration.declarer, declaration, record or None)
    return Replacement(write, scan.unseen, registration.only, registration.force or scan.force)


def as_received(request: api.RegistrationBatch) -> api.RegistrationBatch:
    """The request as a server would parse it, or the error that it would give. `model_copy` validates nothing.

    It goes through JSON one asset at a time, so that neither the whole text nor a second set of columns is ever held.
    """
    size = 0
    place: tuple[str | int, ...] = ()

    def parsed(record: R) -> R:
        nonlocal size
        text, is_well_typed = _json_of(record)
        if (size := size + len(text)) > api.MAX_BODY_BYTES:
            raise InvalidInputError(api.too_large(api.MAX_BODY_BYTES))
        again = type(record).model_validate_json(text)
        if is_well_typed and isinstance(record, Asset) and record.schema_:
            vars(again)["schema_"].columns[:] = record.schema_.columns  # Equal, and perhaps shared between assets.
        return again

    registrations = []
    try:
        with explaining_surrogates(request):
            for number, one in enumerate(request.registrations):
                assets = []
                for position, asset in enumerate(one.declaration.assets):
                    place = ("registrations", number, "declaration", "assets", position)
                    assets.append(parsed(asset))
                place = ("registrations", number)
                rest = parsed(one.model_copy(update={"declaration": one.declaration.model_copy(update={"assets": []})}))
                declaration = dict(rest.declaration, assets=assets)
                registrations.append(api.Registration.model_validate(dict(rest, declaration=declaration)))
        place = ()
        return api.RegistrationBatch(registrations=registrations)
    except ValidationError as error:
        faults = (((*place, *fault["loc"]), fault["msg"]) for fault in error.errors())
        raise InvalidInputError(api.fault_list(faults)) from None


def _json_of(record: Record) -> tuple[bytes, bool]:
    """Its JSON, and whether each field has the type that it should."""
    try:
        return record.model_dump_json(exclude_defaults=True, warnings="error").encode(), True
    except PydanticSerializationError:
        return record.model_dump_json(exclude_defaults=True, warnings=False).encode(), False
