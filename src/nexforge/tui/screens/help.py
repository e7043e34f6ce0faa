"""F1: keys and commands."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen

from nexforge.base.wording import t
from nexforge.commands import TERM_ARGUMENTS
from nexforge.display.goal_text import wrapped
from nexforge.tui.widgets.fitted import Fitted
from nexforge.tui.widgets.plain import plain

NAME_COLUMNS = 26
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
            yield VerticalScroll(_Rows(self._commands))


class _Rows(Fitted):
    """Each name, with its meaning in a column of its own."""

    def __init__(self, commands: Mapping[str, str]) -> None:
        super().__init__()
        self._commands = commands

    def drawn(self) -> Content:
        rows = [row for key, meaning in _KEYS.items() for row in self._rows(key, t(meaning), "$primary")]
        rows.append(Content())
        for usage in sorted(self._commands, key=_is_about_goals):
            rows += self._rows(usage, self._commands[usage], "$accent")
        return Content("\n").join(rows)

    def _rows(self, name: str, meaning: str, colour: str) -> list[Content]:
        lines = wrapped(meaning, max(self.room - NAME_COLUMNS, 10), max_lines=20)
        rows = [plain(" " * NAME_COLUMNS + line) for line in lines]
        if len(name) >= NAME_COLUMNS or not lines:
            return [plain(name, colour), *rows]
        return [plain(name.ljust(NAME_COLUMNS), colour) + plain(lines[0]), *rows[1:]]


def _is_about_goals(usage: str) -> bool:
    """They are many, and would push the chat's own commands out of sight."""
    return usage.split()[0].removeprefix("/") in ("goal", "backlog", "max", *TERM_ARGUMENTS)
