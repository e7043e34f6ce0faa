"""Removes a worktree, unless it holds work that is on no branch."""

from nexforge.config.places import Places
from nexforge.config.worktrees import beside_worktree, record_of
from nexforge.goal.worktree.commits import is_work, undo_trial_merge
from nexforge.goal.worktree.finding import is_there
from nexforge.snapshots.git_commands import commit_named, git, git_line, git_names, try_git
from nexforge.snapshots.view import discard_folder
from nexforge.storage import discard, remove
from nexforge.tools.worktree_mount import OWN_GIT, OWN_GIT_POINTER, SHARED_GIT


def work_on_no_branch(places: Places) -> list[str]:
    """The files, and the commit, that would be lost with it."""
    if not (places.worktree and is_there(places) and record_of(places).goals):  # with no goal, it was never finished
        return []
    undo_trial_merge(places)
    worktree, borrowed = places.worktree, record_of(places).borrowed
    lines = git_names(worktree, "status", "--porcelain", "--no-renames", "--ignore-submodules", "--untracked-files=all")
    names = [
        line[3:] for line in lines if not line.startswith("??") or (is_work(line[3:]) and line[3:] not in borrowed)
    ]
    if not git_line(
        worktree, "for-each-ref", "--count=1", "--contains", "HEAD", "refs/heads", "refs/remotes", "refs/tags"
    ):
        names.append(git_line(worktree, "rev-parse", "--short", "HEAD"))
    return names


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
