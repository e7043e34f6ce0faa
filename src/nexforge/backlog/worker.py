"""The program of a detached backlog."""

from collections.abc import Callable

from nexforge.backlog.planning import Plan
from nexforge.backlog.service import Backlog
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.goal.service import Goals
from nexforge.system.background import Order, Report, at_shutdown, serve_order


async def _run(config: Config, plan: Plan, tell: Callable[[Report], None]) -> None:
    backlog = Backlog(Goals.for_face(config))
    with backlog.running(config, plan, show=lambda event: None) as run:
        backlog.mark_as_unseen()
        at_shutdown(lambda: run.pause(t("ending.terminated")))
        tell(Report())
        await run.run()


if __name__ == "__main__":
    serve_order(Order[Plan], _run)
