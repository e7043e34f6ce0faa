"""`nf goal run` and `nf goal resume`."""

import argparse
import asyncio
import contextlib
import re
import sys
import threading

from nexforge import events
from nexforge.cli.console import on_signals, read_line, show, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json, speak_to_the_end
from nexforge.commands import MAX_GOAL_FILE_BYTES, Command, Pause, Say, SetLimit, SetTerm, Stop, Terms
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.figures import parse_count, result_lines, spoken_result
from nexforge.goal.service import Goal, Goals
from nexforge.storage import read_text
from nexforge.wording import t

EXIT_CODES = {"achieved": 0, "failed": 1, "limit": 3, "paused": 4, "blocked": 5, "stopped": 130}


def run_goal(config: Config, arguments: argparse.Namespace) -> int:
    can_ask = arguments.yes or sys.stdin.isatty()
    if arguments.command == "run" and not can_ask:
        raise UserError(t("cli.needs_yes"), "needs_approval")
    text = _goal_text(arguments) if arguments.command == "run" else ""
    result = asyncio.run(_run(config, arguments, text, can_ask))
    if sys.stderr.isatty():
        write(sys.stderr, "\a")
    if not arguments.json:
        tell("")
        show("\n".join(result_lines(result)))
    elif result.status != "achieved":
        tell(f"nf: {result.reason}")
    if result.status != "achieved" and not arguments.json:
        tell(t("cli.how_to_answer" if result.status == "blocked" else "cli.how_to_resume"))
    if not arguments.json and result.status != "stopped":
        asyncio.run(speak_to_the_end(config, spoken_result(result)))
    return EXIT_CODES[result.status]


def _goal_text(arguments: argparse.Namespace) -> str:
    parts = [arguments.text]
    if arguments.file and arguments.file != "-":
        parts.append(read_text(arguments.file, MAX_GOAL_FILE_BYTES))
    elif arguments.file or not (arguments.text or sys.stdin.isatty()):
        parts.append(read_text(sys.stdin, MAX_GOAL_FILE_BYTES))
    return "\n\n".join(part for part in parts if part.strip())


async def _run(config: Config, arguments: argparse.Namespace, text: str, can_ask: bool) -> events.GoalResult:
    printer = ProgressPrinter()
    is_watched = not arguments.json or (can_ask and not arguments.yes)  # whoever approves must see the plan
    questions: asyncio.Queue[events.AwaitingApproval] = asyncio.Queue()
    async with contextlib.aclosing(await _open(config, arguments, text, can_ask)) as goal:
        tasks: list[asyncio.Task[object]] = [asyncio.create_task(_ask_for_approval(goal, questions))]

        def end_with(command: Command) -> None:
            if goal.is_running:
                tasks.append(asyncio.create_task(_send(goal, command)))

        on_signals(lambda: end_with(Stop()), lambda: end_with(Pause(t("ending.terminated"), "terminated")))
        try:
            async for event in goal.events():
                if arguments.json:
                    print_json(event)
                if is_watched:
                    printer(event)
                elif isinstance(event, events.TermsShown):
                    for warning in event.warnings:
                        tell(f"nf: {warning}")
                if isinstance(event, events.AwaitingApproval):
                    questions.put_nowait(event)
        finally:
            for task in tasks:
                task.cancel()
        return await goal.wait()


async def _open(config: Config, arguments: argparse.Namespace, text: str, can_ask: bool) -> Goal:
    goals = Goals.for_face(config)
    terms = Terms(
        text=text,
        checks=arguments.check,
        uncheck=getattr(arguments, "uncheck", []),
        ordered_globs=arguments.globs,
        holdout=arguments.holdout,
        max_rounds=arguments.max_rounds,
        budget_usd=arguments.budget,
        time_limit=arguments.time_limit,
        off_peak=arguments.off_peak,
        developer=arguments.developer,
        allow_failing=arguments.allow_failing,
        require=arguments.require,
        junit=arguments.junit,
    )
    if arguments.command == "run":
        return await goals.start(terms, approved=arguments.yes)
    goal = await goals.resume(
        arguments.message, terms, archive=arguments.archive, approved=arguments.yes, can_ask=can_ask
    )
    if not (goal.is_approved or arguments.yes):
        tell(goal.plan)
    return goal


async def _ask_for_approval(goal: Goal, questions: asyncio.Queue[events.AwaitingApproval]) -> None:
    """Each time the goal waits, it reads lines until one of them is a command that the goal takes."""
    prompt = f"\n{t('goal.risk')}\n{t('cli.approve')}\n{t('terms.how_to_edit')}\n> "
    while True:
        await questions.get()
        is_answered = False
        while not is_answered:
            tell(prompt, end="")
            prompt = "> "
            try:
                command = _command_in(await _reply())
                is_answered = command is not None and await _send(goal, command)
            except UserError as error:
                tell(str(error))


def _command_in(reply: str | None) -> Command | None:
    if reply is None:
        return Stop()
    if typed := re.fullmatch(r"/([A-Za-z-]+)(\s.*)?", reply.strip(), re.DOTALL):
        name, argument = typed[1].lower(), typed[2] or ""
        return SetLimit(max_rounds=parse_count(argument)) if name == "max" else SetTerm(name, argument)
    return Say(reply) if reply.strip() else None


async def _send(goal: Goal, command: Command) -> bool:
    try:
        await goal.send(command)
    except UserError as error:
        tell(str(error))
        return False
    return True


async def _reply() -> str | None:
    loop = asyncio.get_running_loop()
    replies: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        reply = read_line()
        with contextlib.suppress(RuntimeError):  # the goal was stopped meanwhile
            loop.call_soon_threadsafe(replies.put_nowait, reply)

    threading.Thread(target=read, daemon=True).start()
    return await replies.get()
