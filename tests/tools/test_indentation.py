import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.tools.indentation import reindented

GO = "func f() {\n\tfor {\n\t\tn -= x\n\t}\n}\n"
PYTHON = "class A:\n    def f(self):\n        return 1  \n"


@pytest.mark.parametrize(
    ("before", "search", "replacement", "after"),
    [
        (
            GO,
            "    for {\n        n -= x\n",
            "    for {\n        if a {\n            n += x\n        }\n",
            "func f() {\n\tfor {\n\t\tif a {\n\t\t\tn += x\n\t\t}\n\t}\n}\n",
        ),
        (GO.replace("\n", "\r\n"), "    n -= x", "    n += x", GO.replace("-=", "+=").replace("\n", "\r\n")),
        (
            PYTHON,
            "def f(self):\n    return 1",
            "def f(self):\n    if self:\n\n        return 2",
            "class A:\n    def f(self):\n        if self:\n\n            return 2\n",
        ),
        (
            PYTHON,
            "\tdef f(self):\n\t\treturn 1",
            "\tdef g(self):\n\t\treturn 2",
            "class A:\n    def g(self):\n        return 2\n",
        ),
    ],
    ids=["spaces for tabs", "one line with CRLF", "shifted left", "tabs for spaces"],
)
async def test_an_edit_that_misses_only_by_indentation_is_made_in_the_files_own(
    world, before, search, replacement, after
):
    file = world.put("a.txt", before)
    assert "white space" in await world.use("edit_file", path="a.txt", search=search, replace=replacement)
    assert file.read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("before", "search", "cause"),
    [
        (GO, "for {\nn -= x", "Only the indentation differs. From line 2, in tabs"),
        ("\ta\n\t\ta\n", "  a", "at lines 1 and 2"),
        (GO, "2:\tfor {\n3:\t\tn -= x", "Leave out the line numbers"),
    ],
)
async def test_where_that_would_be_a_guess_the_cause_is_named(world, before, search, cause):
    world.put("a.txt", before)
    assert cause in await world.use("edit_file", path="a.txt", search=search, replace="b")
    assert world.read("a.txt") == before


UNITS, DEPTHS = st.sampled_from(["\t", "  ", "    "]), st.lists(st.integers(0, 4), min_size=1, max_size=5)


@given(UNITS, UNITS, st.integers(0, 2), DEPTHS.filter(lambda depths: len({*depths}) > 1), DEPTHS)
def test_each_new_line_keeps_its_depth_whatever_the_two_units_are(typed, real, shift, old, new):
    def lines(unit, depths, shift=0):
        return [unit * (depth + shift) + "x" for depth in depths]

    assert reindented(lines(typed, new), lines(typed, old), lines(real, old, shift)) == lines(real, new, shift)
