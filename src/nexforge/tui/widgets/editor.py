"""A text box in which Enter sends and a paste never does."""

from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from nexforge.base.text import unix_lines, visible

# Many terminals cannot tell Shift+Enter from Enter, so Ctrl+J makes a new line too.
NEW_LINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")


class Editor(TextArea):
    DEFAULT_CSS = """
    Editor, Editor:focus {
        border: round $line;
        background: transparent;
        padding: 0 1;
        scrollbar-size-vertical: 1;
        & .text-area--placeholder { color: $quiet; }
    }
    """

    BINDINGS = [Binding("ctrl+underscore", "undo")]  # Ctrl+Z goes back to the shell

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(text, placeholder=placeholder, highlight_cursor_line=False)
        self.cursor_blink = False  # a blink redraws the screen all night

    async def on_key(self, event: events.Key) -> None:
        # Textual runs a binding only after the letters queued behind it, so in a burst from an input method
        # or a slow link, Backspace would delete the wrong one.
        bindings = self._bindings.key_to_bindings.get(event.key)
        if self.take_key(event.key) or (bindings and await self.app.run_action(bindings[0].action, self)):
            event.prevent_default()
            event.stop()

    def on_paste(self, event: events.Paste) -> None:
        event.text = self.as_pasted(event.text)

    def as_pasted(self, text: str) -> str:
        return visible(unix_lines(text))

    @property
    def whole_text(self) -> str:
        """What is sent."""
        return self.text

    def take_key(self, key: str) -> bool:
        if key in NEW_LINE_KEYS:
            self.insert("\n")
        elif key != "enter":
            return False
        elif self.whole_text.strip():
            self.submit()
        return True

    def submit(self) -> None:
        self.post_message(self.Submitted(self.whole_text.strip()))

    def fill(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)
