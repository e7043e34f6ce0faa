"""The one table of goal commands. An entry is `/goal WORD` in the app and in an editor, and `nf goal WORD` in a shell.

To add one, write a function here, and its help as `goal_WORD` under [command] in `base/wording/catalogue.toml`. The
function asks the session which goal is meant, and answers through the session's view.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.command_table import Command, find_command, help_for
from nexforge.chat.typed import is_command
from nexforge.commands import NEXT_STEPS, TERM_ARGUMENTS, Pause, Say, SetLimit, SetTerm, SkipTurn, Steering, Stop
from nexforge.display.figures import APP_COMMAND, parse_count

if TYPE_CHECKING:  # the command line reads this table before it knows whether it needs a goal
    from nexforge.chat.goal_commands.session import GoalSession
    from nexforge.goal.service import Goal


@dataclass(frozen=True)
class Request:
    """What came with a command."""

    argument: str = ""
    goal: Goal | None = None  # if the user has named or picked one. Else the session knows which is meant
    is_confirmed: bool = False  # so that no question is asked
    even_if_failing: bool = False
    resolves: bool = False


Handler = Callable[["GoalSession", Request], Awaitable[None]]


@dataclass(frozen=True)
class GoalCommand:
    """One entry of the table."""

    word: str
    argument: str  # as the help shows it
    run: Handler
    asks_first: bool  # in a shell it has `--yes`
    needs_chat: bool  # it means nothing in a shell

    @property
    def name(self) -> str:
        return f"{APP_COMMAND} {self.word}".strip()

    @property
    def meaning(self) -> str:
        return help_for(self.name)


GOAL_COMMANDS: dict[str, GoalCommand] = {}


def goal_command(
    word: str, argument: str = "", *, asks_first: bool = False, needs_chat: bool = False
) -> Callable[[Handler], None]:
    """An `argument` in square brackets may be left out. `GoalCommand` explains the other two."""

    def add(run: Handler) -> None:
        GOAL_COMMANDS[word] = GoalCommand(word, argument, run, asks_first, needs_chat)

    return add


@goal_command("", "[TEXT]", needs_chat=True)
async def _start(session: GoalSession, request: Request) -> None:
    await session.start(request.argument)


@goal_command("status")
async def _status(session: GoalSession, request: Request) -> None:
    await session.show_status(request.goal)


@goal_command("list")
async def _list(session: GoalSession, _: Request) -> None:
    await session.show_goals()


@goal_command("attach", "[ID]")
async def _attach(session: GoalSession, request: Request) -> None:
    goal = request.goal
    if request.argument:
        goal = session.goals.get(request.argument)
    await session.attach(goal)


@goal_command("detach", needs_chat=True)
async def _detach(session: GoalSession, _: Request) -> None:
    await session.view.detach()


@goal_command("pause")
async def _pause(session: GoalSession, request: Request) -> None:
    await session.halt(Pause(), request.goal)


@goal_command("resume")
async def _resume(session: GoalSession, request: Request) -> None:
    await session.resume(goal=request.goal)


@goal_command("skip")
async def _skip(session: GoalSession, request: Request) -> None:
    await session.skip_turn(request.goal)


@goal_command("stop")
async def _stop(session: GoalSession, request: Request) -> None:
    await session.halt(Stop(), request.goal)


@goal_command("archive")
async def _archive(session: GoalSession, _: Request) -> None:
    session.show_archives()


@goal_command("archive clean", "[N]", asks_first=True)
async def _clean(session: GoalSession, request: Request) -> None:
    await session.clean_archives(parse_count(request.argument or "0"), request.is_confirmed)


@goal_command("diff", "[N]")
async def _diff(session: GoalSession, request: Request) -> None:
    round_number = parse_count(request.argument) if request.argument else None
    await session.show_diff(round_number, request.goal)


@goal_command("review", "[FILE]")
async def _review(session: GoalSession, request: Request) -> None:
    await session.show_review(request.argument, request.goal)


async def _next_step(word: str, session: GoalSession, request: Request) -> None:
    await session.take_step(word, request.goal, request.is_confirmed, request.even_if_failing, request.resolves)


for _word in NEXT_STEPS:
    goal_command(_word, asks_first=True)(functools.partial(_next_step, _word))


@goal_command("continue", "[TEXT]")
async def _continue(session: GoalSession, request: Request) -> None:
    await session.start(request.argument, follows=request.goal or session.meant())


@goal_command("rollback", "N", asks_first=True)
async def _rollback(session: GoalSession, request: Request) -> None:
    if not request.argument:
        raise UserError(t("terms.usage", usage=f"{APP_COMMAND} rollback N"))
    await session.roll_back(request.argument, request.goal, request.is_confirmed)


class HasGoalSession(Protocol):
    """The context of a face in which goals are steered."""

    goal_session: GoalSession


def slash_commands() -> list[Command[HasGoalSession]]:
    """The table as a chat offers it, and after it the commands that change a goal's terms."""

    async def run(command: GoalCommand, context: HasGoalSession, argument: str) -> None:
        await command.run(context.goal_session, Request(argument))

    async def set_max_rounds(context: HasGoalSession, count: str) -> None:
        if count:
            await context.goal_session.set_max_rounds(_round_limit(count))
        context.goal_session.show_max_rounds()

    async def set_term(name: str, context: HasGoalSession, argument: str) -> None:
        await context.goal_session.change(SetTerm(name, argument))

    commands = [Command(each.name, each.argument, functools.partial(run, each)) for each in GOAL_COMMANDS.values()]
    commands.append(Command("/max", "[N]", set_max_rounds))
    for name, argument in TERM_ARGUMENTS.items():
        commands.append(Command(f"/{name}", argument, functools.partial(set_term, name)))
    return commands


_HALTS: dict[str, Steering] = {"pause": Pause(), "skip": SkipTurn(), "stop": Stop()}


def steering_in(line: str) -> Steering:
    """What a line means that is typed straight to a running goal. There `/pause` is short for `/goal pause`."""
    text = line.strip()
    if not is_command(text):
        return Say(line)
    if text[1:].lower() in _HALTS:
        return _HALTS[text[1:].lower()]
    if found := find_command(slash_commands(), text):
        command, argument = found
        word = command.name.split()[-1].removeprefix("/")
        if word in _HALTS:
            return _HALTS[word]
        if word == "max":
            return SetLimit(max_rounds=_round_limit(argument))
        if word in TERM_ARGUMENTS:
            return SetTerm(word, argument)
    raise UserError(t("cli.not_steering", text=one_line(text, 40)))


def _round_limit(typed: str) -> int:
    return 0 if typed == "∞" else parse_count(typed)
