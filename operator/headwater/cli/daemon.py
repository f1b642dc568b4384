"""The long-running processes, `headwater operator` and `headwater serve`: their tasks, event loop and log."""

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
from headwater.controller.runtime.supervisor import supervise, wait_for_termination
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube, load_configuration
from headwater.model.errors import HeadwaterError
from headwater.model.redaction import redact
from headwater.server.app import create_app
from headwater.server.auth import JobVerifier, ServerSettings, TokenFile
from headwater.server.serve import serve
from headwater.server.token_review import review_job_token

log = logging.getLogger(__name__)

HostPort = tuple[str, int]


@dataclass(frozen=True)
class ServerOptions:
    address: HostPort
    anonymous_read: bool
    tokens_file: Path | None
    trusted_user_header: str | None


def run(process: Coroutine[Any, Any, None], log_level: str, log_format: str) -> None:
    """Run a process. A fatal error goes through the log too, so that it is formatted and redacted like the rest."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(as_json=log_format == "json"))
    # Libraries log whole objects at their lower levels, and an object can hold anything.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("headwater").setLevel(log_level.upper())
    logging.captureWarnings(True)

    gc.freeze()  # What the imports made lives for good, so a full collection need not scan it.
    gc.set_threshold(gc.get_threshold()[0], 10)  # Python's default: unlike a command, a daemon must free old objects.
    try:
        uvloop.run(process)
    except Exception as error:
        log.error("Stopping: %s", error, exc_info=not isinstance(error, HeadwaterError))
        raise typer.Exit(ExitCode.UNABLE) from None


async def operator_process(
    database: Database, settings: OperatorSettings, server: ServerOptions | None, monitoring: HostPort | None
) -> None:
    async with Kube(load_configuration()) as kube:
        tasks = [wait_for_termination(), run_operator(settings, kube, database)]
        if server:
            verifier = functools.partial(review_job_token, kube, settings.scope.cluster)
            tasks.append(_run_server(database, server, verifier))
        if monitoring:
            tasks.append(serve(create_monitoring_app(), *monitoring))
        await supervise(*tasks)


async def server_process(database: Database, cluster: str | None, server: ServerOptions) -> None:
    database.open()
    async with contextlib.AsyncExitStack() as stack:
        verifier = None
        if cluster:
            kube = await stack.enter_async_context(Kube(load_configuration()))
            verifier = functools.partial(review_job_token, kube, cluster)
        await supervise(wait_for_termination(), _run_server(database, server, verifier))


async def _run_server(database: Database, server: ServerOptions, verifier: JobVerifier | None) -> None:
    tokens = TokenFile(server.tokens_file) if server.tokens_file else None
    settings = ServerSettings(server.anonymous_read, server.trusted_user_header, token_file=tokens, verify_job=verifier)
    await serve(create_app(database, settings), *server.address)


class _RedactingFormatter(logging.Formatter):
    """Redacts credentials in every line, whichever library wrote it."""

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
        line = {name: value for name, value in fields.items() if value}
        return json.dumps(line) if self._as_json else " ".join(line.values())
