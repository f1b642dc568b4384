"""Supervises the long-running tasks of a process."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any


async def supervise(*coroutines: Coroutine[Any, Any, object]) -> None:
    """Run them all until one ends or fails, then cancel the others: a process that half works is worse than none."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def wait_for_termination() -> None:
    terminated = asyncio.Event()
    catch_termination(terminated)
    await terminated.wait()


def catch_termination(terminated: asyncio.Event) -> None:
    """Have SIGINT and SIGTERM set the event, in place of whatever they did before."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, terminated.set)
