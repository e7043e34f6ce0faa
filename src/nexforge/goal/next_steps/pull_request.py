"""Pushes a goal's branch, and opens a draft pull request with GitHub's `gh`. The receipt is its body."""

import asyncio
import shlex
from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.commands import OpenPullRequest
from nexforge.config.loading import Config
from nexforge.config.worktrees import record_of
from nexforge.events import Emit
from nexforge.goal.evidence.delivery import AS_ENDED, Label
from nexforge.goal.next_steps.branch_work import BranchWork
from nexforge.goal.next_steps.checkout_work import checked_tree, uncommitted_work
from nexforge.goal.next_steps.labelling import checker_of, ending_warning, joined_lines, label_warning
from nexforge.goal.output.commit_message import GOAL_TRAILER, commit_message, title_of
from nexforge.goal.output.events import result_for
from nexforge.goal.output.receipt_files import without_pictures
from nexforge.goal.recovery import locked
from nexforge.goal.stored import StoredGoal
from nexforge.goal.worktree.commits import tip_of, tree_of
from nexforge.goal.worktree.creating import free_branch
from nexforge.goal.worktree.history import select_commits
from nexforge.goal.worktree.signing import make_commit, message_of, unsigned_warning
from nexforge.snapshots.git_hooks import git_with_hooks
from nexforge.system.git import (
    commit_named,
    current_branch,
    git,
    git_line,
    is_ancestor,
    require_no_operation,
)
from nexforge.system.github import PullRequest, open_draft, remote_to_push_to
from nexforge.system.programs import find_program


@dataclass(frozen=True)
class _Push:
    """What is pushed, and what the pull request is opened against."""

    commit: str
    branch: str
    base: str
    label: Label
    warnings: list[str]


def question(goal: StoredGoal) -> str:
    state, remote = goal.read_state(), _remote(goal)
    if branch := state.start.branch:
        return joined_lines(ending_warning(state), t("next.pr_question", branch=branch.name, remote=remote))
    require_no_operation(goal.places.project)
    warnings = uncommitted_work(goal, with_uncertain=True).warnings
    return joined_lines(
        ending_warning(state), *warnings, t("next.pr_question", branch=_branch_for(goal), remote=remote)
    )


async def open_pull_request(goal: StoredGoal, step: OpenPullRequest, config: Config, emit: Emit) -> str:
    state = goal.read_state()
    remote = await asyncio.to_thread(_remote, goal)
    prepare = _from_branch if state.start.branch else _from_checkout
    push = await prepare(goal, step, config, emit)
    await finish_in_thread(_push, config, emit, remote, push)
    opened = await finish_in_thread(_open, goal, remote, push)
    return joined_lines(opened, ending_warning(state), *push.warnings)


async def _from_branch(goal: StoredGoal, step: OpenPullRequest, config: Config, emit: Emit) -> _Push:
    state, checkout = goal.read_state(), goal.places.of_checkout.project
    assert state.start.branch
    branch, base = state.start.branch.name, state.start.branch.base
    tip = tip_of(goal.places, branch)
    is_as_ended = message_of(checkout, tip).strip() == commit_message(state, AS_ENDED).strip() and state.proof != "none"
    if not goal.places.worktree and is_as_ended:  # its worktree is gone, and nothing needs a check
        return _Push(tip, branch, base, AS_ENDED, [])
    goal.require_files()
    base_tip = commit_named(checkout, f"refs/heads/{base}")
    own_base = record_of(goal.places).base
    with locked(goal.places):
        selection = await asyncio.to_thread(
            select_commits, goal.places, goal.id, f"refs/heads/{base}" if base_tip else own_base
        )
        if not selection.commits:  # the base has it all, and may not have been pushed
            selection, base_tip = await asyncio.to_thread(select_commits, goal.places, goal.id, own_base), None
        if not selection.commits:
            raise UserError(t("next.nothing_to_push"), "not_found")
        head = "" if selection.is_plain else base_tip or own_base
        result = await BranchWork(goal, step, config, emit).on_top_of(head, selection, base)
    return _Push(result.id, branch, base, result.label, result.warnings)


async def _from_checkout(goal: StoredGoal, step: OpenPullRequest, config: Config, emit: Emit) -> _Push:
    """A branch at the last commit, with the goal's files on top."""
    state, project = goal.read_state(), goal.places.project
    require_no_operation(project)
    with locked(goal.places):
        work = await asyncio.to_thread(uncommitted_work, goal, step.with_uncertain)
        if not (work.names or git_line(project, "rev-list", "-1", f"--grep={GOAL_TRAILER}{goal.id}", "HEAD", "--")):
            raise UserError(joined_lines(t("next.nothing_to_push"), *work.warnings), "not_found")
        branch, commit = _branch_for(goal), commit_named(project, "HEAD") or ""
        checked = await checked_tree(await checker_of(goal, config, emit), work, step)
        parents = [commit]
        if earlier := commit_named(project, f"refs/heads/{branch}"):  # it may have been pushed, and so stays
            parents = [earlier] if is_ancestor(project, commit, earlier) else [earlier, commit]
        commit = parents[0]
        if checked.tree != tree_of(project, commit) or (checked.label.kind == "failing" and not earlier):
            message = commit_message(state, checked.label)
            commit = await finish_in_thread(make_commit, project, checked.tree, parents, message)
        git(project, "update-ref", "-m", "nexforge", f"refs/heads/{branch}", commit)
    base = current_branch(project) if work.names else ""  # else that branch has the work itself
    warnings = [label_warning(state, checked.label), *work.warnings, *checked.warnings]
    return _Push(commit, branch, base, checked.label, [*warnings, unsigned_warning(project, commit)])


def _push(config: Config, emit: Emit, remote: str, push: _Push) -> None:
    ref = f"refs/heads/{push.branch}"
    source = ref if commit_named(config.places.of_checkout.project, ref) == push.commit else push.commit
    git_with_hooks(config, emit, "push", "--quiet", "--set-upstream", remote, f"{source}:{ref}")


def _open(goal: StoredGoal, remote: str, push: _Push) -> str:
    state = goal.read_state()
    result = result_for(state)
    if push.label.kind == "failing" or (result.status == "achieved" and not push.label.keeps_proof):
        page = commit_message(state, push.label)  # the receipt speaks of other files
    else:
        page = without_pictures(goal.export(result.reason)[0]["receipt.md"].decode())
    request = PullRequest(push.branch, push.base, title_of(state, push.label), page)
    return open_draft(goal.places.of_checkout.project, remote, request)


def _remote(goal: StoredGoal) -> str:
    """It also requires `gh`, so that nothing is pushed without it."""
    remote, branch = remote_to_push_to(goal.places.of_checkout.project), goal.read_state().start.branch
    if not find_program("gh"):
        push = shlex.join(["git", "push", "-u", remote, branch.name if branch else "HEAD"])
        push = push if branch else f"nf goal commit && {push}"
        raise UserError(t("next.no_gh", push=push, receipt=f"{goal.status().archive}/receipt.md"), "not_found")
    return remote


def _branch_for(goal: StoredGoal) -> str:
    """For a goal that ran in the checkout: the branch of an earlier try, or a new one."""
    layout = "--format=%(refname:lstrip=2) %(trailers:key=NexForge-Goal,valueonly,separator=%x2C)"
    lines = git_line(goal.places.project, "for-each-ref", layout, "refs/heads/nf/", "refs/heads/nf-*").splitlines()
    found = next((words[0] for words in map(str.split, lines) if goal.id in words[1:]), None)
    return found or free_branch(goal.places, goal.read_state().start.goal)
