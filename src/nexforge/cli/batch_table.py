"""A batch for a person who is watching: a live table in a terminal, and a line for each result elsewhere."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from nexforge.base.text import listed, visible
from nexforge.base.wording import t
from nexforge.batch.events import BatchEnded
from nexforge.batch.file import Batch, Entry
from nexforge.batch.results import Results
from nexforge.batch.run import EventData
from nexforge.cli.console import STDOUT, is_terminal, show, tell, write
from nexforge.display.figures import dollars, verdict_phrase
from nexforge.display.metric_text import metric_lines
from nexforge.events import Metric

REDRAW_SECONDS = 0.25
FIGURES_WIDTH = 50  # of all columns but the name
_STYLES = {"achieved": "green", "failed": "red", "limit": "yellow", "paused": "yellow", "blocked": "yellow"}
_WAITING = "waiting"


class _Row(Struct):
    state: str = _WAITING  # or a stage, or once it has ended a status
    round: str = ""
    checks: str = ""
    ended: EventData | None = None

    @property
    def rank(self) -> int:
        """Goals at work come first, then those that went wrong, those that wait, and the achieved."""
        return {"achieved": 3, _WAITING: 2}.get(self.state, 1 if self.ended else 0)


class BatchTable:
    """The table of a batch's goals, kept up to date from its events."""

    def __init__(self, batch: Batch, results: Results, is_quiet: bool) -> None:
        self._batch, self._results, self._is_quiet = batch, results, is_quiet
        self._entries = {entry.name: entry for entry in batch.entries}
        self._rows = {name: _Row() for name in self._entries}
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
        name, row = event["goal"], self._rows[event["goal"]]
        match event:
            case {"type": "goal_started"}:
                row.state = "starting"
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

    def conclude(self, ended: BatchEnded) -> None:
        troubles: dict[str, list[str]] = {}
        for name, row in self._rows.items():
            if row.ended and row.state != "achieved":
                troubles.setdefault(row.ended["reason"], []).append(name)
            if row.ended and (names := row.ended["left_out"]):
                troubles[t("batch.left_out", names=listed(names, 10), path=row.ended["clone"])] = [name]
        console = Console(file=STDOUT, width=None if is_terminal(STDOUT) else 200)
        with console.capture() as page:
            console.print(self._table(list(self._rows), console.width))
            for name, row in self._rows.items():
                metric = row.ended and row.ended["metric"]
                if metric and (lines := metric_lines(msgspec.convert(metric, Metric))):
                    console.print(
                        Text.assemble("\n", (name, "bold"), ": ", lines[0]), soft_wrap=not console.is_terminal
                    )
            for reason, names in troubles.items():
                told = Text.assemble("\n", (listed(names, 5), "bold"), ": ", visible(reason))
                console.print(told, soft_wrap=not console.is_terminal)
        write(STDOUT, page.get())
        show(f"\n{self._totals()}\n{t('batch.results', path=ended.out)}")
        if not all(map(self._results.finished, self._batch.entries)):
            show(t("batch.how_to_resume"))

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
            ranked = sorted(self._rows, key=lambda name: self._rows[name].rank)
            fitting = set(ranked[: max(live.console.height - 5, 1)])
            more = f"… +{len(ranked) - len(fitting)}\n" if len(ranked) > len(fitting) else ""
            footer = Text(f"{more}{self._totals()} · {t('batch.how_to_pause')}", "dim")
            table = self._table([name for name in self._rows if name in fitting], live.console.width)
            live.update(Group("", table, footer), refresh=True)

    def _table(self, names: list[str], width: int) -> Table:
        table = Table(box=None, pad_edge=False)
        table.add_column(t("batch.column_goal"), no_wrap=True, max_width=max(width - FIGURES_WIDTH, 8))
        table.add_column(t("batch.column_state"), no_wrap=True, min_width=18)
        for column in ("round", "checks", "cost"):
            table.add_column(t(f"batch.column_{column}"), justify="right", no_wrap=True, min_width=7)
        for name in names:
            row, entry = self._rows[name], self._entries[name]
            spent = self._results.cost_of(entry)
            cost = self._cost(spent, [entry]) if spent or row.round else ""
            state = t(f"status.{row.state}" if row.ended else f"batch.state_{row.state}").lower()
            if row.ended and row.state == "achieved":
                proof = row.ended["proof"]
                state += f" · {t('batch.proof_none') if proof == 'none' else verdict_phrase(proof)}"
            style = _STYLES.get(row.state, "dim" if row.state == _WAITING else "")
            if row.ended and row.state == "achieved" and row.ended["proof"] not in ("proved", "preserved"):
                style = "yellow"
            table.add_row(Text(name), Text(state, style), row.round, row.checks, cost)
        return table

    def _cost(self, known: float, entries: list[Entry]) -> str:
        is_partial = any(self._results.status(entry).has_unknown_cost for entry in entries)
        return f"{dollars(known)}+?" if is_partial else dollars(known)

    def _totals(self) -> str:
        achieved, budget = sum(row.state == "achieved" for row in self._rows.values()), self._batch.budget_usd
        spent = self._cost(sum(self._results.spent.values()), self._batch.entries)
        limit = dollars(budget) if budget else "∞"
        return t("batch.totals", achieved=achieved, goals=len(self._rows), spent=spent, budget=limit)
