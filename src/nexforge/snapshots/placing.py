"""Putting files into a tree that a model has had its hands on: no link is followed, and nothing is destroyed."""

import contextlib
import os
import shutil
import stat
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nexforge.base.storage import is_link, remove, rename
from nexforge.config.places import Places

PLAIN_FILE = stat.S_IFREG | 0o644


@dataclass(frozen=True)
class Content:
    """A file's bytes and mode."""

    data: bytes  # a link's target, for a link
    mode: int = PLAIN_FILE


def parents_of(name: str) -> list[str]:
    """Outermost first."""
    return [name[:position] for position, character in enumerate(name) if character == "/"]


def obstacle_to(root: Path, name: str) -> str | None:
    """The link or file that stands where one of this name's folders should be."""
    for parent in parents_of(name):
        if is_link(root / parent) or (os.path.lexists(root / parent) and not (root / parent).is_dir()):
            return parent
    return None


def create(path: Path, content: Content) -> None:
    """At a path where nothing is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(content.mode):
        path.symlink_to(os.fsdecode(content.data))
        return
    with path.open("xb") as file:
        file.write(content.data)
    path.chmod(stat.S_IMODE(content.mode))


def data_at(path: Path) -> bytes | None:
    """None for anything but a readable file or a link."""
    with contextlib.suppress(OSError):
        if path.is_symlink():
            return os.fsencode(path.readlink())
        if path.is_file():
            return path.read_bytes()
    return None


def remove_if_empty(root: Path, folders: list[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        if not obstacle_to(root, folder):
            with contextlib.suppress(OSError):
                (root / folder).rmdir()


def move(source: Path, target: Path) -> None:
    """After a crash, even between two disks, a target that exists is whole, and otherwise the source is."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        rename(source, target)
    except OSError:
        draft = target.with_name(f"{target.name}.nf-part")
        remove(draft)
        if source.is_dir() and not is_link(source):
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
            if not draft.is_symlink() and os.access(draft, os.W_OK):
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
        rename(draft, target)
        remove(source)


class SetAsideFolder:
    """Where a file goes that is in the way and of which there may be no other copy."""

    def __init__(self, places: Places) -> None:
        self._project = places.project
        self.folder = places.private / "set_aside" / f"{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        self.names: list[str] = []

    def take(self, name: str) -> None:
        move(self._project / name, self.folder / name)
        self.names.append(name)
