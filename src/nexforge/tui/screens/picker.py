"""A list to choose from, which typing narrows."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList

from nexforge.base.wording import t
from nexforge.tui.widgets.plain import plain

MAX_SHOWN, MAX_ROWS = 500, 14


class Picker(ModalScreen[int | None]):
    """A dialog with a list to choose from. It gives the place of the chosen label."""

    CSS_PATH = "dialog.tcss"
    BINDINGS = [
        Binding("escape,ctrl+c", "dismiss(None)", priority=True),
        Binding("up", "move('cursor_up')", priority=True),
        Binding("down", "move('cursor_down')", priority=True),
        Binding("pageup", "move('page_up')", priority=True),
        Binding("pagedown", "move('page_down')", priority=True),
    ]
    KEYS, NOTHING = "app.pick_keys", "app.nothing_fits"

    def __init__(self, title: str, labels: list[str], current: int = 0, typed: str = "") -> None:
        super().__init__(classes="dialog")
        self._heading, self._labels, self._current = title, labels, current
        self._input = Input(plain(typed).plain, placeholder=t("app.search"), select_on_focus=False)
        self._input.cursor_blink = False
        self._options = OptionList()
        self._options.can_focus = False
        self._options.styles.height = min(max(len(labels), 1), MAX_ROWS)  # fixed, so that the box holds still
        self._shown: list[int] = []
        self._shown_for: str | None = None

    @property
    def typed(self) -> str:
        return self._input.value

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(self._heading), plain(t(self.KEYS))
            yield from (self._input, self._options)

    def on_mount(self) -> None:
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()

    def on_input_submitted(self) -> None:
        self.choose()

    def on_option_list_option_selected(self) -> None:
        self.choose()

    def action_move(self, action: str) -> None:
        getattr(self._options, f"action_{action}")()

    def choose(self) -> None:
        self._narrow()  # the keys may have come faster than the list
        if self._shown and self._options.highlighted is not None:
            self.dismiss(self._shown[self._options.highlighted])

    def fits(self, at: int) -> bool:
        return all(word in self._labels[at].casefold() for word in self.typed.casefold().split())

    def row(self, at: int) -> Content:
        return plain(self._labels[at])

    def _narrow(self) -> None:
        if self._shown_for == self.typed:
            return
        self._shown_for, self._shown = self.typed, list(filter(self.fits, range(len(self._labels))))[:MAX_SHOWN]
        self._options.set_options([self.row(at) for at in self._shown] or [plain(t(self.NOTHING), "$quiet")])
        start = self._shown.index(self._current) if self._current in self._shown and not self.typed else 0
        self._options.highlighted = start if self._shown else None
