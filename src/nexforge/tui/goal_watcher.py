"""Tells the user of goals that are not on the screen, when one needs them or ends."""

import asyncio
import contextlib
from typing import Literal

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.events import GoalSummary, Notice
from nexforge.goal.service import Goal
from nexforge.tui.goal_mode import GoalMode
from nexforge.tui.screen_events import GoalsEndedElsewhere
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.terminal import notify

POLL_SECONDS = 1


class GoalWatcher:
    """The watcher of the project's detached goals, for as long as the app is open."""

    def __init__(self, mode: GoalMode, screen: MainScreen) -> None:
        self._mode, self._screen, self._goals = mode, screen, mode.goals
        self._watched: dict[str, Goal] = {}
        self._asking: set[str] = set()
        self._is_backlog_running = False

    async def watch(self) -> None:
        while True:
            ended: list[GoalSummary] = []
            for goal_id in dict.fromkeys([*self._goals.unseen_ids(), *self._watched]):
                with contextlib.suppress(UserError, OSError):  # it has been deleted
                    known = self._watched.pop(goal_id, None)
                    if not self._mode.is_showing(goal_id):
                        goal = known or self._goals.get(goal_id)
                        if goal.has_worker:
                            self._look_at(goal)
                        else:
                            ended.append(await self._ending_of(goal))
            if ended:
                self._screen.emit(GoalsEndedElsewhere(tuple(ended)))
            if self._goals.places.unseen_backlog.exists():
                with contextlib.suppress(UserError, OSError):
                    await self._look_at_backlog()
            self._screen.status_bar.set_other_goals(len(self._watched))
            await asyncio.sleep(POLL_SECONDS)

    async def _look_at_backlog(self) -> None:
        """It is told once that it is running, and once that it has ended."""
        from nexforge.backlog.service import Backlog
        from nexforge.backlog.text import headline_of

        backlog = Backlog(self._goals)
        if self._is_backlog_running and await asyncio.to_thread(lambda: backlog.is_running):
            return
        if status := await asyncio.to_thread(backlog.take_news):
            self._is_backlog_running = status.status == "running"
            level: Literal["info", "warning"] = "info" if status.status in ("achieved", "running") else "warning"
            self._screen.emit(Notice(t("backlog.news", headline=headline_of(status)), level))
            if not self._is_backlog_running:
                notify(self._screen.app, headline_of(status))

    async def _ending_of(self, goal: Goal) -> GoalSummary:
        await self._mode.note_ending(goal, goal.status())  # first, so the model knows of it when the user asks
        await goal.wait()  # which marks it as seen
        return await asyncio.to_thread(goal.summary)

    def _look_at(self, goal: Goal) -> None:
        self._watched[goal.id] = goal
        if not goal.needs_approval:
            self._asking.discard(goal.id)
        elif goal.id not in self._asking:
            self._asking.add(goal.id)
            self._screen.emit(Notice(t("app.needs_you", goal=one_line(goal.text, 60)), "warning"))
            notify(self._screen.app, f"{t('stage.approval')}: {goal.text}")
