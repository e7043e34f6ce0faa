"""The `nf goal` commands that work with no key, and with a broken config."""

import argparse
import contextlib

from nexforge.cli.console import agrees, show, show_json
from nexforge.cli.goal_hindsight import roll_back, show_diff
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.figures import result_lines
from nexforge.goal.archive import cleaning_question, describe_archives, list_archives
from nexforge.goal.oversight import forget_goals, goal_status, stop_goal
from nexforge.wording import t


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
    doomed = archives[keep:]
    if doomed and not (yes or agrees(cleaning_question(archives, keep))):
        doomed = []
    forget_goals(places, doomed)
    show(t("archive.deleted", count=len(doomed), left=len(archives) - len(doomed)))
