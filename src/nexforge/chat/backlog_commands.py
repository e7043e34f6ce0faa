"""The one table of backlog commands: `/backlog WORD` in the app and in an editor, and `nf backlog WORD` in a shell."""

from __future__ import annotations

import asyncio
import functools
import shlex
from typing import TYPE_CHECKING, Protocol

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.command_table import Command
from nexforge.commands import Terms
from nexforge.config.places import typed_path
from nexforge.display.figures import checked_jobs, parse_count, parse_dollars

if TYPE_CHECKING:  # the command line reads the table before it knows whether it needs a backlog
    from nexforge.chat.goal_commands.session import GoalSession
    from nexforge.config.loading import Config

# Each with its argument as the help shows it.
BACKLOG_COMMANDS = {
    "run": "[TEXT]",
    "status": "",
    "pause": "",
    "answer": "NAME TEXT",
    "review": "[FILE]",
    "drop": "NAME",
    "merge": "",
    "pr": "",
}
STEPS = ("drop", "merge", "pr")  # these ask first


class BacklogSession:
    """What each command does, through the view of a face's goals. A run that it starts is in the background."""

    def __init__(self, goal_session: GoalSession) -> None:
        from nexforge.backlog.service import Backlog

        self._session, self._view = goal_session, goal_session.view
        self.backlog = Backlog(goal_session.goals)
        self.command = self._view.command_name.replace("goal", "backlog")

    async def run(self, config: Config, typed: str) -> None:
        """`typed` is what follows `/backlog run`."""
        from nexforge.backlog.sources import Source

        options = _options_in(typed)
        source = Source(label=options["--label"][-1]) if options["--label"] else None
        if options[""]:
            source = Source(str((config.places.project / typed_path(" ".join(options[""]))).resolve()))
        budget = parse_dollars(options["--budget"][-1]) if options["--budget"] else None
        jobs = checked_jobs(parse_count(options["--jobs"][-1])) if options["--jobs"] else None
        terms = Terms(checks=options["--check"], budget_usd=budget)
        config = await asyncio.to_thread(self.backlog.config_for, config, source)
        plan = await asyncio.to_thread(self.backlog.plan, config, source, terms, jobs)
        if not plan.question:
            return await self.show_status()
        if not await self._view.confirm_wide(t("backlog.title"), "\n".join([*plan.warnings, plan.question])):
            return self._view.tell(t("next.declined"))
        await asyncio.to_thread(self.backlog.detach, config, plan)
        return self._view.tell(t("backlog.detached", command=self.command))

    async def show_status(self) -> None:
        status = await asyncio.to_thread(lambda: self.backlog.take_news() or self.backlog.status())
        await self._view.show_backlog(status)

    async def pause(self) -> None:
        self._view.tell(t("backlog.paused" if await self.backlog.pause() else "backlog.not_running"))

    async def answer(self, name: str, text: str) -> None:
        config = await asyncio.to_thread(self.backlog.config_of_last_run)
        name = await asyncio.to_thread(self.backlog.answer, name, text, config.keys.mask)
        self._view.tell(t("backlog.answered", name=name))
        if not self.backlog.is_running:
            await asyncio.to_thread(self.backlog.detach, config, self.backlog.plan_as_approved())

    async def review(self, file: str) -> None:
        await self._session.show_page(await asyncio.to_thread(self.backlog.review_page), file)

    async def take_step(self, word: str, name: str = "", is_confirmed: bool = False) -> None:
        """`word` is one of `STEPS`."""
        self._view.require_idle()
        title = t("backlog.title")
        if not is_confirmed:
            question = await asyncio.to_thread(self.backlog.question_for, word, name)
            if question and not await self._view.confirm(title, question):
                return self._view.tell(t("next.declined"))
        told = await self.backlog.carry_out(word, name, self._view.emit)
        self._view.show_list(title, told)
        return self._view.tell_model(f"The user ran `/backlog {word}`: {told}")


def _options_in(typed: str) -> dict[str, list[str]]:
    """The words that follow no option are under the empty name. A backslash stays, since it is part of a path."""
    options: dict[str, list[str]] = {name: [] for name in ("", "--label", "--check", "--budget", "--jobs")}
    usage = UserError(t("terms.usage", usage="/backlog run [SOURCE | --label L] [--check CMD] [--budget N] [--jobs N]"))
    words = shlex.shlex(typed, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        for word in words:
            if word.startswith("--"):
                options[word].append(next(words))
            else:
                options[""].append(word)
    except (ValueError, KeyError, StopIteration):
        raise usage from None
    return options


class HasBacklog(Protocol):
    """The context of a face in which a backlog is steered."""

    goal_session: GoalSession
    config: Config


async def run_backlog_command(word: str, context: HasBacklog, argument: str) -> None:
    session = BacklogSession(context.goal_session)
    if not argument and BACKLOG_COMMANDS[word].startswith("NAME"):
        raise UserError(t("terms.usage", usage=f"/backlog {word} {BACKLOG_COMMANDS[word]}"))
    match word:
        case "run":
            await session.run(context.config, argument)
        case "status":
            await session.show_status()
        case "pause":
            await session.pause()
        case "answer":
            name, *text = argument.split(maxsplit=1)
            await session.answer(name, "".join(text))
        case "review":
            await session.review(argument)
        case _:
            await session.take_step(word, argument)


def backlog_slash_commands() -> list[Command[HasBacklog]]:
    commands = [Command("/backlog", "", functools.partial(run_backlog_command, "status"))]
    for word, argument in BACKLOG_COMMANDS.items():
        commands.append(Command(f"/backlog {word}", argument, functools.partial(run_backlog_command, word)))
    return commands
