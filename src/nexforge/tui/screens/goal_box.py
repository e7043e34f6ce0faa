"""Where the goal is typed."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from nexforge.tui.widgets.editor import Editor
from nexforge.tui.widgets.plain import plain
from nexforge.wording import t


class GoalBox(ModalScreen[tuple[str, bool]]):
    """The dialog in which a goal is typed. It gives the text, and whether it was sent."""

    CSS_PATH = "dialog.tcss"
    AUTO_FOCUS = "Editor"
    BINDINGS = [Binding("escape", "cancel", priority=True)]

    def __init__(self, draft: str) -> None:
        super().__init__(classes="dialog")
        self._editor = Editor(placeholder=t("app.goal_example"))
        self._draft = draft

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("page.goal")), plain(t("app.goal_box_keys"))
            yield Static(plain(t("app.goal_box")), classes="hint")
            yield self._editor

    def on_mount(self) -> None:
        self._editor.fill(self._draft)

    def on_editor_submitted(self, event: Editor.Submitted) -> None:
        event.stop()
        self.dismiss((event.text, True))

    def action_cancel(self) -> None:
        self.dismiss((self._editor.text, False))
