import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.goal.requirement_terms import first_requirements
from nexforge.goal.ticket import points_in, without_points


def texts(goal):
    return [point.text for point in points_in(goal)]


MARKS = [
    ("1. ", "2. "),
    ("1) ", "2) "),
    ("1.", "2."),
    ("1: ", "2: "),
    ("1 - ", "2 - "),
    ("1. ", "1. "),
    (" 9. ", "10. "),
    ("(1) ", "(2) "),
    ("a. ", "b. "),
    ("(i) ", "(ii) "),
    ("- ", "- "),
    ("* ", "- "),
    ("+ ", "+ "),
    ("•\t", "•\t"),
    ("– ", "– "),
    ("- [ ] ", "- [X] "),
    ("[ ] ", "[x] "),
    ("-\xa0[\xa0]\xa0", "\u200b- "),
    ("\x1b[1m1.\x1b[0m ", "2. "),
    ("☐ ", "☑ "),
    ("1. [ ] ", "2. [ ] "),
    ("**1.** ", "**2.** "),
    ("AC1: ", "AC2: "),
    ("1.1 ", "1.2 "),
    ("> - ", "> - "),
    ("    - ", "    - "),
    ("1、", "2、"),
    ("１．", "２．"),
    ("（1）", "（2）"),
    ("1）", "2）"),
    ("一、", "二、"),
    ("（一）", "（二）"),
    ("①", "②"),
    ("第一，", "第二，"),
    ("\u3000\u30001、", "\u3000\u30002、"),
]


@pytest.mark.parametrize(("first", "second"), MARKS)
def test_a_list_is_the_same_however_it_is_marked(first, second):
    for end in ("\n", "\r\n", "\n\n", "  \r"):
        assert texts(end.join(["\ufeffDo this:", f"{first}mul() *works*", f"{second}取一半", "Thanks."])) == [
            "mul() *works*",
            "取一半",
        ]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("- a\n  - b\n    1. c\n- d", ["a\n  - b\n    1. c", "d"]),
        ("1. a\n- b\n- c\n\n2. d\n- e", ["a\n- b\n- c", "d\n- e"]),
        ("一、甲\n（1）乙\n二、丙", ["甲\n（1）乙", "丙"]),
        ("1. a\n\n1.1 b\n1.2 c\n2. d", ["a\n\n1.1 b\n1.2 c", "d"]),
        ("1. a\n2. b\n\n- c", ["a", "b", "c"]),
        ("1. a long\nsentence\n\n   More of it.\n\nNot of it.", ["a long\nsentence\n\n   More of it."]),
        ("- a\n  ```\n  - code\n  ```\n- b", ["a\n  ```\n  - code\n  ```", "b"]),
        ("# Must\n- a\n\n# Also\nText.\n1. b", ["a", "b"]),
        ("- a\n## Milestones\n1. x\n### One\n- y\n## Then\n- b", ["a", "b"]),
        ("里程碑：\n1、甲\n\n需求：\n1、乙", ["乙"]),
        ("**1. Parse** it\n**2. Print** it", ["**Parse** it", "**Print** it"]),
    ],
)
def test_nested_points_belong_to_their_parent_and_milestones_are_none(goal, expected):
    assert texts(goal) == expected


@pytest.mark.parametrize(
    "goal",
    [
        "Fix it.\n```\n- no point\n1. nor this\n```",
        "3.14 is pi\n-1 is returned\n--force is gone\n2024. A year",
        "A. Smith asked for it.",
        "1.x releases are old",
        "Fix it.\n\n* * *\n---",
        "---\nlabels:\n- bug\n---\nFix it.",
        "<!--\n- say what you did\n-->\nFix it.",
        "Apply:\n@@ -1,2 +1,2 @@\n- old\n+ new",
        "**Fix** it\n*now*",
        "[x](https://example.invalid) is down",
    ],
)
def test_what_only_looks_like_a_list_has_no_points(goal):
    assert texts(goal) == []


def test_the_limit_is_200_points_and_one_more_is_refused_with_the_way_out():
    assert len(first_requirements("- a\n" * 200, None)) == 200
    with pytest.raises(UserError, match=r"201 requirements, and the limit is 200\. Split"):
        first_requirements("- a\n" * 201, None)


WORDS = st.sampled_from(["", "- ", "  - ", "1. ", "一、", "a) ", "   ", "# ", "```", "[ ] "])


@given(st.lists(WORDS, max_size=12))
def test_each_line_is_in_one_point_or_else_in_the_rest(starts):
    goal = "\n".join(f"{start}word{number}x" for number, start in enumerate(starts))
    parts = "\n".join([*texts(goal), without_points(goal)])
    assert [parts.count(f"word{number}x") for number in range(len(starts))] == [1] * len(starts)
