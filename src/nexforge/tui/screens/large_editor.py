"""F2: the message on the whole screen, where Enter makes a new line."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from nexforge.base.wording import t
from nexforge.tui.widgets.editor import Editor
from nexforge.tui.widgets.plain import plain


class _Page(Editor):
    def take_key(self, key: str) -> bool:
        return super().take_key("ctrl+j" if key == "enter" else key)


class LargeEditor(ModalScreen[tuple[str, bool]]):
    """The full-screen editor of a message. It gives the text, and whether to send it."""

    CSS_PATH = "dialog.tcss"
    BINDINGS = [Binding("escape,f2", "leave(False)", priority=True), Binding("ctrl+s", "leave(True)", priority=True)]

    def __init__(self, draft: str) -> None:
        super().__init__()
        self._page, self._draft = _Page(), draft

    def compose(self) -> ComposeResult:
        self._page.border_title, self._page.border_subtitle = plain(t("editor.title")), plain(t("editor.keys"))
        yield self._page

    def on_mount(self) -> None:
        self._page.fill(self._draft)

    def action_leave(self, send: bool) -> None:
        # After the letters that are still queued for the page.
        self._page.call_later(lambda: self.call_later(self._leave, send))

    def _leave(self, send: bool) -> None:
        if self.is_current:
            self.dismiss((self._page.text, send))
