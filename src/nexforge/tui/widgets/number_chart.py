"""The live chart of a goal with a number, drawn in cells."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from nexforge.base.wording import t
from nexforge.display.chart import Chart, Mark, chart_of
from nexforge.display.metric_text import standing_line
from nexforge.events import Measured, Metric
from nexforge.tui.widgets.plain import plain

FEWEST_ROUNDS = 8  # across the chart, so that the first rounds are not spread over all of it
# The plot's rows, from each height of the screen on.
_ROWS = {0: 0, 22: 4, 32: 6, 44: 9}
ROWS_WITH_AN_AXIS = 6
# Each with its colour. The later lies on top.
_MARKS: dict[Mark, tuple[str, str]] = {
    "no_number": ("!", "$warning"),
    "discarded": ("×", "$error"),
    "kept": ("●", "$success"),
}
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
        width = self.size.width or self.app.size.width - 4
        rows = _ROWS[max(least for least in _ROWS if least <= self.app.size.height)]
        heading = plain(standing_line(self.metric), "bold")
        if not (rows and self._points):
            return heading
        legend = self._legend(room=width - heading.cell_length - 2)
        heading += plain(" " * (width - heading.cell_length - legend.cell_length)) + legend
        return Content("\n").join([heading, *self._plot(self.metric, width, rows)])

    def _legend(self, room: int) -> Content:
        """As much of it as fits."""
        entries = [(*_MARKS["kept"], t("number.legend_kept")), (*_MARKS["discarded"], t("number.legend_discarded"))]
        entries.append(("⣿", _BAND, t("number.legend_band")))
        if any(each.value is None for each in self._points.values()):
            entries.append((*_MARKS["no_number"], t("number.legend_no_number")))
        parts = [plain(mark, colour) + plain(f" {name}", "$quiet") for mark, colour, name in entries]
        legends = (Content("  ").join(parts[:count]) for count in range(len(parts), 1, -1))
        return next((each for each in legends if each.cell_length <= room), Content())

    def _plot(self, metric: Metric, width: int, rows: int) -> list[Content]:
        chart = chart_of(metric, [self._points[number] for number in sorted(self._points)])
        labels = [chart.label(1), *[""] * (rows - 2), chart.label(0)]
        indent = max(plain(label).cell_length for label in labels)
        area = _Area(max(width - indent - 2, 10), rows, max(chart.points[-1].round, FEWEST_ROUNDS))
        lines = []
        for label, row in zip(labels, _drawn(area, chart), strict=True):
            padding = " " * (indent - plain(label).cell_length)
            axis = "┤" if label else "│"
            lines.append(plain(f"{padding}{label} {axis}", "$quiet") + row)
        if rows >= ROWS_WITH_AN_AXIS:
            first = plain(" " * (indent + 2) + t("page.round", round=0), "$quiet")
            lines.append(first + plain(str(area.rounds).rjust(width - first.cell_length), "$quiet"))
        return lines


class _Area(NamedTuple):
    """The plot's size in cells, and the rounds that it spans."""

    columns: int
    rows: int
    rounds: int


def _drawn(area: _Area, chart: Chart) -> list[Content]:
    """There is a canvas for each colour, since the library's own colours are escape codes. The later lies on top."""
    from plotille import Canvas

    # A cell is two dots wide and four high. A canvas leaves its upper limits out, so they lie one dot further.
    dot_width = area.rounds / (2 * area.columns - 1)
    dot_height = 1 / (4 * area.rows - 1)
    colours = [_TARGET, _BAND, *(colour for _, colour in _MARKS.values())]
    layers = {}
    for colour in colours:
        layers[colour] = Canvas(area.columns, area.rows, xmax=area.rounds + dot_width, ymax=1 + dot_height)
    numbers = [point.round for point in chart.points]
    for dot in range(2 * area.columns):
        x = dot * dot_width
        if chart.target is not None:
            layers[_TARGET].point(x, chart.target, marker="╌")
        position = bisect.bisect_left(numbers, x)
        if position < len(numbers):
            next_point = chart.points[position]
            layers[_BAND].line(x, next_point.noise_from, x, next_point.noise_to)
    for point in chart.points:
        mark, colour = _MARKS[point.mark]
        layers[colour].point(point.round, point.height, marker=mark)
    texts = (canvas.plot("\n").split("\n") for canvas in layers.values())
    return [_laid_over(dict(zip(colours, row, strict=True))) for row in zip(*texts, strict=True)]


def _laid_over(layers: dict[str, str]) -> Content:
    cells = []
    for characters in zip(*layers.values(), strict=True):
        cell = (" ", "")
        for character, colour in zip(characters, layers, strict=True):
            if character not in _BLANKS:
                cell = (character, colour)
        cells.append(cell)
    return Content.assemble(*cells)
