"""Merges a goal's work. The merge is made and checked in the goal's worktree, and the checkout only fast-forwards."""

import asyncio

from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import Merge
from nexforge.config.loading import Config
from nexforge.events import Emit
from nexforge.goal.machine.facts import Moved
from nexforge.goal.next_steps.branch_work import BranchWork
from nexforge.goal.next_steps.labelling import ending_warning, joined_lines
from nexforge.goal.recovery import locked
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.applying import start_of_work
from nexforge.goal.worktree.commits import tip_of
from nexforge.goal.worktree.history import Selection, followers_of, select_commits
from nexforge.snapshots.git_hooks import fast_forward
from nexforge.system.git import commit_named, current_branch, git_line, is_ancestor, require_no_operation


def question(goal: StoredGoal) -> str:
    branch, target, selection = _what_to_merge(goal)
    if not selection.commits:
        return ""
    has_moved = not (
        selection.is_plain and is_ancestor(goal.places.of_checkout.project, "HEAD", selection.commits[-1].id)
    )
    moved = t("next.base_moved", target=target) if has_moved else ""
    return joined_lines(
        ending_warning(goal.read_state()), moved, t("next.merge_question", branch=branch, target=target)
    )


async def merge(goal: StoredGoal, step: Merge, config: Config, emit: Emit) -> str:
    places, checkout = goal.places, goal.places.of_checkout.project
    branch, target, selection = await asyncio.to_thread(_what_to_merge, goal)
    if not selection.commits:
        return t("next.merged_already", branch=branch, target=target)
    head = commit_named(checkout, "HEAD") or ""
    with locked(places), locked(places.of_checkout):
        result = await BranchWork(goal, step, config, emit).on_top_of(head, selection, target)
        await finish_in_thread(move_checkout, config, emit, target, head, result.id)
    done = t("next.merged", branch=branch, target=target, commit=git_line(checkout, "rev-parse", "--short", "HEAD"))
    return joined_lines(done, ending_warning(goal.read_state()), *result.warnings)


def move_checkout(config: Config, emit: Emit, target: str, head: str, commit: str) -> None:
    """If it is still on the branch `target`, at `head`. Call it with the checkout's lock held. Blocking."""
    checkout = config.places.of_checkout.project
    require_no_operation(checkout)
    if (current_branch(checkout), commit_named(checkout, "HEAD")) != (target, head):
        raise UserError(t("next.checkout_moved"), "git")
    try:
        fast_forward(config, emit, commit)
    except UserError as error:
        raise UserError(t("next.not_merged", error=str(error).removeprefix("git merge: ")), "git") from None


def move_onto_checkout(goal: StoredGoal, failure: str) -> Moved:
    """What hands a merge that has failed to the goal's developer. Blocking."""
    if followers := followers_of(goal.places, goal.id):
        raise UserError(t("next.resolve_follower", id=followers[-1][:8]), "git")
    checkout = goal.places.of_checkout.project
    branch, target, selection = _what_to_merge(goal)
    head, work = git_line(checkout, "rev-parse", "HEAD"), tip_of(goal.places, branch)
    since = start_of_work(goal.places, work, head)
    if not selection.is_plain:
        since = git_line(checkout, "rev-parse", f"{selection.commits[0].id}^")
    return Moved(target, head, since, work, failure=failure)


def _what_to_merge(goal: StoredGoal) -> tuple[str, str, Selection]:
    """The goal's branch, the checkout's, and the commits."""
    checkout = goal.places.of_checkout.project
    if not (branch := goal.read_state().start.branch):
        raise UserError(t("next.no_branch"), "not_found")
    require_no_operation(checkout)
    if not (target := current_branch(checkout)):
        raise UserError(t("next.on_no_branch"), "git")
    if is_ancestor(checkout, tip_of(goal.places, branch.name), "HEAD"):
        return branch.name, target, Selection([], True, [])
    goal.require_files()
    return branch.name, target, select_commits(goal.places, goal.id, f"refs/heads/{target}")
