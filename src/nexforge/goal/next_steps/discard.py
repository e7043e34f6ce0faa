"""Throws a goal's work away, and deletes archives together with their worktrees."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from nexforge.config.places import Places
from nexforge.config.worktrees import beside_worktree, record_of
from nexforge.errors import UserError
from nexforge.goal.recovery import locked
from nexforge.goal.store.archive import archive_folders, delete_archive
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.finding import is_there, worktrees_of
from nexforge.goal.worktree.removing import remove_worktree, work_on_no_branch
from nexforge.snapshots.git_commands import current_branch, git_line
from nexforge.text import listed
from nexforge.wording import t

STARTING_SECONDS = 3600  # a younger worktree with no goal may be about to get one


def question(goal: StoredGoal) -> str:
    if not (branch := goal.read_state().start.branch):
        return goal.rollback_question("0")
    _require_discardable(goal, branch.name)
    return t("next.discard_question", branch=branch.name, count=len(record_of(goal.places).goals))


def discard(goal: StoredGoal, command_name: str) -> str:
    if not (branch := goal.read_state().start.branch):
        return goal.roll_back("0", command_name).text
    _require_discardable(goal, branch.name)
    places, ids = goal.places, record_of(goal.places).goals
    commit = git_line(places.of_checkout.project, "rev-parse", f"refs/heads/{branch.name}") or record_of(places).tip
    with locked(places):
        remove_worktree(places, with_branch=True)
    for folder in archive_folders(places):
        if goal_id_in(folder) in ids:
            delete_archive(places, folder)
    return t("next.discarded", branch=branch.name, commit=commit[:10])


def _require_discardable(goal: StoredGoal, branch: str) -> None:
    goal.require_files()
    if GoalFolder(goal.places).has_goal:
        raise UserError(t("next.followed_up"), "goal_paused")
    if current_branch(goal.places.of_checkout.project) == branch:
        raise UserError(t("next.branch_in_use", branch=branch), "git")


def delete_archives(checkout: Places, folders: Iterable[Path]) -> list[str]:
    """A worktree goes with the last of its goals. Returns a line for each that stays, as do its archives."""
    to_delete, told = {folder: goal_id_in(folder) for folder in folders}, []
    staying = {goal_id_in(folder) for folder in archive_folders(checkout) if folder not in to_delete}
    for places, record in worktrees_of(checkout):
        is_starting = (
            not record.goals and time.time() - beside_worktree(places, ".json").stat().st_mtime < STARTING_SECONDS
        )
        if is_starting or staying.intersection(record.goals) or (is_there(places) and GoalFolder(places).has_goal):
            continue
        if objection := _remove_unless_needed(places):
            told.append(objection)
            to_delete = {folder: each for folder, each in to_delete.items() if each not in record.goals}
    for folder in to_delete:
        delete_archive(checkout, folder)
    return told


def _remove_unless_needed(places: Places) -> str:
    try:
        with locked(places) if is_there(places) else contextlib.nullcontext():
            if names := work_on_no_branch(places):
                return t("worktree.stays", path=places.worktree, names=listed(names, 8))
            remove_worktree(places)
    except UserError as error:
        return f"{places.worktree}: {error}"
    return ""
