"""`nf goal run` and `nf goal resume`."""

import argparse
import asyncio
import contextlib
import re
import sys
import threading

from nexforge import events
from nexforge.cli.console import on_signals, read_line, read_text, show, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json, speak_to_the_end
from nexforge.config.loading import Config
from nexforge.errors import UserError
from nexforge.extensions.registry import Extensions
from nexforge.figures import parse_count, result_lines, spoken_result
from nexforge.goal.machine.rules import due
from nexforge.goal.machine.state import Stage
from nexforge.goal.opening import resume_goal, start_goal
from nexforge.goal.runner import MAX_TEXT_CHARACTERS, Runner
from nexforge.goal.terms import AMENDMENTS, checked_terms, typed_terms
from nexforge.wording import t

EXIT_CODES = {"achieved": 0, "failed": 1, "limit": 3, "paused": 4, "blocked": 5, "stopped": 130}


def run_goal(config: Config, arguments: argparse.Namespace) -> int:
    can_ask = arguments.yes or sys.stdin.isatty()
    if arguments.command == "run" and not can_ask:
        raise UserError(t("cli.needs_yes"))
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
        parts.append(read_text(arguments.file, 4 * MAX_TEXT_CHARACTERS))
    elif arguments.file or not (arguments.text or sys.stdin.isatty()):
        parts.append(read_text(sys.stdin, 4 * MAX_TEXT_CHARACTERS))
    return "\n\n".join(part for part in parts if part.strip())


async def _run(config: Config, arguments: argparse.Namespace, text: str, can_ask: bool) -> events.GoalResult:
    printer = ProgressPrinter()
    news = asyncio.Event()

    def emit(event: events.Event) -> None:
        if arguments.json:
            print_json(event)
        if not (arguments.json and (arguments.yes or not can_ask)):  # whoever approves must see the plan
            printer(event)
        elif isinstance(event, events.TermsShown):
            for warning in event.warnings:
                tell(f"nf: {warning}")
        news.set()

    async with contextlib.aclosing(Extensions(config, emit)) as extensions:
        runner = _open(config, arguments, emit, text, can_ask, extensions)
        on_signals(runner.stop, lambda: runner.pause(t("ending.terminated")))
        approval = asyncio.create_task(_get_approval(config, runner, news, arguments.yes or not can_ask))
        try:
            return await runner.run()
        finally:
            approval.cancel()


def _open(
    config: Config, arguments: argparse.Namespace, emit: events.Emit, text: str, can_ask: bool, extensions: Extensions
) -> Runner:
    given = (arguments.check, arguments.globs, arguments.holdout, arguments.budget, arguments.time_limit)
    terms = checked_terms(config, *given, getattr(arguments, "uncheck", ()), arguments.off_peak, arguments.developer)
    if arguments.command == "run":
        max_rounds = config.settings.ui.max_rounds if arguments.max_rounds is None else arguments.max_rounds
        return start_goal(
            config, emit, text, terms, max_rounds=max_rounds, approved=arguments.yes, extensions=extensions
        )
    options = {"archive": arguments.archive, "max_rounds": arguments.max_rounds, "can_ask": can_ask}
    runner = resume_goal(config, emit, arguments.message, terms, **options, extensions=extensions)
    if not runner.state.approved and not arguments.yes:
        tell(runner.state.plan)
    return runner


async def _get_approval(config: Config, runner: Runner, news: asyncio.Event, yes: bool) -> None:
    has_said_yes, notice = False, t("goal.risk")
    while not runner.state.round:
        if runner.state.ending or runner.state.stage is not Stage.APPROVAL or due(runner.state):
            news.clear()
            await news.wait()
        elif yes and has_said_yes and runner.state.unrunnable:
            runner.pause(t("ending.cannot_run", detail=runner.state.unrunnable[0].command))
        elif yes:
            runner.say("yes")
            has_said_yes = True
        else:
            tell(f"\n{notice}\n{t('cli.approve')}\n{t('terms.how_to_edit')}\n> " if notice else "> ", end="")
            notice = ""
            try:
                _take_reply(config, runner, await _reply())
            except UserError as error:
                tell(str(error))


def _take_reply(config: Config, runner: Runner, reply: str | None) -> None:
    if reply is None:
        runner.stop()
    elif command := re.fullmatch(r"/([A-Za-z-]+)(\s.*)?", reply.strip(), re.DOTALL):
        name, argument = command[1].lower(), command[2] or ""
        if name == "max":
            runner.set_max_rounds(parse_count(argument))
            runner.show_terms()
        elif name in AMENDMENTS:
            runner.amend(typed_terms(config, runner.state, name, argument))
        else:
            raise UserError(t("terms.how_to_edit"))
    elif reply.strip():
        runner.say(reply)


async def _reply() -> str | None:
    loop = asyncio.get_running_loop()
    replies: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        reply = read_line()
        with contextlib.suppress(RuntimeError):  # the goal was stopped meanwhile
            loop.call_soon_threadsafe(replies.put_nowait, reply)

    threading.Thread(target=read, daemon=True).start()
    return await replies.get()
