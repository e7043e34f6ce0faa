"""The files that fit a half-typed `@name`."""

import contextlib
import heapq
import itertools
import re
import time
from pathlib import Path

MAX_FILES, MAX_OFFERED = 50_000, 50
FRESH_SECONDS = 10

_OPEN_MENTION = re.compile(r'(?<![A-Za-z0-9_.])[@＠]("[^"\n]*|[^\s"@＠]*)\Z')


def open_mention(before_cursor: str) -> str:
    """The `@name` that is being typed, with its `@`; else nothing."""
    match = _OPEN_MENTION.search(before_cursor[-500:])
    return match[0] if match else ""


class FileNames:
    """The project's file names, read again when they are some seconds old."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: list[str] = []
        self._read_at: float | None = None

    def mentions_for(self, mention: str) -> list[str]:
        """Best first: the path begins so, then the file's own name does, then either contains it. It may block."""
        from nexforge.system.walking import listed_name, walk

        if self._read_at is None or time.monotonic() - self._read_at > FRESH_SECONDS:
            entries = itertools.islice(walk(self._root, self._root), MAX_FILES)
            with contextlib.suppress(OSError):  # the tree changed under the walk; the older list serves
                self._names = [listed_name(name, entry) for name, entry in entries]
            self._read_at = time.monotonic()
        typed = mention[1:].lstrip('"').replace("\\", "/").removeprefix("./").casefold()

        def rank(name: str) -> tuple[bool, bool, bool, bool]:
            path = name.casefold()
            own_name = path.rstrip("/").rpartition("/")[2]
            return path != typed, not path.startswith(typed), not own_name.startswith(typed), path.startswith(".")

        fitting = (name for name in self._names if typed in name.casefold() and name.isprintable())
        best = heapq.nsmallest(MAX_OFFERED, fitting, rank)
        return [f'@"{name}"' if " " in name else f"@{name}" for name in best]
