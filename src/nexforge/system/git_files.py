"""Finds what git would execute in a project, or take a program's name from: hooks, config, and pointers to them."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.config.places import typed_path
from nexforge.system.git import try_git
from nexforge.system.worktree_mount import git_folder_of

MAX_SEARCHED_FOLDERS = 5000  # for repositories inside the project, the shallowest first. Submodules are found anyway
_NOT_SEARCHED = {".git", "node_modules", "__pycache__", "site-packages"}


@dataclass
class GitFiles:
    executed: set[Path] = field(default_factory=set)  # files and folders, with every link followed
    repositories: set[Path] = field(default_factory=set)  # git's own folders. A renamed one could be replaced
    hooks: set[Path] = field(default_factory=set)
    signs_commits: bool = False


def find_git_files(project: Path) -> GitFiles:
    """Of the project's repository, of one around it, of submodules, of other worktrees, and of clones inside it."""
    found = GitFiles()
    pointers = [folder / ".git" for folder in (*project.parents, *_folders_with_git(project))]
    while pointers:
        pointer = pointers.pop()
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            if pointer.is_file():  # `.git` or `commondir`
                found.executed.add(pointer.resolve())
                pointers.append(pointer.parent / pointer.read_text(encoding="utf-8").removeprefix("gitdir:").strip())
            elif (pointer / "HEAD").is_file() and (repository := pointer.resolve()) not in found.repositories:
                found.repositories.add(repository)
                pointers += [repository / "commondir", *repository.glob("worktrees/*")]
                pointers += _submodules_under(repository / "modules")
                pointers += _add_files_of(repository, project, found)
    return found


def repository_of_linked_worktree(project: Path) -> Path | None:
    """Where git writes for a project that `git worktree add` made. The repository must name that worktree too."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        own = git_folder_of(project)
        named = os.fsdecode((own / "gitdir").read_bytes()).strip()
        if own.parent.name == "worktrees" and (own / named).resolve() == project / ".git":
            return own.parents[1]
    return None


def git_settings_as_variables(settings: dict[str, str]) -> dict[str, str]:
    """They come after any that the environment has."""
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        variables[f"GIT_CONFIG_KEY_{number}"] = name
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
    return variables


def _add_files_of(repository: Path, project: Path, found: GitFiles) -> list[Path]:
    """Returns the `.git` files that its config points to."""
    hooks, pointers = [repository / "hooks"], []
    files = [repository / "config", repository / "config.worktree"]
    settings = list(_settings_of(repository))
    tree = next((repository / value for _, name, value in settings if name == "core.worktree"), None)
    if tree:
        pointers.append(tree / ".git")
    elif (repository / "gitdir").is_file():  # a linked worktree
        tree = (repository / (repository / "gitdir").read_text(encoding="utf-8").strip()).parent
    for origin, name, value in settings:
        files.append(origin)
        if name == "core.hookspath":
            hooks.append((tree or repository.parent) / typed_path(value))
        elif name.startswith("include") and name.endswith(".path"):
            files.append(origin.parent / typed_path(value))
        elif name in ("commit.gpgsign", "tag.gpgsign"):
            found.signs_commits = True
        elif name == "core.fsmonitor" and value != "false":
            files.append((tree or repository.parent) / typed_path(value))
    for folder in (each.resolve() for each in hooks):
        with contextlib.suppress(OSError):
            if folder.is_relative_to(project) and not (repository / "commondir").exists():
                folder.mkdir(parents=True, exist_ok=True)  # a folder that does not exist cannot be shut
            files += folder.iterdir()  # a hook may be a link to a script elsewhere
            found.hooks.update(file for file in folder.iterdir() if not file.suffix)
            if not project.is_relative_to(folder):
                found.executed.add(folder)
    named = (file.resolve() for file in files if file.is_file())
    found.executed.update([file for file in named if file.parent not in found.executed])
    return pointers


def _settings_of(repository: Path) -> Iterator[tuple[Path, str, str]]:
    """Each with the file that it is in, which may be an included one."""
    with contextlib.suppress(UserError):  # there is no git
        arguments = ("--git-dir", str(repository), "config", "--list", "--show-origin", "-z")
        listed = try_git(repository, *arguments, hooks=True).stdout  # or the hooks' folder would be the builder's
        parts = os.fsdecode(listed).split("\0")
        for origin, setting in zip(parts[::2], parts[1::2], strict=False):
            name, _, value = setting.partition("\n")
            yield Path(origin.removeprefix("file:")), name, value


def _submodules_under(modules: Path) -> Iterator[Path]:
    """A submodule's name may have slashes."""
    for at, folders, files in os.walk(modules):
        if "HEAD" in files:
            folders.clear()
            yield Path(at)


def _folders_with_git(project: Path) -> Iterator[Path]:
    folders = [os.fspath(project)]
    for folder in itertools.islice(folders, MAX_SEARCHED_FOLDERS):
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                if entry.name == ".git":
                    yield Path(folder)
                elif entry.name not in _NOT_SEARCHED and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
