"""The stream that the app is drawn on."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

from textual.app import App

from nexforge.display.notification import notification_codes


class _Terminal(io.FileIO):
    def write(self, data: Any, /) -> int:
        """An error would end Textual's writer thread, and the app would then wait on its queue for ever."""
        try:
            return super().write(data)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            signal.raise_signal(signal.SIGTERM)  # not every shell passes the hang-up on
            return super().write(data)


@contextlib.contextmanager
def drawing_on_stdout() -> Iterator[None]:
    """Outside Windows, Textual draws on `sys.__stderr__`, which the user may have sent to a file."""
    original = sys.__stderr__
    with io.TextIOWrapper(io.BufferedWriter(_Terminal(os.dup(1), "w")), "utf-8", "replace") as stream:
        sys.__stderr__ = stream  # type: ignore[misc]
        try:
            yield
        finally:
            sys.__stderr__ = original  # type: ignore[misc]


def notify(app: App[Any], text: str) -> None:
    """The terminal's own notification, which reaches a user who is in another window."""
    if app._driver and not app.is_headless:  # Textual has no public way to write a control code
        app._driver.write(notification_codes(text))
    app.bell()
