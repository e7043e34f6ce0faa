"""Commits the work of a goal in a worktree to its branch, with a label that is true of that commit."""

import asyncio

from nexforge.base.text import listed
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of
from nexforge.events import Emit, Notice
from nexforge.goal.evidence.checker import checker_for, protection_of
from nexforge.goal.evidence.delivery import (
    Delivery,
    Label,
    delivery_of,
    label_adding_if_needed,
    label_without_a_run,
    work_of,
)
from nexforge.goal.machine.state import State
from nexforge.goal.worktree.commits import commit_tree, noted_label, stage_work, staged_tree, undo_trial_merge
from nexforge.snapshots.store import NOW, Difference, store_of
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project

MAX_NAMED = 8


def keep_on_branch(places: Places, state: State, ends_a_run: bool = False) -> str:
    """With no run of the checks. Call it with the lock held. Blocking. Returns what to tell the user."""
    if not (places.worktree and state.round):
        return ""
    if state.move:  # the branch still has the work as it was
        undo_trial_merge(places)
        return ""
    snapshots = _snapshots_of(places, state.start.id)
    has_snapshots = snapshots.has(state.origin.snapshot)
    if has_snapshots and state.spans[state.round].end is None:  # it was killed
        snapshots.take(protection_of(state, snapshots).watch)
    names = None
    if has_snapshots:
        names = {change.name for _, change in work_of(state, snapshots)}
    left_out = stage_work(places, names)
    tree, label = staged_tree(places), Label("unchecked")
    if has_snapshots and _is_achieved(state):
        label = label_without_a_run(state, snapshots, delivery_in_worktree(places, tree).overlay)
    told = [t("worktree.left_out", names=snapshots.mask(listed(left_out, MAX_NAMED)))] if left_out else []
    told.append(commit_tree(places, state, tree, label, ends_a_run))
    return "\n".join(filter(None, told))


async def check_branch(config: Config, state: State, emit: Emit) -> None:
    """After `keep_on_branch`. Where an achieved goal's commit is not the tree that was proved, the checks run on it."""
    places = config.places
    if not (places.worktree and state.round and state.checks and _is_achieved(state)):
        return
    snapshots, tree = _snapshots_of(places, state.start.id), await finish_in_thread(staged_tree, places)
    if noted_label(places, state.start.id, tree) or not snapshots.has(state.origin.snapshot):
        return
    checker = await checker_for(config, state, snapshots, emit)
    delivery = await asyncio.to_thread(delivery_in_worktree, places, tree)
    label, added = await label_adding_if_needed(checker, delivery)
    tree = await finish_in_thread(staged_tree, places, added)
    await finish_in_thread(commit_tree, places, state, tree, label, ends_a_run=True)
    if added:
        emit(Notice(t("next.added_ignored", names=checker.names(added)), "warning"))
    if label.kind == "failing":
        emit(Notice(t("worktree.branch_fails", names=listed(label.differing, MAX_NAMED)), "warning"))
    elif lacking := [name for name in delivery.addable if name not in added]:
        emit(Notice(t("next.ignored_stay", names=checker.names(lacking)), "warning"))


def delivery_in_worktree(places: Places, tree: str) -> Delivery:
    """The ignored files of every goal that has worked there are no part of the tree. Blocking."""
    work: list[tuple[Snapshots, Difference]] = []
    for goal_id in record_of(places).goals:
        if store_of(places, goal_id).exists():
            snapshots = _snapshots_of(places, goal_id)
            work += [(snapshots, change) for change in snapshots.changes_by_agent(0, NOW)]
    return delivery_of(places, tree, work)


def _snapshots_of(places: Places, goal_id: str) -> Snapshots:
    return Snapshots(Project(places, Keys.to_mask(places), goal_id))


def _is_achieved(state: State) -> bool:
    return bool(state.ending and state.ending.status == "achieved")
