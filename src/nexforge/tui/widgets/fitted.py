"""Text that is wrapped by its own rules, and so is drawn again for each width."""

from abc import abstractmethod

from textual.content import Content
from textual.geometry import Size
from textual.widgets import Static


class Fitted(Static):
    room = 0  # in cells. It is 0 until the first layout

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width != self.room:
            self.room = width
            self.update(self.drawn(), layout=False)
        return super().get_content_height(container, viewport, width)

    @abstractmethod
    def drawn(self) -> Content:
        """All of it, for `room`."""
