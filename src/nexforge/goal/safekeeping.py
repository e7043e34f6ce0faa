"""While a goal is open, the true copy of the project's `.nexforge/` is outside the project.

Whatever wipes or forges that folder meanwhile is undone, at the latest when the goal closes or after a crash.
Between goals there is no such copy, and the folder is the user's to edit or delete.
"""

import contextlib
import filecmp
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from nexforge.config.places import FOLDER, Places
from nexforge.goal.tree.placing import Attic, data_at
from nexforge.storage import DRAFT_NAME, remove
from nexforge.wording import t

_REST = ("config.toml", "goal_archive")
_PAGE = re.compile(r"nfgoal\.md|plan\.md|rounds|rounds/\d+\.md")


class Safe:
    """Use it only while holding the slot, except for `changing`."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self.goal, self._rest = places.safe / "goal", places.safe / "rest"

    def open(self) -> None:
        journals = [f"goal/{path.name}" for path in (self._places.local / "goal").glob("*.jsonl")]
        self._fill(self._places.safe, journals)

    def keep_the_rest(self) -> None:
        """The archives and the settings. It can take a while, and a sandbox makes it needless."""
        if not self._rest.exists():
            self._fill(self._rest, list(_REST))

    def close(self) -> None:
        if self._places.safe.exists():
            draft = self._places.safe.with_suffix(".part")
            remove(draft)
            remove(self._places.safe.rename(draft))

    def repair(self) -> str:
        """Returns what to tell the user, if anything was amiss."""
        attic, mended = Attic(self._places), []
        if os.path.lexists(self._places.local) and not self._places.local.is_dir():
            attic.take(FOLDER)
        self._places.make_local()
        for name in _REST if self._rest.exists() else ():
            mended += self._mend(self._rest / name, name, attic)
        mended += self._mend(self.goal, "goal", attic)
        if attic.names:
            return t("goal.record_forged", path=attic.folder)
        return t("goal.record_wiped") if mended else ""

    @contextlib.contextmanager
    def changing(self, name: str) -> Iterator[None]:
        """For the user's own change to a setting or an archive, which is then not undone."""
        if is_kept := self._rest.exists():
            self._mend(self._rest / name, name, Attic(self._places))
        yield
        if is_kept and self._rest.exists():
            remove(self._rest / name)
            _copy(self._places.local / name, self._rest / name)

    def _fill(self, folder: Path, names: list[str]) -> None:
        draft = folder.with_suffix(".part")
        remove(draft)
        draft.mkdir(parents=True)
        for name in names:
            _copy(self._places.local / name, draft / name)
        draft.rename(folder)

    def _mend(self, true: Path, name: str, attic: Attic) -> list[str]:
        copy = self._places.local / name
        if _is_folder(copy) and (_is_folder(true) or name == "goal/rounds"):
            children = sorted({path.name for folder in (true, copy) if folder.exists() for path in folder.iterdir()})
            return [found for child in children for found in self._mend(true / child, f"{name}/{child}", attic)]
        if not os.path.lexists(copy):
            _copy(true, copy)
            return [name] if os.path.lexists(true) else []
        if copy.is_symlink() or true.is_symlink():
            if copy.is_symlink() == true.is_symlink() and data_at(copy) == data_at(true):
                return []
        elif copy.is_file() and _PAGE.fullmatch(name.removeprefix("goal/")):
            return []  # written again from the journal
        elif copy.is_file() and true.is_file():
            filecmp.clear_cache()
            if filecmp.cmp(true, copy, shallow=False):
                return []
            if true.read_bytes().startswith(copy.read_bytes()):  # as a kill between the two writes leaves it
                copy.unlink()
                _copy(true, copy)
                return []
        elif DRAFT_NAME.fullmatch(copy.name):
            remove(copy)
            return []
        attic.take(f"{FOLDER}/{name}")
        _copy(true, copy)
        return [name]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _copy(source: Path, target: Path) -> None:
    if _is_folder(source):
        shutil.copytree(source, target, symlinks=True)
    elif os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
