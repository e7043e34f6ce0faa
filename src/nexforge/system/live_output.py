"""The last lines of a command that is still running, for whoever watches."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from nexforge.base.text import ESCAPE_CODE
from nexforge.config.keys import Keys
from nexforge.system.output import Collector, Finished

SHOWN_LINES, SHOWN_CHARACTERS = 5, 200
READ_BYTES = 16_000  # far more than is shown, so that the cut cannot leave half a key on the screen
# Seconds between two looks. A goal stores each one, so a command that goes on for long is looked at less often.
FIRST_PAUSE, LATER_PAUSE, FIRST_SECONDS = 0.25, 1, 30


class LiveOutput:
    """It looks at a command's output by the clock, so a flood costs no more than a trickle."""

    def __init__(self, keys: Keys, show: Callable[[str], None]) -> None:
        self._keys, self._show = keys, show
        self._collector: Collector | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._began, self._shown = time.monotonic(), ""

    @property
    def so_far(self) -> str:
        """All that has been printed, as a model gets it."""
        if not self._collector:
            return ""
        return self._keys.mask_unfinished(Finished(None, self._collector.data, 0).for_model).rstrip()

    def watch(self, collector: Collector) -> Collector:
        self._collector = collector
        if not self._timer:
            self._look_later()
        return collector

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look_later(self) -> None:
        pause = FIRST_PAUSE if time.monotonic() < self._began + FIRST_SECONDS else LATER_PAUSE
        self._timer = asyncio.get_running_loop().call_later(pause, self._look)

    def _look(self) -> None:
        assert self._collector
        self._look_later()
        lines = last_lines(self._collector.last_bytes(READ_BYTES), self._keys)
        if lines != self._shown:
            self._shown = lines
            self._show(lines)


def last_lines(data: bytes, keys: Keys) -> str:
    """As a terminal would show them: a bar that draws over itself is one line."""
    text = keys.mask_unfinished(ESCAPE_CODE.sub("", Finished(None, data, 0).as_printed))
    lines = text.rstrip().rsplit("\n", SHOWN_LINES)[-SHOWN_LINES:]
    if len(data) == READ_BYTES and text.rstrip().count("\n") < SHOWN_LINES:  # the first one has lost its start
        lines[0] = "…" + lines[0][SHOWN_CHARACTERS:][-SHOWN_CHARACTERS:]
    return "\n".join(line.rstrip("\r").rpartition("\r")[2][: SHOWN_CHARACTERS + 1] for line in lines)


_current: ContextVar[LiveOutput | None] = ContextVar("live_output", default=None)


@contextlib.contextmanager
def watching(keys: Keys, show: Callable[[str], None]) -> Iterator[LiveOutput]:
    """Around something that may call `watched`, such as a tool."""
    live = LiveOutput(keys, show)
    token = _current.set(live)
    try:
        yield live
    finally:
        _current.reset(token)
        live.close()


def watched(collector: Collector) -> Collector:
    """Its output is shown while it comes, if somebody is `watching`."""
    live = _current.get()
    return live.watch(collector) if live else collector
