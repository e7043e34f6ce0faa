"""Decides whether one state of the files is better than another, with as few runs as it takes.

The two run in pairs, so that a machine that slows down slows both, and each order comes equally often. After each pair
the gains so far decide: beyond the noise, plainly not, or one more pair. `benchmarks/gains.py` shows what the
constants here achieve.
"""

import enum
import itertools
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nexforge.goal.machine.facts import Comparison
from nexforge.goal.measuring.estimates import Estimate, estimate_of, middle_of, noise_of

INTERVAL_TAIL = 0.025
EXACT_PAIRS = 2
# From the third pair on, a gain is given up unless its t statistic has grown by so much with each pair.
LEAST_T_GROWTH = 0.13


class Side(enum.Enum):
    """One of the two states."""

    REFERENCE = enum.auto()
    CANDIDATE = enum.auto()


@dataclass(frozen=True)
class Strictness:
    """How sure a comparison must be, and how long it may take."""

    chance: float  # at each pair, that pure noise passes for a gain
    fewest_pairs: int
    most_pairs: int
    gives_up_from: int  # the first pair at which it may give up


FOR_A_ROUND = Strictness(chance=0.001, fewest_pairs=3, most_pairs=20, gives_up_from=2)


def for_confirming(failed_before: int) -> Strictness:
    """Each try is one more chance for noise, so each is stricter. The chances of all tries have a finite sum."""
    return Strictness(0.0003 / (failed_before + 1) ** 2, fewest_pairs=6, most_pairs=30, gives_up_from=6)


class Comparer:
    """One comparison. `run` measures a side once, and `sign` times a change of the number is positive for a gain."""

    def __init__(self, run: Callable[[Side], Awaitable[float]], sign: int, order: random.Random | None = None) -> None:
        self._run, self._sign, self._order = run, sign, order or random.Random()
        self._values: dict[Side, list[float]] = {side: [] for side in Side}

    async def compare_exactly(self, strictness: Strictness, known: dict[Side, float]) -> Comparison:
        """For a measure that has shown no noise. `known` is what each side has given before, where that still holds.

        At the first sign of noise it goes on as `compare` does.
        """
        seen = {side: [known[side]] if side in known else [] for side in Side}
        is_confirming = Side.CANDIDATE in known
        for side in (Side.CANDIDATE, Side.REFERENCE) * EXACT_PAIRS:
            seen[side].append(await self._measure(side))
            if len(set(seen[side])) > 1:
                return await self.compare(strictness)
            if all(seen.values()):
                reference, candidate = seen[Side.REFERENCE][0], seen[Side.CANDIDATE][0]
                is_gain = self._sign * (candidate - reference) > 0
                is_worse = not is_gain and candidate != reference  # a tie may be a coarse clock's, so it is repeated
                if not is_confirming and (is_worse or min(map(len, seen.values())) >= EXACT_PAIRS):
                    break
        change = candidate - reference
        return Comparison(reference, candidate, self._runs, is_gain, (change, change), is_exact=True)

    async def compare(self, strictness: Strictness) -> Comparison:
        sides = list(Side)
        for pairs in itertools.count(1):
            sides = self._order.sample(sides, 2) if pairs % 2 else sides[::-1]
            for side in sides:
                if len(self._values[side]) < pairs:
                    await self._measure(side)
            if pairs < 2:
                continue
            gain = self._gain()
            is_gain = pairs >= strictness.fewest_pairs and gain.middle > gain.margin(strictness.chance)
            if is_gain or pairs >= strictness.most_pairs or (pairs >= strictness.gives_up_from and self._is_hopeless):
                break
        change, margin = self._sign * gain.middle, gain.margin(INTERVAL_TAIL)
        reference, candidate = self._values.values()
        interval, noise = (change - margin, change + margin), noise_of(candidate)
        return Comparison(middle_of(reference), middle_of(candidate), self._runs, is_gain, interval, noise)

    async def _measure(self, side: Side) -> float:
        value = await self._run(side)
        self._values[side].append(value)
        return value

    @property
    def _runs(self) -> int:
        return sum(map(len, self._values.values()))

    @property
    def _gains(self) -> list[float]:
        return [
            self._sign * (candidate - reference) for reference, candidate in zip(*self._values.values(), strict=True)
        ]

    def _gain(self) -> Estimate:
        """A coarse clock repeats itself, which is no sign of little noise: its step is the least that there can be."""
        distinct = sorted({value for values in self._values.values() for value in values})
        step = min((higher - lower for lower, higher in itertools.pairwise(distinct)), default=0)
        return estimate_of(self._gains, least_deviation=step / 2)

    @property
    def _is_hopeless(self) -> bool:
        """One slow run does not make it so, while most pairs speak for the candidate."""
        gains = self._gains
        wins = sum(gain > 0 for gain in gains)
        if not wins or len(gains) == 2:
            return not wins
        gain = self._gain()
        return gain.middle <= gain.error * LEAST_T_GROWTH * (len(gains) - 2) and wins < len(gains) * 2 / 3
