"""The `nf goal` commands that work with no key, and with a broken config."""

import argparse
import asyncio
import contextlib
import os

from nexforge.cli.console import STDOUT, agrees, on_signals, show, show_json, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.config.loading import Config, load_config
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.events import ProofTried
from nexforge.figures import result_lines
from nexforge.goal.oversight import forget_goals, goal_status, stop_goal
from nexforge.goal.store.archive import cleaning_question, describe_archives, list_archives
from nexforge.goal.stored import goal_diff, roll_back_goal, rollback_question
from nexforge.goal.verification import verify_goal
from nexforge.text import visible
from nexforge.wording import t

_COLOURS = {"+": "32", "-": "31", "@": "36"}
INTERRUPTED = 130


def administer(arguments: argparse.Namespace) -> int:
    places = Places.here()
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    if arguments.command == "stop":
        show(stop_goal(places))
    elif arguments.command == "diff":
        show_diff(places, arguments)
    elif arguments.command == "rollback":
        roll_back(places, arguments)
    elif arguments.command == "status":
        status = goal_status(places)
        if arguments.json:
            show_json(status)
        else:
            show("\n".join(result_lines(status)))
    elif arguments.verb == "clean":
        _clean(places, arguments.keep, arguments.yes)
    elif arguments.json:
        show_json(list_archives(places))
    else:
        show(describe_archives(list_archives(places)))
    return 0


def _clean(places: Places, keep: int, yes: bool) -> None:
    archives = list_archives(places)
    to_remove = archives[keep:]
    if to_remove and not (yes or agrees(cleaning_question(archives, keep))):
        to_remove = []
    forget_goals(places, to_remove)
    show(t("archive.deleted", count=len(to_remove), left=len(archives) - len(to_remove)))


def show_diff(places: Places, arguments: argparse.Namespace) -> None:
    diff = goal_diff(places, arguments.round, arguments.archive)
    if not diff.differences:
        tell(t("diff.empty"))
    for difference in diff.differences:
        text = diff.text_of(difference)
        if not STDOUT.isatty() or os.getenv("NO_COLOR"):
            show(text)
            continue
        for number, line in enumerate(visible(text).split("\n")):
            write(STDOUT, f"\x1b[{'1' if number < 2 else _COLOURS.get(line[:1], '0')}m{line}\x1b[0m\n")


def roll_back(places: Places, arguments: argparse.Namespace) -> None:
    if arguments.yes or agrees(rollback_question(places, arguments.target, arguments.archive)):
        show(roll_back_goal(places, arguments.target, arguments.archive))
    else:
        show(t("rollback.declined"))


def verify(config: Config, arguments: argparse.Namespace) -> int:
    async def tried() -> ProofTried:
        task = asyncio.create_task(
            verify_goal(config, arguments.archive, print_json if arguments.json else ProgressPrinter())
        )
        on_signals(task.cancel, task.cancel)  # so that swapped files are put back
        return await task

    try:
        result = asyncio.run(tried())
    except asyncio.CancelledError:
        return INTERRUPTED
    if arguments.json:
        print_json(result)
    else:
        show(
            "\n".join([f"{result.archive}: {result.reason}", *([t(f"result.{result.proof}")] if result.holds else [])])
        )
    return 0 if result.holds else 1
