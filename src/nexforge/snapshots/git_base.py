"""The commit that a branch is compared with, and the files in which the project differs from it."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.snapshots.placing import Content, data_at
from nexforge.system.git import as_input, commit_named, git, git_line, submodules_in, try_git
from nexforge.system.git_files import git_settings_as_variables
from nexforge.system.programs import find_program

MAX_CHANGED_FILES = 20_000

_USUAL_DEFAULTS = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "origin/trunk", "trunk")


def base_commit(project: Path, named: str | None) -> str:
    """Where HEAD's history left that of the named commit, or else that of the default branch."""
    if not find_program("git"):
        raise UserError(t("prove.no_git"))
    if commit_named(project, "HEAD") is None:
        raise UserError(t("prove.no_repository", path=project), "not_found")
    if named is None:
        commit = default_commit(project)
    else:
        commit = _first_commit(project, (named, f"origin/{named}"))
    if not commit:
        if named is None:
            raise UserError(t("prove.no_default_branch"), "not_found")
        raise UserError(t("prove.no_base", name=named[:200]), "not_found")
    if not (shared := try_git(project, "merge-base", "HEAD", commit).stdout.strip()):
        raise UserError(t("prove.no_shared_history", name=named or commit[:10]), "not_found")
    return shared.decode()


def default_commit(project: Path) -> str | None:
    """The tip of the default branch."""
    return _first_commit(project, _USUAL_DEFAULTS)


def _first_commit(project: Path, names: tuple[str, ...]) -> str | None:
    return next(filter(None, (commit_named(project, name) for name in names)), None)


def files_at(
    project: Path, commit: str, counts: Callable[[str], bool] = lambda name: True, with_repositories: bool = False
) -> dict[str, Content | None]:
    """Each file that differs now, as a checkout of that commit or tree would have it. None is a file that it lacks.

    Submodules are looked into. `counts` picks among the untracked names, and `with_repositories` adds the folders
    of the other repositories inside the project.
    """
    return _files_at(project, commit, counts, with_repositories, {})


def _files_at(
    project: Path, commit: str, counts: Callable[[str], bool], with_repositories: bool, variables: dict[str, str]
) -> dict[str, Content | None]:
    def listed(*arguments: str, index: dict[str, str] | None = None) -> set[str]:
        output = git(project, *arguments, variables=variables | (index or {}))
        return set(os.fsdecode(output).split("\0")) - {""}

    changed = listed("diff", "--name-only", "--no-renames", "--relative", "--ignore-submodules", "-z", commit, "--")
    untracked = set(filter(counts, listed("ls-files", "--others", "--exclude-standard", "-z")))
    repositories = {name for name in untracked if name.endswith("/")}
    # Git does not look at a file that is marked `assume-unchanged` or `skip-worktree`.
    unwatched = {entry[2:] for entry in listed("ls-files", "-v", "-z") if entry[0].islower() or entry[0] == "S"}
    unwatched = {name for name in unwatched if (project / name).is_file()}
    names = changed | unwatched | (untracked - repositories)
    if len(names) > MAX_CHANGED_FILES:
        raise UserError(t("prove.too_many_files", limit=f"{MAX_CHANGED_FILES:,}"))
    with tempfile.TemporaryDirectory(prefix="nf-") as scratch:
        # With an index of its own, so that the user's stays as it is, and line ends come out as in their checkout.
        index = variables | {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(project, "read-tree", "--no-recurse-submodules", commit, variables=index)
        old = names & listed("ls-files", "-z", index=index)
        prefix = f"--prefix={Path(scratch, 'files').as_posix()}/"
        git(project, "checkout-index", prefix, "-z", "--stdin", variables=index, stdin=as_input(old))
        folder = Path(scratch, "files", git_line(project, "rev-parse", "--show-prefix"))
        files = {name: _content(folder / name) for name in sorted(names)}
        submodules = submodules_in(project, index)
    for name in unwatched - changed:
        if (content := files[name]) and content.data == data_at(project / name):
            del files[name]
    for name, its_commit in submodules.items():
        inner_files = _files_of_submodule(project / name, its_commit, counts, with_repositories)
        files |= {f"{name}/{inner_name}": content for inner_name, content in inner_files.items()}
    if with_repositories:
        others = {name.rstrip("/") for name in repositories} | submodules_in(project).keys()
        files |= dict.fromkeys(sorted(others - submodules.keys()))
    return files


def _files_of_submodule(
    folder: Path, commit: str, counts: Callable[[str], bool], with_repositories: bool
) -> dict[str, Content | None]:
    """One that is not checked out, or that lacks the commit, is taken as it stands."""
    if not (os.path.lexists(folder / ".git") and commit_named(folder, commit)):
        return {}
    # A developer may have made this repository, and named programs in its settings.
    names = git_line(folder, "config", "--local", "--includes", "--name-only", "--get-regexp", r"^filter\.").split("\n")
    settings = {name: "false" if name.endswith(".required") else "" for name in names if name}
    return _files_at(folder, commit, counts, with_repositories, git_settings_as_variables(settings))


def _content(path: Path) -> Content | None:
    data = data_at(path)
    return None if data is None else Content(data, path.lstat().st_mode)
