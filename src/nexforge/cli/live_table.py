"""Many goals for a person who is watching: a live table in a terminal, and a line for each result elsewhere."""

import asyncio
import contextlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator

from msgspec import Struct
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from nexforge.base.text import visible
from nexforge.base.wording import t
from nexforge.cli.console import is_terminal, tell
from nexforge.display.figures import dollars, verdict_phrase
from nexforge.events import EventData

EXIT_CODES = {"achieved": 0, "failed": 1, "limit": 3, "stopped": 130}
REDRAW_SECONDS = 0.25
FIGURES_WIDTH = 50  # of all columns but the name
_STYLES = {
    "achieved": "green",
    "landed": "green",
    "failed": "red",
    "limit": "yellow",
    "paused": "yellow",
    "blocked": "yellow",
}
_WAITING = "waiting"
_DONE = ("achieved", "landed")


class _Row(Struct):
    state: str = _WAITING  # or a stage, or once it has ended a status
    round: str = ""
    checks: str = ""
    ended: EventData | None = None

    @property
    def rank(self) -> int:
        """Goals at work come first, then those that went wrong, those that wait, and the achieved."""
        return {"achieved": 3, "landed": 3, "dropped": 3, _WAITING: 2}.get(self.state, 1 if self.ended else 0)


class LiveTable(ABC):
    """The table of a batch's goals or a backlog's tickets, kept up to date from their events."""

    def __init__(self, names: list[str], is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self.rows = {name: _Row() for name in names}
        self._warned: set[tuple[str, str]] = set()
        self._live: Live | None = None
        self._redraw: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        if self._is_quiet or not is_terminal(sys.stderr):
            yield
            return
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as self._live:
            self._draw()
            yield
        self._live = None

    def on_event(self, event: EventData) -> None:
        name, row = event["goal"], self.rows[event["goal"]]
        match event:
            case {"type": "goal_started"}:
                row.state, row.ended = "starting", None
            case {"type": "landing"}:
                row.state = "landing"
            case {"type": "progress", "stage": stage, "round": number, "max_rounds": limit, "checks": checks}:
                passed = sum((check["latest"] or check["baseline"]) == "passed" for check in checks)
                row.state, row.round, row.checks = stage, f"{number}/{limit or '∞'}", f"{passed}/{len(checks)}"
            case {"type": "retry" | "off_peak", "seconds": seconds} if seconds:
                row.state = event["type"]
            case {"type": "terms", "warnings": warnings}:  # they are the same for most goals
                for warning in warnings:
                    self._warn(name, warning, once_for="")
            case {"type": "notice", "level": "warning" | "error", "text": text} if not self._is_quiet:
                self._warn(name, text, once_for=name)
            case {"type": "goal_result", "status": status, "rounds": rounds}:
                row.state, row.ended, row.round = status, event, row.round or str(rounds or "")
                if not (self._live or self._is_quiet or event["skipped"]):
                    tell(f"{name}: {t(f'status.{status}')} · {dollars(event['cost_usd'])}")
        if self._live and not self._redraw:
            self._redraw = asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._draw)

    def _warn(self, name: str, text: str, once_for: str) -> None:
        if (once_for, text) in self._warned:
            return
        self._warned.add((once_for, text))
        if self._live:
            self._live.console.print(Text(visible(f"! {name}: {text}"), "yellow"))
        else:
            tell(f"! {name}: {text}")

    def _draw(self) -> None:
        self._redraw = None
        if live := self._live:
            ranked = sorted(self.rows, key=lambda name: self.rows[name].rank)
            fitting = set(ranked[: max(live.console.height - 5, 1)])
            more = f"… +{len(ranked) - len(fitting)}\n" if len(ranked) > len(fitting) else ""
            footer = Text(f"{more}{self.totals()} · {t('batch.how_to_pause')}", "dim")
            table = self.table([name for name in self.rows if name in fitting], live.console.width)
            live.update(Group("", table, footer), refresh=True)

    def table(self, names: list[str], width: int) -> Table:
        table = Table(box=None, pad_edge=False)
        table.add_column(t("batch.column_goal"), no_wrap=True, max_width=max(width - FIGURES_WIDTH, 8))
        table.add_column(t("batch.column_state"), no_wrap=True, min_width=18)
        for column in ("round", "checks", "cost"):
            table.add_column(t(f"batch.column_{column}"), justify="right", no_wrap=True, min_width=7)
        for name in names:
            row, cost = self.rows[name], self.cost_of(name)
            state = t(f"status.{row.state}" if row.ended else f"batch.state_{row.state}").lower()
            if row.ended and row.state in _DONE:
                proof = row.ended["proof"]
                state += f" · {t('batch.proof_none') if proof == 'none' else verdict_phrase(proof)}"
            style = _STYLES.get(row.state, "dim" if row.state == _WAITING else "")
            if row.ended and row.state in _DONE and row.ended["proof"] not in ("proved", "preserved"):
                style = "yellow"
            table.add_row(Text(name), Text(state, style), row.round, row.checks, cost)
        return table

    @abstractmethod
    def cost_of(self, name: str) -> str: ...

    @abstractmethod
    def totals(self) -> str: ...
