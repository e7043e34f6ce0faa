"""The messages that were typed during a turn, and that the model has yet to get."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.tui.widgets.plain import plain

MAX_SHOWN = 3


class Waiting(Static):
    DEFAULT_CSS = """
    Waiting {
        display: none;
        margin: 0 2 0 1;
        padding: 0 1;
        border-left: outer $quiet;
        background: $surface;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }
    """

    def show(self, messages: Sequence[str]) -> None:
        more = f" (+{len(messages) - MAX_SHOWN})" if len(messages) > MAX_SHOWN else ""
        rows = [
            *(plain(one_line(text, 300)) for text in messages[-MAX_SHOWN:]),
            plain(t("app.waiting") + more, "$quiet"),
        ]
        self.display = bool(messages)
        self.update(Content("\n").join(rows))
