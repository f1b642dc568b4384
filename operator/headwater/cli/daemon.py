"""The log of the operator and the server. Every line is searched for credentials, whoever wrote it.

Puts together the parts of a process that keeps running.
"""

import contextlib
import functools
import gc
import json
import logging
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import typer
import uvloop

from headwater.catalog.db.engine import Database
from headwater.cli.options import ExitCode
from headwater.controller.manager import run_operator
from headwater.controller.runtime.metrics import create_monitoring_app
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube, load_configuration
from headwater.model.errors import HeadwaterError
from headwater.model.redaction import redact
from headwater.server.app import create_app
from headwater.server.serve import serve
from headwater.server.settings import JobVerifier, ServerSettings
from headwater.server.token_file import SuppliedTokens
from headwater.server.token_review import review_job_token
from headwater.tasks import run_together, until_terminated

log = logging.getLogger(__name__)

Address = tuple[str, int]


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "object": getattr(record, "object", None),
            "message": redact(super().format(record)),
        }
        stated = {name: value for name, value in fields.items() if value}
        return json.dumps(stated) if self._as_json else " ".join(stated.values())


def configure_logging(level: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    # Libraries log whole objects at their lower levels, and an object can hold anything.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("headwater").setLevel(level.upper())
    logging.captureWarnings(True)


@dataclass(frozen=True)
class ApiOptions:
    address: Address
    anonymous_read: bool
    tokens_file: Path | None
    trusted_user_header: str | None


def run(process: Coroutine[Any, Any, None], log_level: str, log_format: str) -> None:
    """Its last words go through the log too, in the same format and as free of credentials."""
    configure_logging(log_level, log_format)
    gc.freeze()  # What the imports made stays for good, and a full collection need not pause to look at it.
    gc.set_threshold(gc.get_threshold()[0], 10)  # Unlike a command, it lets go of old objects: Python's default.
    try:
        uvloop.run(process)
    except Exception as error:
        log.error("Stopping: %s", error, exc_info=not isinstance(error, HeadwaterError))
        raise typer.Exit(ExitCode.UNABLE) from None


async def operate(
    database: Database, settings: OperatorSettings, api: ApiOptions | None, monitoring: Address | None
) -> None:
    async with Kube(load_configuration()) as kube:
        parts = [until_terminated(), run_operator(settings, kube, database)]
        if api:
            parts.append(_serve_api(database, api, functools.partial(review_job_token, kube, settings.scope.cluster)))
        if monitoring:
            parts.append(serve(create_monitoring_app(), *monitoring))
        await run_together(*parts)


async def serve_alone(database: Database, cluster: str | None, api: ApiOptions) -> None:
    database.open()
    async with contextlib.AsyncExitStack() as stack:
        verify_job = None
        if cluster:
            kube = await stack.enter_async_context(Kube(load_configuration()))
            verify_job = functools.partial(review_job_token, kube, cluster)
        await run_together(until_terminated(), _serve_api(database, api, verify_job))


async def _serve_api(database: Database, api: ApiOptions, verify_job: JobVerifier | None) -> None:
    supplied = SuppliedTokens(api.tokens_file) if api.tokens_file else None
    settings = ServerSettings(
        anonymous_read=api.anonymous_read,
        trusted_user_header=api.trusted_user_header,
        supplied_tokens=supplied,
        verify_job=verify_job,
    )
    await serve(create_app(database, settings), *api.address)
