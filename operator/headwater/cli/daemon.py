"""The long-running processes, `headwater operator` and `headwater serve`: their tasks, event loop and log."""

import contextlib
import functools
import gc
import json
import logging
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import typer
import uvloop

from headwater.catalog.db.engine import Database
from headwater.catalog.retention import prune_periodically
from headwater.cli.options import ExitCode
from headwater.controller.runtime.supervisor import supervise, wait_for_termination
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube, load_configuration
from headwater.model.errors import HeadwaterError
from headwater.model.redaction import redact
from headwater.server.serve import serve

log = logging.getLogger(__name__)

HostPort = tuple[str, int]


@dataclass(frozen=True)
class ServerOptions:
    address: HostPort
    job_addresses: tuple[HostPort, ...]
    """They serve only the routes for Jobs, so that a Job's pod need not be let near the catalog."""
    anonymous_read: bool
    tokens_file: Path | None
    trusted_user_header: str | None
    memory_mib: int


def run(process: Coroutine[Any, Any, None], log_level: str, log_format: str) -> None:
    """Run a process. A fatal error goes through the log too, so that it is formatted and redacted like the rest."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(as_json=log_format == "json"))
    # Libraries log whole objects at their lower levels, and an object can hold anything.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("headwater").setLevel(log_level.upper())
    logging.captureWarnings(True)

    try:
        uvloop.run(process)
    except Exception as error:
        log.error("Stopping: %s", error, exc_info=not isinstance(error, HeadwaterError))
        raise typer.Exit(ExitCode.UNABLE) from None


async def operator_process(
    database: Database,
    settings: OperatorSettings,
    server: ServerOptions | None,
    monitoring: HostPort | None,
    retention: timedelta | None,
) -> None:
    # Each process imports only the parts that it runs: together they take seconds to load.
    from headwater.controller.manager import run_operator
    from headwater.controller.runtime.metrics import create_monitoring_app

    async with Kube(load_configuration()) as kube:
        tasks = _listeners(database, server, kube, settings.scope.cluster) if server else []
        if monitoring:
            tasks.append(serve(create_monitoring_app(), *monitoring))
        if retention:
            tasks.append(prune_periodically(database, retention))
        await _run_until_terminated(run_operator(settings, kube, database), *tasks)


async def server_process(
    database: Database, cluster: str | None, server: ServerOptions, retention: timedelta | None
) -> None:
    database.open()
    async with Kube(load_configuration()) if cluster else contextlib.nullcontext() as kube:
        tasks = _listeners(database, server, kube, cluster)
        if retention:
            tasks.append(prune_periodically(database, retention))
        await _run_until_terminated(*tasks)


def _listeners(
    database: Database, server: ServerOptions, kube: Kube | None, cluster: str | None
) -> list[Coroutine[Any, Any, None]]:
    from headwater.server.app import create_app
    from headwater.server.auth import ServerSettings, TokenFile
    from headwater.server.token_review import review_job_token
    from headwater.server.turns import MIB, Capacity

    tokens = TokenFile(server.tokens_file) if server.tokens_file else None
    verifier = functools.partial(review_job_token, kube, cluster) if kube and cluster else None
    settings = ServerSettings(
        server.anonymous_read,
        server.trusted_user_header,
        token_file=tokens,
        verify_job=verifier,
        capacity=Capacity(server.memory_mib * MIB),
    )
    for_jobs = (serve(create_app(database, settings, for_jobs=True), *address) for address in server.job_addresses)
    return [*for_jobs, serve(create_app(database, settings), *server.address)]


async def _run_until_terminated(*tasks: Coroutine[Any, Any, None]) -> None:
    gc.freeze()  # What the imports made lives for good, so a full collection need not scan it.
    gc.set_threshold(gc.get_threshold()[0], 10)  # Python's default: unlike a command, a daemon must free old objects.
    await supervise(wait_for_termination(), *tasks)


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
