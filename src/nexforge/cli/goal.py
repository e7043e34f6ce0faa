"""`nf goal run`, `nf goal continue` and `nf goal resume`."""

import argparse
import asyncio
import contextlib
import sys

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.base.storage import read_text
from nexforge.base.wording import t
from nexforge.cli.console import is_terminal, on_signals, run_until_signal, show, show_json, tell
from nexforge.cli.goal_ending import EXIT_CODES, tell_ending
from nexforge.cli.goal_replies import ask_for_approval, send_or_tell
from nexforge.cli.progress import ProgressPrinter, print_json, speak_to_the_end
from nexforge.cli.terms import terms_from
from nexforge.commands import MAX_GOAL_FILE_BYTES, Command, Pause, Stop
from nexforge.config.loading import Config
from nexforge.display.figures import short_id, spoken_result
from nexforge.goal.service import Goal, Goals


def run_goal(config: Config, arguments: argparse.Namespace) -> int:
    can_ask, is_new = arguments.yes or arguments.detach or is_terminal(sys.stdin), arguments.command != "resume"
    if is_new and not can_ask:
        raise UserError(t("cli.needs_yes"), "needs_approval")
    text = _goal_text(arguments) if is_new else ""
    if arguments.command == "continue" and (earlier := Goals.for_face(config).choose(arguments.id)).has_worker:
        if (exit_code := _queue_behind(earlier, config, arguments, text)) is not None:
            return exit_code
        arguments.id = earlier.id
    if arguments.detach:
        _tell_detached(asyncio.run(_open(config, arguments, text, can_ask)), arguments)
        return 0
    result = asyncio.run(_run(config, arguments, text, can_ask))
    code = tell_ending(result, arguments.json)
    if not arguments.json and result.status != "stopped":
        asyncio.run(speak_to_the_end(config, spoken_result(result)))
    return code


def _queue_behind(earlier: Goal, config: Config, arguments: argparse.Namespace, text: str) -> int | None:
    """For a follow-up of a goal that is still running. None if it is to begin now, and else the exit code."""
    goals, terms, name = Goals.for_face(config), terms_from(arguments, text), short_id(earlier.id)
    if arguments.detach:
        told = asyncio.run(goals.queue_follow_up(terms, earlier, arguments.yes))
        if arguments.json:
            show_json(events.Notice(told, cause="queued"))
        else:
            show(told)
        return 0
    goals.check_follow_up(terms, earlier)
    tell(t("next.follow_up_waits", id=name))
    if not (result := run_until_signal(earlier.wait())):
        return EXIT_CODES["stopped"]
    if result.status != "achieved":
        raise UserError(t("next.follow_up_not_begun", id=name, reason=result.reason), "not_running")
    return None


def _goal_text(arguments: argparse.Namespace) -> str:
    parts = [arguments.text]
    if arguments.file and arguments.file != "-":
        parts.append(read_text(arguments.file, MAX_GOAL_FILE_BYTES))
    elif arguments.file or not (arguments.text or is_terminal(sys.stdin)):
        parts.append(read_text(sys.stdin, MAX_GOAL_FILE_BYTES))
    return "\n\n".join(part for part in parts if part.strip())


def _tell_detached(goal: Goal, arguments: argparse.Namespace) -> None:
    if arguments.json:
        return show_json(events.Detached(id=goal.id, seq=goal.last_earlier_seq))
    branch, name = goal.status().branch, short_id(goal.id)
    show("\n".join([t("away.detached", id=name), *([t("result.branch", branch=branch)] if branch else [])]))
    return tell(t("away.how_to_watch" if arguments.yes or goal.is_approved else "away.how_to_approve", id=name))


async def _run(config: Config, arguments: argparse.Namespace, text: str, can_ask: bool) -> events.GoalResult:
    printer = ProgressPrinter()
    is_watched = not arguments.json or (can_ask and not arguments.yes)  # whoever approves must see the plan
    questions: asyncio.Queue[events.AwaitingApproval] = asyncio.Queue()
    typed_here: list[str] = []
    async with contextlib.aclosing(await _open(config, arguments, text, can_ask)) as goal:
        if arguments.command == "resume" and not (goal.is_approved or arguments.yes):
            tell(goal.plan)
        tasks: list[asyncio.Task[object]] = [asyncio.create_task(ask_for_approval(goal, questions, typed_here))]

        def end_with(command: Command) -> None:
            if goal.is_running:
                tasks.append(asyncio.create_task(send_or_tell(goal, command)))

        on_signals(lambda: end_with(Stop()), lambda: end_with(Pause(t("ending.terminated"), "terminated")))
        try:
            async for event in goal.events():
                if arguments.json:
                    print_json(event)
                if is_watched and not (isinstance(event, events.UserSpoke) and event.text in typed_here):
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
    goals, approved, detach = Goals.for_face(config), arguments.yes, arguments.detach
    terms = terms_from(arguments, text)
    if arguments.command == "run":
        return await goals.start(terms, approved=approved, detach=detach)
    if arguments.command == "continue":
        return await goals.follow_up(terms, id=arguments.id, approved=approved, detach=detach)
    named = {"archive": arguments.archive, "id": arguments.id}
    return await goals.resume(arguments.message, terms, approved=approved, can_ask=can_ask, detach=detach, **named)
