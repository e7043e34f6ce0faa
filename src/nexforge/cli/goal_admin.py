"""The `nf goal` commands that need no key: all but `run`, `continue` and `resume`."""

import argparse
import asyncio
import contextlib

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.chat.goal_commands.session import GoalSession
from nexforge.chat.goal_commands.table import GOAL_COMMANDS, Request
from nexforge.cli import goal_watching
from nexforge.cli.console import run_until_signal, show, show_json, tell
from nexforge.cli.goal_view import ShellGoalView
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.commands import Approve, Command, Say
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.display.blocks import as_lines
from nexforge.display.reports.findings import proof_report
from nexforge.display.reports.requirements import has_table, requirements_report
from nexforge.events import Notice
from nexforge.goal.service import Goal, Goals

INTERRUPTED = 130


def administer(arguments: argparse.Namespace) -> int:
    """These work with broken settings too."""
    places = Places.here()
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    goals = Goals.for_face(places)
    for told in goals.remove_abandoned_worktrees():
        tell(told)
    word = " ".join(filter(None, [arguments.command, arguments.verb]))
    if word not in GOAL_COMMANDS:
        return _run_own_command(goals.choose(arguments.id), arguments)
    named = None
    if arguments.id is not None or arguments.archive:
        named = goals.choose(arguments.id, arguments.archive)
    if arguments.json and not arguments.verb:
        show_json(_value_of(word, goals, named))
        return 0
    request = Request(arguments.argument, named, arguments.yes, arguments.even_if_failing, arguments.resolve)
    return _run_shared_command(word, goals, request)


def _run_shared_command(word: str, goals: Goals, request: Request) -> int:
    view = ShellGoalView(goals, names_id=bool(request.goal or request.argument))

    async def run() -> int:
        await GOAL_COMMANDS[word].run(GoalSession(view), request)
        return view.exit_code

    try:
        exit_code = run_until_signal(run())
    except UserError as error:
        if error.cause != "conflict":
            raise
        tell(f"nf: {error}")
        return 1
    return INTERRUPTED if exit_code is None else exit_code


def _value_of(word: str, goals: Goals, named: Goal | None) -> object:
    """For `--json`."""
    if word == "list":
        return goals.summaries()
    if word == "archive":
        return goals.archives()
    if named or goals.open_goals():
        return (named or goals.choose()).summary()
    return goals.status()


def _run_own_command(goal: Goal, arguments: argparse.Namespace) -> int:
    """One that only a shell needs, since in a chat the goal is on the screen and hears what is typed."""
    match arguments.command:
        case "log":
            return goal_watching.show_log(goal, arguments.follow, arguments.json)
        case "wait":
            return goal_watching.wait(goal, arguments.json, bool(arguments.id))
        case "approve":
            _tell_running_goal(goal, Approve(), t("away.approved"))
        case "say":
            if not arguments.message.strip():
                raise UserError(t("away.empty_message"))
            _tell_running_goal(goal, Say(arguments.message), t("away.said"))
    return 0


def _tell_running_goal(goal: Goal, command: Command, done: str) -> None:
    answer = asyncio.run(goal.send(command, ProgressPrinter()))
    if isinstance(answer, Notice) and answer.cause == "plan_not_ready":
        raise UserError(answer.text)
    show(answer.text if isinstance(answer, Notice) else done)


def verify(config: Config, arguments: argparse.Namespace) -> int:
    goals = Goals.for_face(config)
    goal = goals.get(arguments.id) if arguments.id else goals.archived(arguments.archive)
    result = run_until_signal(goal.verify(print_json if arguments.json else ProgressPrinter()))
    if result is None:
        return INTERRUPTED
    if arguments.json:
        print_json(result)
    else:
        show(f"{result.archive}: {result.reason}")
        report = requirements_report(result.requirements, is_brief=True)
        report += proof_report(result.proof, result.findings, with_witnesses=not has_table(result.requirements))
        if report:
            show("\n".join(as_lines(report)))
    return 0 if result.holds else 1
