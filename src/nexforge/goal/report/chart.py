"""The receipt's picture of a goal with a number."""

from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import leather

from nexforge.base.wording import t
from nexforge.display.metric_text import amount, chart_range, confirmation_lines
from nexforge.events import Measured, Metric

WIDTH, HEIGHT, CAPTION_LINE_HEIGHT = 800, 400, 22
_KEPT, _DISCARDED, _BAND, _TARGET = "#1d7334", "#bb2638", "#c5d6ee", "#8a6100"
_FONT = "DejaVu Sans Mono, Menlo, Consolas, monospace"


class _Band(leather.Shape):  # type: ignore[misc]
    """The noise around the best state, as a strip that leads up to each round."""

    _fill_color = _BAND  # for the legend

    def __init__(self, edges: Sequence[tuple[int, float, float]]) -> None:
        self._edges = edges

    def validate_series(self, series: Any) -> bool:
        return True

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, *_: Any) -> ElementTree.Element:
        group = ElementTree.Element("g", fill=_BAND)
        for round, low, high in self._edges:
            left, right = (float(x_scale.project(x, 0, width)) for x in (max(round - 1, 0), round))
            top, bottom = (float(y_scale.project(y, height, 0)) for y in (high, low))
            box = {"x": left, "y": top - 1, "width": right - left + 0.5, "height": bottom - top + 2}
            ElementTree.SubElement(group, "rect", {name: f"{value:.1f}" for name, value in box.items()})
        return group


def chart_svg(metric: Metric, points: Sequence[Measured]) -> bytes:
    low, high = chart_range(points, metric.target)

    def height(value: float) -> float:
        """From 0 to 1, since the library's scales fail on very large and very small numbers."""
        return min(max((value - low) / (high - low), 0), 1)

    last, chart = max(points[-1].round, 1), leather.Chart()
    chart.add_x_scale(0, last)
    chart.add_y_scale(0, 1)
    chart.add_x_axis(list(range(0, last + 1, last // 12 + 1)), name=t("receipt.rounds"))
    chart.add_y_axis([0, 0.25, 0.5, 0.75, 1], lambda share, *_: amount(low + share * (high - low), metric.unit))
    edges = [
        (each.round, height(each.best - each.smallest_gain), height(each.best + each.smallest_gain)) for each in points
    ]
    chart.add_series(leather.Series([edge[:2] for edge in edges], name=t("number.legend_band")), _Band(edges))
    if metric.target is not None:
        line = [(0, height(metric.target)), (last, height(metric.target))]
        chart.add_line(line, name=t("number.legend_target"), stroke_color=_TARGET, width=1, stroke_dasharray="6 4")
    for is_kept, name, colour in ((True, "number.legend_kept", _KEPT), (False, "number.legend_discarded", _DISCARDED)):
        chosen = (each for each in points if (each.outcome in ("start", "kept")) == is_kept)
        if dots := [(each.round, height(each.value)) for each in chosen if each.value is not None]:
            chart.add_dots(dots, name=t(name), fill_color=colour, radius=5 if is_kept else 3.5)
    return _with_caption(chart, confirmation_lines(metric) if metric.kept_rounds else [])


def _with_caption(chart: Any, lines: list[str]) -> bytes:
    size = {"width": str(WIDTH), "height": str(HEIGHT + CAPTION_LINE_HEIGHT * len(lines) + 10)}
    picture = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    ElementTree.SubElement(picture, "rect", size, fill=leather.theme.background_color)
    picture.append(chart.to_svg_group(WIDTH, HEIGHT))
    for number, line in enumerate(lines):
        place = {"x": "40", "y": str(HEIGHT + CAPTION_LINE_HEIGHT * number + 4), "font-size": "13"}
        ElementTree.SubElement(picture, "text", place, fill="#333").text = line
    for text in picture.iter("text"):
        text.set("font-family", _FONT)
    data: bytes = ElementTree.tostring(picture, encoding="utf-8")
    return data
