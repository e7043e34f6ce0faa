"""`run_goal`: a whole goal in one call, for a Python program. Like the other faces, it goes through `Goals`."""

import asyncio
import concurrent.futures
import contextlib
import os
import queue
import threading
from collections.abc import Callable, Sequence

from nexforge.base.storage import read_text
from nexforge.commands import MAX_GOAL_FILE_BYTES, Stop, Terms
from nexforge.config.places import typed_path
from nexforge.display.figures import parse_duration
from nexforge.events import Event, GoalResult, Required
from nexforge.goal.service import Goals

POLL_SECONDS = 0.1


def run_goal(
    text: str = "",
    *,
    project: str | os.PathLike[str] = ".",
    file: str | os.PathLike[str] | None = None,
    checks: Sequence[str] = (),
    protect: Sequence[str] = (),
    unprotect: Sequence[str] = (),
    allow_failing: Sequence[str] = (),
    waive: Sequence[int] = (),
    require: Required | None = None,
    proof_time: str | float | None = None,
    junit: Sequence[str] = (),
    holdout: str | os.PathLike[str] | None = None,
    max_rounds: int | None = None,
    budget: float | None = None,
    time_limit: str | float | None = None,
    off_peak: bool | None = None,
    developer: str | None = None,
    worktree: bool | None = None,
    setup: str | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    faster: str | None = None,
    target: float | str | None = None,
    detach: bool = False,
    model: str | None = None,
    director: str | None = None,
    provider: str | None = None,
    think: bool | None = None,
    on_event: Callable[[Event], object] | None = None,
) -> GoalResult:
    """Runs a goal to its end, with its plan approved in advance. The keywords are the flags of `nf goal run`.

    It raises `UserError` if the goal cannot start. Every other ending is a result, whose `status` says which.
    With `detach` it returns the status as soon as the goal runs. `on_event` is called in the caller's thread.
    If it raises, or at Ctrl+C, the goal is stopped first.
    """
    goals = Goals(project, model=model, director=director, provider=provider, think=think)
    if file is not None:
        text = f"{text}\n\n{read_text(os.fspath(file), MAX_GOAL_FILE_BYTES)}"
    terms = Terms(
        text=text,
        checks=checks,
        protect=protect,
        unprotect=unprotect,
        holdout=None if holdout is None else str(typed_path(os.fspath(holdout)).absolute()),
        allow_failing=allow_failing,
        waive=waive,
        require=require,
        proof_time=parse_duration(proof_time) if isinstance(proof_time, str) else proof_time,
        junit=junit,
        max_rounds=max_rounds,
        budget_usd=budget,
        time_limit=parse_duration(time_limit) if isinstance(time_limit, str) else time_limit,
        off_peak=off_peak,
        developer=developer,
        worktree=worktree,
        setup=setup,
        minimize=minimize,
        maximize=maximize,
        faster=faster,
        target=target,
    )
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    must_stop = threading.Event()
    # In a thread of its own the loop installs no signal handler, and the caller may have a loop too, as in a notebook.
    with concurrent.futures.ThreadPoolExecutor(1, "nexforge-goal") as thread:
        try:
            run = thread.submit(
                asyncio.run, _detach(goals, terms) if detach else _run(goals, terms, events.put, must_stop)
            )
            while not (run.done() and events.empty()):
                try:
                    event = events.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    continue
                if on_event:
                    on_event(event)
        finally:
            must_stop.set()
    return run.result()


async def _detach(goals: Goals, terms: Terms) -> GoalResult:
    return (await goals.start(terms, approved=True, detach=True)).status()


async def _run(goals: Goals, terms: Terms, tell: Callable[[Event], None], must_stop: threading.Event) -> GoalResult:
    async def stop_when_asked() -> None:
        while goal.is_running:
            if must_stop.is_set():
                await goal.send(Stop())
            await asyncio.sleep(POLL_SECONDS)

    async with contextlib.aclosing(await goals.start(terms, approved=True)) as goal:
        stopper = asyncio.create_task(stop_when_asked())
        try:
            async for event in goal.events():
                tell(event)
        finally:
            stopper.cancel()
        return await goal.wait()
