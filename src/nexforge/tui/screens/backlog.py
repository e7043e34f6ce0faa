"""`/backlog`: each ticket, with what needs the user first, and what can be done about it."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from nexforge.backlog.events import BacklogStatus, TicketView
from nexforge.backlog.text import by_urgency, headline_of, place_and_cost, table_of
from nexforge.base.wording import t
from nexforge.display.goal_text import cut_to, wrapped
from nexforge.tui.screens.live_list import LiveList
from nexforge.tui.widgets.plain import plain

LINES_AROUND_TABLE = 11
_KEYS_OF_ALL = {"r": "review", "m": "merge", "p": "pr", "g": "run", "z": "pause"}
_KEYS_OF_ONE = {"a": "answer", "d": "diff", "x": "drop"}


def _steps_for(ticket: TicketView) -> list[str]:
    steps = ["attach", "diff"] if ticket.id else []
    if ticket.status not in ("landed", "dropped"):
        steps.insert(0, "answer")
    return steps if ticket.status == "dropped" else [*steps, "drop"]


class BacklogScreen(LiveList[tuple[str, TicketView] | None]):
    """It gives the word of a command, with the chosen ticket."""

    REFRESH_SECONDS = 2
    BINDINGS = [
        Binding("escape,q,ctrl+c", "dismiss(None)", priority=True),
        *(Binding(key, f"step('{word}')") for key, word in (_KEYS_OF_ALL | _KEYS_OF_ONE).items()),
    ]

    def __init__(self, status: BacklogStatus, load: Callable[[], BacklogStatus]) -> None:
        super().__init__()
        self._status, self._load = status, load
        self._top = Static()
        self._tickets: list[TicketView] = []

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(t("backlog.title")), plain(t("backlog.keys"))
            yield from (self._top, self._options, self._details)

    def on_option_list_option_selected(self) -> None:
        self.action_step("attach")

    def action_step(self, word: str) -> None:
        if (ticket := self._chosen) and (word in _KEYS_OF_ALL.values() or word in _steps_for(ticket)):
            self.dismiss((word, ticket))

    @property
    def _chosen(self) -> TicketView | None:
        return self._tickets[self._options.highlighted or 0] if self._tickets else None

    @property
    def _columns(self) -> int:
        return min(96, int(self.app.size.width * 0.96)) - 5

    async def _read_again(self) -> None:
        if (status := await asyncio.to_thread(self._load)) != self._status:
            self._status = status
            self._draw()

    def _draw(self) -> None:
        status, chosen = self._status, self._chosen
        self._tickets = by_urgency(status.tickets)
        heading, *rows = table_of(self._tickets, self._columns)
        colour = {"achieved": "$success", "running": "$primary"}.get(status.status, "$warning")
        reason = plain(cut_to(status.reason, self._columns), "$warning")
        top = [plain(headline_of(status), f"bold {colour}"), plain(place_and_cost(status)), reason]
        self._top.update(Content("\n").join([*top, plain(heading, "$quiet")]))
        self._options.set_options([plain(row, _colour_of(each)) for row, each in zip(rows, self._tickets, strict=True)])
        self._options.styles.height = max(min(len(rows), self.app.size.height - LINES_AROUND_TABLE), 1)
        names = [ticket.name for ticket in self._tickets]
        self._options.highlighted = names.index(chosen.name) if chosen and chosen.name in names else 0
        self._draw_details()

    def _draw_details(self) -> None:
        if ticket := self._chosen:
            reason = [*wrapped(ticket.reason, self._columns, 2), "", ""][:2]
            keys = " · ".join(t(f"backlog.key_{word}") for word in _steps_for(ticket))
            lines = [plain(cut_to(ticket.title, self._columns), "bold"), *map(plain, reason), plain(keys, "$accent")]
            self._details.update(Content("\n").join(lines))


def _colour_of(ticket: TicketView) -> str:
    if ticket.needs_user:
        return "$warning"
    if ticket.status == "landed":
        return "$success" if ticket.proof in ("proved", "preserved") else ""
    return "$primary" if ticket.status == "running" else "$quiet"
