"""The list of goals, and what its keys and the commands of the same names do."""

import asyncio

from nexforge.base.wording import t
from nexforge.chat.goal_steps import carry_out
from nexforge.commands import Pause, Stop
from nexforge.events import Notice
from nexforge.goal.service import Goal
from nexforge.tui.app_context import AppContext
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.goal_list import GoalList


async def browse_goals(context: AppContext) -> None:
    driver, goals = context.goal, context.goal.goals
    screen = GoalList(
        await asyncio.to_thread(goals.summaries), goals.summaries, driver.shown.id if driver.shown else ""
    )
    match await context.screen.app.push_screen_wait(screen):
        case ("new", _):
            context.chat_driver.require_idle()
            await driver.start(is_another=True)
        case ("chat", _):
            await driver.back_to_chat()
        case (str(step), str(goal_id)):
            await take_step(context, goals.get(goal_id), step)


async def take_step(context: AppContext, goal: Goal, step: str) -> None:
    if step not in ("diff", "pause", "stop"):
        context.chat_driver.require_idle()
    match step:
        case "attach":
            await context.goal.attach(goal)
        case "diff":
            await show_diff(context, goal, None)
        case "continue":
            await context.goal.follow_up(goal, "")
        case "resume":
            await context.goal.resume(goal=goal)
        case "pause":
            await goal.send(Pause())
        case "stop" if context.goal.shown and context.goal.shown.id == goal.id:
            await context.goal.stop()
        case "stop":
            context.emit(await goal.send(Stop()) or Notice(t("goal.stopped")))
        case _:
            await _carry_out(context, goal, step)


async def show_diff(context: AppContext, goal: Goal, number: int | None) -> None:
    await context.screen.app.push_screen(DiffScreen(await asyncio.to_thread(goal.diff, number), goal.diff))


async def _carry_out(context: AppContext, goal: Goal, step: str) -> None:
    is_deleted = await carry_out(context, goal, step) and step == "discard" and goal.is_in_worktree
    if is_deleted and context.goal.shown and context.goal.shown.id == goal.id:
        context.goal.shown = None
