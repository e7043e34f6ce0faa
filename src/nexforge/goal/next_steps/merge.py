"""Merges a goal's branch. The merge is made and checked in the goal's worktree, and the checkout only fast-forwards."""

import asyncio

from msgspec.structs import replace

from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of, update_record
from nexforge.errors import UserError
from nexforge.events import Emit, Notice
from nexforge.figures import ending_title
from nexforge.goal.machine.state import State
from nexforge.goal.proof.verification import failing_checks
from nexforge.goal.recovery import locked
from nexforge.goal.report.commit_message import title_of
from nexforge.goal.report.events import result_for
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.commits import tip_of, undo_trial_merge
from nexforge.snapshots.git_commands import (
    commit_named,
    complaint_of,
    current_branch,
    git,
    git_line,
    git_names,
    is_ancestor,
    try_git,
)
from nexforge.text import listed
from nexforge.threads import finish_in_thread
from nexforge.wording import t


def question(goal: StoredGoal) -> str:
    state, checkout = goal.read_state(), goal.places.of_checkout.project
    branch, target, tip = _branches(goal)
    if is_ancestor(checkout, tip, "HEAD"):
        return ""
    result = result_for(state)
    ending = ending_title(result.status, result.proof)
    lines = [] if result.status == "achieved" else [t("next.not_achieved", ending=ending)]
    lines += [] if is_ancestor(checkout, "HEAD", tip) else [t("next.base_moved", target=target)]
    return "\n".join([*lines, t("next.merge_question", branch=branch, target=target)])


async def merge(goal: StoredGoal, config: Config, emit: Emit) -> str:
    state, places, checkout = goal.read_state(), goal.places, goal.places.of_checkout.project
    branch, target, tip = await asyncio.to_thread(_branches, goal)
    head = commit_named(checkout, "HEAD") or ""
    if is_ancestor(checkout, tip, head):
        return t("next.merged_already", branch=branch, target=target)
    goal.require_files()
    with locked(places), locked(places.of_checkout):
        if is_ancestor(checkout, head, tip) and tip == record_of(places).tip:
            result = tip  # which is what the goal's own checks ran on
        else:
            emit(Notice(t("next.checking_merge", branch=branch, target=target)))
            try:
                result = await finish_in_thread(_trial_merge, places, state, head, tip, target)
                failing = await failing_checks(replace(config, places=places), *goal.open(), emit)
            finally:
                await finish_in_thread(undo_trial_merge, places)
            if failing:
                raise UserError(t("next.merge_fails", checks=listed(failing, 5), target=target), "checks_fail")
        if (current_branch(checkout), commit_named(checkout, "HEAD")) != (target, head):
            raise UserError(t("next.checkout_moved"), "git")
        options = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
        done = await finish_in_thread(try_git, checkout, "merge", *options, result, hooks=True)
        if done.returncode:
            raise UserError(t("next.not_merged", error=complaint_of(done)), "git")
    return t("next.merged", branch=branch, target=target, commit=git_line(checkout, "rev-parse", "--short", "HEAD"))


def _branches(goal: StoredGoal) -> tuple[str, str, str]:
    """The goal's, the checkout's, and the last commit of the goal's."""
    if not (branch := goal.read_state().start.branch):
        raise UserError(t("next.no_branch"), "not_found")
    if not (target := current_branch(goal.places.of_checkout.project)):
        raise UserError(t("next.on_no_branch"), "git")
    return branch.name, target, tip_of(goal.places, branch.name)


def _trial_merge(places: Places, state: State, head: str, tip: str, target: str) -> str:
    """Leaves the worktree at the merged commit, which it returns."""
    assert places.worktree
    worktree, branch = places.worktree, record_of(places).branch
    undo_trial_merge(places)
    if (places.local / "goal").exists():
        raise UserError(t("next.followed_up"), "goal_paused")
    if edited := git_names(worktree, "diff", "--name-only", "--ignore-submodules", "HEAD"):
        raise UserError(t("next.worktree_edited", path=worktree, names=listed(edited, 8)), "git")
    git(worktree, "checkout", "--quiet", "--detach", "--no-recurse-submodules", "HEAD")
    update_record(places, is_merging=True)
    git(worktree, "checkout", "--quiet", "--detach", "--no-recurse-submodules", head)
    message = f"Merge branch '{branch}'\n\n{title_of(state)}"
    done = try_git(worktree, "merge", "--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "-m", message, tip)
    if done.returncode and (conflicts := git_names(worktree, "diff", "--name-only", "--diff-filter=U")):
        raise UserError(t("next.conflict", branch=branch, target=target, names=listed(conflicts, 8)), "conflict")
    if done.returncode:
        raise UserError(t("next.not_merged", error=complaint_of(done)), "git")
    return git_line(worktree, "rev-parse", "HEAD")
