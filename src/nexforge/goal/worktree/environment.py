"""Gives a worktree what git does not: the checkout's installed packages, build folders and other ignored files.

    installed packages               borrowed: commands read the checkout's own, and cannot write to them
    build folders                    copied, so that only the project's own code is built again
    other ignored files              copied while they are small, and borrowed after that
    caches                           left out

Only a mounted worktree can borrow, or use a build folder, whose paths all name the checkout.
"""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.storage import draft_beside, remove, write_atomically
from nexforge.config.places import FOLDER, Places
from nexforge.config.worktrees import beside_worktree, record_of, update_record
from nexforge.goal.worktree.creating import GIT_CRYPT
from nexforge.goal.worktree.submodules import checked_out_submodules, submodules_of
from nexforge.snapshots.placing import obstacle_to, parents_of
from nexforge.system.git import git, git_line, git_names
from nexforge.system.git_files import git_settings_as_variables
from nexforge.system.worktree_mount import OWN_GIT, OWN_GIT_POINTER, SHARED_GIT, git_folder_of

MAX_COPIED_FILES, MAX_COPIED_BYTES = 20_000, 200_000_000
MAX_BUILD_FILES, MAX_BUILD_BYTES = 200_000, 5_000_000_000
MAX_BORROWED = 200  # each is a mount, made for every command

_CACHES = {FOLDER, ".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"}


@dataclass
class _Room:
    """How much more may be copied."""

    files: int
    size: int

    def take(self, path: Path, left_out: set[str]) -> bool:
        files, size, paths = self.files, self.size, [path]
        for each in paths:
            files, size = files - 1, size - each.lstat().st_size
            if files < 0 or size < 0:
                return False
            if each.is_dir() and not each.is_symlink():
                paths += (inner for inner in each.iterdir() if inner.name not in left_out)
        self.files, self.size = files, size
        return True


def copy_ignored_files(places: Places) -> list[str]:
    """Returns the names of what the worktree still lacks, and would have to borrow."""
    assert places.worktree
    top, worktree = places.checkout_top, places.worktree
    untracked = git_names(top, "ls-files", "--others", "--directory")
    lacking = [name.rstrip("/") for name in untracked if _is_environment(top / name)] + _empty_submodules(worktree)
    ignored = ignored_in(top, checked_out_submodules(worktree))
    others, builds = _Room(MAX_COPIED_FILES, MAX_COPIED_BYTES), _Room(MAX_BUILD_FILES, MAX_BUILD_BYTES)
    for name in sorted(ignored - {*lacking}):
        is_inside_another = not ignored.isdisjoint(parents_of(name))
        if is_inside_another or not _CACHES.isdisjoint(name.split("/")) or obstacle_to(worktree, name):
            continue
        source, target = top / name, worktree / name
        with contextlib.suppress(OSError):  # unreadable or gone. A check that needs it says so
            if _is_environment(source):
                lacking.append(name)
            elif _has_content(target):
                continue
            elif _is_build_folder(source):
                if places.is_mounted:
                    _copy_within(builds, source, target, {"incremental"})
            elif not _copy_within(others, source, target, _CACHES):
                lacking.append(name)
    return [name for name in dict.fromkeys(lacking) if name.isprintable()]


def ignored_in(top: Path, submodules: list[str]) -> set[str]:
    """A folder that is ignored whole is named once."""
    names = set()
    for prefix in ["", *(f"{name}/" for name in submodules)]:
        listed = git_names(top / prefix, "ls-files", "-oi", "--exclude-standard", "--directory")
        names |= {prefix + name.rstrip("/") for name in listed}
    return names


def is_made_by_tools(path: Path) -> bool:
    return path.name in _CACHES or _is_environment(path) or _is_build_folder(path)


def borrow(places: Places, names: list[str]) -> list[str]:
    """Those of them that the set-up command has not made. Returns what cannot be borrowed."""
    assert places.worktree
    wanted = [name for name in names if not _has_content(places.worktree / name)]
    count = MAX_BORROWED if places.is_mounted else 0
    update_record(places, borrowed=tuple(wanted[:count]))
    return wanted[count:]


def make_own_repository(places: Places) -> None:
    """For the commands of a mounted worktree. It shares the user's objects, so its stash and branches are its own."""
    assert places.worktree
    own, shared, real = (
        beside_worktree(places, OWN_GIT),
        beside_worktree(places, SHARED_GIT),
        git_folder_of(places.worktree),
    )
    beside_worktree(places, OWN_GIT_POINTER).unlink(missing_ok=True)
    remove(own)
    shared.mkdir(exist_ok=True)
    options = ("--quiet", "--bare", "--shared", "--template=")
    remote_name = git_settings_as_variables({"clone.defaultRemoteName": "origin"})  # older gits refuse `--origin` here
    git(places.worktree, "clone", *options, str(real.parents[1]), str(own), variables=remote_name)
    settings = [
        ("--remove-section", "remote.origin"),
        ("--remove-section", "core"),  # so that it is written again below the include, and wins
        ("include.path", str(shared / "config")),
        ("core.repositoryformatversion", git_line(own, "config", "--file=config", "core.repositoryformatversion")),
        ("core.bare", "false"),
        ("core.worktree", str(places.checkout_top)),
        ("diff.ignoreSubmodules", "all"),
    ]
    for setting in settings:
        git(places.worktree, "config", f"--file={own / 'config'}", *setting)
    (own / "HEAD").write_text(f"ref: refs/heads/{record_of(places).branch}\n", encoding="utf-8")
    for source in (real / "index", *real.glob("sharedindex.*")):
        shutil.copy2(source, own)
    if (real.parents[1] / "info").is_dir():
        shutil.copytree(real.parents[1] / "info", own / "info", dirs_exist_ok=True)
    if (real / GIT_CRYPT).is_dir():
        (own / GIT_CRYPT).symlink_to(shared / "worktrees" / real.name / GIT_CRYPT)
    write_atomically(own / "objects/info/alternates", os.fsencode(shared / "objects") + b"\n")
    write_atomically(beside_worktree(places, OWN_GIT_POINTER), b"gitdir: %s\n" % os.fsencode(own))


def _is_environment(path: Path) -> bool:
    is_one = path.name == "node_modules" or os.access(path / "pyvenv.cfg", os.F_OK)
    is_one |= path.name == "vendor" and os.access(path / "autoload.php", os.F_OK)
    return is_one and not path.is_symlink()


def _is_build_folder(path: Path) -> bool:
    is_one = path.name in ("target", "build") or os.access(path / "CMakeCache.txt", os.F_OK)
    return is_one and path.is_dir() and not path.is_symlink()


def _empty_submodules(worktree: Path) -> list[str]:
    return [name for name in submodules_of(worktree) if not _has_content(worktree / name)]


def _has_content(path: Path) -> bool:
    """An empty file or folder is only the place of a mount."""
    if path.is_symlink():
        return True
    if path.is_dir():
        return any(path.iterdir())
    return path.exists() and path.stat().st_size > 0


def _copy_within(room: _Room, source: Path, target: Path, left_out: set[str]) -> bool:
    """With the files' times, which are older than the worktree's sources. So no build tool takes them for fresh."""
    if not room.take(source, left_out):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(target)
    try:
        if source.is_dir() and not source.is_symlink():
            with contextlib.suppress(shutil.Error):  # raised at the end, for sockets and the like
                shutil.copytree(source, draft, symlinks=True, ignore=lambda _, names: left_out.intersection(names))
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        draft.replace(target)
    finally:
        remove(draft)
    return True
