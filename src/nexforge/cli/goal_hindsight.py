"""`nf goal diff`, `rollback` and `verify`."""

import argparse
import asyncio
import os

from nexforge.cli.console import STDOUT, agrees, on_signals, show, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.events import ProofTried
from nexforge.goal.hindsight import go_back, goal_diff, rollback_question
from nexforge.goal.verification import verify_goal
from nexforge.text import visible
from nexforge.wording import t

_COLOURS = {"+": "32", "-": "31", "@": "36"}
INTERRUPTED = 130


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
        show(go_back(places, arguments.target, arguments.archive))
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
