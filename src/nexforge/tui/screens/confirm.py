"""A question that takes y or n."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from nexforge.base.wording import t
from nexforge.chat.approval_question import Choice
from nexforge.tui.widgets.plain import plain


class Confirm(ModalScreen[Choice | None]):
    CSS_PATH = "dialog.tcss"
    # With a Chinese input method on, the letters can arrive full-width.
    BINDINGS = [
        Binding("y,Y,ｙ", "dismiss('yes')"),
        Binding("n,N,ｎ,escape,ctrl+c", "dismiss('no')"),
    ]

    def __init__(self, title: str, body: Widget | Content | str) -> None:
        super().__init__(classes="dialog brief" if isinstance(body, str) else "dialog")
        self._heading = title
        self.keys_line = t("app.yes_no")
        self._body = plain(body) if isinstance(body, str) else body

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = plain(self._heading)
            box.border_subtitle = plain(self.keys_line)
            yield VerticalScroll(self._body if isinstance(self._body, Widget) else Static(self._body))
            yield from self.below_body()

    def below_body(self) -> ComposeResult:
        yield from ()
