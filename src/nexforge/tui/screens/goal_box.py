"""Where the goal is typed."""

from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from nexforge.base.wording import t
from nexforge.tui.widgets.editor import Editor
from nexforge.tui.widgets.plain import plain


@dataclass(frozen=True)
class TypedGoal:
    text: str
    in_worktree: bool
    is_sent: bool


class GoalBox(ModalScreen[TypedGoal]):
    """The dialog in which a goal is typed. A follow-up has no switch, since it works where its goal did."""

    CSS_PATH = "dialog.tcss"
    AUTO_FOCUS = "Editor"
    BINDINGS = [Binding("escape", "cancel", priority=True), Binding("tab", "switch", priority=True)]

    def __init__(self, draft: str, in_worktree: bool = False, follows: str = "") -> None:
        super().__init__(classes="dialog")
        self._editor, self._switch = Editor(placeholder="" if follows else t("app.goal_example")), Static()
        self._draft, self._in_worktree, self._follows = draft, in_worktree, follows

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("page.goal")), plain(t("app.goal_box_keys"))
            hint = t("app.follow_up_box", goal=self._follows) if self._follows else t("app.goal_box")
            yield Static(plain(hint), classes="hint")
            yield self._editor
            if not self._follows:
                yield self._switch

    def on_mount(self) -> None:
        self._editor.fill(self._draft)
        self._draw_switch()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._switch:
            self.action_switch()

    def on_editor_submitted(self, event: Editor.Submitted) -> None:
        event.stop()
        self.dismiss(TypedGoal(event.text, self._in_worktree, True))

    def action_cancel(self) -> None:
        self.dismiss(TypedGoal(self._editor.text, self._in_worktree, False))

    def action_switch(self) -> None:
        self._in_worktree = not self._in_worktree
        self._draw_switch()

    def _draw_switch(self) -> None:
        mark, colour = ("[x]", "$accent") if self._in_worktree else ("[ ]", "$quiet")
        self._switch.update(plain(f"{mark} {t('app.worktree_switch')}", colour))
