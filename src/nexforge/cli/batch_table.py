"""A batch's table, and what is told below it at the end."""

import msgspec
from rich.console import Console
from rich.text import Text

from nexforge.base.text import listed, visible
from nexforge.base.wording import t
from nexforge.batch.events import BatchEnded
from nexforge.batch.file import Batch, Entry
from nexforge.batch.results import Results
from nexforge.cli.console import STDOUT, is_terminal, show, write
from nexforge.cli.live_table import LiveTable
from nexforge.display.figures import dollars
from nexforge.display.metric_text import metric_lines
from nexforge.events import Metric


class BatchTable(LiveTable):
    def __init__(self, batch: Batch, results: Results, is_quiet: bool) -> None:
        self._batch, self._results = batch, results
        self._entries = {entry.name: entry for entry in batch.entries}
        super().__init__(list(self._entries), is_quiet)

    def conclude(self, ended: BatchEnded) -> None:
        troubles: dict[str, list[str]] = {}
        for name, row in self.rows.items():
            if row.ended and row.state != "achieved":
                troubles.setdefault(row.ended["reason"], []).append(name)
            if row.ended and (names := row.ended["left_out"]):
                troubles[t("batch.left_out", names=listed(names, 10), path=row.ended["clone"])] = [name]
        console = Console(file=STDOUT, width=None if is_terminal(STDOUT) else 200)
        with console.capture() as page:
            console.print(self.table(list(self.rows), console.width))
            for name, row in self.rows.items():
                metric = row.ended and row.ended["metric"]
                if metric and (lines := metric_lines(msgspec.convert(metric, Metric))):
                    console.print(
                        Text.assemble("\n", (name, "bold"), ": ", lines[0]), soft_wrap=not console.is_terminal
                    )
            for reason, names in troubles.items():
                told = Text.assemble("\n", (listed(names, 5), "bold"), ": ", visible(reason))
                console.print(told, soft_wrap=not console.is_terminal)
        write(STDOUT, page.get())
        show(f"\n{self.totals()}\n{t('batch.results', path=ended.out)}")
        if not all(map(self._results.finished, self._batch.entries)):
            show(t("batch.how_to_resume"))

    def cost_of(self, name: str) -> str:
        spent = self._results.cost_of(self._entries[name])
        return self._cost(spent, [self._entries[name]]) if spent or self.rows[name].round else ""

    def _cost(self, known: float, entries: list[Entry]) -> str:
        is_partial = any(self._results.status(entry).has_unknown_cost for entry in entries)
        return f"{dollars(known)}+?" if is_partial else dollars(known)

    def totals(self) -> str:
        achieved, budget = sum(row.state == "achieved" for row in self.rows.values()), self._batch.budget_usd
        spent = self._cost(sum(self._results.spent.values()), self._batch.entries)
        limit = dollars(budget) if budget else "∞"
        return t("batch.totals", achieved=achieved, goals=len(self.rows), spent=spent, budget=limit)
