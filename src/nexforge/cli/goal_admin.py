"""The `nf goal` commands that need no key: all but `run`, `continue` and `resume`."""

import argparse
import asyncio
import contextlib
import os
import shutil

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.text import visible
from nexforge.base.wording import t
from nexforge.cli import goal_watching
from nexforge.cli.console import STDOUT, agrees, is_terminal, run_until_signal, show, show_json, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.commands import NEXT_STEPS, Approve, Command, NextStep, Pause, Rollback, Say, Stop
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.display.figures import SHELL_COMMAND, cleaning_question, describe_archives, result_lines
from nexforge.display.goal_text import goal_table, status_lines
from nexforge.display.proof_text import findings_lines
from nexforge.events import FilesRolledBack, Findings, Notice
from nexforge.goal.service import Goal, GoalDiff, Goals

_COLOURS = {"+": "32", "-": "31", "@": "36"}
INTERRUPTED = 130


def administer(arguments: argparse.Namespace) -> int:
    """These work with broken settings too."""
    places = Places.here()
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    goals = Goals.for_face(places)
    for told in goals.remove_abandoned_worktrees():
        tell(told)
    named = getattr(arguments, "id", None)
    if arguments.command in ("status", "stop", "pause") and named is None and not goals.open_goals():
        if getattr(arguments, "json", False):
            show_json(goals.status())
        else:
            show(t("goal.none"))
        if arguments.command == "status" and not arguments.json and goals.archives():
            with contextlib.suppress(UserError):  # it is damaged
                show("\n".join(["", t("away.newest"), *status_lines(goals.archived().summary(), SHELL_COMMAND)]))
        return 0
    match arguments.command:
        case "list" if arguments.json:
            show_json(goals.summaries())
        case "list":
            summaries = goals.summaries()
            show(goal_table(summaries, shutil.get_terminal_size().columns) if summaries else t("away.no_goals"))
        case "archive" if arguments.verb == "clean":
            _clean(goals, arguments.keep, arguments.yes)
        case "archive" if arguments.json:
            show_json(goals.archives())
        case "archive":
            show(describe_archives(goals.archives()))
        case _:
            return _act_on(goals.choose(named, getattr(arguments, "archive", None)), arguments)
    return 0


def _act_on(goal: Goal, arguments: argparse.Namespace) -> int:
    match arguments.command:
        case "status" if arguments.json:
            show_json(goal.summary())
        case "status":
            show("\n".join(status_lines(goal.summary(), SHELL_COMMAND)))
        case "log":
            return goal_watching.show_log(goal, arguments.follow, arguments.json)
        case "wait":
            return goal_watching.wait(goal, arguments.json, bool(arguments.id))
        case "attach":
            return goal_watching.attach(goal, bool(arguments.id))
        case "approve":
            _tell_running_goal(goal, Approve(), t("away.approved"))
        case "say":
            if not arguments.message.strip():
                raise UserError(t("away.empty_message"))
            _tell_running_goal(goal, Say(arguments.message), t("away.said"))
        case "pause":
            asyncio.run(goal.send(Pause()))
            show("\n".join(result_lines(goal.status())))
        case "stop":
            show(_answer_to(Stop(), goal))
            goal.mark_as_seen()
        case "diff":
            _show_diff(goal.diff(arguments.round))
        case "rollback":
            _roll_back(goal, arguments.target, arguments.yes)
        case name:
            step = replace(NEXT_STEPS[name], even_if_failing=arguments.even_if_failing)
            return _take_step(goal, step, arguments.yes)
    return 0


def _tell_running_goal(goal: Goal, command: Command, done: str) -> None:
    answer = asyncio.run(goal.send(command, ProgressPrinter()))
    if isinstance(answer, Notice) and answer.cause == "plan_not_ready":
        raise UserError(answer.text)
    show(answer.text if isinstance(answer, Notice) else done)


def _take_step(goal: Goal, step: NextStep, yes: bool) -> int:
    if not yes and (question := asyncio.run(goal.question_for(step))) and not agrees(question):
        show(t("next.declined"))
        return 0
    step = replace(step, with_uncertain=not yes and _counts_uncertain_files(goal, step))
    try:
        answer = run_until_signal(goal.send(step, ProgressPrinter()))
    except UserError as error:
        if error.cause not in ("conflict", "checks_fail"):
            raise
        tell(f"nf: {error}")
        if error.cause == "checks_fail":
            tell(t("next.how_to_force"))
        return 1
    if not isinstance(answer, Notice):
        return INTERRUPTED
    show(answer.text)
    return 0


def _counts_uncertain_files(goal: Goal, command: NextStep | Rollback) -> bool:
    question = asyncio.run(goal.question_of_doubt(command))
    return bool(question) and agrees(question)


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
        if result.holds:
            show("\n".join(findings_lines(result.proof, Findings(result.witnesses) if result.witnesses else None)))
    return 0 if result.holds else 1


def _answer_to(command: Command, goal: Goal) -> str:
    answer = asyncio.run(goal.send(command))
    return answer.text if isinstance(answer, Notice | FilesRolledBack) else ""


def _clean(goals: Goals, keep: int, yes: bool) -> None:
    archives = goals.archives()
    to_remove = archives[keep:]
    if yes or (to_remove and agrees(cleaning_question(archives, keep))):
        for why_kept in goals.delete_archives(to_remove):
            tell(why_kept)
    left = len(goals.archives())
    show(t("archive.deleted", count=len(archives) - left, left=left))


def _show_diff(diff: GoalDiff) -> None:
    if not diff.files:
        tell(t("diff.empty"))
    for file in diff.files:
        if not is_terminal(STDOUT) or os.getenv("NO_COLOR"):
            show(file.text())
            continue
        for number, line in enumerate(visible(file.text()).split("\n")):
            style = "1" if number < 2 else _COLOURS.get(line[:1], "0")  # the two lines of the heading are bold
            write(STDOUT, f"\x1b[{style}m{line}\x1b[0m\n")


def _roll_back(goal: Goal, target: str, yes: bool) -> None:
    if yes or agrees(asyncio.run(goal.rollback_question(target))):
        with_uncertain = not yes and _counts_uncertain_files(goal, Rollback(target))
        show(_answer_to(Rollback(target, with_uncertain), goal))
    else:
        show(t("rollback.declined"))
