"""The folders in which a user and a team keep rules, commands and skills, and the links that lead out of them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from nexforge.config.gaps import Gap
from nexforge.config.places import FOLDER, Places, typed_path

CLAUDE = ".claude"
MAX_FOLDERS = 2000  # under one of commands or rules
_MAY_HOLD_LINKS = (
    *(f"{CLAUDE}/rules", f"{CLAUDE}/commands", f"{CLAUDE}/skills"),
    *(".agents/skills", f"{FOLDER}/commands", f"{FOLDER}/skills"),
)
# Claude Code reads these. Any other folder there is only what its other files name.
_UNUSED_FOLDERS = ("agents", "agent-memory", "output-styles", "workflows")


def claude_home() -> Path:
    return typed_path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / CLAUDE)


def shown_name(path: Path, places: Places) -> str:
    """From the project, or else from the user's home."""
    for each in (places, places.of_checkout):
        if path.is_relative_to(each.repository or each.project):
            return Path(os.path.relpath(path, each.project)).as_posix()
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home()).as_posix()}"
    return path.as_posix()


def markdown_files(folder: Path, may_read: Callable[[Path], bool] | None) -> Iterator[Path]:
    """At any depth. A link is followed if `may_read` allows it, and in the user's own folders, which have none."""
    may_read = may_read or os.path.exists
    for path in _entries_under(folder, may_read):
        if path.suffix.lower() == ".md" and path.is_file() and may_read(path):
            yield path


def links_out_of_repository(places: Places) -> dict[Path, Path]:
    """Each with its target. In a clone such a link could lead to any file of the user's, so it needs trust."""
    links = {}
    for folder in places.folders_from_top:
        if folder == Path.home():
            continue  # its folders are the user's own
        for name in _MAY_HOLD_LINKS:
            start = folder / name
            if not start.is_dir():
                continue
            inside = _entries_under(start, places.is_own_file, holds_skills=name.endswith("skills"))
            for path in (start, *inside):
                if (path == start or path.is_symlink()) and path.exists() and not places.is_own_file(path):
                    links[path] = path.resolve()
    return links


def unused_folders(places: Places) -> list[Gap]:
    folders = [folder / CLAUDE / name for folder in places.folders_from_top for name in _UNUSED_FOLDERS]
    return [Gap("folder", shown_name(folder, places)) for folder in folders if folder.is_dir()]


def _entries_under(top: Path, may_enter: Callable[[Path], bool], holds_skills: bool = False) -> Iterator[Path]:
    """Shallow ones first. A folder that two links lead to is entered once, and so a circle of links ends."""
    folders = [top]
    entered: set[Path] = set()
    for folder in folders:
        if len(entered) == MAX_FOLDERS or not folder.is_dir():
            return
        if folder.resolve() in entered or not may_enter(folder):
            continue
        entered.add(folder.resolve())
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        is_deepest = holds_skills and folder != top
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = Path(entry)
            yield path
            if not is_deepest and path.is_dir():
                folders.append(path)
