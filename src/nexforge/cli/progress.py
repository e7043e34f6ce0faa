"""Events for a person who is watching or listening: answers on stdout, progress on stderr, and speech."""

import asyncio
import contextlib
import shutil
import sys
import time

from nexforge import events
from nexforge.base.text import last_line, visible
from nexforge.cli.console import is_terminal, on_signals, show, show_json, tell, write
from nexforge.config.loading import Config
from nexforge.display.event_text import line_for
from nexforge.display.figures import countdown_line, proof_progress_line
from nexforge.display.goal_text import cut_to
from nexforge.display.notification import notification_codes
from nexforge.events import Event


def print_json(event: Event) -> None:
    """Whole messages only: their pieces would be most of the output and say nothing more."""
    if not isinstance(event, events.Passing):
        show_json(event)


def notify(text: str) -> None:
    if is_terminal(sys.stderr):
        write(sys.stderr, f"{notification_codes(text)}\a")


class ProgressPrinter:
    """A printer of events as lines on stderr."""

    def __init__(self) -> None:
        self._countdown: asyncio.TimerHandle | None = None
        self._has_bar = False

    def __call__(self, event: Event) -> None:
        self.clear_countdown()
        if is_terminal(sys.stderr) and (passing := _passing_line(event)):
            tell(passing, end="")
            self._has_bar = True
        elif (line := line_for(event)) is not None:
            tell(line)
        if isinstance(event, events.Retrying | events.OffPeakWait) and is_terminal(sys.stderr):
            self._count_down(time.time() + event.seconds, isinstance(event, events.Retrying))

    def clear_countdown(self) -> None:
        if self._countdown:
            self._countdown.cancel()
        if self._countdown or self._has_bar:
            self._countdown, self._has_bar = None, False
            write(sys.stderr, "\r\x1b[K")

    def _count_down(self, until: float, is_retry: bool) -> None:
        write(sys.stderr, "\r\x1b[K")
        if (seconds := until - time.time()) > 0:
            tell(f"  {countdown_line(seconds, is_retry)}", end="")
            self._countdown = asyncio.get_running_loop().call_later(1, self._count_down, until, is_retry)


def _passing_line(event: Event) -> str:
    """One that the next line takes the place of, so it must not wrap."""
    if isinstance(event, events.ProofProgress):
        return f"    {proof_progress_line(event)}"
    if isinstance(event, events.ToolPrinted | events.CheckPrinted):
        room = max(shutil.get_terminal_size().columns - 8, 10)
        return "    │ " + cut_to(visible(last_line(event.text, room)), room)
    return ""


class AnswerPrinter:
    """A printer of a chat's events: the model's text on stdout as it streams, and the rest on stderr."""

    def __init__(self, streams: bool) -> None:
        self.streams = streams
        self._progress = ProgressPrinter()
        self._in_line = False

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TextPiece) and self.streams:
            self._progress.clear_countdown()
            show(event.text, end="")
            self._in_line = not event.text.endswith("\n")
        else:
            self.end_line()
            self._progress(event)

    def end_line(self) -> None:
        self._progress.clear_countdown()
        if self._in_line:
            show("")
            self._in_line = False


async def speak_to_the_end(config: Config, text: str) -> None:
    if config.settings.voice.mode != "off":
        from nexforge.chat.voice.speaker import Speaker

        async with contextlib.aclosing(Speaker(config.settings.voice, ProgressPrinter())) as speaker:
            on_signals(speaker.stop, speaker.stop)
            speaker.speak(text)
            await speaker.finish()
