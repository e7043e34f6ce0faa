"""A whole diff, as wide as there is room."""

from collections.abc import Sequence

from textual.content import Content

from nexforge.tui.widgets.diff_lines import DiffLine
from nexforge.tui.widgets.fitted import Fitted


class DiffView(Fitted):
    DEFAULT_CSS = "DiffView { text-wrap: nowrap; text-overflow: clip; }"

    def __init__(self, lines: Sequence[DiffLine] = (), line_limit: int | None = None) -> None:
        """Without a limit, no character of a line is left out."""
        super().__init__()
        self._lines, self._line_limit = lines, line_limit
        self._remark: Content | None = None

    def show(self, lines: Sequence[DiffLine], remark: Content | None = None) -> None:
        self._lines, self._remark = lines, remark
        self.update(self.drawn())

    def drawn(self) -> Content:
        rows = [row for line in self._lines if self.room for row in line.rows(self.room, self._line_limit)]
        return Content("\n").join([*rows, *filter(None, [self._remark])])
