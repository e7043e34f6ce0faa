"""Draws a chart as a picture."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from nexforge.base.wording import t
from nexforge.display.chart import Chart, Mark

WIDTH, LINE_HEIGHT = 800, 22
LEFT, RIGHT, TOP, FOOT = 120, 770, 50, 350  # of the plot
CAPTION_TOP = FOOT + 3 * LINE_HEIGHT
MOST_ROUND_LABELS = 12
LEGEND_WIDTH = 130  # of one entry

_COLOURS: dict[Mark, str] = {"kept": "#1d7334", "discarded": "#bb2638", "no_number": "#6b6b6b"}
_NOISE, _TARGET, _GRID, _TEXT = "#c5d6ee", "#8a6100", "#e4e4e4", "#333"
_FONT = "DejaVu Sans Mono, Menlo, Consolas, monospace"


def as_svg(chart: Chart, caption: Sequence[str]) -> bytes:
    last_round = max(chart.points[-1].round, 1)
    picture = Element("svg", xmlns="http://www.w3.org/2000/svg")
    size = {"width": WIDTH, "height": CAPTION_TOP + LINE_HEIGHT * len(caption)}
    _set(picture, **size, font_family=_FONT, font_size=13, fill=_TEXT)
    _add(picture, "rect", **size, fill="#fff")

    def x(round_number: int) -> float:
        return LEFT + (RIGHT - LEFT) * round_number / last_round

    def y(height: float) -> float:
        return FOOT - (FOOT - TOP) * height

    for height in (0, 0.25, 0.5, 0.75, 1):
        _add(picture, "line", x1=LEFT, x2=RIGHT, y1=y(height), y2=y(height), stroke=_GRID)
        _add(picture, "text", x=LEFT - 12, y=y(height) + 4, text_anchor="end").text = chart.label(height)
    for number in range(0, last_round + 1, last_round // MOST_ROUND_LABELS + 1):
        _add(picture, "text", x=x(number), y=FOOT + LINE_HEIGHT, text_anchor="middle").text = str(number)
    _add(picture, "text", x=LEFT - 12, y=FOOT + LINE_HEIGHT, text_anchor="end").text = t("receipt.rounds")

    for point in chart.points:
        left, top = x(max(point.round - 1, 0)), y(point.noise_to) - 1
        strip = {"width": x(point.round) - left + 0.5, "height": y(point.noise_from) + 1 - top}
        _add(picture, "rect", x=left, y=top, **strip, fill=_NOISE)
    if chart.target is not None:
        level = y(chart.target)
        _add(picture, "line", x1=LEFT, x2=RIGHT, y1=level, y2=level, stroke=_TARGET, stroke_dasharray="6 4")
    for point in chart.points:
        radius = 5 if point.mark == "kept" else 3.5
        _add(picture, "circle", cx=x(point.round), cy=y(point.height), r=radius, fill=_COLOURS[point.mark])

    for number, (name, colour) in enumerate(_legend(chart).items()):
        left = LEFT + LEGEND_WIDTH * number
        _add(picture, "rect", x=left, y=16, width=10, height=10, fill=colour)
        _add(picture, "text", x=left + 16, y=26).text = name
    for number, line in enumerate(caption):
        _add(picture, "text", x=40, y=CAPTION_TOP - 8 + LINE_HEIGHT * number).text = line
    data: bytes = tostring(picture, encoding="utf-8")
    return data


def _legend(chart: Chart) -> dict[str, str]:
    marks = {point.mark for point in chart.points}
    entries = {t(f"number.legend_{mark}"): colour for mark, colour in _COLOURS.items() if mark in marks}
    entries[t("number.legend_band")] = _NOISE
    if chart.target is not None:
        entries[t("number.legend_target")] = _TARGET
    return entries


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    _set(element, **attributes)
    return element


def _set(element: Element, **attributes: str | float) -> None:
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.5g}")
