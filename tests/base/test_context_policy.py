import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.context_policy import CALM, CRITICAL, WARNING, Fill, Warner


@pytest.mark.parametrize(
    ("used", "level", "colour", "full"),
    [
        (0, CALM, "green", 0),
        (499, CALM, "green", 4),
        (500, CALM, "yellow", 5),
        (649, CALM, "yellow", 6),
        (650, WARNING, "orange", 6),
        (749, WARNING, "orange", 7),
        (750, CRITICAL, "red", 7),
        (5000, CRITICAL, "red", 10),
    ],
)
def test_the_marks(used, level, colour, full):
    fill = Fill(used, 1000)
    assert (fill.level, fill.colour, fill.bar) == (level, colour, ("█" * full, "░" * (10 - full)))


def test_the_threshold_is_passed_strictly_above():
    assert [Fill(used, 1_000_000).is_past(70) for used in (700_000, 700_001)] == [False, True]


@given(st.lists(st.tuples(st.integers(55, 85), st.integers(0, 3))))
def test_a_warning_comes_on_a_rise_or_after_five_calls_and_never_else(steps):
    warner, level, waited = Warner(), CALM, 0
    for used, calls in steps:
        now, waited = (used >= 65) + (used >= 75), waited + calls
        told = warner.advise(Fill(used, 100), calls)
        assert told == (now if now > level or waited >= 5 else CALM)
        level, waited = now, 0 if told else waited
