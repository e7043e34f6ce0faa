"""The app's own slash commands: goals, and its looks."""

import asyncio
import functools

from nexforge.chat.commands import CHAT_COMMANDS
from nexforge.chat.commands.table import Command, Table, one_of, with_plugins
from nexforge.errors import UserError
from nexforge.figures import APP_COMMAND, parse_count, result_lines
from nexforge.goal.oversight import forget_goals, goal_status
from nexforge.goal.snapshots.rollback import target_named
from nexforge.goal.store.archive import cleaning_question, describe_archives, list_archives
from nexforge.goal.stored import goal_diff, roll_back_goal, rollback_question
from nexforge.goal.terms import AMENDMENTS
from nexforge.tui.app_context import AppContext
from nexforge.tui.screen_events import Listing
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.help import Help
from nexforge.wording import t

COMMANDS = command = Table[AppContext]()


@command("/goal", "[TEXT]")
async def _goal(context: AppContext, text: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.start(text)


@command("/goal status")
async def _status(context: AppContext, _: str) -> None:
    headline, *details = result_lines(goal_status(context.config.places), APP_COMMAND)
    context.screen.emit(Listing(headline, "\n".join(details)))


@command("/goal pause")
async def _pause(context: AppContext, _: str) -> None:
    if not context.goal.runner:
        raise UserError(t("app.no_goal_running"))
    await context.goal.pause()


@command("/goal resume")
async def _resume(context: AppContext, _: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.resume()


@command("/goal skip")
async def _skip(context: AppContext, _: str) -> None:
    if not (context.goal.runner and context.goal.runner.skip_turn()):
        raise UserError(t("app.no_turn_running"))


@command("/goal stop")
async def _stop(context: AppContext, _: str) -> None:
    await context.goal.stop()


@command("/goal archive")
async def _archive(context: AppContext, _: str) -> None:
    context.screen.emit(Listing(t("archive.title"), describe_archives(list_archives(context.config.places))))


@command("/goal archive clean", "[N]")
async def _clean(context: AppContext, count: str) -> None:
    keep = parse_count(count or "0")
    archives = list_archives(context.config.places)
    to_remove = archives[keep:]
    if to_remove and not await context.confirm(t("archive.title"), cleaning_question(archives, keep)):
        to_remove = []
    forget_goals(context.config.places, to_remove)
    context.tell(t("archive.deleted", count=len(to_remove), left=len(archives) - len(to_remove)))


@command("/goal diff", "[N]")
async def _diff(context: AppContext, number: str) -> None:
    load = functools.partial(goal_diff, context.config.places)
    diff = await asyncio.to_thread(load, parse_count(number) if number else None)
    await context.screen.app.push_screen(DiffScreen(diff, load))


@command("/goal rollback", "N")
async def _rollback(context: AppContext, target: str) -> None:
    context.chat_driver.require_idle()
    if not target:
        raise UserError(t("terms.usage", usage="/goal rollback N"))
    if context.goal.runner:
        target_named(context.goal.runner.state, target)  # a slip must not pause the goal
        await context.goal.pause()
    places = context.config.places
    question = await asyncio.to_thread(rollback_question, places, target)
    if await context.confirm(t("page.rollback"), question):
        context.screen.emit(
            Listing(t("page.rollback"), await asyncio.to_thread(roll_back_goal, places, target, None, APP_COMMAND))
        )


async def _amend(name: str, context: AppContext, argument: str) -> None:
    context.goal.amend(name, argument)


command += [Command(f"/{name}", argument, functools.partial(_amend, name)) for name, argument in AMENDMENTS.items()]


@command("/max", "[N]")
async def _max(context: AppContext, count: str) -> None:
    if count:
        context.goal.set_max_rounds(0 if count == "∞" else parse_count(count))
    runner = context.goal.runner
    context.tell(t("app.max_rounds", max=(runner.state.max_rounds if runner else context.goal.max_rounds) or "∞"))


command += CHAT_COMMANDS


@command("/theme", "[dark|light]")
async def _theme(context: AppContext, name: str) -> None:
    other = "light" if context.config.settings.ui.theme == "dark" else "dark"
    context.toggle("ui", "theme", one_of(name or other, ["dark", "light"], "/theme"))


@command("/help")
async def _help(context: AppContext, _: str) -> None:
    await context.screen.app.push_screen(Help({each.usage: each.meaning for each in with_plugins(COMMANDS, context)}))


@command("/quit")
async def _quit(context: AppContext, _: str) -> None:
    await context.close()
