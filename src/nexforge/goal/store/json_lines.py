"""An append-only file of JSON records that survives a kill in mid-write."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.wording import t
from nexforge.config.keys import Keys


class _Versioned(msgspec.Struct):
    version: int


def read_records(path: Path, kind: Any, version: int) -> Iterator[Any]:
    """The first record carries the format's version."""
    decoder = msgspec.json.Decoder(kind)
    for number, line in enumerate(_intact(path.read_bytes()).split(b"\n"), 1):
        try:
            if number == 1 and line and msgspec.json.decode(line, type=_Versioned).version > version:
                raise UserError(t("file.newer", path=path), "newer_format")
            if line.strip():
                yield decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise UserError(t("goal.damaged", path=path, line=number, error=error), "damaged") from None


def _intact(data: bytes) -> bytes:
    """Without the last line, if that is torn."""
    last_line = data.rstrip().rfind(b"\n") + 1
    try:
        msgspec.json.decode(data[last_line:])
    except (ValueError, RecursionError):
        return data[:last_line]
    return data


class JsonLines:
    """An open JSON Lines file that is only added to.

    With a `copy`, each record is added to that too, and `repair` is called if anything else has written to it.
    """

    def __init__(
        self, path: Path, keys: Keys, copy: Path | None = None, repair: Callable[[], None] = lambda: None
    ) -> None:
        self.path, self._keys, self._copy, self._repair = path, keys, copy, repair
        self._file = path.open("a+b")
        self._file.seek(0)
        intact = _intact(self._file.read())
        self._file.truncate(len(intact))
        if intact and not intact.endswith(b"\n"):
            self._file.write(b"\n")
            self._file.flush()
        if copy:
            write_atomically(copy, path.read_bytes())
        self._copy_as_left = self._copy_status()

    def append(self, record: msgspec.Struct, sync: bool = True) -> bytes:
        """Returns it as stored. Without `sync` the record survives a kill, though perhaps not a power cut."""
        line = self._keys.mask_json(msgspec.json.encode(record)) + b"\n"
        if self._copy_status() != self._copy_as_left:
            self._repair()
        self._file.write(line)
        self._file.flush()
        if sync:
            os.fsync(self._file.fileno())
        if self._copy:
            with self._copy.open("ab") as copy:
                copy.write(line)
            self._copy_as_left = self._copy_status()
        return line

    def close(self) -> None:
        self._file.close()
        if self._copy:
            with self._copy.open("ab") as copy:
                os.fsync(copy.fileno())

    def _copy_status(self) -> tuple[int, ...] | None:
        with contextlib.suppress(OSError):
            if self._copy:
                status = self._copy.lstat()
                return (
                    status.st_ino,
                    status.st_size,
                    status.st_mtime_ns,
                    status.st_ctime_ns,
                )  # on Windows the last is its birth
        return None
