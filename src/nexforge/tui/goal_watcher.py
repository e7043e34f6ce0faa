"""Tells the user of goals that are not on the screen, when one needs them or ends."""

import asyncio
import contextlib

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.events import Notice
from nexforge.goal.service import Goal
from nexforge.tui.goal_mode import GoalMode
from nexforge.tui.screen_events import GoalEndedElsewhere
from nexforge.tui.screens.main import MainScreen
from nexforge.tui.terminal import notify

POLL_SECONDS = 1


class GoalWatcher:
    """The watcher of the project's detached goals, for as long as the app is open."""

    def __init__(self, mode: GoalMode, screen: MainScreen) -> None:
        self._mode, self._screen, self._goals = mode, screen, mode.goals
        self._watched: dict[str, Goal] = {}
        self._asking: set[str] = set()

    async def watch(self) -> None:
        while True:
            for goal_id in {*self._goals.unseen_ids(), *self._watched}:
                with contextlib.suppress(UserError, OSError):  # it has been deleted
                    known = self._watched.pop(goal_id, None)
                    if not self._mode.is_showing(goal_id):
                        await self._look_at(known or self._goals.get(goal_id))
            self._screen.status_bar.set_other_goals(len(self._watched))
            await asyncio.sleep(POLL_SECONDS)

    async def _look_at(self, goal: Goal) -> None:
        if not goal.has_worker:
            await self._mode.note_ending(goal, goal.status())  # first, so the model knows of it when the user asks
            self._screen.emit(GoalEndedElsewhere(goal.text, await goal.wait()))
            return
        self._watched[goal.id] = goal
        if not goal.needs_approval:
            self._asking.discard(goal.id)
        elif goal.id not in self._asking:
            self._asking.add(goal.id)
            self._screen.emit(Notice(t("app.needs_you", goal=one_line(goal.text, 60)), "warning"))
            notify(self._screen.app, f"{t('stage.approval')}: {goal.text}")
