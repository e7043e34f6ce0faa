"""Replaces some of the project's files for the length of one check, in a way that survives a kill.

It happens in place, because editable installs, `node_modules` and build caches know the project by its path.
The list of what will be replaced is on disk before anything is, and each file is moved away, never overwritten.
"""

import contextlib
import hashlib
import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.storage import remove, write_atomically
from nexforge.base.threads import finish_in_thread
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.snapshots.placing import (
    Content,
    SetAsideFolder,
    create,
    data_at,
    move,
    obstacle_to,
    parents_of,
    remove_if_empty,
)

SWAP_VERSION = 1
_LIST = "list.json"

Overlay = Mapping[str, Content | None]  # None hides the file


class _Entry(msgspec.Struct):
    name: bytes
    existed: bool
    digest: str | None  # of what is laid in its place


class _Swap(msgspec.Struct):
    version: int
    entries: list[_Entry]
    new_folders: list[bytes]


@contextlib.asynccontextmanager
async def swapped(places: Places, overlay: Overlay, set_aside: SetAsideFolder) -> AsyncIterator[None]:
    """Whatever else is found at these names afterwards is set aside."""
    if not overlay:
        yield
        return
    try:
        await finish_in_thread(_lay, places, overlay)
        yield
    finally:
        await finish_in_thread(swap_back, places, set_aside)


def _lay(places: Places, overlay: Overlay) -> None:
    root = places.project
    # A file that was renamed only in letter case is one entry, under its present name.
    spellings = _former_spellings(root, overlay)
    overlay = {name: overlay[spellings.get(name, name)] for name in overlay.keys() - set(spellings.values())}
    in_the_way = [obstacle_to(root, name) for name, content in overlay.items() if content]
    obstacles = {each for each in in_the_way if each}
    names = sorted({*overlay, *obstacles})  # a folder before what is in it
    going = set(names)

    def exists(name: str) -> bool:
        return going.isdisjoint(parents_of(name)) and not obstacle_to(root, name) and os.path.lexists(root / name)

    entries = [_Entry(os.fsencode(name), exists(name), _digest(overlay.get(name))) for name in names]
    folders = {parent for name in names for parent in parents_of(name) if parent in going or not exists(parent)}
    swap = _Swap(SWAP_VERSION, entries, [os.fsencode(folder) for folder in folders])
    write_atomically(places.swapped_out / _LIST, msgspec.json.encode(swap))
    for number, (name, entry) in enumerate(zip(names, entries, strict=True)):
        if entry.existed:
            move(root / name, places.swapped_out / str(number))
    for name in names:
        if content := overlay.get(name):
            create(root / spellings.get(name, name), content)


def _former_spellings(root: Path, overlay: Overlay) -> dict[str, str]:
    """Each hidden name that the disk cannot tell from a laid one, with that one."""
    laid = {name.casefold(): name for name, content in overlay.items() if content}
    found = {}
    for name in (name for name, content in overlay.items() if not content and name.casefold() in laid):
        with contextlib.suppress(OSError):
            status = (root / name).lstat()
            if os.path.samestat(status, (root / laid[name.casefold()]).lstat()) and status.st_nlink == 1:
                found[name] = laid[name.casefold()]
    return found


def swap_back(places: Places, set_aside: SetAsideFolder) -> None:
    """Safe to repeat, and to interrupt."""
    root, folder = places.project, places.swapped_out
    if (folder / _LIST).exists():
        try:
            swap = msgspec.json.decode((folder / _LIST).read_bytes(), type=_Swap)
        except ValueError as error:
            raise UserError(t("file.unreadable", path=folder / _LIST, error=error)) from None
        if swap.version > SWAP_VERSION:
            raise UserError(t("file.newer", path=folder / _LIST), "newer_format")
        kept = {os.fsdecode(entry.name): folder / str(n) for n, entry in enumerate(swap.entries) if entry.existed}
        # These were never moved, or are back already.
        in_place = {name for name, original in kept.items() if not os.path.lexists(original)}
        new_folders = [name for name in map(os.fsdecode, swap.new_folders) if name not in in_place]
        for entry in reversed(swap.entries):
            name = os.fsdecode(entry.name)
            if in_place.isdisjoint([*parents_of(name), name]) and not obstacle_to(root, name):
                if name in new_folders:
                    remove_if_empty(root, new_folders)
                _clear(root, name, entry.digest, set_aside)
        remove_if_empty(root, new_folders)
        for name, original in kept.items():
            if name not in in_place:
                if obstacle := obstacle_to(root, name):
                    set_aside.take(obstacle)
                move(original, root / name)
                if (root / name).is_file() and not (root / name).is_symlink():
                    os.utime(root / name)  # or make and cargo would keep what they built from the other version
        (folder / _LIST).unlink()
    remove(folder)


def _clear(root: Path, name: str, digest: str | None, set_aside: SetAsideFolder) -> None:
    data = data_at(root / name)
    if data is not None and (not data or _digest(Content(data)) == digest):  # empty: killed while it was laid
        remove(root / name)
    elif os.path.lexists(root / name):
        set_aside.take(name)


def _digest(content: Content | None) -> str | None:
    return hashlib.sha256(content.data).hexdigest() if content else None
