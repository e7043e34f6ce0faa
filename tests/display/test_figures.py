import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.display.figures import duration, parse_dollars, parse_duration


@pytest.mark.parametrize(
    ("typed", "seconds"), [("90s", 90), ("45M", 2700), ("1.5h", 5400), ("1h 30min", 5400), ("８ｈ", 28800), ("0", 0)]
)
def test_a_duration_is_read_as_people_type_it(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize(("typed", "dollars"), [("2", 2), ("$2.50", 2.5), (".5", 0.5), ("3 USD", 3), ("＄５", 5)])
def test_an_amount_is_read_as_people_type_it(typed, dollars):
    assert parse_dollars(typed) == dollars


@pytest.mark.parametrize("typed", ["", "-1", "nan", "inf", "1e3", "1,5", "¥5", "1:30", "5ms", "400d"])
@pytest.mark.parametrize("parse", [parse_dollars, parse_duration])
def test_what_is_ambiguous_or_absurd_is_refused(parse, typed):
    with pytest.raises(UserError):
        parse(typed)


@given(st.integers(1, 10**7), st.text("0123456789.dhms$ ,-"))
def test_a_shown_duration_reads_back_and_no_text_gives_a_traceback(seconds, typed):
    assert parse_duration(duration(seconds)) == seconds
    for parse in (parse_dollars, parse_duration):
        with contextlib.suppress(UserError):
            assert parse(typed) >= 0
