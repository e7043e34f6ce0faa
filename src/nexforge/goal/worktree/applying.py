"""Lays a goal's work over another commit, in the goal's worktree. Call all of it with the worktree's lock held."""

from dataclasses import dataclass

from nexforge.base.errors import UserError
from nexforge.base.text import decode, listed
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of, update_record
from nexforge.goal.machine.facts import Moved
from nexforge.goal.worktree.commits import staged_tree, undo_trial_merge
from nexforge.goal.worktree.signing import make_commit
from nexforge.system.git import complaint_of, git, git_line, git_names, is_ancestor, require_no_operation, try_git


@dataclass(frozen=True)
class Applied:
    tree: str  # with git's markers where there are conflicts
    conflicts: tuple[str, ...]
    complaints: str  # git's own line on each, since a deleted or a binary file gets no markers


def start_of_work(places: Places, work: str, onto: str) -> str:
    """The commit from which the work is counted. What `onto` has lost from under the work is no part of it."""
    checkout = places.of_checkout.project
    base = git_line(checkout, "merge-base", record_of(places).base, work)
    return git_line(checkout, "merge-base", onto, work) if is_ancestor(checkout, base, onto) else base


def require_clean(places: Places) -> None:
    assert places.worktree
    undo_trial_merge(places)
    require_no_operation(places.worktree)
    if edited := git_names(places.worktree, "diff", "--name-only", "--ignore-submodules", "HEAD"):
        raise UserError(t("next.worktree_edited", path=places.worktree, names=listed(edited, 8)), "git")


def check_out_for_trial(places: Places, commit: str) -> None:
    """Until `undo_trial_merge`, which also follows a kill."""
    assert places.worktree
    require_clean(places)
    git(places.worktree, "checkout", "--quiet", "--detach", "--no-recurse-submodules", "HEAD")
    update_record(places, is_merging=True)
    git(places.worktree, "checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)


def apply_work(places: Places, since: str, work: str) -> Applied:
    """To the commit that is checked out for a trial."""
    assert places.worktree
    worktree = places.worktree
    as_one = git(worktree, "commit-tree", f"{work}^{{tree}}", "-p", since, "-m", "your work").decode().strip()
    done = try_git(worktree, "cherry-pick", "--no-commit", as_one, variables={"LC_ALL": "C"})
    conflicts = tuple(git_names(worktree, "diff", "--name-only", "--diff-filter=U"))
    if done.returncode and not conflicts:
        raise UserError(t("next.not_merged", error=complaint_of(done)), "git")
    git(worktree, "add", "--update")
    complaints = [line for line in decode(done.stdout).splitlines() if line.startswith("CONFLICT")]
    return Applied(staged_tree(places), conflicts, "\n".join(complaints))


def move_branch(places: Places, move: Moved, tree: str, message: str) -> None:
    """The branch gets a merge, so that it can be pushed again, and the work as it was proved stays in its history."""
    assert places.worktree
    worktree, ref = places.worktree, f"refs/heads/{record_of(places).branch}"
    # Else the merge would bring back the commits that the target has lost.
    parents = [move.work, move.onto] if is_ancestor(worktree, move.since, move.onto) else [move.onto]
    commit = make_commit(worktree, tree, parents, message)
    git(worktree, "update-ref", "-m", "nexforge", ref, commit)
    git(worktree, "symbolic-ref", "HEAD", ref)
    update_record(places, base=move.onto, tip=commit, parent=parents[0], moved_onto=move.onto, is_merging=False)
