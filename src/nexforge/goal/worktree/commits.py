"""Keeps a goal's work on its branch, as one commit."""

from nexforge.config.places import Places
from nexforge.config.worktrees import record_of, update_record
from nexforge.errors import UserError
from nexforge.goal.machine.state import State
from nexforge.goal.report.commit_message import commit_message
from nexforge.snapshots.git_commands import (
    as_input,
    commit_named,
    current_branch,
    git,
    git_line,
    git_names,
    is_ancestor,
)
from nexforge.snapshots.scanning import is_by_product
from nexforge.tools.walking import ALWAYS_SKIPPED
from nexforge.tools.worktree_mount import git_folder_of
from nexforge.wording import t


def tip_of(places: Places, branch: str) -> str:
    if not (tip := commit_named(places.of_checkout.project, f"refs/heads/{branch}")):
        raise UserError(t("worktree.branch_gone", branch=branch), "not_found")
    return tip


def is_merged(places: Places) -> bool:
    record = record_of(places) if places.worktree else None
    return bool(record and record.tip != record.base and is_ancestor(places.of_checkout.project, record.tip, "HEAD"))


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
        update_record(places, tip=tip, tip_goal=goal_id, parent=tip, goals=goals)


def release_branch(places: Places) -> None:
    """Git lets the user check a branch out, or delete it, only while no worktree is on it."""
    assert places.worktree
    git(places.worktree, "update-ref", "--no-deref", "HEAD", "HEAD")


def commit_work(places: Places, state: State, made_by_goal: set[str] | None, ends_a_run: bool) -> list[str]:
    """Every change to a tracked file, and the new files that the goal made. Returns the new files that it leaves out.

    The commit takes the place of the goal's earlier one. `made_by_goal` is None if the snapshots are gone.
    """
    assert places.worktree
    worktree, record = places.worktree, record_of(places)
    (git_folder_of(worktree) / "index.lock").unlink(missing_ok=True)  # of a kill; the worktree's lock is held
    tip = commit_named(worktree, f"refs/heads/{record.branch}") or record.tip
    parent = _parent_for(places, state.start.id, tip, ends_a_run)
    git(worktree, "read-tree", "--reset", tip)
    # From the top, since the developer may have made a repository, with settings of its own, in a project below it.
    new = [name for name in git_names(worktree, "ls-files", "--others", "--exclude-standard") if name[-1] != "/"]
    made = {(places.project / name).relative_to(worktree).as_posix() for name in made_by_goal or ()}
    own = [name for name in new if (is_work(name) if made_by_goal is None else name in made)]
    changed = git_names(worktree, "diff-files", "--name-only", "--ignore-submodules")
    git(worktree, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=as_input([*changed, *own]))
    tree, commit = git(worktree, "write-tree").decode().strip(), parent
    if tree != git_line(worktree, "rev-parse", f"{parent}^{{tree}}"):
        commit = git(worktree, "commit-tree", tree, "-p", parent, stdin=commit_message(state).encode()).decode().strip()
    git(worktree, "update-ref", "-m", "nexforge", f"refs/heads/{record.branch}", commit)
    git(worktree, "symbolic-ref", "HEAD", f"refs/heads/{record.branch}")
    update_record(places, tip=commit, tip_goal=state.start.id, parent=parent)
    return sorted(filter(is_work, {*new} - {*own}))


def _parent_for(places: Places, goal_id: str, tip: str, ends_a_run: bool) -> str:
    """Only the goal's own commits are replaced, and only until they have been pushed or merged."""
    assert places.worktree
    worktree, record = places.worktree, record_of(places)

    def is_shared(commit: str) -> bool:
        holders = git_line(worktree, "for-each-ref", "--contains", commit, "--format=%(refname)").split()
        return bool({*holders} - {f"refs/heads/{record.branch}"})

    if tip != record.tip:
        is_unrecorded = goal_id in git_line(worktree, "log", "-1", "--format=%B", tip)  # a kill came between the two
        is_developers = ends_a_run and not places.is_mounted and is_ancestor(worktree, record.tip, tip)
        if not (is_unrecorded or is_developers) or is_shared(tip):
            return tip
    return record.parent if record.tip_goal == goal_id and not is_shared(record.tip) else record.tip


def is_work(name: str) -> bool:
    """Of a file that git neither tracks nor ignores: whether anybody could miss it."""
    return not is_by_product(name) and {*ALWAYS_SKIPPED}.isdisjoint(name.split("/"))


def undo_trial_merge(places: Places) -> None:
    assert places.worktree
    if (record := record_of(places)).is_merging:
        (git_folder_of(places.worktree) / "index.lock").unlink(missing_ok=True)
        git(places.worktree, "reset", "--hard", "--quiet", "--no-recurse-submodules", record.tip)
        update_record(places, is_merging=False)
