"""The commit that a branch is compared with, and the files in which the project differs from it."""

import os
import tempfile
from pathlib import Path

from nexforge.errors import UserError
from nexforge.programs import find_program
from nexforge.snapshots.git_commands import commit_named, git, try_git
from nexforge.snapshots.placing import Content, data_at
from nexforge.wording import t

MAX_CHANGED_FILES = 20_000

_USUAL_DEFAULTS = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "origin/trunk", "trunk")


def base_commit(project: Path, named: str | None) -> str:
    """Where HEAD's history left that of the named commit, or else that of the default branch."""
    if not find_program("git"):
        raise UserError(t("prove.no_git"))
    if commit_named(project, "HEAD") is None:
        raise UserError(t("prove.no_repository", path=project), "not_found")
    commit = default_commit(project) if named is None else _first_commit(project, (named, f"origin/{named}"))
    if not commit:
        raise UserError(
            t("prove.no_default_branch") if named is None else t("prove.no_base", name=named[:200]), "not_found"
        )
    if not (shared := try_git(project, "merge-base", "HEAD", commit).stdout.strip()):
        raise UserError(t("prove.no_shared_history", name=named or commit[:10]), "not_found")
    return shared.decode()


def default_commit(project: Path) -> str | None:
    """The tip of the default branch."""
    return _first_commit(project, _USUAL_DEFAULTS)


def _first_commit(project: Path, names: tuple[str, ...]) -> str | None:
    return next(filter(None, (commit_named(project, name) for name in names)), None)


def files_at(project: Path, commit: str) -> dict[str, Content | None]:
    """Each file that differs now, as a checkout of that commit would have it. None is a file that it lacks."""
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        changed = git(
            project, "diff", "--name-only", "--no-renames", "--relative", "--ignore-submodules", "-z", commit, "--"
        )
        untracked = git(project, "ls-files", "--others", "--exclude-standard", "-z")
        names = {name for name in (changed + untracked).split(b"\0") if name and not name.endswith(b"/")}
        if len(names) > MAX_CHANGED_FILES:
            raise UserError(t("prove.too_many_files", limit=f"{MAX_CHANGED_FILES:,}"))
        # With an index of its own, so that the user's stays as it is, and line ends come out as in their checkout.
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(project, "read-tree", commit, variables=index)
        old = names.intersection(git(project, "ls-files", "-z", variables=index).split(b"\0"))
        prefix = f"--prefix={Path(scratch, 'files').as_posix()}/"
        git(project, "checkout-index", prefix, "-z", "--stdin", variables=index, stdin=b"\0".join(old))
        folder = Path(scratch, "files", os.fsdecode(git(project, "rev-parse", "--show-prefix").rstrip(b"\r\n")))
        return {name: _content(folder / name) for name in sorted(map(os.fsdecode, names))}


def _content(path: Path) -> Content | None:
    return None if (data := data_at(path)) is None else Content(data, path.lstat().st_mode)
