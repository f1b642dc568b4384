"""Runs the long-lived parts of a process side by side."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any


async def run_together(*parts: Coroutine[Any, Any, object]) -> None:
    """When one part ends or fails, the others are cancelled: a process that half works is worse than none."""
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def until_terminated() -> None:
    terminated = asyncio.Event()
    for which in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(which, terminated.set)
    await terminated.wait()
