"""The slash commands or the files that fit what has been typed."""

from collections.abc import Mapping

from textual.content import Content
from textual.widgets import Static

from nexforge.tui.widgets.plain import plain

SHOWN = 7


class Completions(Static):
    DEFAULT_CSS = """
    Completions { display: none; background: $surface; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.typed = ""  # what the chosen one would replace
        self._matches: list[tuple[str, str]] = []
        self._index = 0

    @property
    def chosen(self) -> str | None:
        return self._matches[self._index][0] if self._matches else None

    def offer(self, typed: str, meanings: Mapping[str, str]) -> None:
        if (typed, list(meanings.items())) != (self.typed, self._matches):
            self.typed, self._matches, self._index = typed, list(meanings.items()), 0
            self._draw()

    def hide(self) -> None:
        self.offer("", {})

    def move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._matches)
        self._draw()

    def _draw(self) -> None:
        self.display = bool(self._matches)
        first = max(0, self._index - SHOWN + 1)
        rows = []
        for name, meaning in self._matches[first : first + SHOWN]:
            if name == self.chosen:
                label = plain(f"› {name:<22}", "bold $accent")
            else:
                label = plain(f"  {name:<22}")
            rows.append(Content.assemble(label, plain(meaning, "$quiet")))
        self.update(Content("\n").join(rows))
