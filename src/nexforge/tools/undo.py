"""What the file tools changed in each turn of a chat, kept on disk so that it can be taken back."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from nexforge.base.storage import discard, read_or_empty, remove, write_json, write_keeping_links
from nexforge.config.places import Places
from nexforge.tools.tool import ToolError

KEPT_TURNS = 20
_STEPS = "steps.json"


class CopyNotKept(ToolError):
    """NexForge's own folder cannot be written."""


class _Step(Struct, frozen=True):
    kind: Literal["wrote", "made", "removed", "moved"]
    name: str
    fingerprint: str = ""  # of what the step left at `name`
    source: str = ""  # where it was moved from
    new_folders: tuple[str, ...] = ()


class _Turn(Struct):
    version: Literal[1] = 1
    steps: list[_Step] = []


class Undone(Struct):
    """Which files an undo put back, and which it left."""

    kept_in: Path  # the earlier contents of what is left
    restored: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # changed since, by a command or by the user


class UndoLog:
    """What the file tools replaced in one turn of a chat."""

    def __init__(self, places: Places, session: str) -> None:
        self._root, self._places, self._session = places.project, places, session
        self._folder = places.private / "undo"
        self._open, self._turn = self._folder / f"{time.time_ns()}-{session}", _Turn()

    @contextlib.contextmanager
    def writing(self, path: Path, before: bytes | None) -> Iterator[None]:
        """Around the change of a file, or the making of a file or folder."""
        new_folders = self._missing_parents(path)
        with self._keeping():
            stash = self._next_stash()
            if before is not None:
                stash.touch(0o600)
                stash.write_bytes(before)
        yield
        self._add(_Step("made" if before is None else "wrote", self._name(path), _fingerprint(path), "", new_folders))

    @contextlib.contextmanager
    def moving(self, source: Path, target: Path) -> Iterator[None]:
        new_folders = self._missing_parents(target)
        with self._keeping():
            self._next_stash()
        yield
        self._add(_Step("moved", self._name(target), "", self._name(source), new_folders))

    def take_away(self, path: Path) -> None:
        with self._keeping():
            stash = self._next_stash()
        shutil.move(path, stash)
        self._add(_Step("removed", self._name(path)))

    @contextlib.contextmanager
    def amending(self) -> Iterator[None]:
        """Around a hook. What a formatter does to this turn's files belongs to their edits."""
        steps = self._turn.steps
        newest = {step.name: number for number, step in enumerate(steps) if step.kind in ("wrote", "made")}
        as_left = [number for number in newest.values() if self._is_as_left(steps[number])]
        try:
            yield
        finally:
            for number in as_left:
                step = steps[number]
                if not self._is_as_left(step):
                    steps[number] = replace(step, fingerprint=_fingerprint(self._root / step.name))
                    self._save()

    def _is_as_left(self, step: _Step) -> bool:
        return _fingerprint(self._root / step.name) == step.fingerprint

    def undo(self) -> Undone | None:
        """The newest turn of this chat that changed files. What has been changed again since is left alone."""
        turns = sorted(self._folder.glob(f"*-{self._session}/{_STEPS}"))
        if not turns:
            return None
        folder, undone = turns[-1].parent, Undone(turns[-1].parent)
        for number, step in reversed(list(enumerate(read_or_empty(turns[-1], _Turn).steps))):
            try:
                taken_back = self._take_back(step, folder / str(number))
            except OSError:
                taken_back = False
            names = undone.restored if taken_back else undone.left
            names += {step.source or step.name} - set(names)
        turns[-1].unlink()
        if not undone.left:
            discard(folder)
        return undone

    def _take_back(self, step: _Step, stash: Path) -> bool:
        path, source = self._root / step.name, self._root / step.source
        if path.parent.resolve() != path.parent or (step.source and source.parent.resolve() != source.parent):
            return False  # a link has taken a folder's place
        if step.kind == "moved":
            if os.path.lexists(source) or not os.path.lexists(path):
                return False
            source.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, source)
        elif not self._is_as_left(step):
            return step.kind == "made" and not os.path.lexists(path)
        elif step.kind == "made":
            remove(path)
        elif step.kind == "wrote":
            write_keeping_links(path, stash.read_bytes())
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stash, path)
        for name in step.new_folders:
            with contextlib.suppress(OSError):
                (self._root / name).rmdir()
        return True

    def _next_stash(self) -> Path:
        if not self._open.exists():
            self._places.make_private()
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._open.mkdir(mode=0o700)
            for old in sorted(self._folder.iterdir())[:-KEPT_TURNS]:
                discard(old)
        stash = self._open / str(len(self._turn.steps))
        remove(stash)  # left by a step that failed
        return stash

    def _add(self, step: _Step) -> None:
        self._turn.steps.append(step)
        self._save()

    def _save(self) -> None:
        with self._keeping():
            write_json(self._open / _STEPS, self._turn)

    @contextlib.contextmanager
    def _keeping(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CopyNotKept(
                f"The copy for /undo could not be kept in NexForge's own folder, {self._places.home}"
                f" ({error.strerror}). The project's file is not at fault. Only the user can mend this; tell them."
            ) from None

    def _missing_parents(self, path: Path) -> tuple[str, ...]:
        return tuple(self._name(parent) for parent in path.parents if not parent.exists())

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link {path.readlink()!a}"
    if path.is_dir():
        inside = [(each.name, _fingerprint(each)) for each in sorted(path.iterdir()) if each.name != "__pycache__"]
        return hashlib.sha256(ascii(inside).encode()).hexdigest()
    if not path.is_file():
        return "special" if path.exists() else ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
