"""Finds what a developer has merged into its work, so that the goal's commit is a merge too.

With bubblewrap the developer has a repository of its own. Git is never run in that one, since its settings could name
a program. Only its files are read.
"""

import contextlib
import re
from pathlib import Path

from nexforge.config.places import Places
from nexforge.config.worktrees import beside_worktree, record_of
from nexforge.system.git import git_line, git_names, is_ancestor, try_git
from nexforge.system.worktree_mount import OWN_GIT, git_folder_of

MAX_READ_BYTES = 10_000_000

_COMMIT = re.compile(r"^[0-9a-f]{40,64}$", re.MULTILINE)


def merged_into(places: Places, parent: str, tip: str, tree: str) -> list[str]:
    """The commits of the user's that `tree` has taken in, and `parent` lacks. `tip` is where the branch stands."""
    assert places.worktree
    worktree, own = places.worktree, beside_worktree(places, OWN_GIT)
    heads = {tip, *_heads_in(git_folder_of(worktree))}
    if places.is_mounted:
        heads.update(_heads_in(own))
    known = {commit for head in heads - {parent} for commit in _newest_known(places, head)}
    new = [commit for commit in known if not is_ancestor(worktree, commit, parent)]
    newest = git_line(worktree, "merge-base", "--independent", *new).split() if new else []
    return sorted(commit for commit in newest if _holds(worktree, tree, parent, commit))


def has_open_merge(worktree: Path) -> bool:
    return (git_folder_of(worktree) / "MERGE_HEAD").exists()


def _heads_in(git_folder: Path) -> list[str]:
    """HEAD, and what is being merged into it."""
    head = _text_of(git_folder / "HEAD").strip()
    if ref := re.fullmatch(r"ref: (refs/heads/\S+)", head):
        packed = re.search(rf"^(\w+) {re.escape(ref[1])}$", _text_of(git_folder / "packed-refs"), re.MULTILINE)
        head = _text_of(git_folder / ref[1]) or (packed[1] if packed else "")
    return _COMMIT.findall(f"{head}\n{_text_of(git_folder / 'MERGE_HEAD')}")


def _text_of(file: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= MAX_READ_BYTES:
            return file.read_text("utf-8")
    return ""


def _newest_known(places: Places, head: str) -> list[str]:
    """Where the history of `head` first meets the user's branches."""
    assert places.worktree
    objects = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(beside_worktree(places, OWN_GIT) / "objects")}
    others = (f"--exclude={record_of(places).branch}", "--branches", "--remotes", "--tags")
    variables = objects if places.is_mounted else None
    done = try_git(places.worktree, "rev-list", "--boundary", head, "--not", *others, "--", variables=variables)
    if done.returncode:
        return []
    lines = done.stdout.decode().split()
    return [line[1:] for line in lines if line.startswith("-")] if lines else [head]


def _holds(worktree: Path, tree: str, parent: str, merged: str) -> bool:
    """Not after a rollback or `merge -s ours`. As a parent, the commit would then have its changes undone unseen."""

    def differing(old: str, new: str) -> set[str]:
        return set(git_names(worktree, "diff-tree", "-r", "--name-only", old, new))

    if not (base := git_line(worktree, "merge-base", parent, merged)):
        return False
    return bool(differing(parent, tree)) and differing(base, merged) <= differing(base, tree)
