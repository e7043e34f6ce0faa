"""Removes a worktree, unless it holds work that is on no branch."""

import contextlib
import filecmp
import os
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.storage import discard, remove
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.config.worktrees import WorktreeRecord, beside_worktree, record_of
from nexforge.goal.store.archive import archive_folders
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.worktree.commits import undo_trial_merge
from nexforge.goal.worktree.environment import ignored_in, is_made_by_tools
from nexforge.goal.worktree.finding import is_alive, is_there, naming_lock, worktrees_of
from nexforge.goal.worktree.submodules import checked_out_submodules
from nexforge.snapshots.git_base import files_at
from nexforge.snapshots.placing import SetAsideFolder, move
from nexforge.snapshots.scanning import is_work
from nexforge.snapshots.view import discard_folder
from nexforge.system.git import commit_named, git, git_line, try_git
from nexforge.system.worktree_mount import OWN_GIT, OWN_GIT_POINTER, SHARED_GIT


def work_on_no_branch(places: Places) -> list[str]:
    """The files that git does not ignore, and the commit, that would be lost with it."""
    names = uncommitted_in(places)
    if places.worktree and _has_had_a_goal(places):
        holders = ("refs/heads", "refs/remotes", "refs/tags")
        if not git_line(places.worktree, "for-each-ref", "--count=1", "--contains", "HEAD", *holders):
            names.append(git_line(places.worktree, "rev-parse", "--short", "HEAD"))
    return names


def uncommitted_in(places: Places) -> list[str]:
    """With those in submodules, and each other repository as one name."""
    if not (places.worktree and _has_had_a_goal(places)):
        return []
    undo_trial_merge(places)
    borrowed = record_of(places).borrowed
    differing = files_at(places.worktree, "HEAD", is_work, with_repositories=True)
    return [name for name in differing if name not in borrowed]


def ignored_only_here(places: Places) -> list[str]:
    """The ignored files that the checkout has no equal of. What tools make again is left out."""
    if not (places.worktree and _has_had_a_goal(places)):
        return []
    worktree, borrowed = places.worktree, record_of(places).borrowed
    names, waiting = [], sorted(ignored_in(worktree, checked_out_submodules(worktree)))
    for name in waiting:
        path = worktree / name
        is_folder = path.is_dir() and not path.is_symlink()
        if name in borrowed or is_made_by_tools(path) or not is_work(f"{name}/" if is_folder else name):
            continue
        if is_folder:
            waiting += sorted(f"{name}/{inner.name}" for inner in path.iterdir())
        elif not _is_equal(path, places.checkout_top / name):
            names.append(name)
    return list(dict.fromkeys(names))


def set_aside_from(places: Places, names: list[str]) -> str:
    """Moves these out of the worktree. Returns what to tell the user."""
    assert places.worktree
    set_aside = SetAsideFolder(places.of_checkout)
    moved = [name for name in names if os.path.lexists(places.worktree / name)]
    for name in moved:
        if os.path.lexists(places.worktree / name):  # it may have gone with its folder
            move(places.worktree / name, set_aside.folder / name)
    return t("archive.only_copies", names=listed(moved, 12), path=set_aside.folder) if moved else ""


def remove_abandoned_worktrees(checkout: Places) -> list[str]:
    """Those whose making was cut short, before any goal began. Returns what to tell the user."""
    told: list[str] = []
    if not _abandoned(checkout):
        return told
    with naming_lock(checkout):  # else a second remover would take the new worktree that has got the freed name
        for places, record in _abandoned(checkout):
            with contextlib.suppress(UserError, OSError):
                remove_worktree(places)
                told.append(t("worktree.abandoned", branch=record.branch))
    return told


def _abandoned(checkout: Places) -> list[tuple[Places, WorktreeRecord]]:
    found = []
    for places, record in worktrees_of(checkout):
        if not record.starter or is_alive(record.starter):
            continue
        # A kill can come when the goal has begun and the record still names its starter. It may have ended since.
        is_kept = is_there(places) and GoalFolder(places).has_goal
        if not (is_kept or any(goal_id_in(folder) in record.goals for folder in archive_folders(checkout))):
            found.append((places, record))
    return found


def remove_worktree(places: Places, with_branch: bool = False) -> None:
    """A branch that never got a commit goes too."""
    assert places.worktree
    record, checkout = record_of(places), places.of_checkout.project
    discard_folder(places.worktree)
    try_git(checkout, "worktree", "remove", "--force", "--force", str(places.worktree))  # git's own note of it
    tip = commit_named(checkout, f"refs/heads/{record.branch}")
    if tip and (with_branch or tip == record.base):
        (git if with_branch else try_git)(checkout, "branch", "--delete", "--force", record.branch)
    for ending in (OWN_GIT, OWN_GIT_POINTER, SHARED_GIT, ".json"):
        remove(beside_worktree(places, ending))
    if not (places.private / "set_aside").exists():  # which may hold the only copy of a file
        discard(places.private)


def _has_had_a_goal(places: Places) -> bool:
    return is_there(places) and bool(record_of(places).goals)


def _is_equal(path: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_symlink():
            return path.readlink() == other.readlink()
        return not path.is_file() or filecmp.cmp(path, other)
    return False
