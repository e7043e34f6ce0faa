"""A batch for a person who is watching: a live table in a terminal, and a line for each result elsewhere."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator

from msgspec import Struct
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from nexforge.batch.course import News
from nexforge.batch.file import Batch
from nexforge.batch.news import BatchEnded
from nexforge.batch.results import Results
from nexforge.cli.console import STDOUT, show, tell
from nexforge.figures import dollars
from nexforge.text import listed, visible
from nexforge.wording import t

REDRAW_SECONDS = 0.25
_STYLES = {"achieved": "green", "failed": "red", "limit": "yellow", "paused": "yellow", "blocked": "yellow"}
_WAITING = "waiting"


class _Row(Struct):
    state: str = _WAITING  # or a stage, or once it has ended a status
    round: str = ""
    checks: str = ""
    ended: News | None = None


class Board:
    def __init__(self, batch: Batch, results: Results, is_quiet: bool) -> None:
        self._batch, self._results, self._is_quiet = batch, results, is_quiet
        self._entries = {entry.name: entry for entry in batch.entries}
        self._rows = {name: _Row() for name in self._entries}
        self._warned: set[str] = set()
        self._live: Live | None = None
        self._redraw: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        if self._is_quiet or not sys.stderr.isatty():
            yield
            return
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as self._live:
            self._draw()
            yield
        self._live = None

    def hear(self, news: News) -> None:
        name, row = news["goal"], self._rows[news["goal"]]
        match news:
            case {"type": "goal_started"}:
                row.state = "starting"
            case {"type": "progress", "stage": stage, "round": number, "max_rounds": limit, "checks": checks}:
                passed = sum((check["latest"] or check["baseline"]) == "passed" for check in checks)
                row.state, row.round, row.checks = stage, f"{number}/{limit or '∞'}", f"{passed}/{len(checks)}"
            case {"type": "retry" | "off_peak", "seconds": seconds} if seconds:
                row.state = news["type"]
            case {"type": "terms", "warnings": warnings}:  # they are the same for most goals
                for warning in [each for each in warnings if each not in self._warned]:
                    self._warned.add(warning)
                    self._say(f"! {name}: {warning}")
            case {"type": "notice", "level": "warning" | "error", "text": text} if not self._is_quiet:
                self._say(f"! {name}: {text}")
            case {"type": "goal_result", "status": status, "rounds": rounds}:
                row.state, row.ended, row.round = status, news, row.round or str(rounds)
                if not (self._live or self._is_quiet or news["skipped"]):
                    tell(f"{name}: {t(f'status.{status}')} · {dollars(news['cost_usd'])}")
        if self._live and not self._redraw:
            self._redraw = asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._draw)

    def conclude(self, ended: BatchEnded) -> None:
        console = Console(file=STDOUT)
        with console.capture() as table:
            console.print(self._table(list(self._rows)))
        STDOUT.write(table.get())
        troubles: dict[str, list[str]] = {}
        for name, row in self._rows.items():
            if row.ended and row.state != "achieved":
                troubles.setdefault(row.ended["reason"], []).append(name)
            if row.ended and (names := row.ended["left_out"]):
                troubles[t("batch.left_out", names=listed(names, 10), path=row.ended["clone"])] = [name]
        for reason, names in troubles.items():
            show(f"\n{listed(names, 10)}: {reason}")
        show(f"\n{self._totals()}\n{t('batch.results', path=ended.out)}")
        if not all(map(self._results.finished, self._batch.entries)):
            show(t("batch.how_to_resume"))

    def _say(self, text: str) -> None:
        if self._live:
            self._live.console.print(Text(visible(text), "yellow"))
        else:
            tell(text)

    def _draw(self) -> None:
        """When not all fit, those at work come first, and then those that went wrong."""
        self._redraw = None
        if live := self._live:
            ranks = {"achieved": 3, _WAITING: 2}
            ranked = sorted(self._rows, key=lambda n: ranks.get(self._rows[n].state, bool(self._rows[n].ended)))
            fitting = set(ranked[: max(live.console.height - 4, 1)])
            more = f"… +{len(ranked) - len(fitting)}\n" * (len(ranked) > len(fitting))
            footer = Text(f"{more}{self._totals()} · {t('batch.how_to_pause')}", "dim")
            live.update(Group(self._table([name for name in self._rows if name in fitting]), footer), refresh=True)

    def _table(self, names: list[str]) -> Table:
        table = Table(box=None, pad_edge=False)
        table.add_column(t("batch.column_goal"), no_wrap=True, max_width=32)
        table.add_column(t("batch.column_state"), no_wrap=True, min_width=18)
        for column in ("round", "checks", "cost"):
            table.add_column(t(f"batch.column_{column}"), justify="right", no_wrap=True, min_width=7)
        for name in names:
            row, cost = self._rows[name], self._results.cost_of(self._entries[name])
            state = t(f"status.{row.state}" if row.ended else f"batch.state_{row.state}")
            if row.ended and row.state == "achieved":
                state += f" · {t('batch.proof_' + row.ended['proof'])}"
            style = _STYLES.get(row.state, "dim" if row.state == _WAITING else "")
            table.add_row(Text(name), Text(state, style), row.round, row.checks, dollars(cost) if cost else "")
        return table

    def _totals(self) -> str:
        achieved, budget = sum(row.state == "achieved" for row in self._rows.values()), self._batch.budget_usd
        spent, limit = dollars(sum(self._results.spent.values())), dollars(budget) if budget else "∞"
        return t("batch.totals", achieved=achieved, goals=len(self._rows), spent=spent, budget=limit)
