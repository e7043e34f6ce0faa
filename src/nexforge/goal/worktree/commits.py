"""Keeps a goal's work on its branch, as one commit."""

from collections.abc import Sequence
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of, update_record
from nexforge.goal.evidence.delivery import Label
from nexforge.goal.machine.state import State
from nexforge.goal.output.commit_message import commit_message
from nexforge.goal.worktree.merges import has_open_merge, merged_into
from nexforge.goal.worktree.signing import make_commit, unsigned_warning
from nexforge.snapshots.scanning import is_work
from nexforge.system.git import (
    as_input,
    commit_named,
    current_branch,
    git,
    git_line,
    git_names,
    is_ancestor,
    require_no_operation,
)
from nexforge.system.worktree_mount import git_folder_of

MAX_PASSED_TREES = 100


def tip_of(places: Places, branch: str) -> str:
    if not (tip := commit_named(places.of_checkout.project, f"refs/heads/{branch}")):
        raise UserError(t("worktree.branch_gone", branch=branch), "not_found")
    return tip


def take_branch(places: Places, goal_id: str) -> None:
    """Puts the worktree on its branch, for this goal's work. Call it with the worktree's lock held."""
    assert places.worktree
    undo_trial_merge(places)
    record = record_of(places)
    tip = tip_of(places, record.branch)
    if current_branch(places.worktree) != record.branch:
        git(places.worktree, "checkout", "--quiet", "--no-recurse-submodules", record.branch, "--")
    if (record.tip_goal, record.tip) != (goal_id, tip):  # that commit is somebody else's, and stays
        goals = tuple(dict.fromkeys([*record.goals, goal_id]))
        update_record(places, tip=tip, tip_goal=goal_id, parent=tip, moved_onto="", goals=goals)


def release_branch(places: Places) -> None:
    """Git lets the user check a branch out, or delete it, only while no worktree is on it."""
    assert places.worktree
    git(places.worktree, "update-ref", "--no-deref", "HEAD", "HEAD")


def stage_work(places: Places, made_by_goal: set[str] | None) -> list[str]:
    """Every change to a tracked file, and the new files that the goal made. Returns the new files that it leaves out.

    `made_by_goal` is None if the snapshots are gone.
    """
    assert places.worktree
    worktree, record = places.worktree, record_of(places)
    if not has_open_merge(worktree):  # which `commit_tree` concludes
        require_no_operation(worktree)
    (git_folder_of(worktree) / "index.lock").unlink(missing_ok=True)  # of a kill; the worktree's lock is held
    git(worktree, "read-tree", "--reset", commit_named(worktree, f"refs/heads/{record.branch}") or record.tip)
    # From the top, since the developer may have made a repository, with settings of its own, in a project below it.
    new = [name for name in git_names(worktree, "ls-files", "--others", "--exclude-standard") if name[-1] != "/"]
    made = {(places.project / name).relative_to(worktree).as_posix() for name in made_by_goal or ()}
    if made_by_goal is None:
        own = [name for name in new if is_work(name)]
    else:
        own = [name for name in new if name in made]
    changed = git_names(worktree, "diff-files", "--name-only", "--ignore-submodules")
    git(worktree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=as_input([*changed, *own]))
    return sorted(filter(is_work, {*new} - {*own}))


def staged_tree(places: Places, adding: Sequence[str] = ()) -> str:
    """`adding` are files of the project, whatever ignores them."""
    assert places.worktree
    if adding:
        names = [(places.project / name).relative_to(places.worktree).as_posix() for name in adding]
        git(places.worktree, "update-index", "--add", "--replace", "-z", "--stdin", stdin=as_input(names))
    return git(places.worktree, "write-tree").decode().strip()


def commit_tree(places: Places, state: State, tree: str, label: Label, ends_a_run: bool) -> str:
    """The commit takes the place of the goal's earlier one. Returns a warning if it should be signed, and is not."""
    assert places.worktree
    worktree, record = places.worktree, record_of(places)
    tip = commit_named(worktree, f"refs/heads/{record.branch}") or record.tip
    commit = parent = _parent_for(places, state.start.id, tip, ends_a_run)
    merged = merged_into(places, parent, tip, tree)
    if record.moved_onto and not any(is_ancestor(worktree, record.moved_onto, each) for each in (parent, *merged)):
        merged.insert(0, record.moved_onto)
    if merged or tree != tree_of(worktree, parent):
        commit = make_commit(worktree, tree, [parent, *merged], commit_message(state, label))
    git(worktree, "update-ref", "-m", "nexforge", f"refs/heads/{record.branch}", commit)
    if has_open_merge(worktree):
        git(worktree, "merge", "--quit")
    git(worktree, "symbolic-ref", "HEAD", f"refs/heads/{record.branch}")
    update_record(places, tip=commit, tip_goal=state.start.id, parent=parent)
    note_label(places, state.start.id, tree, label)
    return unsigned_warning(worktree, commit) if commit != parent else ""


def note_label(places: Places, goal_id: str, tree: str, label: Label) -> None:
    """So that the checks need not run again on this tree."""
    passed = dict(list(record_of(places).passed.items())[-MAX_PASSED_TREES:])
    passed.pop(f"{goal_id} {tree}", None)
    if label.kind in ("as_ended", "passing"):
        passed[f"{goal_id} {tree}"] = label.keeps_proof
    update_record(places, passed=passed)


def noted_label(places: Places, goal_id: str, tree: str) -> Label | None:
    keeps_proof = record_of(places).passed.get(f"{goal_id} {tree}")
    return None if keeps_proof is None else Label("passing", keeps_proof)


def tree_of(folder: Path, commit: str) -> str:
    return git_line(folder, "rev-parse", f"{commit}^{{tree}}")


def is_shared(places: Places, commit: str) -> bool:
    """Whether it has been pushed or merged, or has another name than the goal's branch."""
    assert places.worktree
    holders = git_line(places.worktree, "for-each-ref", "--contains", commit, "--format=%(refname)").split()
    return bool({*holders} - {f"refs/heads/{record_of(places).branch}"})


def _parent_for(places: Places, goal_id: str, tip: str, ends_a_run: bool) -> str:
    """Only the goal's own commits are replaced, and only until they have been pushed or merged."""
    assert places.worktree
    worktree, record = places.worktree, record_of(places)
    if tip != record.tip:
        is_unrecorded = goal_id in git_line(worktree, "log", "-1", "--format=%B", tip)  # a kill came between the two
        is_developers = ends_a_run and not places.is_mounted and is_ancestor(worktree, record.tip, tip)
        if not (is_unrecorded or is_developers) or is_shared(places, tip):
            return tip
    is_replaceable = record.tip_goal == goal_id and not is_shared(places, record.tip)
    return record.parent if is_replaceable else record.tip


def undo_trial_merge(places: Places) -> None:
    assert places.worktree
    if (record := record_of(places)).is_merging:
        (git_folder_of(places.worktree) / "index.lock").unlink(missing_ok=True)
        git(places.worktree, "reset", "--hard", "--quiet", "--no-recurse-submodules", record.tip)
        update_record(places, is_merging=False)
