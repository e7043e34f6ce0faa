"""Reading a user's file, and writing files so that a crash leaves the old content or the new, never half of each."""

import contextlib
import os
import re
import shutil
import stat
import sys
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from nexforge.errors import UserError
from nexforge.text import decode, is_binary
from nexforge.wording import t

DRAFT_NAME = re.compile(r"\.nf-[0-9a-f]{12}\.tmp")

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
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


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
