"""Gives a worktree its own checkout of each submodule, from the user's, with no network and no history."""

import contextlib
import os
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.config.places import Places
from nexforge.snapshots.view import discard_folder
from nexforge.system.git import commit_named, git, submodules_in
from nexforge.system.git_files import git_settings_as_variables


def check_out_submodules(source: Path, target: Path) -> None:
    """One that fails stays empty, and is borrowed where that can be done."""
    for name, commit in submodules_of(target).items():
        if not os.path.lexists(source / name / ".git"):
            continue
        try:
            git(target / name, "init", "--quiet", "--template=")
            _fetch(source / name, target / name, commit)
            git(target / name, "checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
        except (UserError, OSError):
            discard_folder(target / name)
            (target / name).mkdir(exist_ok=True)
        else:
            check_out_submodules(source / name, target / name)


def fetch_submodule_commits(places: Places) -> None:
    """Those that the worktree's index names now, as after a merge."""
    assert places.worktree
    for name, commit in submodules_of(places.worktree).items():
        folder = places.worktree / name
        if (folder / ".git").is_dir() and not commit_named(folder, commit):
            with contextlib.suppress(UserError):
                _fetch(places.checkout_top / name, folder, commit)


def checked_out_submodules(top: Path) -> list[str]:
    """With those inside them."""
    names = [name for name in submodules_of(top) if os.path.lexists(top / name / ".git")]
    return [*names, *(f"{name}/{inner}" for name in names for inner in checked_out_submodules(top / name))]


def submodules_of(top: Path) -> dict[str, str]:
    return submodules_in(top) if (top / ".gitmodules").is_file() else {}


def _fetch(source: Path, target: Path, commit: str) -> None:
    variables = git_settings_as_variables({"protocol.version": "2"}) | {"GIT_ALLOW_PROTOCOL": "file"}
    options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
    git(target, "fetch", *options, str(source), commit, variables=variables)
