"""The copies that stand in for hard links once their files have been written in place. All here blocks."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from nexforge.base.storage import remove_file, rename
from nexforge.snapshots.links import size_and_time
from nexforge.system.spare_copy import make_spare_copy

MAX_BYTES_AHEAD = 1_000_000_000


class SpareCopies:
    """The tracer makes each copy just before the write. For what is not traced, they are made ahead."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._link_of: dict[int, Path] = {}  # by the file's number on its disk

    def make(self, files: Iterable[Path]) -> None:
        for file in files:
            make_spare_copy(file, self.folder)

    def drop_outdated(self, link_roots: list[Path]) -> None:
        """Call it before the agent writes: these files have been changed by others."""
        for copy in self._of_changed_files(link_roots).values():
            remove_file(copy)

    def replace_changed_links(self, link_roots: list[Path]) -> list[Path]:
        """Afterwards a file that was written in place looks like one that was replaced. Returns those links."""
        copies = self._of_changed_files(link_roots)
        if not copies:
            return []
        links = {Path(link): number for number, link in _numbered_files(link_roots) if number in copies}
        first_links: dict[int, Path] = {}
        for link, number in links.items():
            if number in first_links:  # the file has had two names
                shutil.copy2(first_links[number], copies[number])
            rename(copies[number], link)
            first_links.setdefault(number, link)
        return list(links)

    def _of_changed_files(self, link_roots: list[Path]) -> dict[int, Path]:
        """The copies, by their files' numbers. A copy of a file that has no link is deleted."""
        numbers = {int(copy.name) for copy in self.folder.glob("*") if copy.name.isdigit()}
        self._find_links(numbers, link_roots)
        changed = {}
        for number in numbers:
            copy, link = self.folder / str(number), self._link_of.get(number)
            if link is None:
                remove_file(copy)
            elif size_and_time(copy) != size_and_time(link):
                changed[number] = copy
        return changed

    def _find_links(self, numbers: set[int], link_roots: list[Path]) -> None:
        self._link_of = {number: link for number, link in self._link_of.items() if _number_of(link) == number}
        missing = numbers - self._link_of.keys()
        if not missing:
            return
        for number, link in _numbered_files(link_roots):
            if number in missing:
                self._link_of[number] = Path(link)
                missing.remove(number)
            if not missing:
                return


def that_fit_ahead(files: Iterable[Path]) -> list[Path]:
    """The smallest files, up to the limit."""
    sizes = {file: size_and_time(file) for file in files}
    fitting, room = [], MAX_BYTES_AHEAD
    for size, file in sorted((known[0], file) for file, known in sizes.items() if known):
        room -= size
        if room < 0:
            break
        fitting.append(file)
    return fitting


def _numbered_files(roots: list[Path]) -> Iterator[tuple[int, str]]:
    """The roots come first, since most copies are of single files."""
    for root in roots:
        if number := _number_of(root):
            yield number, str(root)
    waiting = [str(root) for root in roots if not root.is_symlink()]
    for folder in waiting:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    yield entry.inode(), entry.path


def _number_of(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.lstat().st_ino
    return None
