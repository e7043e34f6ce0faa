"""The chart of a goal with a number: each round, kept or discarded, over the noise around the best state.

It is worked out once, here. The app draws it in cells, and `chart_svg.py` draws it for the receipt.
"""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from nexforge.display.metric_text import amount
from nexforge.events import Measured, Metric

Mark = Literal["kept", "discarded", "no_number"]


class Point(Struct, frozen=True):
    """One round. Heights go from 0 at the chart's foot to 1 at its top."""

    round: int
    mark: Mark
    height: float
    noise_from: float  # the strip that leads up to this round
    noise_to: float


class Chart(Struct, frozen=True):
    points: list[Point]
    target: float | None  # its height
    low: float  # the values at the foot and at the top
    high: float
    unit: str

    def label(self, height: float) -> str:
        return amount(self.low * (1 - height) + self.high * height, self.unit)


def chart_of(metric: Metric, rounds: Sequence[Measured]) -> Chart:
    low, high = _range(rounds, metric.target)

    def height(value: float) -> float:
        return min(max((value - low) / (high - low), 0), 1)

    points = []
    for each in rounds:
        value = each.best if each.value is None else each.value
        noise = height(each.best - each.smallest_gain), height(each.best + each.smallest_gain)
        points.append(Point(each.round, _mark_of(each), height(value), *noise))
    target = None if metric.target is None else height(metric.target)
    return Chart(points, target, low, high, metric.unit)


def _mark_of(measured: Measured) -> Mark:
    if measured.outcome in ("start", "kept"):
        return "kept"
    return "no_number" if measured.value is None else "discarded"


def _range(rounds: Sequence[Measured], target: float | None) -> tuple[float, float]:
    """It holds the noise and the target. A far worse round is drawn at the edge, or it would flatten all."""
    held = []
    for each in rounds:
        held += [each.best - each.smallest_gain, each.best + each.smallest_gain]
        if each.value is not None and _mark_of(each) == "kept":
            held.append(each.value)
    if target is not None:
        held.append(target)
    low, high = min(held), max(held)

    room = (high - low) / 2 or math.inf
    values = [each.value for each in rounds if each.value is not None]
    low = max(min(low, *values), low - room)
    high = min(max(high, *values), high + room)
    if high - low > abs(low) * 1e-9:
        return low, high
    margin = abs(low) / 10 or 1
    return low - margin, high + margin
