"""A second tree of hard links, which keeps a deleted file of any size and takes no room. All here blocks."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.storage import is_link, remove
from nexforge.snapshots.scanning import Signature, is_too_fresh, signature_of

_NOT_LINKED = {"nexforge-kept", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


@dataclass(frozen=True)
class Parted:
    """A file or a folder of the second tree whose original has been deleted or replaced."""

    original: Path
    link: Path


class LinkTree:
    """The keeper of one file or folder. It remembers each folder, so that a look at an unchanged one is quick."""

    def __init__(self, original: Path, link: Path) -> None:
        self.original, self.link = original, link
        self._folders: dict[str, tuple[Signature | None, list[str]]] = {}  # each with the folders inside it

    def compare(self, is_wanted: Callable[[str], bool] = lambda path: True) -> Iterator[Parted]:
        """Links the new files that are wanted. It removes each link that it yields, unless the caller moves that."""
        self.link.parent.mkdir(parents=True, exist_ok=True)
        if not _is_folder(self.original):
            self._folders.clear()
        yield from self._compare_entry(str(self.original), str(self.link), is_wanted)
        waiting = [(str(self.original), str(self.link))] if _is_folder(self.original) else []
        for original, link in waiting:
            with contextlib.suppress(OSError):  # unreadable, or gone just now
                yield from self._compare_folder(original, link, is_wanted)
                waiting += [(_inside(original, name), _inside(link, name)) for name in self._folders[original][1]]

    def has_changed(self, folder: Path) -> bool:
        """Whether a name in this one folder has, since the last comparison."""
        with contextlib.suppress(OSError):
            return self._folders.get(str(folder), (None,))[0] != signature_of(folder.lstat())
        return True

    def look_again_at(self, file: Path) -> None:
        """At the next comparison, though no name in its folder has changed."""
        self._folders.pop(str(file.parent), None)

    def _compare_folder(self, original: str, link: str, is_wanted: Callable[[str], bool]) -> Iterator[Parted]:
        status = signature_of(os.lstat(original))
        if self._folders.get(original, (None,))[0] == status:
            return
        entries, links = _entries_in(original), _entries_in(link)
        for name in entries.keys() | links.keys():
            entry, its_link = entries.get(name), links.get(name)
            if not (entry and its_link and entry.inode() == its_link.inode()):
                yield from self._compare_entry(_inside(original, name), _inside(link, name), is_wanted, bool(its_link))
        folders = [
            name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False) and not is_link(entry)
        ]
        self._folders[original] = (None if is_too_fresh(status) else status, folders)

    def _compare_entry(
        self, original: str, link: str, is_wanted: Callable[[str], bool], may_be_linked: bool = True
    ) -> Iterator[Parted]:
        if may_be_linked and os.path.lexists(link):
            if _is_same(original, link):
                return
            yield Parted(Path(original), Path(link))
            remove(Path(link))
        with contextlib.suppress(OSError):  # it is gone, or is another user's
            if _is_folder(original):
                self._folders.pop(original, None)
                os.mkdir(link)  # noqa: PTH102 (pathlib would double the time)
            elif is_wanted(original):
                os.link(original, link, follow_symlinks=os.link not in os.supports_follow_symlinks)


def files_under(link: Path) -> Iterator[Path]:
    if not _is_folder(link):
        yield link
        return
    for entry in _entries_in(str(link)).values():
        yield from files_under(Path(entry.path))


def has_original(link: Path, original: Path) -> bool:
    return _is_same(str(original), str(link))


def size_and_time(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None


def short_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _inside(folder: str, name: str) -> str:
    """In the form of `str(Path)`, by which folders and files are looked up."""
    return f"{folder}{os.sep}{name}"


def _entries_in(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        return {entry.name: entry for entry in listing if entry.name not in _NOT_LINKED}


def _is_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not is_link(Path(path))  # noqa: PTH112


def _is_same(original: str, link: str) -> bool:
    """Two folders are, whatever they hold."""
    with contextlib.suppress(OSError):
        return os.path.samestat(os.lstat(original), os.lstat(link)) or (_is_folder(original) and _is_folder(link))
    return False
