"""The app's own slash commands: goals, and its looks."""

import asyncio
import functools

from nexforge.chat.commands import CHAT_COMMANDS
from nexforge.chat.commands.table import Command, Table, one_of, with_plugins
from nexforge.errors import UserError
from nexforge.figures import APP_COMMAND, parse_count, result_lines
from nexforge.goal.archive import cleaning_question, describe_archives, list_archives
from nexforge.goal.hindsight import go_back, goal_diff, rollback_question
from nexforge.goal.oversight import forget_goals, goal_status
from nexforge.goal.rollback import target_named
from nexforge.goal.terms import AMENDMENTS
from nexforge.tui.screen_events import Listing
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.help import Help
from nexforge.tui.session import Session
from nexforge.wording import t

COMMANDS = command = Table[Session]()


@command("/goal", "[TEXT]")
async def _goal(session: Session, text: str) -> None:
    session.talk.require_idle()
    await session.goal.start(text)


@command("/goal status")
async def _status(session: Session, _: str) -> None:
    headline, *details = result_lines(goal_status(session.config.places), APP_COMMAND)
    session.screen.emit(Listing(headline, "\n".join(details)))


@command("/goal pause")
async def _pause(session: Session, _: str) -> None:
    if not session.goal.runner:
        raise UserError(t("app.no_goal_running"))
    await session.goal.pause()


@command("/goal resume")
async def _resume(session: Session, _: str) -> None:
    session.talk.require_idle()
    await session.goal.resume()


@command("/goal skip")
async def _skip(session: Session, _: str) -> None:
    if not (session.goal.runner and session.goal.runner.skip_turn()):
        raise UserError(t("app.no_turn_running"))


@command("/goal stop")
async def _stop(session: Session, _: str) -> None:
    await session.goal.stop()


@command("/goal archive")
async def _archive(session: Session, _: str) -> None:
    session.screen.emit(Listing(t("archive.title"), describe_archives(list_archives(session.config.places))))


@command("/goal archive clean", "[N]")
async def _clean(session: Session, count: str) -> None:
    keep = parse_count(count or "0")
    archives = list_archives(session.config.places)
    doomed = archives[keep:]
    if doomed and not await session.confirm(t("archive.title"), cleaning_question(archives, keep)):
        doomed = []
    forget_goals(session.config.places, doomed)
    session.tell(t("archive.deleted", count=len(doomed), left=len(archives) - len(doomed)))


@command("/goal diff", "[N]")
async def _diff(session: Session, number: str) -> None:
    load = functools.partial(goal_diff, session.config.places)
    diff = await asyncio.to_thread(load, parse_count(number) if number else None)
    await session.screen.app.push_screen(DiffScreen(diff, load))


@command("/goal rollback", "N")
async def _rollback(session: Session, target: str) -> None:
    session.talk.require_idle()
    if not target:
        raise UserError(t("terms.usage", usage="/goal rollback N"))
    if session.goal.runner:
        target_named(session.goal.runner.state, target)  # a slip must not pause the goal
        await session.goal.pause()
    places = session.config.places
    question = await asyncio.to_thread(rollback_question, places, target)
    if await session.confirm(t("page.rollback"), question):
        session.screen.emit(
            Listing(t("page.rollback"), await asyncio.to_thread(go_back, places, target, None, APP_COMMAND))
        )


async def _amend(name: str, session: Session, argument: str) -> None:
    session.goal.amend(name, argument)


command += [Command(f"/{name}", argument, functools.partial(_amend, name)) for name, argument in AMENDMENTS.items()]


@command("/max", "[N]")
async def _max(session: Session, count: str) -> None:
    if count:
        session.goal.set_max_rounds(0 if count == "∞" else parse_count(count))
    runner = session.goal.runner
    session.tell(t("app.max_rounds", max=(runner.state.max_rounds if runner else session.goal.max_rounds) or "∞"))


command += CHAT_COMMANDS


@command("/theme", "[dark|light]")
async def _theme(session: Session, name: str) -> None:
    other = "light" if session.config.settings.ui.theme == "dark" else "dark"
    session.toggle("ui", "theme", one_of(name or other, ["dark", "light"], "/theme"))


@command("/help")
async def _help(session: Session, _: str) -> None:
    await session.screen.app.push_screen(Help({each.usage: each.meaning for each in with_plugins(COMMANDS, session)}))


@command("/quit")
async def _quit(session: Session, _: str) -> None:
    await session.close()
