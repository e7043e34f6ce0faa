"""What a command has printed and how it ended, whole and in short for a model."""

import asyncio
import itertools
import locale
import sys

from msgspec import Struct

from nexforge.base.text import ESCAPE_CODE, encoding_of, unix_lines

MANY_REPEATS = 4
_CONTINUATIONS, _LEADS = bytes(range(0x80, 0xC0)), bytes(range(0xC0, 0x100))  # of a character in UTF-8


class Finished(Struct, frozen=True):
    """A command's output and exit code."""

    exit_code: int | None  # None when the time limit ended it
    data: bytes
    left_running: int  # processes that it left running
    has_slept: bool = False  # the machine, while it ran

    @property
    def output(self) -> str:
        return unix_lines(self.as_printed)

    @property
    def for_model(self) -> str:
        return terse(self.as_printed)

    @property
    def as_printed(self) -> str:
        """On Windows some programs write UTF-8 and others the old code page."""
        encoding = encoding_of(self.data) if sys.platform == "win32" else locale.getpreferredencoding(False)
        return self.data.decode(encoding, errors="replace")


class Collector(asyncio.SubprocessProtocol):
    """A reader of a running command's output.

    Tells the command's exit from the end of its output, which a child in the background can hold open.
    """

    def __init__(self, kept_bytes: int) -> None:
        self._kept_bytes = kept_bytes
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self._head, self._tail = bytearray(), bytearray()
        self._dropped = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._kept_bytes - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._kept_bytes) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def last_bytes(self, count: int) -> bytes:
        return bytes(self._head[-count:] + self._tail[-count:])[-count:]

    @property
    def data(self) -> bytes:
        if not self._dropped:
            return bytes(self._head + self._tail)
        # Half a character at the cut would hide that all the rest is UTF-8.
        head = self._head.rstrip(_CONTINUATIONS).rstrip(_LEADS)
        gap = f"\n[{self._dropped:,} bytes not kept]\n"
        return bytes(head + gap.encode() + self._tail.lstrip(_CONTINUATIONS))


class TwoPipes(Collector):
    """A collector for a command whose errors are `apart`. It is drained only when both pipes are."""

    _open_pipes = 2

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes -= 1
        if not self._open_pipes:
            self.drained.set()


class OutputAndErrors(TwoPipes):
    """A collector whose own data is stdout alone."""

    def __init__(self, kept_bytes: int) -> None:
        super().__init__(kept_bytes)
        self.errors = Collector(kept_bytes)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            super().pipe_data_received(fd, data)
        else:
            self.errors.pipe_data_received(fd, data)


def terse(output: str) -> str:
    """Whatever is left out is counted in its place."""
    kept = []
    for line, same in itertools.groupby(map(_as_last_drawn, ESCAPE_CODE.sub("", output).split("\n"))):
        count = sum(1 for _ in same)
        note = f"[the same line {count - 1:,} more times]"
        saves_room = (count - 1) * (len(line) + 1) > len(note)
        if count >= MANY_REPEATS and saves_room:
            kept += [line, note]
        else:
            kept += [line] * count
    return "\n".join(kept)


def _as_last_drawn(line: str) -> str:
    states = line.strip("\r").split("\r")
    if len(states) < MANY_REPEATS:
        return "\n".join(states)
    return f"{states[-1]} [drawn over {len(states) - 1:,} times]"
