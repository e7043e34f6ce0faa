"""The live chart of a goal with a number: each round, kept or discarded, over the noise around the best state."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from nexforge.base.wording import t
from nexforge.display.metric_text import amount, chart_range, standing_line
from nexforge.events import Measured, Metric
from nexforge.tui.widgets.plain import plain

FEWEST_ROUNDS = 8  # across the chart, so that the first rounds are not spread over all of it
# The plot's rows, from each height of the screen on.
_ROWS = {0: 0, 22: 4, 32: 6, 44: 9}
ROWS_WITH_AN_AXIS = 6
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
        legend = self._legend(room=width - heading.cell_length - 2)
        heading += plain(" " * (width - heading.cell_length - legend.cell_length)) + legend
        return Content("\n").join([heading, *self._plot(self.metric, width, rows)])

    def _legend(self, room: int) -> Content:
        """As much of it as fits."""
        entries = [(*_KEPT, t("number.legend_kept")), (*_DISCARDED, t("number.legend_discarded"))]
        entries.append(("⣿", _BAND, t("number.legend_band")))
        if any(each.value is None for each in self._points.values()):
            entries.append((*_NO_NUMBER, t("number.legend_no_number")))
        parts = [plain(mark, colour) + plain(f" {name}", "$quiet") for mark, colour, name in entries]
        legends = (Content("  ").join(parts[:count]) for count in range(len(parts), 1, -1))
        return next((each for each in legends if each.cell_length <= room), Content())

    def _plot(self, metric: Metric, width: int, rows: int) -> list[Content]:
        points = [self._points[number] for number in sorted(self._points)]
        low, high = chart_range(points, metric.target)
        labels = [amount(high, metric.unit), *[""] * (rows - 2), amount(low, metric.unit)]
        indent = max(plain(label).cell_length for label in labels)
        area = _Area(max(width - indent - 2, 10), rows, max(points[-1].round, FEWEST_ROUNDS), low, high)
        lines = [
            plain(" " * (indent - plain(label).cell_length) + label + (" ┤" if label else " │"), "$quiet") + row
            for label, row in zip(labels, _drawn(area, points, metric.target), strict=True)
        ]
        if rows >= ROWS_WITH_AN_AXIS:
            first = plain(" " * (indent + 2) + t("page.round", round=0), "$quiet")
            lines.append(first + plain(str(area.rounds).rjust(width - first.cell_length), "$quiet"))
        return lines


class _Area(NamedTuple):
    """The plot's size in cells, and what it spans."""

    columns: int
    rows: int
    rounds: int
    low: float
    high: float


def _drawn(area: _Area, points: list[Measured], target: float | None) -> list[Content]:
    """There is a canvas for each colour, since the library's own colours are escape codes. The later lies on top."""
    from plotille import Canvas

    # A cell is two dots wide and four high. A canvas leaves its upper limits out, so they lie one dot further.
    dot_width, dot_height = area.rounds / (2 * area.columns - 1), (area.high - area.low) / (4 * area.rows - 1)
    limits = {"xmax": area.rounds + dot_width, "ymin": area.low, "ymax": area.high + dot_height}
    colours = (_TARGET, _BAND, _NO_NUMBER[1], _DISCARDED[1], _KEPT[1])
    layers = {colour: Canvas(area.columns, area.rows, **limits) for colour in colours}
    numbers = [each.round for each in points]
    for x in (dot * dot_width for dot in range(2 * area.columns)):
        if target is not None:
            layers[_TARGET].point(x, target, marker="╌")
        if (position := bisect.bisect_left(numbers, x)) < len(points):
            best, band = points[position].best, points[position].smallest_gain
            layers[_BAND].line(x, best - band, x, best + band)
    for each in points:
        mark, colour = _KEPT if each.outcome in ("start", "kept") else _NO_NUMBER if each.value is None else _DISCARDED
        value = each.best if each.value is None else min(max(each.value, area.low), area.high)
        layers[colour].point(each.round, value, marker=mark)
    texts = (canvas.plot("\n").split("\n") for canvas in layers.values())
    return [_laid_over(dict(zip(colours, row, strict=True))) for row in zip(*texts, strict=True)]


def _laid_over(layers: dict[str, str]) -> Content:
    cells = []
    for characters in zip(*layers.values(), strict=True):
        shown = [(each, colour) for each, colour in zip(characters, layers, strict=True) if each not in _BLANKS]
        cells.append(shown[-1] if shown else (" ", ""))
    return Content.assemble(*cells)
