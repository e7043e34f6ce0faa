"""A transcript's widgets. Textual lays out every one for each new line, so those far above the view are hidden."""

from collections.abc import Sequence

from textual.widget import Widget

from nexforge.tui.widgets.growing import Growing

HIDE_AT = 8  # entries above the view


class Entries(Growing):
    # Anchored content that is shorter than the pane would sink to its bottom.
    DEFAULT_CSS = "Entries { height: auto; overflow: hidden hidden; min-height: 100%; layout: stream; }"

    @property
    def hidden_rows(self) -> int:
        """Padding stands in for them, so that nothing moves."""
        return self.styles.padding.top

    def hide_entries(self, above: float) -> None:
        shown = list(self.displayed_children)
        spans = [(each.virtual_region, each.styles.margin.top) for each in shown]
        count = sum(0 < region.bottom <= above - self.hidden_rows for region, _ in spans)
        if HIDE_AT <= count < len(shown) and all(region.width for region, _ in spans[: count + 1]):
            for entry in shown[:count]:
                entry.display = False
            first, margin = spans[count]
            self.styles.padding = (self.hidden_rows + first.y - margin, 0, 0, 0)

    def bring_back(self) -> None:
        if self.hidden_rows:
            self.styles.padding = 0
            for entry in self.children:
                entry.display = True

    async def drop(self, entries: Sequence[Widget]) -> None:
        self.bring_back()
        await self.remove_children(list(entries))
