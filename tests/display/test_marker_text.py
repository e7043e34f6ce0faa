import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.wording import use_language
from nexforge.display.marker_text import with_markers_in_words, without_open_marker

MARKED = {
    "NEXT: Fix it.": "For the developer: Fix it.",
    "- **CHECK:** pytest -q": "Must pass: pytest -q",
    "PROTECT: tests/**": "Must not change: tests/**",
    "## UNPROTECT: a.cfg": "May change: a.cfg",
    "ROLLBACK: 2": "Back to the files of round: 2",
    "CHANGE_TEST: a::b | it changed": "An old test may change: a::b · it changed",
    "NO_TEST：documents": "No test can show this: documents",
    "**GOAL_ACHIEVED** — all is there.": "The goal is met, if the checks agree. all is there.",
    "GOAL_BLOCKED: which one?": "Cannot go on: which one?",
    "> NEXT: Quoted.": "> For the developer: Quoted.",
    "USER_PAUSE": "Pausing, as you asked.",
    "MEASURE: faster make": "The number to improve: faster make",
    "TARGET: 30%": "Its target: 30%",
    "CARRY: two steps": "Kept for one more round: two steps",
    "DISCARD: it cheats": "This round is rejected: it cheats",
    "1. MILESTONE 2 (done): parser | verify: `make`": "Milestone 2 (done): parser · to verify: `make`",
}
RAW = re.compile(r"[A-Z_]{4,}")


@pytest.mark.parametrize("line", MARKED)
def test_each_marker_is_put_into_words_in_both_languages_and_never_shows_while_it_streams(line):
    assert with_markers_in_words(line, as_markdown=False) == MARKED[line]
    use_language("zh")
    for end in range(len(line) + 2):
        streamed = without_open_marker(f"Well.\n{line}\n"[: end + 6])
        assert not RAW.search(with_markers_in_words(streamed, as_markdown=True)), streamed


@pytest.mark.parametrize("text", ["```\nNEXT: a\n```", "GOAL_ACHIEVED is not what I say.", "Say NEXT: to go on."])
def test_what_the_goal_takes_for_no_marker_stays_as_it_is(text):
    assert with_markers_in_words(text, as_markdown=True) == text


@given(st.text(st.sampled_from([*"abz -*`#\n:1", "中"])))
def test_a_reply_without_markers_is_not_changed(text):
    assert with_markers_in_words(text, as_markdown=True) == text and text.startswith(without_open_marker(text))


def test_a_developers_report_is_worded_and_a_directors_marker_in_it_is_not():
    use_language("zh")
    report = "Done: a.\n**Verified:** b.\n**Not done**:\nMET 1: test_a\nGOAL_ACHIEVED\nDone is done.\n```\nDone: c\n```"
    assert with_markers_in_words(report, as_markdown=False, role="developer").split("\n") == [
        "已完成： a.",
        "已验证： b.",
        "未完成：",
        "需求 1 的证据: test_a",
        *report.split("\n")[4:],
    ]
