"""A host's JSON Lines transcript, read from its end, and never the same stretch twice."""

from __future__ import annotations

import os
import time
import zlib

from nexforge.guard.call import Call, Unavailable, object_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

FIRST_BLOCK_BYTES, BLOCK_BYTES = 65_536, 1_048_576
MAX_LINE_BYTES = 64_000_000
MAX_SEARCHED_BYTES = 2_000_000_000
_CHECKED_BYTES = 4096
FRESH_SECONDS = 60


class Transcript:
    """A host's record of one session."""

    def __init__(self, call: Call) -> None:
        self._path, self._searches = call.text("transcript_path"), call.memory.setdefault("searches", {})

    def __enter__(self) -> Transcript:
        if not (os.path.isfile(self._path) and os.access(self._path, os.R_OK)):
            raise Unavailable("no_transcript")
        self._file = open(self._path, "rb")
        self._size = self._file.seek(0, os.SEEK_END)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def first(self) -> dict[str, Any]:
        self._file.seek(0)
        return object_in(self._file.readline(MAX_LINE_BYTES))

    def newest(
        self,
        name: str,
        words: tuple[bytes, ...],
        read: Callable[[dict[str, Any]], Any],
        before: int | None = None,
        within: int = MAX_SEARCHED_BYTES,
    ) -> tuple[int, Any]:
        """The offset and the value of the newest record that `read` makes something of, or -1 and None.

        Only lines with one of `words` are parsed. The search is remembered as `name`, and next time covers what is new.
        """
        end = self._size if before is None else before
        start, checksum, found = self._searches.get(name, (0, 0, (-1, None)))
        if not end - within <= start <= end or self._checksum(start) != checksum:  # too long ago, or another file
            start, found = max(end - within, 0), (-1, None)
        searched_to = start
        for offset, block in self._blocks(start, end):
            # A last line with no line break may be half written, so it is read again.
            searched_to = max(searched_to, offset + block.rfind(b"\n") + 1)
            if any(word in block for word in words) and (newer := _newest_in(block, words, read)):
                found = offset + newer[0], newer[1]
                break
        self._searches[name] = searched_to, self._checksum(searched_to), found
        return found[0], found[1]

    def _checksum(self, end: int) -> int:
        return zlib.crc32(self._read(max(end - _CHECKED_BYTES, 0), end))

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def _blocks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Whole lines, the newest block first."""
        size = FIRST_BLOCK_BYTES
        while end > start:
            offset = max(end - size, start)
            block = self._read(offset, end)
            cut = block.find(b"\n", 0, -1) + 1 if offset > start else 0
            if offset > start and not cut and size < MAX_LINE_BYTES:
                size *= 2
                continue
            yield offset + cut, block[cut:]
            end, size = offset + cut, BLOCK_BYTES


def _newest_in(block: bytes, words: tuple[bytes, ...], read: Callable[[dict[str, Any]], Any]) -> tuple[int, Any] | None:
    end = len(block)
    while end > 0:
        start = block.rfind(b"\n", 0, end) + 1
        line = block[start:end]
        if any(word in line for word in words) and (value := read(object_in(line))) is not None:
            return start, value
        end = start - 1
    return None


def is_fresh(stamp: float | str | None) -> bool:
    """Unix seconds, or a time in ISO 8601 and UTC."""
    oldest = int(time.time()) - FRESH_SECONDS
    if isinstance(stamp, str):
        return stamp >= time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(oldest))
    return stamp is not None and stamp >= oldest
