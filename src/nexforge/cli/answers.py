"""A chat's events for a person: the model's text on stdout as it streams, and the rest on stderr."""

from nexforge import events
from nexforge.cli.console import show
from nexforge.cli.progress import ProgressPrinter


class AnswerPrinter:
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
