"""F1: keys and commands."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from nexforge.base.wording import t
from nexforge.tui.widgets.plain import plain

_KEYS = {
    "Enter / Ctrl+J": "help.send",
    "↑ ↓ / Tab": "help.history",
    "Esc": "help.escape",
    "Shift+Tab": "help.modes",
    "@FILE": "help.attach",
    "!COMMAND": "help.own_command",
    "F2 / F3": "help.editor",
    "F4": "command.copy",
    "Ctrl+S": "command.sessions",
    "Ctrl+B": "help.plan",
    "Ctrl+L": "help.clear",
    "Ctrl+Z": "help.suspend",
    "F7": "command.ops",
    "F8": "help.goal",
    "F9": "command.goal_list",
    "F6": "help.zoom",
    "Ctrl+O": "help.unfold",
    "PgUp PgDn": "help.scroll",
}


class Help(ModalScreen[None]):
    CSS_PATH = "dialog.tcss"
    BINDINGS = [Binding("escape,f1,q,enter,ctrl+c", "dismiss")]

    def __init__(self, commands: Mapping[str, str]) -> None:
        super().__init__(classes="dialog")
        self._commands = commands

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("help.title")), plain(t("help.close"))
            rows = [_row(key, t(meaning), "$primary") for key, meaning in _KEYS.items()]
            rows += [Content(), *(_row(usage, meaning, "$accent") for usage, meaning in self._commands.items())]
            yield VerticalScroll(Static(Content("\n").join(rows)))


def _row(name: str, meaning: str, colour: str) -> Content:
    return Content.assemble(plain(f"{name:<30}", colour), plain(meaning))
