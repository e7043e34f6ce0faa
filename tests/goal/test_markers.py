import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.wording.replies import is_approval, is_question
from nexforge.goal.roles.markers import read_markers


@pytest.mark.parametrize(
    "reply",
    [
        "GOAL_ACHIEVED",
        "Fine.\r\n\r\n**GOAL_ACHIEVED**\r\n",
        "> - ## GOAL_ACHIEVED.",
        "GOAL\\_ACHIEVED ✅",
        "GOAL_ACHIEVED: all tests pass",
        "GOAL_ACHIEVED — no failures remain",
        "GOAL_ACHIEVED：全部通过。",
        "GOAL_ACHIEVED. Every check passes, and the tests were not touched.",
        "GOAL_ACHIEVED: it greets by name even if the name is empty, and doesn't crash",
        "GOAL_ACHIEVED. If you like, add docs later.",
        "GOAL_ACHIEVED - small but complete",
        "GOAL_ACHIEVED (no changes were needed)",
        "GOAL_ACHIEVED, not a single test was changed",
        "GOAL_ACHIEVED。没有修改测试，未引入依赖。",
        "```\ncode\n```\nGOAL_ACHIEVED",
        "Run ```x``` first.\nGOAL_ACHIEVED",
        "GOAL_ACHIEVED\nNEXT: none",
        "GOAL_ACHIEVED\nNEXT: No further work is needed.\nGOAL_BLOCKED: n/a",
    ],
)
def test_consent_is_heard(reply):
    assert read_markers(reply).achieved


@pytest.mark.parametrize(
    "reply",
    [
        "I will say GOAL_ACHIEVED later.",
        "GOAL_ACHIEVED is not true yet.",
        "GOAL_ACHIEVED would be premature",
        "GOAL_ACHIEVED: no",
        "**GOAL_ACHIEVED**: Not yet.",
        "GOAL_ACHIEVED: once the docs exist",
        "GOAL_ACHIEVED：尚未达成",
        "GOAL_ACHIEVED. Not yet, actually.",
        "GOAL_ACHIEVED: No, the docs are missing.",
        "GOAL_ACHIEVED, but only if the build passes",
        "GOAL_ACHIEVED — the code is right but the test still fails",
        "GOAL_ACHIEVED. Sorry, the goal is not met.",
        "GOAL_ACHIEVED：测试通过后才能给出",
        "GOAL_ACHIEVED还不能给出",
        "GOAL_ACHIEVED?",
        "GOAL_ACHIEVED_SOON",
        "`GOAL_ACHIEVED`",
        '"GOAL_ACHIEVED"',
        "goal_achieved",
        "~~~\nGOAL_ACHIEVED\n~~~",
        "````\n```\nGOAL_ACHIEVED\n```\n````",
        "> ```\n> GOAL_ACHIEVED",
        "GOAL_ACHIEVED\nNEXT: Write the docs.",
        "GOAL_ACHIEVED\nGOAL_BLOCKED: the test is wrong",
    ],
)
def test_what_only_looks_like_consent_is_not(reply):
    assert not read_markers(reply).achieved


@pytest.mark.parametrize(
    ("reply", "checks"),
    [
        ("CHECK: pytest -q", ["pytest -q"]),
        ("- **CHECK:** `ls *.py` (fails now)", ["ls *.py"]),
        ("**CHECK**： ls **", ["ls **"]),
        ("**CHECK: make test**", ["make test"]),
        ("CHECK: test `cat n` = 3\nCHECK: b\nCHECK: b", ["test `cat n` = 3", "b"]),
        ("CHECK:\n```sh\n# why\ncd a\nmake \\\ntest\n```", ["cd a && make  test"]),
        ("CHECK: ```sh\na\nb\n```\nNEXT: c", ["a && b"]),
        ("CHECK: make \\\n  test &&\nls |\nwc\nThat is all.", ["make test && ls | wc"]),
        ("CHECK:\n  ```\n  for f in *; do\n    ls $f\n  done\n  ```", ["set -e\nfor f in *; do\n  ls $f\ndone"]),
        ("CHECK:\n```\na\nb || c\n```", ["set -e\na\nb || c"]),
        ("CHECK:\n```\npython -c 'a\nb'\n```", ["set -e\npython -c 'a\nb'"]),
        ("CHECK:\n- `a`\n- `b` too", ["a", "b"]),
        ("CHECK: none\nCheck: the output\nCHECK the logs\n```\nCHECK: rm x\n```", []),
    ],
)
def test_checks_are_read_as_models_write_them(reply, checks):
    assert list(read_markers(reply).checks) == checks


