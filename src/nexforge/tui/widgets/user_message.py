"""What the user wrote. Of a long message only the start and the end show, until it is unfolded."""

from textual.content import Content

from nexforge.base.text import clip
from nexforge.base.wording import t
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.pastes import is_long
from nexforge.tui.widgets.plain import plain

LINES_AT_EACH_END, CHARACTERS_AT_EACH_END = 3, 240
MAX_UNFOLDED_CHARACTERS = 100_000


class UserMessageCard(Fold):
    DEFAULT_CSS = """
    UserMessageCard { margin-top: 1; background: $surface; padding: 0 1; border-left: outer $secondary; }
    UserMessageCard.attached { margin-top: 0; }
    """

    def __init__(self, text: str, title: str = "") -> None:
        super().__init__()
        self._text, self._title = text, title

    def drawn(self) -> Content:
        parts = [plain(self._title, "bold")] if self._title else []
        if self.unfolded or not is_long(self._text):
            parts.append(plain(clip(self._text, MAX_UNFOLDED_CHARACTERS)))
        else:
            parts += _folded(self._text.strip())
        return Content("\n").join(parts)


def _folded(text: str) -> list[Content]:
    """The question usually stands before a paste or after it."""
    start = "\n".join(text[:CHARACTERS_AT_EACH_END].split("\n")[:LINES_AT_EACH_END])
    end = "\n".join(text[len(start) :][-CHARACTERS_AT_EACH_END:].split("\n")[-LINES_AT_EACH_END:])
    between = text[len(start) : len(text) - len(end)]
    lines_between = between.count("\n") - 1
    if lines_between > 1:
        hidden = t("app.more_lines", count=f"{lines_between:,}")
    else:
        hidden = t("app.more_characters", count=f"{len(between):,}")
    return [plain(start), plain(hidden, "$accent"), plain(end)]
