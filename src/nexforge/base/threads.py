"""Blocking work, kept off the event loop."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


async def finish_in_thread(
    function: Callable[Arguments, Result], *arguments: Arguments.args, **keywords: Arguments.kwargs
) -> Result:
    """For work that must not be left half done: a cancellation takes effect when it has ended."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *arguments, **keywords))
    try:
        return await asyncio.shield(work)
    finally:
        while not work.done():
            with contextlib.suppress(asyncio.CancelledError):  # the first one is still on its way up
                await asyncio.wait([work])


async def run_in_daemon_thread(function: Callable[[], Any]) -> Any:
    """For code that may never return: it cannot hold up the program's exit. An async function's result is awaited."""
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


async def until(condition: Callable[[], bool], pause: float, seconds: float) -> bool:
    """Whether it came to hold in that time. Asking in a thread costs a fraction of waking the event loop."""

    def poll() -> bool:
        for _ in range(max(round(seconds / pause), 1)):
            time.sleep(pause)
            if condition():
                return True
        return False

    return bool(await run_in_daemon_thread(poll))
