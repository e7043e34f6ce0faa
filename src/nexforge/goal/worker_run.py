"""What a detached goal's worker does."""

import asyncio
import contextlib
from collections.abc import Callable

from nexforge.base.wording import t
from nexforge.commands import Pause
from nexforge.config.loading import Config
from nexforge.goal.detaching import Opening
from nexforge.goal.service import Goals
from nexforge.system.background import Order, Report, at_shutdown, serve_order


def run_as_worker() -> None:
    serve_order(Order[Opening], _run)


async def _run(config: Config, opening: Opening, tell: Callable[[Report], None]) -> None:
    tasks = []
    async with contextlib.aclosing(await Goals.for_face(config).open(opening)) as goal:

        def pause() -> None:
            if goal.is_running:
                tasks.append(asyncio.create_task(goal.send(Pause(t("ending.terminated"), "terminated"))))

        goal.mark_as_unseen()
        tell(Report(goal.id, goal.last_earlier_seq))
        at_shutdown(pause)
        await goal.wait()
