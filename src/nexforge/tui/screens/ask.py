"""A question that takes one line."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from nexforge.base.wording import t
from nexforge.tui.widgets.plain import plain


class Ask(ModalScreen[str]):
    """A dialog that takes one line. It gives nothing if it is cancelled."""

    CSS_PATH = "dialog.tcss"
    BINDINGS = [Binding("escape,ctrl+c", "dismiss('')", priority=True)]

    def __init__(self, title: str, question: str, value: str = "", secret: bool = False, selects: bool = True) -> None:
        super().__init__(classes="dialog brief")
        self._heading, self._question = title, question
        self._input = Input(plain(value).plain, password=secret, select_on_focus=selects)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(self._heading), plain(t("app.ask_keys"))
            if self._question:
                yield Static(plain(self._question))
            yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
