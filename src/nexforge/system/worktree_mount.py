"""Bubblewrap's words that show a goal's worktree at the checkout's path.

There an editable install, a script's first line and a build folder's cache all lead to the worktree's code.
"""

import contextlib
import os
from pathlib import Path

from nexforge.config.places import Places
from nexforge.config.worktrees import beside_worktree, record_of

# Beside the worktree: its commands' repository, the `.git` file that names that, and where they find the user's.
OWN_GIT, OWN_GIT_POINTER, SHARED_GIT = ".git", ".pointer", ".shared"
_NODE_CACHES = (".cache", ".vite", ".vite-temp")  # test runners fail where they cannot write these


def mounts_below_view(places: Places) -> list[str]:
    if not places.is_mounted:
        return []
    top = []
    if places.project != places.worktree:
        top = ["--ro-bind", str(places.worktree), str(places.checkout_top)]
    return [*top, "--bind", str(places.project), str(places.checkout)]


def mounts_above_view(places: Places) -> list[str]:
    """Blocking."""
    if not (places.is_mounted and places.worktree):
        return []
    words = ["--chdir", str(places.checkout)]
    for name in record_of(places).borrowed:
        words += _borrowing(places.checkout_top / name, places.worktree / name)
    own, pointer = beside_worktree(places, OWN_GIT), beside_worktree(places, OWN_GIT_POINTER)
    if not pointer.exists():
        return [*words, "--ro-bind", str(places.worktree / ".git"), str(places.checkout_top / ".git")]
    words += ["--bind", str(own), str(own), "--ro-bind", str(pointer), str(places.checkout_top / ".git")]
    return [
        *words,
        "--ro-bind",
        str(git_folder_of(places.worktree).parents[1]),
        str(beside_worktree(places, SHARED_GIT)),
    ]


def worktree_variables(places: Places) -> dict[str, str]:
    if not places.is_mounted:
        return {}
    variables = {}
    if any(Path(name).name == ".venv" for name in record_of(places).borrowed):
        variables["UV_NO_SYNC"] = "1"  # `uv run` would install the project again
    if "CARGO_TARGET_DIR" in os.environ:  # cargo could not tell the worktree's builds there from the checkout's
        variables["CARGO_TARGET_DIR"] = str(places.checkout_top / "target")
    return variables


def git_folder_of(worktree: Path) -> Path:
    """The folder inside the repository that holds a linked worktree's HEAD and index."""
    named = os.fsdecode((worktree / ".git").read_bytes()).removeprefix("gitdir:").strip()
    return (worktree / named).resolve()


def _borrowing(source: Path, place: Path) -> list[str]:
    if not source.exists() or place.resolve() != place:
        return []
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            place.mkdir(exist_ok=True)
        elif not place.is_file():
            place.touch(exist_ok=False)
    except OSError:  # the developer has put something else there
        return []
    words = ["--ro-bind", str(source), str(source)]
    return words + with_own_node_caches(source, source) if source.name == "node_modules" else words


def with_own_node_caches(packages: Path, seen_at: Path) -> list[str]:
    """For a `node_modules` that is mounted read-only."""
    words = []
    for name in _NODE_CACHES:
        with contextlib.suppress(OSError):
            (packages / name).mkdir(exist_ok=True)
            words += ["--tmpfs", str(seen_at / name)]
    return words
