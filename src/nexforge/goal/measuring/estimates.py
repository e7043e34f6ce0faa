"""The middle of some noisy values, and how far it can be trusted.

A busy machine makes the odd run far too slow, which would spoil a plain mean. So the middle is a trimmed mean, whose
error follows Student's t (Tukey and McLaughlin, 1963).
"""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

VALUES_FOR_EACH_TRIMMED = 7  # from each end


@dataclass(frozen=True)
class Estimate:
    """A trimmed mean."""

    middle: float
    error: float  # its standard error
    freedom: int  # the degrees of freedom of that

    def margin(self, chance: float) -> float:
        """The truth lies further below the middle than this only with this chance, and likewise above."""
        return self.error * _t_with_tail(chance, self.freedom)


def middle_of(values: Sequence[float]) -> float:
    trimmed = len(values) // VALUES_FOR_EACH_TRIMMED
    return statistics.mean(sorted(values)[trimmed : len(values) - trimmed])


def estimate_of(values: Sequence[float], least_deviation: float = 0) -> Estimate:
    """For two values or more."""
    count, ordered = len(values), sorted(values)
    trimmed = count // VALUES_FOR_EACH_TRIMMED
    low, high, left = ordered[trimmed], ordered[-1 - trimmed], count - 2 * trimmed
    deviation = max(statistics.stdev(min(max(value, low), high) for value in values), least_deviation)
    return Estimate(middle_of(values), deviation * math.sqrt((count - 1) / (left * (left - 1))), left - 1)


def noise_of(values: Sequence[float]) -> float:
    """Their standard deviation, as far as it bears on their middle."""
    return estimate_of(values).error * math.sqrt(len(values)) or statistics.stdev(values)


@functools.cache
def _t_with_tail(chance: float, freedom: int) -> float:
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _share_within(angle, freedom) > 2 * chance else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _share_within(angle: float, freedom: int) -> float:
    """The chance that |t| is below sqrt(freedom) * tan(angle). For a whole `freedom` it is a finite sum."""
    is_odd = freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total