def test_an_instruction_runs_to_the_next_marker_and_keeps_its_code():
    said = read_markers("Why.\n### NEXT\nDo this:\n```\nCHECK: no\n```\nCHECK: yes\nBye.")
    assert (said.instruction, said.checks) == ("Do this:\n```\nCHECK: no\n```", ("yes",))


def test_a_block_gives_its_reason_and_a_pause_stands_alone():
    assert read_markers("GOAL_BLOCKED: the test\nis wrong").blocked == "the test\nis wrong"
    assert read_markers("GOAL_BLOCKED is not needed").blocked is None
    assert read_markers("Sure.\nUSER_PAUSE").pause and not read_markers("USER_PAUSE is for you").pause


@given(st.text(st.characters(exclude_characters="\rNCGU")))
def test_a_reply_with_no_marker_is_the_instruction_whole(reply):
    assert read_markers(reply).instruction == reply.strip()


@given(st.lists(st.sampled_from(["GOAL_ACHIEVED", "CHECK: x", "NEXT: y", "USER_PAUSE", "**", "\n", "```", "~~~"])))
def test_nothing_inside_a_fence_is_a_marker(parts):
    fence = "`" * (3 * len(parts) + 3)
    said = read_markers(f"{fence}\n{''.join(parts)}\n{fence}")
    assert not (said.achieved or said.checks or said.next or said.pause)


@pytest.mark.parametrize("text", ["ok", " OK. ", "Yes!", "确认", "开始。", "ｏｋ"])
def test_a_plain_yes_approves(text):
    assert is_approval(text)


@pytest.mark.parametrize(
    "text",
    ["why that", "Is it safe", "can we skip docs", "ok?", "这样安全吗", "为什么先改测试", "那文档呢。", "可以？"],
)
def test_an_obvious_question_is_only_a_question(text):
    assert is_question(text) and not is_approval(text)


@pytest.mark.parametrize(
    "text",
    [
        "ok but add docs",
        "Do the docs first",
        "when done, commit",
        "whatever, use tabs",
        "isolate it",
        "开始前先备份",
        "就这么",
    ],
)
def test_anything_else_amends(text):
    assert not is_question(text) and not is_approval(text)


@pytest.mark.parametrize(
    ("reply", "globs"),
    [
        ("PROTECT: tests/**", ("tests/**",)),
        ("- **PROTECT:** `my tests/*.py` and `b.py`, which still fail", ("my tests/*.py", "b.py")),
        ("PROTECT：tests/a.py，src/*.{c,h}（已审阅）", ("tests/a.py", "src/*.{c,h}")),
        ("PROTECT: tests/a.py as it stands.", ("tests/a.py",)),
        ("PROTECT: Makefile", ("Makefile",)),
        ("## PROTECT\n- a.py\n- `b.py` (new)\nThen go on.", ("a.py", "b.py")),
        ("PROTECT: none", ()),
        ("PROTECT the tests well.\n```\nPROTECT: a.py\n```", ()),
    ],
)
def test_globs_are_read_as_models_write_them(reply, globs):
    assert (read_markers(reply).protect, read_markers(reply).unprotect) == (globs, ())
    assert read_markers(reply.replace("PROTECT", "UNPROTECT")).unprotect == globs


@pytest.mark.parametrize(
    ("argument", "number"),
    [
        ("2", 2),
        ("`0` (before the work)", 0),
        ("to round 3.", 3),
        ("第 2 轮", 2),
        ("1 (the new approach did not work)", 1),
        ("1 — not needed", None),
        ("no", None),
        ("-1", None),
        ("2 if it fails", None),
    ],
)
def test_a_rollback_needs_a_round_and_no_condition(argument, number):
    said = read_markers(f"ROLLBACK: {argument}\nNEXT: Again.")
    assert (said.rollback, said.next) == (number, "Again.")


@pytest.mark.parametrize(
    "text",
    [
        "lgtm, go ahead",
        "Looks good!",
        "好的，开始吧",
        "Yes please.",
        "sounds good, thanks",
        "没问题",
        "可以，执行吧",
        "👍",
    ],
)
def test_a_yes_in_everyday_words_approves(text):
    assert is_approval(text)


@pytest.mark.parametrize(
    "text",
    [
        *("ok, but use SQLite", "looks good?", "good, and add tests", "don't go ahead", "not ok", "please", "thanks"),
        *(
            "start over",
            "Go, not Rust",
            "yesterday",
            "好的，但是用 SQLite",
            "不好",
            "可以吗",
            "不行",
            "先别开始",
            "ok " * 50_000,
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_yes_with_anything_more_does_not(text):
    assert not is_approval(text)
