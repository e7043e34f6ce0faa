"""The `nf goal` commands that need no key: `status`, `stop`, `diff`, `rollback`, `archive` and `verify`."""

import argparse
import asyncio
import contextlib
import os

from nexforge.cli.console import STDOUT, agrees, run_until_signal, show, show_json, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.commands import Command, Rollback, Stop
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.events import FilesRolledBack, Findings, Notice
from nexforge.figures import cleaning_question, describe_archives, result_lines
from nexforge.goal.service import Goal, GoalDiff, Goals
from nexforge.proof_text import findings_lines
from nexforge.text import visible
from nexforge.wording import t

_COLOURS = {"+": "32", "-": "31", "@": "36"}
INTERRUPTED = 130


def administer(arguments: argparse.Namespace) -> int:
    """These work with broken settings too."""
    places = Places.here()
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    goals = Goals.for_face(places)
    match arguments.command:
        case "stop":
            goal = goals.current()
            show(_answer_to(Stop(), goal) if goal else t("goal.none"))
        case "diff":
            _show_diff(goals.latest(arguments.archive).diff(arguments.round))
        case "rollback":
            _roll_back(goals.latest(arguments.archive), arguments.target, arguments.yes)
        case "status" if arguments.json:
            show_json(goals.status())
        case "status":
            show("\n".join(result_lines(goals.status())))
        case "archive" if arguments.verb == "clean":
            _clean(goals, arguments.keep, arguments.yes)
        case "archive" if arguments.json:
            show_json(goals.archives())
        case "archive":
            show(describe_archives(goals.archives()))
    return 0


def verify(config: Config, arguments: argparse.Namespace) -> int:
    goal = Goals.for_face(config).archived(arguments.archive)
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
    if to_remove and not (yes or agrees(cleaning_question(archives, keep))):
        to_remove = []
    goals.delete_archives(to_remove)
    show(t("archive.deleted", count=len(to_remove), left=len(archives) - len(to_remove)))


def _show_diff(diff: GoalDiff) -> None:
    if not diff.files:
        tell(t("diff.empty"))
    for file in diff.files:
        if not STDOUT.isatty() or os.getenv("NO_COLOR"):
            show(file.text())
            continue
        for number, line in enumerate(visible(file.text()).split("\n")):
            style = "1" if number < 2 else _COLOURS.get(line[:1], "0")  # the two lines of the heading are bold
            write(STDOUT, f"\x1b[{style}m{line}\x1b[0m\n")


def _roll_back(goal: Goal, target: str, yes: bool) -> None:
    if yes or agrees(asyncio.run(goal.rollback_question(target))):
        show(_answer_to(Rollback(target), goal))
    else:
        show(t("rollback.declined"))
