"""What a detached goal's worker does. It reads its order from stdin, says one line on stdout, and runs the goal."""

import asyncio
import contextlib
import os
import signal
import sys
from typing import BinaryIO

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.wording import t, use_language
from nexforge.commands import Pause
from nexforge.config.keys import Keys
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.goal.detaching import Order, Report
from nexforge.goal.service import Goal, Goals
from nexforge.system.log import explain


def run_as_worker() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    to_starter = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a plugin may print
    places, keys = Places.here(), Keys.of_environment()
    try:
        config = load_config(places, order.flags, order.choices)
        keys = config.keys
        use_language(order.language)
        asyncio.run(_run(config, order, to_starter))
    except Exception as error:
        cause = error.cause if isinstance(error, UserError) else "invalid"
        _tell(to_starter, Report("", 0, explain(error, places, keys), cause, tuple(getattr(error, "__notes__", ()))))


async def _run(config: Config, order: Order, to_starter: BinaryIO) -> None:
    goals = Goals.for_face(config)
    async with contextlib.aclosing(await goals.open(order.opening)) as goal:
        goal.mark_as_unseen()
        _tell(to_starter, Report(goal.id, goal.last_earlier_seq))
        _pause_at_shutdown(goal)
        await goal.wait()


def _pause_at_shutdown(goal: Goal) -> None:
    loop, tasks = asyncio.get_running_loop(), []

    def pause() -> None:
        if goal.is_running:
            tasks.append(loop.create_task(goal.send(Pause(t("ending.terminated"), "terminated"))))

    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, pause)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)


def _tell(to_starter: BinaryIO, report: Report) -> None:
    with contextlib.suppress(OSError, ValueError), to_starter:  # it may be gone, or have been told
        to_starter.write(msgspec.json.encode(report) + b"\n")
