"""Runs code that may never return."""

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Callable
from typing import Any


async def run_aside(function: Callable[[], Any]) -> Any:
    """Unlike `asyncio.to_thread`, it cannot hold up the program's exit. An async function's result is awaited."""
    outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    threading.Thread(target=run, daemon=True).start()
    result = await asyncio.wrap_future(outcome)
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(repr(error)) from None
