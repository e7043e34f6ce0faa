"""A private view: the project at its own path with some files replaced, for one run, while the real files stand still.

Whatever the run writes there is thrown away, so nothing that was built from broken code stays behind. There are three
ways to make one, and the first that works is taken:

    layers   bubblewrap mounts a layer of the replaced files over the project (bubblewrap 0.10 and Linux 5.11)
    a copy   bubblewrap mounts a copy of the project, in which the installed packages are the real ones
    a swap   the real files are replaced and put back (`swap.py`), where there is no bubblewrap or too much to copy
"""

import contextlib
import functools
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nexforge.base.storage import discard, remove
from nexforge.base.threads import finish_in_thread
from nexforge.config.places import FOLDER, Places
from nexforge.snapshots.placing import SetAsideFolder, create, data_at, obstacle_to
from nexforge.snapshots.swap import Overlay, swapped
from nexforge.system.sandbox import available_sandbox, in_view
from nexforge.system.worktree_mount import with_own_node_caches

MAX_COPIED_FILES, MAX_COPIED_BYTES = 20_000, 500_000_000
MIN_FREE_MEMORY = 4_000_000_000

_MEMORY = Path("/dev/shm")
_NOT_COPIED = {".git", FOLDER, "node_modules", ".tox", ".nox"}

_in_use: set[Path] = set()  # the scratch folders of this process's open views
_making_scratch = threading.Lock()


@dataclass
class View:
    """One view, for as long as its run lasts."""

    files: Path  # where what the run wrote into the project can be read
    mounts: Sequence[str] = ()  # for bubblewrap; none for a swap
    rewritten: list[str] = field(default_factory=list)  # afterwards: the replaced files that the run wrote to


class _TooMuchToCopy(Exception):
    pass


@contextlib.asynccontextmanager
async def private_view(
    places: Places, overlay: Overlay, set_aside: SetAsideFolder, outside: Iterable[Path] = (), is_sealed: bool = False
) -> AsyncIterator[View]:
    """`outside` are build folders beyond the project, whose changes are to be thrown away too.

    In a view that `is_sealed`, what is shared with the real project is read-only.
    """
    scratch = await finish_in_thread(_new_scratch, places)
    try:
        if view := await finish_in_thread(_mounted, places, scratch, overlay, list(outside), is_sealed):
            yield view
            view.rewritten = await finish_in_thread(_rewritten, view.files, overlay)
        else:
            async with swapped(places, overlay, set_aside):
                view = View(places.project)
                yield view
            view.rewritten = set_aside.names
    finally:
        await finish_in_thread(discard_folder, scratch)
        _in_use.discard(scratch)


def discard_view(places: Places) -> None:
    """What a killed run left, which may hold held-out files."""
    for place in (places.private, _MEMORY):
        for scratch in place.glob(f"{_prefix(places)}*"):
            if not (scratch.is_symlink() or scratch in _in_use):
                discard_folder(scratch)


def _prefix(places: Places) -> str:
    return f"nexforge-view-{places.private.name}-"


def _new_scratch(places: Places) -> Path:
    """In memory where little will be built, since unmounting a layer waits for its whole disk to be written out."""
    is_built = any((places.project / name).is_dir() for name in ("build", "target"))
    place = _MEMORY if not is_built and _can_hold_a_layer(_MEMORY) else places.make_private()
    with _making_scratch:
        discard_view(places)  # the project's lock is held, so no other process has one
        scratch = Path(tempfile.mkdtemp(prefix=_prefix(places), dir=place))
        _in_use.add(scratch)
    return scratch


@functools.cache
def _can_hold_a_layer(folder: Path) -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError), tempfile.NamedTemporaryFile(dir=folder) as trial:
            os.setxattr(trial.name, "user.trial", b"")
            return shutil.disk_usage(folder).free >= MIN_FREE_MEMORY
    return False


def discard_folder(scratch: Path) -> None:
    """The kernel and some build tools leave folders that nobody may enter or write to."""
    for at, folders, _ in os.walk(scratch):
        for folder in (Path(at, name) for name in folders):
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(stat.S_IRWXU)
    discard(scratch)


