"""The app's own slash commands: goals, and its looks."""

import functools
from collections.abc import Iterable

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_table import Command, Table, one_of
from nexforge.chat.commands import CHAT_COMMANDS, LAST_COMMANDS
from nexforge.chat.goal_steps import clean_archives, roll_back
from nexforge.commands import NEXT_STEPS, TERM_ARGUMENTS, SkipTurn
from nexforge.display.figures import APP_COMMAND, describe_archives, parse_count
from nexforge.display.goal_text import status_lines
from nexforge.tui.app_context import AppContext
from nexforge.tui.goal_steps import browse_goals, show_diff, take_step
from nexforge.tui.screen_events import Listing

COMMANDS = command = Table[AppContext]()


@command("/goal", "[TEXT]")
async def _goal(context: AppContext, text: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.start(text)


@command("/goal status")
async def _status(context: AppContext, _: str) -> None:
    if context.goal.goals.open_goals():
        shown = context.goal.shown
        goal = shown if shown and shown.is_open else context.goal.goals.choose()
        headline, *details = status_lines(goal.summary(), APP_COMMAND)
        context.screen.emit(Listing(headline, "\n".join(details)))
    else:
        context.screen.emit(Listing(t("goal.none"), ""))


@command("/goal list")
async def _list(context: AppContext, _: str) -> None:
    await browse_goals(context)


@command("/goal detach")
async def _detach(context: AppContext, _: str) -> None:
    await context.goal.back_to_chat()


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
    if not (context.goal.running and context.goal.running.has_worker):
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
    if await clean_archives(context, context.goal.goals, parse_count(count or "0")) and not context.goal.is_on:
        context.goal.shown = None


@command("/goal diff", "[N]")
async def _diff(context: AppContext, number: str) -> None:
    await show_diff(context, context.goal.meant(), parse_count(number) if number else None)


async def _next_step(step: str, context: AppContext, _: str) -> None:
    await take_step(context, context.goal.meant(), step)


command += [Command(f"/goal {step}", "", functools.partial(_next_step, step)) for step in NEXT_STEPS]


@command("/goal continue", "[TEXT]")
async def _continue(context: AppContext, text: str) -> None:
    context.chat_driver.require_idle()
    await context.goal.follow_up(context.goal.meant(), text)


@command("/goal rollback", "N")
async def _rollback(context: AppContext, target: str) -> None:
    context.chat_driver.require_idle()
    await roll_back(context, context.goal.meant, target)


async def _set_term(name: str, context: AppContext, argument: str) -> None:
    await context.goal.set_term(name, argument)


def _term_commands(names: Iterable[str]) -> list[Command[AppContext]]:
    return [Command(f"/{name}", TERM_ARGUMENTS[name], functools.partial(_set_term, name)) for name in names]


# These are offered last, or `/maximize` would come before `/max` and `/mode`.
_NUMBER_TERMS = ("faster", "minimize", "maximize", "target", "unmeasure")
command += _term_commands(name for name in TERM_ARGUMENTS if name not in _NUMBER_TERMS)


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


command += _term_commands(_NUMBER_TERMS)
command += LAST_COMMANDS
