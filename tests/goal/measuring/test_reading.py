import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.goal.machine.facts import MeasureFailure
from nexforge.goal.measuring.reading import Reading, last_number, parse_target


@pytest.mark.parametrize(
    ("printed", "value", "unit"),
    [
        ("1e-3", 0.001, ""),
        ("loss=2.5E+02", 250, ""),
        ("1,234.5", 1234.5, ""),
        ("total: 12,345,678 bytes", 12_345_678, "bytes"),
        ("accuracy 93.1%", 93.1, "%"),
        ("93.1 %", 93.1, "%"),
        ("took 12 ms.", 12, "ms"),
        ("12ms", 12, "ms"),
        ("3 µs per call", 3, "μs"),
        ("\x1b[1;32m41.5\x1b[0m \x1b[2mms\x1b[0m\n", 41.5, "ms"),
        ("50%\r100%\r\nscore: -0.25\r\n\r\n", -0.25, ""),
        ("−7", -7, ""),
        (".5", 0.5, ""),
        ("\ufeff1_000", 1000, ""),
        ("1\u202f234\u202f567", 1_234_567, ""),
        ("耗时：１２．５毫秒", 12.5, "毫秒"),
        ("real\t1m2.500s", 62.5, "s"),
        ("4.0K\tdist", 4, "K"),
        ("1000 calc.py", 1000, ""),
        ("812 utf8_v2.py", 812, ""),
        ("17 errors on x86_64 with sha-256 at 3fa9c1", 17, ""),
        ("f1=0.93\nall done", 0.93, ""),
        ("5 loops, best of 5: 42.1 msec per loop", 42.1, "msec"),
        ("7,0.25", 0.25, ""),
        ('{"seconds": 1.5}', 1.5, ""),
        ("7 nanobots of information", 7, ""),
    ],
)
def test_a_number_is_read_as_people_print_it(printed, value, unit):
    reading = last_number(printed)
    assert (reading.value, reading.unit.name) == (value, unit)


@pytest.mark.parametrize(
    ("printed", "kind"),
    [
        *((each, "no_number") for each in ("", "done", "utf8 ok")),
        *((each, "not_finite") for each in ("0.5\nloss: nan", "NaN", "-inf", "Infinity", "1e999")),
        *((each, "ambiguous") for each in ("3,14", "0,987", "1.234,5", "1:23.4", "45/50 passed", "45 / 50", "1.2.3")),
        *((each, "ambiguous") for each in ("12.3 ms ± 0.4 ms", "12 +/- 1", "2026-12-29", "10-20")),
    ],
)
def test_what_is_not_one_finite_number_is_named(printed, kind):
    assert last_number(printed).kind == kind


def test_a_reading_that_may_be_wrong_has_its_doubt():
    doubts = [last_number(each).doubt for each in ("1,234", "12 ms for 1000 items", "1,234.5", "1 file\n1000")]
    assert doubts == ["comma", "several", "", ""]


def test_a_number_is_converted_into_the_unit_of_the_start_and_never_into_another_kind():
    milliseconds = last_number("950 ms").unit
    assert last_number("1.2 s").in_unit(milliseconds) == pytest.approx(1200)
    assert last_number("1.5k").in_unit(last_number("999").unit) == 1500
    assert last_number("0").in_unit(milliseconds) == MeasureFailure("other_unit", "0")


@given(st.floats(-1e12, 1e12), st.sampled_from(["{!r}", "{:.3e}", "{:,.2f}", "{:_.1f}", "value: {:.4f} ms", "[{:g}]"]))
def test_whatever_python_prints_is_read_back(value, form):
    printed = form.format(value)
    assert last_number(f"step 3 of 3\n{printed}\n").value == float(printed.strip("value: ms[]").replace(",", ""))


@given(st.text("0123456789.,:/-+eE _%±msna\n\x1b[", max_size=40) | st.text())
def test_any_output_gives_a_number_or_a_reason(output):
    assert isinstance(last_number(output), Reading | MeasureFailure)


def test_a_target_is_a_value_or_a_share():
    targets = [parse_target(each) for each in (100, "1e-3", "200 ms", "30%", "３０％", "-1.5", "1,500.0")]
    assert [(each.value, each.unit.name, each.is_share) for each in targets] == [
        *((100, "", False), (0.001, "", False), (200, "ms", False)),
        *((0.3, "", True), (0.3, "", True), (-1.5, "", False), (1500, "", False)),
    ]


@pytest.mark.parametrize("typed", ["", "fast", "2x", "0%", "-5%", "1,5", "1,500", "nan", "about 5", "5 or 6", "5m"])
def test_a_target_that_could_mean_something_else_is_refused(typed):
    with pytest.raises(UserError, match="is no target"):
        parse_target(typed)
