"""A thread's prompts, one at a time. A turn does what its prompt says, and then watches the goal if one is at work."""

import asyncio
from collections.abc import Awaitable, Callable

from nexforge.acp.goal_view import ThreadGoalView
from nexforge.acp.thread_view import ThreadView
from nexforge.chat.command_context import CommandContext


class Turns:
    """The turns of one thread."""

    def __init__(self, context: CommandContext, view: ThreadView, goal: ThreadGoalView) -> None:
        self._context, self._view, self._goal = context, view, goal
        self._lock = asyncio.Lock()
        self._waiting = 0  # prompts
        self._cancels = 0  # so far. A cancel ends every prompt that came before it
        self._watching: asyncio.Task[bool] | None = None
        self._is_closing = False

    @property
    def is_running(self) -> bool:
        return self._lock.locked()

    async def run(self, work: Callable[[], Awaitable[None]]) -> bool:
        """False if it was cancelled. It waits for the turn before it, but takes over from one that only watches."""
        cancels_before = self._cancels
        self._stop_watching()
        self._waiting += 1
        try:
            await self._lock.acquire()
        finally:
            self._waiting -= 1
        try:
            self._view.open()
            is_whole = self._cancels == cancels_before and await self._context.run_cancellable(self._guarded(work))
            if self._goal.has_news and self._cancels == cancels_before and not self._waiting:
                await self._watch(self._goal.follow)
            if self._cancels != cancels_before and not self._is_closing:
                await self._guarded(self._goal.pause_at_cancel)
            return is_whole and self._cancels == cancels_before
        finally:
            self._context.refresh()
            self._view.close()
            self._lock.release()

    def cancel(self) -> None:
        self._cancels += 1
        self._context.cancel_work()
        self._stop_watching()

    async def aclose(self) -> None:
        """Unlike a cancel, it lets the goal go on."""
        self._is_closing = True
        self.cancel()
        async with self._lock:
            pass

    async def _watch(self, follow: Callable[[], Awaitable[None]]) -> None:
        self._watching = asyncio.create_task(self._guarded(follow))
        try:
            await asyncio.wait([self._watching])
        finally:
            self._stop_watching()

    def _stop_watching(self) -> None:
        if self._watching:
            self._watching.cancel()
        self._watching = None

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> bool:
        try:
            await work()
        except Exception as error:
            self._context.tell_failure(error)
        return True
