"""Puts together the parts of a process that keeps running."""

import asyncio
import contextlib
import functools
from collections.abc import Coroutine
from typing import Any

from headwater.catalog.database import Database
from headwater.cli.logs import configure_logging
from headwater.controller.run import run_operator
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube, load_configuration
from headwater.server.app import create_app
from headwater.server.job_tokens import review_job_token
from headwater.server.serve import serve
from headwater.server.settings import ServerSettings
from headwater.tasks import run_together, until_terminated

Address = tuple[str, int]


def run(log_level: str, process: Coroutine[Any, Any, None]) -> None:
    configure_logging(log_level)
    asyncio.run(process)


async def operate(
    database: Database, settings: OperatorSettings, address: Address | None, anonymous_read: bool
) -> None:
    async with Kube(load_configuration()) as kube:
        parts = [until_terminated(), run_operator(settings, kube, database)]
        if address:
            verify_job = functools.partial(review_job_token, kube, settings.cluster)
            app = create_app(database, ServerSettings(anonymous_read=anonymous_read, verify_job=verify_job))
            parts.append(serve(app, *address))
        await run_together(*parts)


async def serve_alone(database: Database, cluster: str | None, address: Address, anonymous_read: bool) -> None:
    database.open()
    async with contextlib.AsyncExitStack() as stack:
        verify_job = None
        if cluster:
            kube = await stack.enter_async_context(Kube(load_configuration()))
            verify_job = functools.partial(review_job_token, kube, cluster)
        app = create_app(database, ServerSettings(anonymous_read=anonymous_read, verify_job=verify_job))
        await run_together(until_terminated(), serve(app, *address))
