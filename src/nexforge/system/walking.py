"""The project's files, less what its ignore files name."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from nexforge.base.text import lines_of
from nexforge.config.places import FOLDER

# Left out even where no ignore file says so, as in a project without git.
ALWAYS_SKIPPED = (
    *(".git", ".hg", ".svn", FOLDER, ".venv", ".tox", "node_modules"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
)
IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore", ".rgignore")  # the later one wins
_MAX_ALTERNATIVES = 100

Rules = tuple[tuple[str, GitIgnoreSpec], ...]  # each with the folder that it is relative to


def walk(root: Path, start: Path, recursive: bool = True) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields files and folders under `start`, named from `root`, shallow ones first. Links are not followed."""
    prefix = ""
    rules: Rules = ()
    for part in start.relative_to(root).parts:
        rules = with_own_rules(rules, root, prefix)
        prefix += f"{part}/"
    folders = [(prefix, rules)]
    for prefix, rules in folders:
        try:
            entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
        except OSError:  # unreadable, or gone since it was listed
            continue
        rules = with_own_rules(rules, root, prefix)
        for entry in entries:
            name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name in ALWAYS_SKIPPED or is_ignored(f"{name}/" if is_folder else name, rules):
                continue
            yield name, entry
            if is_folder and recursive:
                folders.append((f"{name}/", rules))


def glob_matcher(glob: str) -> Callable[[str], bool]:
    """A gitignore-style pattern, with `{a,b}`. A leading `!` turns it round."""
    patterns = [glob.removeprefix("!").removeprefix("./")]
    while len(patterns) < _MAX_ALTERNATIVES and (braces := re.search(r"\{([^{}]*)\}", patterns[0])):
        first, *patterns = patterns
        patterns += [first[: braces.start()] + option + first[braces.end() :] for option in braces[1].split(",")]
    spec = GitIgnoreSpec.from_lines(patterns)
    return lambda name: spec.match_file(name) != glob.startswith("!")


def is_ignored(name: str, rules: Rules) -> bool:
    for prefix, spec in reversed(rules):
        if (verdict := spec.check_file(name[len(prefix) :]).include) is not None:
            return verdict
    return False


def with_own_rules(rules: Rules, root: Path, prefix: str) -> Rules:
    candidates = (root / prefix / name for name in IGNORE_FILES)
    files = [file for file in candidates if os.access(file, os.R_OK) and file.is_file()]
    spec = _compiled("\n".join(file.read_text("utf-8-sig", "replace") for file in files))
    return (*rules, (prefix, spec)) if spec else rules


@functools.lru_cache(maxsize=1024)
def _compiled(text: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(_is_rule, lines_of(text)))


def _is_rule(line: str) -> bool:
    """Git passes over a pattern that it cannot read, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def listed_name(name: str, entry: os.DirEntry[str]) -> str:
    """A folder's name ends in a slash."""
    return f"{name}/" if entry.is_dir(follow_symlinks=False) else name
