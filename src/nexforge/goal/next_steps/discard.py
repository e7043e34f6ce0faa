"""Throws a goal's work away, and deletes archives together with their worktrees."""

import contextlib
import itertools
import time
from collections.abc import Iterable
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.commands import Discard
from nexforge.config.places import Places
from nexforge.config.worktrees import beside_worktree, record_of, update_record
from nexforge.goal.evidence.delivery import work_of
from nexforge.goal.next_steps.labelling import joined_lines
from nexforge.goal.next_steps.only_copies import keep_only_copies
from nexforge.goal.recovery import locked
from nexforge.goal.store.archive import archive_folders, delete_archive
from nexforge.goal.store.folder import GoalFolder
from nexforge.goal.store.journal import goal_id_in
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.finding import is_there, worktrees_of
from nexforge.goal.worktree.history import commits_on_branch, followers_of, is_committed, is_merged
from nexforge.goal.worktree.removing import (
    ignored_only_here,
    remove_abandoned_worktrees,
    remove_worktree,
    set_aside_from,
    uncommitted_in,
    work_on_no_branch,
)
from nexforge.system.git import current_branch, git, git_line, git_names

STARTING_SECONDS = 3600  # a younger worktree with no goal may be about to get one


def question(goal: StoredGoal) -> str:
    if not (branch := goal.read_state().start.branch):
        committed = t("next.discard_committed") if is_committed(goal.places, goal.id) else ""
        return joined_lines(committed, goal.rollback_question("0"))
    _require_discardable(goal, branch.name)
    is_alone = len(record_of(goal.places).goals) == 1
    merged = t("next.discard_merged") if is_merged(goal.places, goal.id) else ""
    asked = t("next.discard_question" if is_alone else "next.discard_follower_question", branch=branch.name)
    return joined_lines(merged, asked)


def discard(goal: StoredGoal, step: Discard, command_name: str) -> str:
    if not (branch := goal.read_state().start.branch):
        return goal.roll_back("0", command_name, step.with_uncertain).text
    _require_discardable(goal, branch.name)
    places, record = goal.places, record_of(goal.places)
    commit = git_line(places.of_checkout.project, "rev-parse", f"refs/heads/{branch.name}") or record.tip
    with locked(places):
        if len(record.goals) > 1:
            kept = _take_off_branch(goal)
            done = t("next.discarded_follower", branch=branch.name, commit=commit[:10])
        else:
            kept = set_aside_from(places, [*uncommitted_in(places), *ignored_only_here(places)])
            remove_worktree(places, with_branch=True)
            done = t("next.discarded", branch=branch.name, commit=commit[:10])
    delete_archive(places, goal.folder)
    return joined_lines(done, kept)


def _require_discardable(goal: StoredGoal, branch: str) -> None:
    goal.require_files()
    if GoalFolder(goal.places).has_goal:
        raise UserError(t("next.followed_up"), "goal_paused")
    if followers := followers_of(goal.places, goal.id):
        raise UserError(t("next.has_followers", id=followers[-1][:8]), "git")
    if current_branch(goal.places.of_checkout.project) == branch:
        raise UserError(t("next.branch_in_use", branch=branch), "git")


def _take_off_branch(goal: StoredGoal) -> str:
    """Leaves the branch and the worktree as the goal before it did. Returns what was set aside."""
    places, record = goal.places, record_of(goal.places)
    assert places.worktree
    commits = commits_on_branch(places)
    earlier = list(itertools.takewhile(lambda each: each.owner != goal.id, commits))
    tip = earlier[-1].id if earlier else record.base
    state, snapshots = goal.open()
    made = {(places.project / each.name) for _, each in work_of(state, snapshots) if not each.before}
    tracked = set(git_names(places.worktree, "ls-files"))
    in_the_way = [
        name
        for name in [*uncommitted_in(places), *ignored_only_here(places)]
        if name in tracked or places.worktree / name in made
    ]
    kept = set_aside_from(places, in_the_way)
    git(places.worktree, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", tip)
    git(places.worktree, "update-ref", "-m", "nexforge", f"refs/heads/{record.branch}", tip)
    goals = tuple(each for each in record.goals if each != goal.id)
    base = git_line(places.worktree, "merge-base", record.base, tip)  # the goal may have been moved
    update_record(places, base=base, tip=tip, tip_goal="", parent=tip, goals=goals)
    return kept


def delete_archives(checkout: Places, folders: Iterable[Path]) -> list[str]:
    """A worktree goes with the last of its goals. Returns a line for each thing that stays."""
    to_delete = {folder: goal_id_in(folder) for folder in folders}
    told = remove_abandoned_worktrees(checkout)
    staying = {goal_id_in(folder) for folder in archive_folders(checkout) if folder not in to_delete}
    for places, record in worktrees_of(checkout):
        is_starting = (
            not record.goals and time.time() - beside_worktree(places, ".json").stat().st_mtime < STARTING_SECONDS
        )
        if is_starting or staying.intersection(record.goals) or (is_there(places) and GoalFolder(places).has_goal):
            continue
        is_removed, text = _remove_unless_needed(places)
        told.append(text)
        if not is_removed:
            to_delete = {folder: each for folder, each in to_delete.items() if each not in record.goals}
    for folder in to_delete:
        told.append(keep_only_copies(checkout, folder))
        delete_archive(checkout, folder)
    return list(filter(None, told))


def give_up_worktree(goal: StoredGoal) -> str:
    """Its archive stays. So does all of it, if another goal has gone on there."""
    places = goal.places
    if not is_there(places) or GoalFolder(places).has_goal or followers_of(places, goal.id):
        return ""
    return _remove_unless_needed(places, with_branch=True)[1]


def _remove_unless_needed(places: Places, with_branch: bool = False) -> tuple[bool, str]:
    """Whether it is gone, and what to tell the user."""
    try:
        with locked(places) if is_there(places) else contextlib.nullcontext():
            if names := work_on_no_branch(places):
                return False, t("worktree.stays", path=places.worktree, names=listed(names, 8))
            kept = set_aside_from(places, ignored_only_here(places))
            remove_worktree(places, with_branch)
    except UserError as error:
        return False, f"{places.worktree}: {error}"
    return True, kept
