"""The bottom line: model, mode, cost, cache share, balance and context."""

from textual.content import Content
from textual.widget import Widget

from nexforge.base.context_policy import Fill
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.figures import Meter
from nexforge.events import Balance, ContextFilled, Role, Usage
from nexforge.tui.widgets.plain import plain

COLUMNS_FOR_LABELS = 110
_DOT = plain(" · ", "$line")
_ROLES: dict[Role, str] = {"director": "$accent", "developer": "$primary"}
_STYLES = {"green": "$success", "yellow": "$caution", "orange": "$warning", "red": "$error"}


class StatusBar(Widget):
    DEFAULT_CSS = "StatusBar { height: 1; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self) -> None:
        super().__init__()
        self._session_id = ""
        self._meter = Meter()
        self._balance: Balance | None = None
        self._filled: dict[Role, ContextFilled] = {}
        self._model = ""
        self._modes: list[str] = []
        self._goal_mode = self._ops_mode = False
        self._other_goals = 0

    def set_modes(self, model: str, modes: list[str], goal_mode: bool, ops_mode: bool) -> None:
        if model != self._model:  # it may be another provider's; the next turn reads it again
            self._balance = None
        if goal_mode and not self._goal_mode:
            self._filled.clear()
        self._model, self._modes, self._goal_mode, self._ops_mode = model, modes, goal_mode, ops_mode
        self._redraw()

    def open_chat(self, session_id: str, spent: Meter) -> None:
        """A rewind opens the same chat again, and must not lose what its goals have cost."""
        if session_id != self._session_id:
            self._session_id, self._meter = session_id, spent
            self._redraw()

    def set_other_goals(self, count: int) -> None:
        """Those that run, and are not on the screen."""
        if count != self._other_goals:
            self._other_goals = count
            self._redraw()

    def show(self, event: Usage | Balance | ContextFilled) -> None:
        if isinstance(event, Usage):
            self._meter.add(event)
        elif isinstance(event, ContextFilled):
            self._filled[event.role] = event
        else:
            self._balance = event
        self._redraw()

    def on_resize(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        self.styles.height = len(self._lines())
        self.refresh()

    def render(self) -> Content:
        if not self._model:  # the chat is still loading
            return Content()
        *above, last = self._lines()
        return Content("\n").join([*above, self._with_keys(last)])

    def _lines(self) -> list[Content]:
        """The gauges get a line of their own where they do not fit."""
        parts = [plain(one_line(self._model.rpartition("/")[2], max(16, self.size.width - 56)), "bold")]
        parts += [plain(t(f"mode.{mode}"), "$warning" if mode == "auto" else "$primary") for mode in self._modes]
        if self._goal_mode:
            parts.append(plain("🎯"))
        if self._ops_mode:
            parts.append(plain("🔧"))
        if self._other_goals:
            parts.append(plain(t("app.other_goals", count=self._other_goals), "$accent"))
        parts += [plain(self._meter.cost), plain(t("app.cache", share=self._meter.cache_share), "$quiet")]
        if self._balance:
            balance = self._balance.text
            if self.size.width >= COLUMNS_FOR_LABELS:
                balance = t("app.balance", amount=balance)
            parts.append(plain(balance, "$error" if self._balance.empty else "$quiet"))
        lines = [_DOT.join(parts), _DOT.join(self._gauges())]
        whole = _DOT.join(lines)
        return lines if 0 < self.size.width < whole.cell_length else [whole]

    def _gauges(self) -> list[Content]:
        if not self._goal_mode:
            return [gauge(self._filled.get("assistant"))]
        return [plain(f"{t(f'role.{role}')} ", style) + gauge(self._filled.get(role)) for role, style in _ROLES.items()]

    def _with_keys(self, line: Content) -> Content:
        for keys in (t("app.keys_goal" if self._goal_mode else "app.keys"), t("app.keys_short"), "F1"):
            hint = plain(keys, "$quiet")
            if (gap := self.size.width - line.cell_length - hint.cell_length) >= 2:
                return Content.assemble(line, " " * gap, hint)
        return line


def gauge(filled: ContextFilled | None) -> Content:
    """`≈` marks an estimate, and `?` a window that is only assumed."""
    fill = Fill(filled.tokens, filled.window) if filled else Fill(0, 1)
    full, empty = fill.bar
    figure = f"{fill.percent}%" if filled else "–"
    if filled and filled.tokens:
        figure = f"≈{figure}" if filled.estimated else figure
        figure = f"{figure}?" if filled.window_source == "assumed" else figure
    return Content.assemble(
        plain(full, _STYLES[fill.colour]), plain(empty, "$quiet"), " ", plain(figure, _STYLES[fill.colour])
    )
