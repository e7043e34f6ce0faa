import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.display.changed_words import changed_spans


def marked(*lines):
    spans = changed_spans(lines)
    return [[line[start:end] for start, end in spans.get(at, ())] for at, line in enumerate(lines)]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (("-total = price * 2", "+total = cost * 2"), [["price"], ["cost"]]),
        (("-say('你好，世界')", "+say('你好，朋友')"), [["世界"], ["朋友"]]),
        (("-    return a", "+\treturn a "), [["    "], ["\t", " "]]),
        (("-f(a, b)", "+f(", "+  a, c)"), [["b"], [], ["  ", "c"]]),
        (("-one thing", "+quite another matter"), [[], []]),
        (("-gone", " same", "+gone too"), [[], [], []]),
    ],
)
def test_the_changed_words_are_marked_unless_the_line_is_a_new_one(lines, words):
    assert marked(*lines) == words


@given(*[st.text("ab ,\t好", max_size=20)] * 2)
def test_two_lines_that_differ_always_have_a_mark_and_only_where_they_do(old, new):
    same = "a long start that both have: "
    lines = [f"-{same}{old}", f"+{same}{new}"]
    spans = changed_spans(lines)
    assert bool(spans[0] or spans[1]) == (old != new)
    assert all(len(same) <= start < end <= len(lines[at]) for at in (0, 1) for start, end in spans[at])
