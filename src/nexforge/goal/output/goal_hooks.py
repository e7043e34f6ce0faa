"""The user's commands that follow a goal: the hooks `needs_you` and `goal_end`, and `on_finish`."""

import asyncio
import tempfile

import msgspec

from nexforge.base.text import last_line
from nexforge.base.wording import t
from nexforge.config.loading import Config
from nexforge.events import AwaitingApproval, Emit, Event, GoalResult, Notice, PlanProposed
from nexforge.system.hooks import Hooks, place_for_hook
from nexforge.system.process import run_process
from nexforge.system.project import Project
from nexforge.system.sandbox import Sandbox

_BY_THE_USER = ("user_paused", "asked_to_pause", "terminated", "interrupted")
ON_FINISH_SECONDS = 60


def hooks_in_checkout(config: Config, emit: Emit) -> Hooks:
    return Hooks(config.settings.hooks, _project_for_hooks(config), emit)


def _project_for_hooks(config: Config) -> Project:
    checkout = config.places.of_checkout
    return Project(checkout, config.keys, sandbox=Sandbox.of(checkout, config.settings.goal))


class GoalHooks:
    """Those of one run. The goal does not wait for `needs_you`, until it ends."""

    def __init__(self, config: Config, goal_id: str, emit: Emit) -> None:
        self._hooks, self._goal_id = hooks_in_checkout(config, emit), goal_id
        self._running: list[asyncio.Task[object]] = []
        self._has_called_for_plan = False

    def notice(self, event: Event) -> None:
        """A plan calls the user once, and not again after each of their questions."""
        if isinstance(event, PlanProposed):
            self._has_called_for_plan = False
        elif isinstance(event, AwaitingApproval) and not self._has_called_for_plan:
            self._has_called_for_plan = True
            self._call_user("plan", t("stage.approval"))

    async def end(self, result: GoalResult) -> None:
        if result.status in ("paused", "blocked") and result.cause not in _BY_THE_USER:
            self._call_user(result.status, result.reason)
        await asyncio.gather(*self._running)
        await self._hooks.run("goal_end", msgspec.to_builtins(result))

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    def _call_user(self, about: str, text: str) -> None:
        details = {"id": self._goal_id, "about": about, "text": text}
        self._running.append(asyncio.create_task(self._hooks.run("needs_you", details)))


async def run_on_finish(config: Config, result: GoalResult, emit: Emit) -> None:
    """The result goes in on stdin, so that no model's words become part of a command. A failure changes no verdict."""
    if not (command := config.settings.goal.on_finish):
        return
    try:
        project, warning = await asyncio.to_thread(place_for_hook, _project_for_hooks(config), command)
        if warning:
            emit(Notice(warning, "warning"))
        with tempfile.TemporaryFile() as stdin:
            stdin.write(msgspec.json.encode(result) + b"\n")
            stdin.seek(0)
            finished = await run_process(project, command, ON_FINISH_SECONDS, stdin=stdin)
    except (OSError, ValueError) as error:
        cause = str(error)
    else:
        if finished.exit_code == 0:
            return
        ended = f"> {ON_FINISH_SECONDS} s" if finished.exit_code is None else f"exit {finished.exit_code}"
        cause = f"{ended}. {last_line(config.keys.mask(finished.output).strip(), 200)}"
    emit(Notice(t("goal.on_finish_failed", cause=cause), "warning", "on_finish_failed"))
