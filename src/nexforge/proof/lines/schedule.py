"""The proof's one time limit, its lanes of work, and its progress."""

import asyncio
import contextlib
import itertools
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import Any

from nexforge.events import Emit, ProofProgress

DEFAULT_SECONDS, DEFAULT_SUITE_RUNS = 600, 10  # the longer of the two
MAX_LANES = 8
SECONDS_BETWEEN_REPORTS = 2

Job = Callable[[], Awaitable[None]]


class TimeLimit:
    """It is the only way in which the machine's speed can change a verdict, and then the verdict says so."""

    def __init__(self, seconds: float, suite_seconds: float) -> None:
        """0 `seconds` is the default."""
        self._end = time.monotonic() + (seconds or max(DEFAULT_SECONDS, DEFAULT_SUITE_RUNS * suite_seconds))
        self.was_reached = False

    @property
    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    async def within(self, work: Callable[[], Awaitable[None]]) -> None:
        """Ends the work when the time does."""
        timeout = asyncio.timeout(self.seconds_left)
        try:
            async with timeout:
                if not self.was_reached:
                    await work()
        except TimeoutError:
            if not timeout.expired():
                raise
            self.was_reached = True


def lanes_of_this_machine() -> int:
    processors = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(processors or 1, MAX_LANES)


async def in_lanes(jobs: Iterable[Job], lanes: int) -> None:
    """They begin in their order."""
    waiting = deque(jobs)

    async def work() -> None:
        while waiting:
            await waiting.popleft()()

    await together(*(work() for _ in range(lanes)))


async def together(*works: Coroutine[Any, Any, None]) -> None:
    """If one fails, the others are ended, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@contextlib.asynccontextmanager
async def reporting_progress(done: Callable[[], int], lines: int, limit: TimeLimit, emit: Emit) -> AsyncIterator[None]:
    async def report() -> None:
        for seconds in itertools.count(SECONDS_BETWEEN_REPORTS, SECONDS_BETWEEN_REPORTS):
            await asyncio.sleep(SECONDS_BETWEEN_REPORTS)
            seconds_left = seconds / max(done(), 1) * (lines - done())
            emit(ProofProgress(done(), lines, seconds, round(min(seconds_left, limit.seconds_left))))

    reporter = asyncio.create_task(report())
    try:
        yield
    finally:
        reporter.cancel()
