"""How well a goal with a number tells a gain from noise: .venv/bin/python -m benchmarks.gains [--real]

It drives the program's own comparison, with no model and no files. By default the runs are seeded random numbers. With
`--real` they are the times of a real command, beside a process that keeps a core busy in bursts. Each figure is also
given for the usual rule, "keep it if one run is better".
"""

import argparse
import asyncio
import contextlib
import math
import random
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from benchmarks.machine import machine
from nexforge.goal.measuring.comparing import FOR_A_ROUND, Comparer, Side, for_confirming

ROUNDS = 50
PLAINLY_WORSE = 5  # standard deviations
LOOPS = 150_000  # of the real command: some milliseconds
BUSY = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.05, 2)
    while time.monotonic() < until:
        bytes(8_000_000).count(1)
    time.sleep(random.uniform(0, 0.3))
"""


class Simulated:
    """Times around 100, whose noise has a standard deviation of about 1 and this shape."""

    def __init__(self, shape, seed):
        self.shape, self.random, self._drift = shape, random.Random(seed), 0.0

    def run(self, change):
        """`change` is the true difference from the start, in standard deviations."""
        normal = self.random.gauss(0, 1)
        match self.shape:
            case "normal":
                return 100 + change + normal
            case "skewed":
                return 100 + change + self.random.expovariate(1)
            case "outliers":  # one run in twenty is far slower
                return 100 + change + (normal + 10 * (self.random.random() < 0.05)) / math.sqrt(5.75)
            case "drifting":  # the machine's speed wanders, on top of the noise
                self._drift += self.random.gauss(0, 0.3)
                return 100 + change + normal + self._drift
        return round(100.5 + change * 0.58 + normal / 2)  # a coarse clock, which often repeats itself


class Real:
    """A loop in awk. A change is so many more or fewer turns of it, by the noise that has just been measured."""

    shape = "a real command"

    def __init__(self):
        self.random, self._loops_a_deviation = random.Random(0), 0

    def calibrate(self):
        times = [(self._time(LOOPS), self._time(2 * LOOPS)) for _ in range(150)]
        once = [first for first, _ in times]
        self.mean, self.deviation = statistics.mean(once), statistics.stdev(once)
        self._loops_a_deviation = LOOPS * self.deviation / statistics.mean(second - first for first, second in times)

    def run(self, change):
        return self._time(LOOPS + change * self._loops_a_deviation)

    def _time(self, loops):
        began = time.perf_counter()
        subprocess.run(["awk", f"BEGIN {{ for (i = 0; i < {round(loops)}; i++) sum += i }}"], check=True)
        return time.perf_counter() - began


@dataclass
class SimulatedGoal:
    """The comparisons of one goal, made as `Measurer` makes them."""

    noise: Simulated | Real
    failed_confirmations: int = 0

    def __post_init__(self):
        self.start = self.best = self.noise.run(0)
        self.is_exact = self.noise.run(0) == self.start

    async def round(self, change):
        comparison = await self._compare(0, change, FOR_A_ROUND, {Side.REFERENCE: self.best})
        self.best = comparison.candidate if comparison.is_gain else self.best
        return comparison

    async def confirm(self, change):
        known = {Side.REFERENCE: self.start, Side.CANDIDATE: self.best}
        comparison = await self._compare(0, change, for_confirming(self.failed_confirmations), known)
        self.failed_confirmations += not comparison.is_gain
        return comparison.is_gain

    async def _compare(self, reference, candidate, strictness, known):
        async def run(side):
            return self.noise.run(reference if side is Side.REFERENCE else candidate)

        comparer = Comparer(run, -1, self.noise.random)
        comparison = await (
            comparer.compare_exactly(strictness, known) if self.is_exact else comparer.compare(strictness)
        )
        self.is_exact &= comparison.is_exact
        return comparison


async def claims_a_gain(noise):
    """In pure noise, with a director that says GOAL_ACHIEVED after every round, which is the worst case."""
    goal, has_kept = SimulatedGoal(noise), False
    for _ in range(ROUNDS):
        has_kept |= (await goal.round(0)).is_gain
        if has_kept and await goal.confirm(0):
            return True
    return False


def usual_rule_claims_a_gain(noise):
    start = noise.run(0)
    return any(noise.run(0) < start for _ in range(ROUNDS))


async def rounds(noise, change, count):
    return [await SimulatedGoal(noise).round(change) for _ in range(count)]


def usual_rule_keeps(noise, change):
    """Late in a goal its best is the luckiest run so far, so this is taken after ten rounds of noise."""
    return noise.run(change) < min(noise.run(0) for _ in range(11))


async def row(noise, goals, trials):
    false = sum([await claims_a_gain(noise) for _ in range(goals)])
    usual_false = sum(usual_rule_claims_a_gain(noise) for _ in range(goals))
    if isinstance(noise, Real):
        noise.calibrate()
    better, worse = await rounds(noise, -2, trials), await rounds(noise, PLAINLY_WORSE, trials)
    same = await rounds(noise, 0, trials)
    usual_first = statistics.mean(noise.run(-2) < noise.run(0) for _ in range(trials))
    usual_later = statistics.mean(usual_rule_keeps(noise, -2) for _ in range(trials))
    cells = [
        noise.shape,
        f"{false / goals:.2%} ({usual_false / goals:.0%})",
        f"{statistics.mean(each.is_gain for each in better):.1%} ({usual_first:.0%}, later {usual_later:.0%})",
        f"{statistics.mean(each.runs <= 4 for each in worse):.1%}, mean {_mean_runs(worse)}",
        _mean_runs(same),
        _mean_runs(better),
    ]
    return f"| {' | '.join(cells)} |"


def _mean_runs(comparisons):
    return f"{statistics.mean(each.runs for each in comparisons):.1f} (1)"


@contextlib.contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", BUSY]) as process:
        try:
            yield
        finally:
            process.kill()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--goals", type=int, help="of pure noise; 1,000, or 100 with --real")
    parser.add_argument("--trials", type=int, help="of each kind of round; 2,000, or 300 with --real")
    arguments = parser.parse_args()
    print(f"{machine()}\n\nIn brackets: keep it if one run is better.\n")
    print("| noise | false claims | a gain of 2 sd is kept | worse: at most 4 runs | runs, no change | runs, gain |")
    print("|---|---|---|---|---|---|")
    if arguments.real:
        with busy_core():
            print(await row(real := Real(), arguments.goals or 100, arguments.trials or 300))
        print(
            f"\nThe command took {real.mean * 1000:.2f} ms, with a standard deviation of {real.deviation * 1000:.2f}."
        )
        return
    for seed, shape in enumerate(("normal", "skewed", "outliers", "drifting", "coarse")):
        print(await row(Simulated(shape, seed), arguments.goals or 1000, arguments.trials or 2000), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
