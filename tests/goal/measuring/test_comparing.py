import itertools
import random

import pytest

from benchmarks.gains import PLAINLY_WORSE, Simulated, claims_a_gain, rounds
from nexforge.goal.measuring.comparing import FOR_A_ROUND, Comparer, Side, for_confirming
from nexforge.goal.measuring.estimates import Estimate


def comparer(reference, candidate, sign=-1):
    """Each side gives its values over and over. Also returns the sides in the order that they ran."""
    values, order = {Side.REFERENCE: itertools.cycle(reference), Side.CANDIDATE: itertools.cycle(candidate)}, []

    async def run(side):
        order.append(side)
        return next(values[side])

    return Comparer(run, sign, random.Random(0)), order


@pytest.mark.parametrize(
    ("chance", "freedom", "tabled"), [(0.025, 1, 12.706), (0.025, 2, 4.303), (0.025, 9, 2.262), (0.001, 20, 3.552)]
)
def test_the_margin_is_that_of_students_table(chance, freedom, tabled):
    assert Estimate(0, 1, freedom).margin(chance) == pytest.approx(tabled, abs=0.001)


@pytest.mark.parametrize("shape", ["normal", "outliers", "drifting"])
async def test_a_gain_of_two_deviations_is_kept_and_a_plain_loss_costs_four_runs(shape):
    noise = Simulated(shape, seed=1)
    assert sum(each.is_gain for each in await rounds(noise, -2, 100)) >= 90
    assert sum(each.runs <= 4 for each in await rounds(noise, PLAINLY_WORSE, 100)) >= 97


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["normal", "coarse"])
async def test_fifty_rounds_of_noise_are_no_gain(shape):
    noise = Simulated(shape, seed=1)
    assert [await claims_a_gain(noise) for _ in range(20)] == [False] * 20


async def test_a_machine_that_keeps_speeding_up_is_no_gain():
    clock = itertools.count(1000, -7)

    async def run(side):
        return next(clock)

    assert not (await Comparer(run, -1, random.Random(0)).compare(for_confirming(0))).is_gain


async def test_one_very_slow_run_does_not_hide_a_gain():
    found = await comparer([100, 101, 99, 100.5], [90, 900, *[90.5, 89, 91, 89.5] * 5])[0].compare(FOR_A_ROUND)
    assert found.is_gain and found.candidate == pytest.approx(90, abs=1) and found.noise < 2


async def test_with_no_noise_a_loss_takes_one_run_and_a_gain_three():
    worse = await comparer([10], [11])[0].compare_exactly(FOR_A_ROUND, {Side.REFERENCE: 10})
    better = await comparer([10], [11], sign=1)[0].compare_exactly(FOR_A_ROUND, {Side.REFERENCE: 10})
    assert [(each.is_gain, each.runs, each.is_exact) for each in (worse, better)] == [(False, 1, True), (True, 3, True)]


async def test_a_measure_that_only_seemed_to_have_no_noise_is_found_out():
    found = await comparer([9, 10, 10, 9], [9, 9, 10, 10])[0].compare_exactly(FOR_A_ROUND, {Side.REFERENCE: 10})
    assert not (found.is_gain or found.is_exact)


async def test_the_two_states_run_in_turn_and_each_is_first_equally_often():
    one, order = comparer([10, 10.2, 9.9], [5, 5.1, 4.9, 5.05])
    found = await one.compare(for_confirming(0))
    assert found.runs == 12 and order[::2].count(Side.REFERENCE) == 3
    assert all(first != second for first, second in zip(order[::2], order[1::2], strict=True))
    assert found.interval[0] < found.candidate - found.reference < found.interval[1] < 0
