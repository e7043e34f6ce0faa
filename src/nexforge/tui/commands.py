"""The app's own slash commands: goals, and its looks."""

import asyncio
import functools

from nexforge.chat.command_table import Command, Table, one_of
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.commands import TERM_ARGUMENTS, Rollback, SkipTurn
from nexforge.errors import UserError
from nexforge.events import FilesRolledBack
from nexforge.figures import APP_COMMAND, cleaning_question, describe_archives, parse_count, result_lines
from nexforge.tui.app_context import AppContext
from nexforge.tui.screen_events import Listing
from nexforge.tui.screens.diff import DiffScreen
from nexforge.wording import t

COMMANDS = command = Table[AppContext]()


@command("/goal", "[TEXT]")
async def _goal(context: AppContext, text: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.start(text)


@command("/goal status")
async def _status(context: AppContext, _: str) -> None:
    headline, *details = result_lines(context.goal.goals.status(), APP_COMMAND)
    context.screen.emit(Listing(headline, "\n".join(details)))


@command("/goal pause")
async def _pause(context: AppContext, _: str) -> None:
    if not context.goal.running:
        raise UserError(t("app.no_goal_running"))
    await context.goal.pause()


@command("/goal resume")
async def _resume(context: AppContext, _: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.resume()


@command("/goal skip")
async def _skip(context: AppContext, _: str) -> None:
    if not (context.goal.running and context.goal.running.is_running):
        raise UserError(t("app.no_turn_running"))
    await context.goal.running.send(SkipTurn())


@command("/goal stop")
async def _stop(context: AppContext, _: str) -> None:
    await context.goal.stop()


@command("/goal archive")
async def _archive(context: AppContext, _: str) -> None:
    context.screen.emit(Listing(t("archive.title"), describe_archives(context.goal.goals.archives())))


@command("/goal archive clean", "[N]")
async def _clean(context: AppContext, count: str) -> None:
    keep = parse_count(count or "0")
    archives = context.goal.goals.archives()
    to_remove = archives[keep:]
    if to_remove and not await context.confirm(t("archive.title"), cleaning_question(archives, keep)):
        to_remove = []
    context.goal.goals.delete_archives(to_remove)
    context.tell(t("archive.deleted", count=len(to_remove), left=len(archives) - len(to_remove)))


@command("/goal diff", "[N]")
async def _diff(context: AppContext, number: str) -> None:
    load = context.goal.goals.latest().diff
    diff = await asyncio.to_thread(load, parse_count(number) if number else None)
    await context.screen.app.push_screen(DiffScreen(diff, load))


@command("/goal rollback", "N")
async def _rollback(context: AppContext, target: str) -> None:
    context.chat_driver.require_idle()
    if not target:
        raise UserError(t("terms.usage", usage="/goal rollback N"))
    goal = context.goal.running or context.goal.goals.latest()
    if await context.confirm(t("page.rollback"), await goal.rollback_question(target)):
        answer = await goal.send(Rollback(target))
        if isinstance(answer, FilesRolledBack):
            context.show_list(t("page.rollback"), answer.text)


async def _set_term(name: str, context: AppContext, argument: str) -> None:
    await context.goal.set_term(name, argument)


command += [Command(f"/{name}", usage, functools.partial(_set_term, name)) for name, usage in TERM_ARGUMENTS.items()]


@command("/max", "[N]")
async def _max(context: AppContext, count: str) -> None:
    if count:
        await context.goal.set_max_rounds(0 if count == "∞" else parse_count(count))
    goal = context.goal.running
    context.tell(t("app.max_rounds", max=(goal.progress.max_rounds if goal else context.goal.max_rounds) or "∞"))


command += CHAT_COMMANDS


@command("/theme", "[dark|light]")
async def _theme(context: AppContext, name: str) -> None:
    other = "light" if context.config.settings.ui.theme == "dark" else "dark"
    context.toggle("ui", "theme", one_of(name or other, ["dark", "light"], "/theme"))


command += LAST_COMMANDS
