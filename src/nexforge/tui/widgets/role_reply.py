"""A message of the director or the developer, in which each marker is shown as what it means."""

from nexforge.display.marker_text import with_markers_in_words, without_open_marker
from nexforge.events import Role
from nexforge.tui.widgets.reply import Reply


class RoleReply(Reply):
    """The whole text is worded again at each drawing, since the end of a line decides whether it is a marker."""

    def __init__(self, role: Role) -> None:
        super().__init__(role)
        self._author = role
        self._written: list[str] = []

    def write(self, piece: str) -> None:
        self._written.append(piece.replace("\r", ""))
        super().write("")

    def finish(self, whole: str | None = None) -> None:
        written, self._written = "".join(self._written) if whole is None else whole, []
        super().finish(self._in_words(written))

    def _in_words(self, written: str) -> str:
        return with_markers_in_words(written, as_markdown=True, role=self._author)

    def _draw(self) -> None:
        if self._written:
            worded = self._in_words(without_open_marker("".join(self._written)))
            if worded.startswith(shown := "".join(self._pieces)):
                self._pieces.append(worded[len(shown) :])
            else:
                self._replace(worded)
        super()._draw()
