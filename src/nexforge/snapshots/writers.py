"""Who wrote a file that changed while the agent could write. Timing cannot tell, since the user saves at any time."""

import enum
import re
from collections.abc import Container
from fnmatch import fnmatchcase
from pathlib import Path

from nexforge.base.text import texts_in_quotes
from nexforge.snapshots.placing import parents_of
from nexforge.snapshots.scanning import Listing

_WORD = re.compile(r"""[^\s'"`;&|<>(){}=,:]+""")
_GIT_REWRITES_FILES = re.compile(
    r"\bgit\b[^;&|\n]*\s(?:reset|restore|checkout|switch|stash(?! list| show)|pull|merge|rebase|revert"
    r"|cherry-pick|apply)(?![\w-])"
)
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "uv", "poetry", "pdm", "pipenv", "cargo", "go", "bundle", "composer"}
_OF_PACKAGE_MANAGERS = re.compile(
    r".*[.-]lock(?:\.json|\.yaml|b)?|go\.(?:mod|sum)|package\.json|(?:pyproject|Cargo)\.toml"
)


class Writer(enum.Enum):
    AGENT = enum.auto()
    OTHERS = enum.auto()
    UNCERTAIN = enum.auto()  # something of the agent's ran untraced, and never named the file


def names_in(command: str, root: Path) -> set[str]:
    """Each word of a command, in the form of a file's name in the project."""
    text = command.replace("\\", "/").replace(f"{root.as_posix()}/", "")
    words = [*_WORD.findall(text), *texts_in_quotes(text)]
    return {word.removeprefix("./").rstrip("/.") for word in words}


class Writers:
    """The reader of a `WriteLog`'s entries. None stands for a stretch of which there is no log."""

    def __init__(self, entries: list[str] | None, root: Path, is_private: bool) -> None:
        """`root` is the project as commands see it. Nobody else works in one that `is_private`."""
        self._root = root
        self._written = {entry[1:] for entry in entries or () if entry[0] in "wd"}
        self._renamed = {entry[1:] for entry in entries or () if entry[0] == "d"}
        untraced = [entry[1:] for entry in entries or () if entry[0] == "?"]
        self._has_untraced = bool(untraced)
        self._is_sole_writer = entries is None or "*" in entries or (is_private and self._has_untraced)
        text = "\n".join(untraced)
        self._words = names_in(text, root)
        self._has_git_rewritten = bool(_GIT_REWRITES_FILES.search(text))
        self._globs = [word for word in self._words if "*" in word and word.strip("*/.")]
        self._last_parts = {word.rpartition("/")[2] for word in self._words}

    def of_file(self, name: str, followed: Container[str] = (), before: Listing | None = None) -> Writer:
        """A file tool has been used on those that are `followed`. `before` are the files at the last snapshot."""
        if self._is_sole_writer or self._has_written(self._root / name):
            return Writer.AGENT
        if not self._has_untraced:
            return Writer.OTHERS
        return Writer.AGENT if name in followed or self._has_named(name, before or {}) else Writer.UNCERTAIN

    def of_git_files(self, paths: list[Path]) -> Writer:
        """Git writes a file under another name first, and renames that."""
        if self._is_sole_writer or any(map(self._has_written, paths)):
            return Writer.AGENT
        if not self._has_untraced:
            return Writer.OTHERS
        return Writer.AGENT if {"git", "gh", ".git"} & self._last_parts else Writer.UNCERTAIN

    def _has_written(self, path: Path) -> bool:
        return str(path) in self._written or any(str(folder) in self._renamed for folder in path.parents)

    def _has_named(self, name: str, before: Listing) -> bool:
        """Naming an old folder is not enough: `pytest tests` must not make the user's edit there the agent's."""
        own_name = name.rpartition("/")[2]
        if own_name in self._last_parts:
            return True
        if any(fnmatchcase(name, glob) or fnmatchcase(own_name, glob) for glob in self._globs):
            return True
        if _OF_PACKAGE_MANAGERS.fullmatch(own_name) and _PACKAGE_MANAGERS & self._last_parts:
            return True
        if self._has_git_rewritten and name in before.get(name.removesuffix(own_name), ()):
            return True
        new_folders = [folder for folder in parents_of(name) if f"{folder}/" not in before]
        return any(folder.rpartition("/")[2] in self._last_parts for folder in new_folders)
