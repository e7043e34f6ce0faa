"""A fixed piece of a transcript: a notice, a list, a result."""

from textual.content import Content
from textual.widgets import Static

from nexforge.base.text import clip
from nexforge.tui.widgets.plain import plain

MAX_SHOWN_CHARACTERS = 20_000


class Note(Static):
    DEFAULT_CSS = """
    Note { margin-top: 1; color: $quiet; }
    Note.warning { color: $warning; }
    Note.kept { color: $success; }
    Note.error { color: $error; }
    Note.card { color: $foreground; background: $surface; padding: 0 1; border-left: outer $secondary; }
    Note.gold { border-left: outer $accent; background: $accent 9%; }
    Note.achieved { border-left: outer $success; background: $success 9%; }
    Note.failed { border-left: outer $error; background: $error 9%; }
    Note.paused, Note.limit, Note.blocked, Note.unproved { border-left: outer $warning; background: $warning 9%; }
    Note.output { color: $foreground; border-left: solid $line; padding-left: 1; }
    Note.round { color: $accent; text-style: bold; }
    """

    def __init__(self, text: str, kind: str = "info", title: str = "") -> None:
        parts = [plain(title, "bold"), plain(clip(text, MAX_SHOWN_CHARACTERS))]
        super().__init__(Content("\n").join(part for part in parts if part), classes=kind)
