"""A heading with more beneath it, which a click or Ctrl+O unfolds."""

from abc import abstractmethod

from textual.content import Content

from nexforge.tui.widgets.fitted import Fitted


class Fold(Fitted):
    unfolded = False

    def on_click(self) -> None:
        if not self.text_selection:
            self.unfold(not self.unfolded)

    def unfold(self, unfolded: bool) -> None:
        self.unfolded = unfolded
        self.redraw()

    def redraw(self) -> None:
        self.set_class(self.unfolded, "unfolded").update(self.drawn())

    @abstractmethod
    def drawn(self) -> Content:
        """The heading, and as much beneath it as `unfolded` allows."""
