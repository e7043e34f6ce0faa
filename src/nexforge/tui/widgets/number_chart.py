"""The live chart of a goal with a number: each round, kept or discarded, over the noise around the best state."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from nexforge.events import Measured, Metric
from nexforge.metric_text import amount, chart_range, standing_line
from nexforge.tui.widgets.plain import plain
from nexforge.wording import t

FEWEST_ROUNDS = 8  # across the chart, so that the first rounds are not spread over all of it
# The plot's rows, from each height of the screen on.
_ROWS = {0: 0, 22: 4, 32: 6, 44: 9}
_KEPT, _DISCARDED, _NO_NUMBER = ("●", "$success"), ("×", "$error"), ("!", "$warning")
_BAND, _TARGET = "$primary 70%", "$accent"
_BLANKS = " \u2800"


class NumberChart(Widget):
    DEFAULT_CSS = (
        "NumberChart { display: none; height: auto; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }"
    )

    def __init__(self) -> None:
        super().__init__()
        self._points: dict[int, Measured] = {}
        self.metric: Metric | None = None

    def add(self, points: Iterable[Measured]) -> None:
        self._points.update((each.round, each) for each in points)
        self.refresh(layout=True)

    def show(self, metric: Metric | None) -> None:
        if metric != self.metric:
            self.metric = metric
            self.refresh(layout=True)

    def clear(self) -> None:
        self._points, self.metric = {}, None

    def render(self) -> Content:
        if not self.metric:
            return Content()
        width, height = self.app.size
        width, rows = self.size.width or width - 4, _ROWS[max(least for least in _ROWS if least <= height)]
        heading = plain(standing_line(self.metric), "bold")
        if not (rows and self._points):
            return heading
        legend = self._legend()
        if (gap := width - heading.cell_length - legend.cell_length) >= 2:
            heading += plain(" " * gap) + legend
        return Content("\n").join([heading, *self._plot(self.metric, width, rows)])

    def _legend(self) -> Content:
        entries = [(*_KEPT, t("number.legend_kept")), (*_DISCARDED, t("number.legend_discarded"))]
        entries.append(("⣿", _BAND, t("number.legend_band")))
        if any(each.value is None for each in self._points.values()):
            entries.insert(2, (*_NO_NUMBER, t("number.legend_no_number")))
        return Content("  ").join(plain(mark, colour) + plain(f" {name}", "$quiet") for mark, colour, name in entries)

    def _plot(self, metric: Metric, width: int, rows: int) -> list[Content]:
        from plotille import Canvas

        points = [self._points[number] for number in sorted(self._points)]
        low, high = chart_range(points, metric.target)
        labels = [amount(high, metric.unit), *[""] * (rows - 2), amount(low, metric.unit)]
        indent, last = max(map(len, labels)), max(points[-1].round, FEWEST_ROUNDS)
        columns = max(width - indent - 2, 10)
        # A canvas leaves its upper limits out, so they lie one dot further.
        limits = {"xmax": last * (1 + 1 / (2 * columns - 1)), "ymin": low, "ymax": high + (high - low) / (4 * rows - 1)}
        # One for each colour, since the library's own colours are escape codes. The later is drawn on top.
        layers = {
            colour: Canvas(columns, rows, **limits) for colour in (_TARGET, _BAND, "$warning", "$error", "$success")
        }
        dots_a_round = max(round(2 * columns / last), 1)
        for each in points:
            for x in (each.round - dot / dots_a_round for dot in range(dots_a_round + 1) if each.round or not dot):
                layers[_BAND].line(x, each.best - each.smallest_gain, x, each.best + each.smallest_gain)
            mark, colour = (
                _NO_NUMBER if each.value is None else _KEPT if each.outcome in ("start", "kept") else _DISCARDED
            )
            layers[colour].point(
                each.round, min(max(each.best if each.value is None else each.value, low), high), marker=mark
            )
        for column in range(0, columns, 2) if metric.target is not None else ():
            layers[_TARGET].point(last * column / columns, metric.target)
        drawn = {colour: canvas.plot("\n").split("\n") for colour, canvas in layers.items()}
        lines = [
            plain(f"{label:>{indent}} {'┤' if label else '│'}", "$quiet")
            + _laid_over({colour: layer[row] for colour, layer in drawn.items()})
            for row, label in enumerate(labels)
        ]
        if rows > _ROWS[22]:
            first = t("page.round", round=0)
            lines.append(
                plain(" " * (indent + 2) + first, "$quiet")
                + plain(str(last).rjust(columns - plain(first).cell_length), "$quiet")
            )
        return lines


def _laid_over(layers: dict[str, str]) -> Content:
    cells = []
    for characters in zip(*layers.values(), strict=True):
        shown = [(each, colour) for each, colour in zip(characters, layers, strict=True) if each not in _BLANKS]
        cells.append(shown[-1] if shown else (" ", ""))
    return Content.assemble(*cells)