def _mounted(places: Places, scratch: Path, overlay: Overlay, outside: list[Path], is_sealed: bool) -> View | None:
    if available_sandbox() != "bubblewrap":
        return None
    with _making_scratch:
        has_layers = _has_layers(places.project, scratch.parent, _prefix(places))
    if has_layers:
        mounts = _layer_over(places.project, scratch / "project", overlay, places.as_commands_see(places.project))
        for number, folder in enumerate(outside):
            mounts += _layer_over(folder, scratch / str(number), {}, folder)
        return View(scratch / "project/files", mounts + _bound(_mounts_inside(places.project), places, is_sealed))
    try:
        copies = {folder: scratch / str(number) for number, folder in enumerate([places.project, *outside])}
        mounts = [word for folder, copy in copies.items() for word in _copy_of(folder, copy, places, is_sealed)]
    except (_TooMuchToCopy, OSError):
        return None
    _lay(copies[places.project], overlay)
    return View(copies[places.project], mounts)


@functools.cache
def _has_layers(project: Path, place: Path, prefix: str) -> bool:
    scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=place))
    try:
        mounts = _layer_over(project, scratch, {"a hidden file": None}, project)
        trial = in_view(["/bin/sh", "-c", ":"], mounts)
        return not subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).returncode
    except (OSError, subprocess.SubprocessError):
        return False
    finally:
        discard_folder(scratch)


def _layer_over(folder: Path, scratch: Path, overlay: Overlay, shown_at: Path) -> list[str]:
    files, work = scratch / "files", scratch / "work"
    files.mkdir(parents=True)
    work.mkdir()
    shutil.copymode(folder, files)
    _lay(files, overlay)
    for name in sorted(name for name, content in overlay.items() if not content):
        if not (obstacle_to(files, name) or os.path.lexists(files / name)):
            (files / name).parent.mkdir(parents=True, exist_ok=True)
            if sys.platform == "linux":
                os.mknod(files / name, stat.S_IFCHR)  # the kernel's mark for a file that a layer hides
    return ["--overlay-src", str(folder), "--overlay", str(files), str(work), str(shown_at)]


def _mounts_inside(project: Path) -> list[Path]:
    """A layer would hide them."""
    import psutil

    mounts = [Path(each.mountpoint) for each in psutil.disk_partitions(all=True)]
    return [path for path in mounts if project in path.parents]


def _copy_of(folder: Path, copy: Path, places: Places, is_sealed: bool) -> list[str]:
    """With the files' times, so that a build there makes only what has changed."""
    home = places.home
    shared: list[Path] = []
    files_left, bytes_left = MAX_COPIED_FILES, MAX_COPIED_BYTES

    def left_out(at: str, names: list[str]) -> list[str]:
        nonlocal files_left, bytes_left
        statuses = {Path(at, name): Path(at, name).lstat() for name in names}
        folders = [path for path, status in statuses.items() if stat.S_ISDIR(status.st_mode)]
        installed = [path for path in folders if path.name in _NOT_COPIED or (path / "pyvenv.cfg").exists()]
        shared.extend(path for path in installed if path != home)
        files_left, bytes_left = files_left - len(names), bytes_left - sum(each.st_size for each in statuses.values())
        if files_left < 0 or bytes_left < 0:
            raise _TooMuchToCopy
        sockets = [
            path for path, status in statuses.items() if stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode)
        ]
        homes = [each for each in folders if each == home]
        return [path.name for path in (*installed, *sockets, *homes)]

    shutil.copytree(folder, copy, symlinks=True, ignore=left_out)
    return ["--bind", str(copy), str(places.as_commands_see(folder)), *_bound(shared, places, is_sealed)]


def _bound(folders: list[Path], places: Places, is_sealed: bool) -> list[str]:
    words = []
    for folder in folders:
        seen = places.as_commands_see(folder)
        words += ["--ro-bind" if is_sealed else "--bind", str(folder), str(seen)]
        if is_sealed and folder.name == "node_modules":
            words += with_own_node_caches(folder, seen)
    return words


def _lay(root: Path, overlay: Overlay) -> None:
    for name in sorted(overlay):
        if not obstacle_to(root, name):
            remove(root / name)
    for name, content in sorted(overlay.items()):
        if content:
            if obstacle := obstacle_to(root, name):
                remove(root / obstacle)
            create(root / name, content)


def _rewritten(files: Path, overlay: Overlay) -> list[str]:
    found = {name: None if obstacle_to(files, name) else data_at(files / name) for name in overlay}
    return [name for name, content in overlay.items() if found[name] not in (None, content and content.data)]
