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

from nexforge.base.storage import DRAFT_NAME, remove, rename
from nexforge.base.wording import t
from nexforge.config.places import FOLDER, Places
from nexforge.snapshots.placing import SetAsideFolder, data_at

_ARCHIVES_AND_SETTINGS = ("config.toml", "goal_archive")
_PAGE = re.compile(r"nfgoal\.md|plan\.md|rounds|rounds/\d+\.md")


class StateBackup:
    """The true copy of a project's `.nexforge/`. Use it only with the project's lock held, except for `changing`."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self.goal, self._rest = places.state_backup / "goal", places.state_backup / "rest"

    def open(self) -> None:
        journals = [f"goal/{path.name}" for path in (self._places.local / "goal").glob("*.jsonl")]
        self._fill(self._places.state_backup, journals)

    def keep_archives_and_settings(self) -> None:
        """The archives and the settings. It can take a while, and a sandbox makes it needless."""
        if not self._rest.exists():
            self._fill(self._rest, list(_ARCHIVES_AND_SETTINGS))

    def close(self) -> None:
        if self._places.state_backup.exists():
            draft = self._places.state_backup.with_suffix(".part")
            remove(draft)
            remove(self._places.state_backup.rename(draft))

    def repair(self) -> str:
        """Returns what to tell the user, if anything was amiss."""
        set_aside, restored = SetAsideFolder(self._places), []
        if os.path.lexists(self._places.local) and not self._places.local.is_dir():
            set_aside.take(FOLDER)
        self._places.make_local()
        for name in _ARCHIVES_AND_SETTINGS if self._rest.exists() else ():
            restored += self._restore(self._rest / name, name, set_aside)
        restored += self._restore(self.goal, "goal", set_aside)
        if set_aside.names:
            return t("goal.record_forged", path=set_aside.folder)
        return t("goal.record_wiped") if restored else ""

    @contextlib.contextmanager
    def changing(self, name: str) -> Iterator[None]:
        """For the user's own change to a setting or an archive, which is then not undone."""
        if self._rest.exists():
            self._restore(self._rest / name, name, SetAsideFolder(self._places))
        yield
        if self._rest.exists():
            remove(self._rest / name)
            _copy(self._places.local / name, self._rest / name)

    def _fill(self, folder: Path, names: list[str]) -> None:
        draft = folder.with_suffix(".part")
        remove(draft)
        draft.mkdir(parents=True)
        for name in names:
            _copy(self._places.local / name, draft / name)
        rename(draft, folder)

    def _restore(self, true: Path, name: str, set_aside: SetAsideFolder) -> list[str]:
        copy = self._places.local / name
        if _is_folder(copy) and (_is_folder(true) or name == "goal/rounds"):
            children = sorted({path.name for folder in (true, copy) if folder.exists() for path in folder.iterdir()})
            return [found for child in children for found in self._restore(true / child, f"{name}/{child}", set_aside)]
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
        set_aside.take(f"{FOLDER}/{name}")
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
