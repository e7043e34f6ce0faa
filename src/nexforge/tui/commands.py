"""Slash commands. Adding one is a function here, and its line under [command] in the catalogue."""

import asyncio
import functools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import get_args

from nexforge.config.settings import Mode
from nexforge.errors import UserError
from nexforge.figures import APP_COMMAND, parse_count, result_lines
from nexforge.goal.archive import cleaning_question, describe_archives, list_archives
from nexforge.goal.hindsight import go_back, goal_diff, rollback_question
from nexforge.goal.oversight import forget_goals, goal_status
from nexforge.goal.rollback import target_named
from nexforge.goal.terms import AMENDMENTS
from nexforge.tui.screen_events import ChatOpened, Listing
from nexforge.tui.screens.diff import DiffScreen
from nexforge.tui.screens.help import Help
from nexforge.tui.session import Session
from nexforge.wording import t

Handler = Callable[[Session, str], Awaitable[None]]


@dataclass(frozen=True)
class Command:
    name: str
    argument: str  # as the help shows it. TEXT and a term's are any text, the others one word
    run: Handler

    @property
    def meaning(self) -> str:
        return t(f"command.{self.name[1:].replace(' ', '_')}")


COMMANDS: list[Command] = []


def command(name: str, argument: str = "") -> Callable[[Handler], None]:
    return lambda handler: COMMANDS.append(Command(name, argument, handler))


def is_command(text: str) -> bool:
    """A message may begin with a path, such as /usr/bin/env."""
    return bool(re.match(r"/[A-Za-z]+(\s|$)", text))


async def run_command(session: Session, text: str) -> None:
    """The longest name that fits wins, so `/goal stop the flicker` is a goal and `/goal stop` is not."""
    for known in sorted(COMMANDS, key=lambda known: -len(known.name)):
        is_text = known.argument == "[TEXT]" or known.name[1:] in AMENDMENTS
        argument = r"(?:\s+(.*))?" if is_text else r"(?:\s+(\S+))?" if known.argument else ""
        if match := re.fullmatch(known.name.replace(" ", r"\s+") + argument, text, re.IGNORECASE | re.DOTALL):
            return await known.run(session, "".join(match.groups("")))
    raise UserError(t("app.unknown_command", text=text[:60]))


@command("/goal", "[TEXT]")
async def _goal(session: Session, text: str) -> None:
    _refuse_during_chat(session)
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
    _refuse_during_chat(session)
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
    _refuse_during_chat(session)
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


COMMANDS += [Command(f"/{name}", argument, functools.partial(_amend, name)) for name, argument in AMENDMENTS.items()]


@command("/max", "[N]")
async def _max(session: Session, count: str) -> None:
    if count:
        session.goal.set_max_rounds(0 if count == "∞" else parse_count(count))
    runner = session.goal.runner
    session.tell(t("app.max_rounds", max=(runner.state.max_rounds if runner else session.goal.max_rounds) or "∞"))


@command("/mode", "[NAME]")
async def _mode(session: Session, name: str) -> None:
    if name:
        _refuse_during_goal(session)
        modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)} | {"supervised": "review"}
        if name.lower() not in modes:
            raise UserError(t("app.unknown_mode", name=name))
        session.chat.mode = modes[name.lower()]
        session.goal.show_modes()
    session.tell(t(f"app.mode_{'auto' if session.goal.is_on else session.chat.mode}"))


@command("/plan")
async def _plan(session: Session, _: str) -> None:
    _refuse_during_goal(session)
    session.chat.plan_mode = not session.chat.plan_mode
    session.goal.show_modes()
    session.tell(t("app.plan_on" if session.chat.plan_mode else "app.plan_off"))


@command("/json")
async def _json(session: Session, _: str) -> None:
    _refuse_during_goal(session)
    session.chat.json_mode = not session.chat.json_mode
    session.goal.show_modes()
    session.tell(t("app.json_on" if session.chat.json_mode else "app.json_off"))


@command("/clear")
async def _clear(session: Session, _: str) -> None:
    await session.talk.stop()
    if session.goal.is_on:
        await session.goal.leave()
    session.chat.history.messages.clear()
    session.screen.emit(ChatOpened(cleared=True))


@command("/help")
async def _help(session: Session, _: str) -> None:
    await session.screen.app.push_screen(Help({f"{each.name} {each.argument}": each.meaning for each in COMMANDS}))


@command("/quit")
async def _quit(session: Session, _: str) -> None:
    await session.close()


def _refuse_during_goal(session: Session) -> None:
    if session.goal.is_on:
        raise UserError(t("app.not_in_goal_mode"))


def _refuse_during_chat(session: Session) -> None:
    if session.talk.is_busy:
        raise UserError(t("app.chat_busy"))
