"""Reading a user's file, and writing files so that a crash leaves the old content or the new, never half of each."""

import contextlib
import errno
import io
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO, TypeVar

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.text import decode, is_binary
from nexforge.base.wording import t

DRAFT_NAME = re.compile(r"\.nf-[0-9a-f]{12}\.tmp")
BUSY_SECONDS = 2  # to wait for another program to close a file
_LOCKS_OPEN_FILES = os.name == "nt"
_LINK_TAGS = (0xA000000C, 0xA0000003)  # of Windows' reparse points: a symbolic link, and a junction

Stored = TypeVar("Stored", bound=msgspec.Struct)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".nf-{os.urandom(6).hex()}.tmp")


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """An existing file keeps its owner, and its mode unless `mode` is given. A symlink is written through."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if mode is None and old:
        mode = stat.S_IMODE(old.st_mode)
    draft = draft_beside(path)
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old and sys.platform != "win32":
            with contextlib.suppress(PermissionError):
                os.chown(draft, old.st_uid, old.st_gid)
        if mode is not None:
            draft.chmod(mode)
        rename(draft, path)
    finally:
        remove_file(draft)


def write_keeping_links(path: Path, data: bytes) -> None:
    """A file that has other names is written in place, since a new file would be parted from them."""
    if not (path.exists() and path.stat().st_nlink > 1):
        return write_atomically(path, data)
    with path.open("r+b", 0) as file:
        old = file.read()
        try:
            _overwrite(file, data)
        except OSError:  # as when the disk is full. The old content has its room still
            _overwrite(file, old)
            raise


def _overwrite(file: io.FileIO, data: bytes) -> None:
    file.seek(0)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.truncate()


def rename(source: Path, target: Path) -> None:
    """A file at the target is replaced."""
    _when_free(lambda: source.replace(target), target)


def remove(path: Path) -> None:
    if path.is_dir() and not is_link(path):
        shutil.rmtree(path, onerror=_remove_again)
    else:
        remove_file(path)


def remove_file(path: Path) -> None:
    _when_free(lambda: path.unlink(missing_ok=True), path)


def discard(folder: Path) -> None:
    """As much of it as can be removed."""

    def go_on(*failure: Any) -> None:
        with contextlib.suppress(OSError):
            _remove_again(*failure)

    shutil.rmtree(folder, onerror=go_on)


def is_link(path: Path | os.DirEntry[str]) -> bool:
    """A junction is one too, though Python takes it for a plain folder."""
    if sys.platform == "win32":
        with contextlib.suppress(OSError):
            return path.stat(follow_symlinks=False).st_reparse_tag in _LINK_TAGS
    return path.is_symlink()


def _remove_again(action: Callable[[str], object], name: str, failure: Any) -> None:
    if not (_LOCKS_OPEN_FILES and isinstance(failure[1], PermissionError)):
        raise failure[1]
    _when_free(lambda: action(name), Path(name))


def _when_free(action: Callable[[], object], path: Path) -> None:
    """Windows neither replaces nor removes a file that is read-only, or that a reader or a virus scanner has open."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            action()
            return
        except PermissionError:
            if not _LOCKS_OPEN_FILES:
                raise
            if time.monotonic() > deadline:
                raise PermissionError(errno.EACCES, t("file.busy"), str(path)) from None
        with contextlib.suppress(OSError):
            if not is_link(path):
                path.chmod(stat.S_IWRITE)
        time.sleep(0.02)


def read_or_empty(path: Path, kind: type[Stored]) -> Stored:
    """For a small file of things that can be asked or learned again, so an unreadable one counts as empty."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError, RecursionError):
        return kind()


def write_json(path: Path, value: msgspec.Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", 0o600)


def read_text(file: TextIO | str, limit: int) -> str:
    """All of a stream, or of the file at a path."""
    name = file if isinstance(file, str) else "stdin"
    try:
        with open(file if isinstance(file, str) else file.fileno(), "rb", closefd=isinstance(file, str)) as source:
            data = source.read(limit + 1)
    except OSError as error:
        raise UserError(t("file.unreadable", path=name, error=error.strerror)) from None
    if len(data) > limit:
        raise UserError(t("file.too_large", path=name, limit=f"{limit:,}"))
    if is_binary(data):
        raise UserError(t("file.binary", path=name))
    return decode(data) if data else ""


def write_quickly(path: Path, data: bytes) -> None:
    """For what must outlast a kill, but need not wait for the disk."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(data)
    rename(draft, path)
