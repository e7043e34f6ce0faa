"""The worktrees that a project's goals have."""

import contextlib
import os
from pathlib import Path

from filelock import FileLock

from nexforge.base.errors import UserError
from nexforge.config.places import Places
from nexforge.config.worktrees import WorktreeRecord, read_record, worktrees_folder
from nexforge.system.sandbox import available_sandbox

CLOCK_SLACK_SECONDS = 5  # a process's start is worked out from the clock, which may be set meanwhile


def places_in(checkout: Places, worktree: Path, depth: int) -> Places:
    parts = checkout.project.parts
    project = worktree.joinpath(*parts[len(parts) - depth :])
    return Places(project, checkout.home, checkout.project, worktree, available_sandbox() == "bubblewrap")


def worktrees_of(places: Places) -> list[tuple[Places, WorktreeRecord]]:
    """One that the user has deleted is among them. One whose record cannot be read is not, and so is left alone."""
    found = []
    for file in sorted(worktrees_folder(places).glob("*.json")):
        with contextlib.suppress(UserError):
            record = read_record(file)
            found.append((places_in(places.of_checkout, file.with_suffix("").resolve(), record.depth), record))
    return found


def naming_lock(checkout: Places) -> FileLock:
    """Held while a worktree's name is taken or freed."""
    return FileLock(worktrees_folder(checkout) / ".lock")


def is_there(places: Places) -> bool:
    return bool(places.worktree and (places.worktree / ".git").is_file() and places.project.is_dir())


def worktree_of_goal(places: Places, goal_id: str) -> Places | None:
    return next((each for each, record in worktrees_of(places) if goal_id in record.goals and is_there(each)), None)


def this_process() -> tuple[int, float]:
    import psutil

    return os.getpid(), psutil.Process().create_time()


def is_alive(process: tuple[int, float]) -> bool:
    import psutil

    pid, started = process
    with contextlib.suppress(psutil.Error):
        found = psutil.Process(pid)
        return abs(found.create_time() - started) < CLOCK_SLACK_SECONDS and found.status() != psutil.STATUS_ZOMBIE
    return False
