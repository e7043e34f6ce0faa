"""Ctrl+B: the goal's plan, or the last one that plan mode gave."""

from textual.containers import VerticalScroll

from nexforge.base.wording import t
from nexforge.tui.widgets.note import Note
from nexforge.tui.widgets.plain import plain
from nexforge.tui.widgets.reply import Reply


class PlanPanel(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    PlanPanel {
        display: none;
        border: round $line;
        border-title-color: $accent;
        border-title-style: bold;
        border-subtitle-color: $quiet;
        padding: 0 1;
        scrollbar-size-vertical: 1;
        scrollbar-color: $line;
        scrollbar-background: $background;
        Note, Reply { margin-top: 0; }
    }
    """

    _plan = ""
    _drawn: str | None = None

    def on_mount(self) -> None:
        self.border_title, self.border_subtitle = plain(t("app.plan_title")), plain(t("app.plan_keys"))

    def show(self, plan: str) -> None:
        self._plan = plan
        self.call_later(self._draw)

    def toggle(self) -> None:
        self.display = not self.display
        self.call_later(self._draw)

    async def _draw(self) -> None:
        if self.display and self._drawn != self._plan:
            from nexforge.display.marker_text import with_markers_in_words  # not before the prompt takes keys

            self._drawn = self._plan
            await self.remove_children()
            if self._plan:
                await self.mount(Reply("assistant", with_markers_in_words(self._plan, as_markdown=True)))
            else:
                await self.mount(Note(t("app.no_plan")))
