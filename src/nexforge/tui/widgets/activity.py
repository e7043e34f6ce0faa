"""The line above the prompt: what is going on, or how long until the next try."""

import time

from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.figures import clock, countdown_line
from nexforge.tui.widgets.plain import plain

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 5
_FLASH_SECONDS = 4
_BUSY_SECONDS = 2  # after the last event. A long wait is drawn only once a second


class Activity(Static):
    DEFAULT_CSS = "Activity { height: 1; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"

    def on_mount(self) -> None:
        self._doing, self._cause = "", ""
        self._since = self._retry_at = self._news_at = 0.0
        self._frame, self._interval = 0, 0.0
        self._timer: Timer | None = None

    def note_event(self) -> None:
        self._news_at = time.monotonic()

    def busy(self, doing: str) -> None:
        if doing != self._doing:
            self._doing, self._since = doing, time.monotonic()
        self._schedule()
        self._draw()

    def count_down(self, seconds: float, cause: str = "") -> None:
        """Without a cause it is the wait for the cheap hours."""
        self._retry_at, self._cause = time.time() + seconds, cause
        self.busy(self._doing)

    def rest(self, hint: str = "") -> None:
        self._doing, self._retry_at = "", 0
        if self._timer:
            self._timer.stop()
            self._timer = None
        self.update(plain(hint, "$accent"))

    def flash(self, hint: str) -> None:
        """For a few seconds, and only while nothing is going on."""

        def clear() -> None:
            if self.content is shown:
                self.update("")

        if not self._doing:
            shown = plain(hint, "$accent")
            self.update(shown)
            self.set_timer(_FLASH_SECONDS, clear)

    def _tick(self) -> None:
        if self._timer:  # a tick may already have been on its way when it came to rest
            self._frame += 1
            self._draw()
            self._schedule()

    def _schedule(self) -> None:
        interval = 1 / _FRAMES_A_SECOND if time.monotonic() < self._news_at + _BUSY_SECONDS else 1
        if self._timer and interval == self._interval:
            return
        if self._timer:
            self._timer.stop()
        self._timer, self._interval = self.set_interval(interval, self._tick), interval

    def _draw(self) -> None:
        spinner = _FRAMES[self._frame % len(_FRAMES)]
        if (left := self._retry_at - time.time()) > 0:
            remark = one_line(self._cause, 200) or t("activity.esc")
            line = plain(f"{spinner} {countdown_line(left, is_retry=bool(self._cause))} · {remark}", "$warning")
        else:
            hint = f"  {clock(time.monotonic() - self._since)} · {t('activity.esc')}"
            line = Content.assemble(plain(f"{spinner} {self._doing}", "$primary"), plain(hint, "$quiet"))
        self.update(line, layout=False)
