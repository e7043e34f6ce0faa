"""A goal's events on disk. Whoever runs the goal adds to the file, and any process can read and follow it.

The writer never knows of a reader, so no reader can slow it down.
"""

import asyncio
import contextlib
import functools
import mmap
import os
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.base.threads import until
from nexforge.base.wording import t
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.events import Event

EVENTS_VERSION = 1
MAX_BYTES_WITH_THINKING = 100_000_000  # past this a model's reasoning and a command's live lines are not stored
POLL_SECONDS = 0.04
QUIET_SECONDS = 1  # after which a reader asks whether the writer is still there
_BYTES_AT_ONCE = 1 << 16
_DECODER = msgspec.json.Decoder(events.GoalEvent)


class _Header(msgspec.Struct):
    version: int


def run_folder(places: Places, goal_id: str) -> Path:
    """It is in NexForge's home, which only the user can open and the sandbox hides."""
    return places.home / "runs" / goal_id


class EventLog:
    """The reading side of one goal's `events.jsonl`."""

    def __init__(self, places: Places, goal_id: str) -> None:
        self.folder = run_folder(places, goal_id or "unknown")
        self.path = self.folder / "events.jsonl"

    @property
    def has_writer(self) -> bool:
        """A run holds its lock up to its last event, which comes after it has freed the project's."""
        return any(map(_is_held, self.folder.glob("*.lock")))

    @property
    def age(self) -> float | None:
        """Of the last event, in seconds."""
        with contextlib.suppress(OSError):
            return max(time.time() - self.path.stat().st_mtime, 0)
        return None

    @property
    def last_seq(self) -> int:
        return next((event.seq for _, event in self.backwards()), 0)

    def backwards(self) -> Iterator[tuple[int, Event]]:
        """Each with the position of its end. The cost is that of what is taken, however long the file is."""
        if not (self.path.is_file() and self.path.stat().st_size):
            return
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            self._require_known_version(file.readline())
            end = data.rfind(b"\n") + 1
            while end:
                start = data.rfind(b"\n", 0, end - 1) + 1
                if event := _decoded(data[start:end]):
                    yield end, event
                end = start

    async def read(self, after: int, follow: bool) -> AsyncIterator[Event]:
        """With `follow`, up to the end of the run that is writing."""
        if not self.path.is_file():
            return
        position = next((end for end, event in self.backwards() if event.seq <= after or not after), 0)
        with self.path.open("rb") as file:
            file.seek(position if after else 0)
            is_live = follow and self.has_writer
            may_be_over, has_result = True, False
            while True:
                lines = file.readlines(_BYTES_AT_ONCE)
                size = file.tell()
                if lines and not lines[-1].endswith(b"\n"):  # it is being written
                    file.seek(-len(lines.pop()), os.SEEK_CUR)
                for event in filter(None, map(_decoded, lines)):
                    if event.seq > after:
                        after = event.seq
                        may_be_over = has_result = isinstance(event, events.GoalResult)
                        yield event
                if lines:
                    await asyncio.sleep(0)
                elif not is_live:
                    return
                elif may_be_over and not self.has_writer:
                    is_live = False  # what it wrote last is read first
                else:
                    seconds = POLL_SECONDS if has_result else QUIET_SECONDS
                    may_be_over = not await until(functools.partial(self._has_grown, size), POLL_SECONDS, seconds)

    def _has_grown(self, size: int) -> bool:
        try:
            return os.stat(self.path).st_size != size  # noqa: PTH116 (pathlib would double the cost of waiting)
        except OSError:
            return False

    def _require_known_version(self, first_line: bytes) -> None:
        with contextlib.suppress(ValueError):
            if msgspec.json.decode(first_line, type=_Header).version > EVENTS_VERSION:
                raise UserError(t("file.newer", path=self.path), "newer_format")


class EventWriter:
    """The writing side, for one run of a goal."""

    def __init__(self, log: EventLog, keys: Keys) -> None:
        self._keys = keys
        log.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        log.folder.mkdir(mode=0o700, exist_ok=True)
        for lock in log.folder.glob("*.lock"):
            if not _is_held(lock):
                lock.unlink(missing_ok=True)
        self._file = log.path.open("ab", buffering=0)
        self._lock = FileLock(log.folder / f"{os.urandom(6).hex()}.lock", thread_local=False)
        self._lock.acquire()
        self._size = self._file.tell()
        self._may_be_torn = self._size > 0  # by a kill
        if not self._size:
            self._file.write(msgspec.json.encode(_Header(EVENTS_VERSION)) + b"\n")

    def append(self, event: Event) -> None:
        is_spare = isinstance(event, events.ThinkingPiece | events.ToolPrinted | events.CheckPrinted)
        if is_spare and self._size > MAX_BYTES_WITH_THINKING:
            return
        line = b"\n" * self._may_be_torn + self._keys.mask_json(events.encode(event)) + b"\n"
        self._may_be_torn = True
        self._may_be_torn = self._file.write(line) != len(line)
        self._size += len(line)

    def close(self) -> None:
        self._file.close()
        self._lock.release()


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # its goal has just been deleted
        return False


def _decoded(line: bytes) -> Event | None:
    """None for the header, and for a line that a kill or a full disk has torn."""
    try:
        event: Event = _DECODER.decode(line)
    except ValueError:
        return None
    return event
