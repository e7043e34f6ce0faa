"""The one builder of git commands, and git as the program itself runs it: blocking, and outside any sandbox.

`git_process.py` runs the same commands inside a project's sandbox.
"""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.text import decode, one_line
from nexforge.base.wording import t
from nexforge.system.programs import find_program

MAX_SECONDS = 1800  # enough to clone a large repository, or for a hook that runs the tests
OLDEST_VERSION = (2, 31)  # an older git passes over settings in the environment, and says nothing

_SETTINGS = {
    "core.fsmonitor": "false",  # it names a program to run
    "core.longpaths": "true",
    "core.quotepath": "false",
    "color.ui": "false",
    "log.showSignature": "false",
}
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as when a git hook starts NexForge
_MARKS_OF_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True)
class GitCommand:
    """One run of git, ready to be started."""

    words: list[str]
    variables: dict[str, str | None]  # to lay over the environment. None takes one away


def git_command(*arguments: str, variables: Mapping[str, str] | None = None, hooks: bool = False) -> GitCommand:
    """It takes no lock that it can do without, and runs no hook unless it is asked to."""
    program = find_program("git")
    if not program:
        raise UserError(t("worktree.no_git"), "git")
    words = [program, "--no-optional-locks"]
    for name, value in _SETTINGS.items():
        words += ["-c", f"{name}={value}"]
    if not hooks:
        words += ["-c", f"core.hooksPath={os.devnull}"]
    removed = dict.fromkeys(_OF_ANOTHER_REPOSITORY)
    return GitCommand([*words, *arguments], {**removed, **(variables or {})})


def try_git(
    folder: Path,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    hooks: bool = False,
    timeout: float = MAX_SECONDS,
) -> subprocess.CompletedProcess[bytes]:
    command = git_command(*arguments, variables=variables, hooks=hooks)
    wanted = {**os.environ, **command.variables}
    environment = {name: value for name, value in wanted.items() if value is not None}
    try:
        return subprocess.run(
            command.words, cwd=folder, env=environment, input=stdin, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"git {arguments[0]}: {t('check.timed_out')}", "git") from None


def git(
    folder: Path, *arguments: str, variables: Mapping[str, str] | None = None, stdin: bytes = b"", hooks: bool = False
) -> bytes:
    done = try_git(folder, *arguments, variables=variables, stdin=stdin, hooks=hooks)
    if done.returncode:
        require_recent_git()
        raise UserError(f"git {arguments[0]}: {complaint_of(done)}", "git")
    return done.stdout


def require_recent_git() -> None:
    version = _version_of(git_command().words[0])
    if version and version < OLDEST_VERSION:
        found, needed = (".".join(map(str, each)) for each in (version, OLDEST_VERSION))
        raise UserError(t("worktree.old_git", found=found, needed=needed), "git")


@functools.cache
def _version_of(program: str) -> tuple[int, int] | None:
    printed = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    found = re.search(rb"(\d+)\.(\d+)", printed)
    return (int(found[1]), int(found[2])) if found else None


def complaint_of(done: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(decode(done.stderr or done.stdout)[-1000:], 1000)


def git_line(folder: Path, *arguments: str) -> str:
    """What it prints, or nothing if it fails."""
    done = try_git(folder, *arguments)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\r\n")


def git_names(folder: Path, command: str, *arguments: str) -> list[str]:
    return [os.fsdecode(name) for name in git(folder, command, "-z", *arguments).split(b"\0") if name]


def as_input(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def commit_named(folder: Path, name: str) -> str | None:
    require_recent_git()  # all work with commits begins here
    found = try_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if b"dubious ownership" in found.stderr:
        raise UserError(complaint_of(found), "git")
    return None if found.returncode else found.stdout.decode().strip()


def current_branch(folder: Path) -> str:
    """Empty if HEAD is on none."""
    return git_line(folder, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")


def is_ancestor(folder: Path, older: str, newer: str) -> bool:
    return not try_git(folder, "merge-base", "--is-ancestor", older, newer).returncode


def require_no_operation(folder: Path) -> None:
    """A commit in the middle of a rebase or a merge would become a part of it."""
    git_folder = git_line(folder, "rev-parse", "--absolute-git-dir")
    for mark, operation in _MARKS_OF_OPERATIONS.items():
        if git_folder and Path(git_folder, mark).exists():
            raise UserError(t("next.mid_operation", operation=operation, path=folder), "git")


def submodules_in(folder: Path, variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each with the commit that the index names."""
    entries = os.fsdecode(git(folder, "ls-files", "--stage", "-z", variables=variables)).split("\0")
    return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("160000 ")}


@contextlib.contextmanager
def own_index(folder: Path, tree: str) -> Iterator[dict[str, str]]:
    """The variables for an index that holds this tree, so that the user's stays as it is."""
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        variables = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        with contextlib.suppress(OSError):  # with its times, git need not read every file
            shutil.copy2(folder / git_line(folder, "rev-parse", "--git-path", "index"), Path(scratch, "index"))
        git(folder, "read-tree", "--reset", "-i", "--no-recurse-submodules", tree, variables=variables)
        yield variables
