"""A model's reasoning, folded to one line."""

from textual.content import Content

from nexforge.base.wording import t
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.plain import plain


class Thinking(Fold):
    DEFAULT_CSS = "Thinking { color: $quiet; text-style: italic; margin-top: 1; }"

    reasoning = ""

    def write(self, piece: str) -> None:
        first = not self.reasoning
        self.reasoning += piece
        self.update(self.drawn(), layout=self.unfolded or first)

    def drawn(self) -> Content:
        heading = t("app.thinking", count=f"{len(self.reasoning):,}")
        return plain(f"▾ {heading}\n{self.reasoning.strip()}" if self.unfolded else f"▸ {heading}")
