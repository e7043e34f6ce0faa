"""What a goal or a chat changed: its files in a list, and the diff of the chosen one."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.goal.service import FileDiff, GoalDiff
from nexforge.tui.widgets.diff_lines import numbered_diff
from nexforge.tui.widgets.diff_view import DiffView
from nexforge.tui.widgets.plain import plain

MAX_FILES, MAX_LINES, MAX_LINE_CHARACTERS = 2000, 3000, 2000
_MARKS = {"added": ("+", "$success"), "changed": ("~", "$primary"), "removed": ("-", "$error")}


class DiffScreen(ModalScreen[None]):
    CSS_PATH = "diff.tcss"
    BINDINGS = [
        Binding("escape,q,ctrl+c", "dismiss"),
        Binding("pagedown,space", "page(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("left", "round(-1)", priority=True),
        Binding("right", "round(1)", priority=True),
    ]

    def __init__(self, diff: GoalDiff, load: Callable[[int | None], GoalDiff] | None) -> None:
        """A chat has no rounds to `load`."""
        super().__init__()
        self._diff, self._load, self._number = diff, load, diff.round or 0
        self._box, self._files, self._lines = Vertical(), OptionList(), DiffView(line_limit=MAX_LINE_CHARACTERS)
        self._pane = VerticalScroll(self._lines, can_focus=False)

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._files
            yield self._pane

    def on_mount(self) -> None:
        self._box.border_subtitle = plain(t("diff.keys" if self._load else "changes.keys"))
        self._show(self._diff.files, t("diff.empty"))

    def action_page(self, direction: int) -> None:
        self._pane.scroll_relative(y=direction * max(self._pane.size.height - 1, 1), animate=False)

    async def action_round(self, by: int) -> None:
        """The whole goal comes before round 1."""
        if not self._load:
            return
        self._number = (self._number + by) % (self._diff.rounds + 1)
        try:
            self._diff = await asyncio.to_thread(self._load, self._number or None)
            self._show(self._diff.files, t("diff.empty"))
        except UserError as error:
            self._show([], str(error))

    async def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self._diff.files):
            text = await asyncio.to_thread(self._diff.files[event.option_index].text)
            lines = numbered_diff(text, MAX_LINES)
            self._lines.show(lines, plain(t("diff.cut"), "$warning") if len(lines) >= MAX_LINES else None)
            self._pane.scroll_home(animate=False)

    def _show(self, files: list[FileDiff], if_none: str) -> None:
        if self._number:
            title = t("page.round", round=self._number)
        else:
            title = t("diff.whole" if self._load else "changes.title")
        kinds = [each.change for each in files]
        counts = t(
            "goal.files", added=kinds.count("added"), changed=kinds.count("changed"), removed=kinds.count("removed")
        )
        self._box.border_title = plain(f"{title} · {counts}" if files else title)
        self._files.set_options(self._row(each) for each in files[:MAX_FILES])
        self._files.display = bool(files)
        self._lines.show([], None if files else plain(if_none, "$quiet"))
        if files:
            self._files.highlighted = 0
            self._files.focus()

    def _row(self, file: FileDiff) -> Content:
        mark, colour = _MARKS[file.change]
        warning = plain(f"  {t('diff.protected')}" if file.is_protected else "", "$warning")
        return Content.assemble(plain(f"{mark} ", colour), plain(file.name.replace("\n", " ")), warning)
