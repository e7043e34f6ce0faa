from hypothesis import given
from hypothesis import strategies as st

from nexforge.providers.think_tags import ThinkTags


def separated(pieces):
    tags = ThinkTags()
    reasoning, text = zip(*map(tags.feed, pieces), tags.finish(), strict=True)
    return "".join(reasoning), "".join(text)


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "think>", "</", "a", " ", "\n"])))
def test_where_the_chunks_break_makes_no_difference(pieces):
    whole = "".join(pieces)
    assert separated(pieces) == separated([whole]) == separated(whole)


def test_an_answer_may_speak_of_the_tags():
    assert separated("Use <think> and </think>.") == ("", "Use <think> and </think>.")


def test_reasoning_that_never_closes_is_no_answer():
    assert separated("<think>GOAL_ACHIEVED") == ("GOAL_ACHIEVED", "")
