import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import use_language
from nexforge.display.reports.ending import result_lines
from nexforge.events import Progress
from nexforge.goal.machine import facts
from nexforge.goal.machine.facts import Mark, Milestone
from nexforge.goal.machine.rules import begin
from nexforge.goal.output.plan_page import PLAN_HEADER, plan_page
from nexforge.goal.roles.markers import read_markers
from nexforge.goal.roles.plan_file import read_plan
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, REPORT, WRONG, write

THREE = say(
    f"- MILESTONE 1: Use the name | verify: `{CHECK}`\n"
    "- MILESTONE 2: Document it | verify: read the README\n"
    "- MILESTONE 3 (proposed): Translate it | verify: ask a reader\n"
    "NEXT: Begin."
)
FIRST_DONE = say("MILESTONE 1 (done): it greets by name\nNEXT: Now the README.")


def counts(world):
    seen = [f"{each.milestones_done}/{each.milestones}" for each in world.seen(Progress)]
    return [count for place, count in enumerate(seen) if seen[place - 1 : place] != [count]]


def page(world, result):
    return world.read(f"{result.archive}/plan.md")


async def test_the_plan_stands_alone_with_its_count_its_records_and_where_to_resume(world):
    review = say(f"Progress: 3/3\nMILESTONE 3 (blocked): no translator\n{FIRST_DONE.text}")
    world.script([THREE, review], [FIX, REPORT])
    text = page(world, await world.goal(max_rounds=1).run())
    assert text.partition("## Goal")[0] == (
        f"{PLAN_HEADER}\n# Plan\n\n## Milestones\n\nProgress: 1/3\n\n"
        f"1. [done] Use the name\n   - Verified by: `{CHECK}`\n"
        "   - Record: it greets by name (round 1, its check passed)\n"
        "2. [ready] Document it\n   - Verified by: read the README\n"
        "3. [blocked] Translate it\n   - Verified by: ask a reader\n   - Reason: no translator\n\n"
        "## Where to resume\n\nAt milestone 2: Document it\n\nRound 2 comes next, with this instruction:\n\n"
        "> Now the README.\n\n`nf goal resume` goes on here, and `nf goal run --file plan.md` anywhere else.\n\n"
    )
    assert GOAL in text and f"```sh\n{CHECK}\n```" in text and counts(world) == ["0/0", "0/3", "1/3"]
    assert "Milestone 1 is done: Use the name · 1/3" in world.notices


async def test_no_word_finishes_a_milestone_or_keeps_it_finished_while_its_check_fails(world):
    director = [THREE, FIRST_DONE, FIRST_DONE, GO_ON]
    world.script(director, [REPORT, FIX, REPORT, write("greeting.py", WRONG), REPORT])
    await world.goal(max_rounds=3).run()
    assert counts(world) == ["0/0", "0/3", "1/3", "0/3"]
    assert "stays open" in world.notices and "open again" in world.notices
    assert "not done: 1 ready, 2 ready, 3 proposed" in world.to_director[-1].news


async def test_a_rollback_reopens_what_was_finished_since(world):
    reviews = [FIRST_DONE, say("MILESTONE 2 (done): written\nNEXT: Go on."), say("ROLLBACK: 1\nNEXT: Again.")]
    world.script([THREE, *reviews], [FIX, REPORT, write("README", "x"), REPORT])
    await world.goal(max_rounds=3).run()
    assert counts(world)[-2:] == ["2/3", "1/3"] and not world.has("README")


async def test_an_achieved_goal_leaves_open_and_names_the_milestones_that_nobody_finished(world):
    world.script([THREE, say("MILESTONE 1 (done): it greets\nGOAL_ACHIEVED")], [FIX, REPORT])
    result = await world.goal().run()
    assert "Progress: 1/3" in page(world, result) and counts(world)[-1] == "1/3"
    assert "left open:\n  Document it\n  Translate it" in "\n".join(result_lines(result))
    assert "- Translate it" in world.read(f"{result.archive}/receipt.md")


async def test_a_plan_that_names_no_milestone_is_done_with_its_goal(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    text = page(world, await world.goal().run())
    assert "Progress: 1/1" in text and "closed with the goal" in text and counts(world)[-1] == "1/1"


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
async def test_a_plan_is_taken_up_as_a_goal(world, language):
    world.configure(ui={"lang": language})
    world.script([THREE, FIRST_DONE], [FIX, REPORT])
    world.put("plan.md", page(world, await world.goal(max_rounds=1).run()).replace("\n", "\r\n").encode("utf-8-sig"))
    world.script([say("MILESTONE 4: Ship it | verify: a tag\nNEXT: The README."), GO_ON], [REPORT])
    run = world.nf("goal", "run", "--file", "plan.md", "--yes", "--max-rounds", "1")
    assert run.returncode == 3 and "Now the README." in world.to_director[-2].text
    briefing = world.to_developer[-1].news
    assert briefing.startswith(f"# Goal\n{GOAL}\n\n# The director's plan") and f"- `{CHECK}`" in briefing
    assert "1/4 done\n1 (done): Use the name" in briefing and "3 (proposed): Translate it" in briefing
    newest = max((world.places.local / "goal_archive").glob("*/plan.md"), key=lambda file: file.stat().st_mtime_ns)
    assert "it greets by name" in newest.read_text() and newest.read_text().count(GOAL) == 1


WRITTEN = [
    "# Plan\n## Milestones\n1. [done] Parse | verify: `make a`\n2. [blocked] Print\n## Notes\n- not one",
    "My plan\n\nMILESTONES (1/2):\n---\n- [X] **Parse**\n  - **Verified by:** `make a`\n"
    "  - [ ] a step\n- [ ] Print\n  Status: Blocked",
    "## Milestones\n### Milestone 1: Parse (done)\nVerification: `make a`\n- a step\n### 2. Print — blocked\n",
    "```\n## Milestones\n- no\n```\n## 里程碑\n1. 【已完成】Parse；验证方式：`make a`\n2. Print（受阻）",
]


@pytest.mark.parametrize("text", WRITTEN)
def test_a_plan_written_by_hand_is_the_goal_whole_and_gives_its_milestones(text):
    goal, earlier = read_plan(text)
    assert goal == text and earlier == facts.ImportedPlan(
        (Milestone(1, "Parse", "`make a`", "done"), Milestone(2, "Print", "", "blocked"))
    )


def test_a_goal_that_only_mentions_milestones_is_a_goal():
    text = "# Add milestones to the tracker\n- [x] a column\n\n## Milestones\nThey have dates."
    assert read_plan(text) == (text, None)


@pytest.mark.parametrize(
    ("text", "cause"), [("<!-- nexforge plan 2 -->\n# Plan", "newer"), ("# Milestones\n" + "- x\n" * 101, "up to 100")]
)
def test_a_plan_that_cannot_be_taken_is_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        read_plan(text)


PIECES = st.sampled_from(
    ["## Goal", "## Milestones", "- [x] a", "```", "> ", "\n", "\n\n", "字", " ", "\t", PLAN_HEADER, "==="]
)
TEXT = st.lists(PIECES, max_size=8).map(lambda pieces: f"a{''.join(pieces)}z")
TITLES = st.sampled_from(["Parse it", "2FA works", "[done] is shown", "解析 `a|b`", "Be ready", "m1 builds"])


@pytest.mark.slow
@given(
    TEXT,
    TEXT,
    st.lists(st.tuples(TITLES, st.sampled_from(["ready", "proposed", "blocked", "done"])), min_size=1, max_size=12),
    st.sampled_from(["en", "zh"]),
)
def test_a_page_reads_back_whatever_its_texts_hold(goal, other, rows, language):
    milestones = tuple(Milestone(number, title, "`a`", state) for number, (title, state) in enumerate(rows, 1))
    state = begin(facts.Started(1, "0" * 16, goal, (other,), 0, True))
    use_language(language)
    text = plan_page(replace(state, plan=other, instruction=other, handoff=other, milestones=milestones))
    words, earlier = read_plan(f"{PLAN_HEADER}\n{text}")
    assert words == goal and earlier.checks == (other,)
    assert tuple(replace(each, note="") for each in earlier.milestones) == milestones


@pytest.mark.parametrize(
    ("reply", "marks"),
    [
        ("MILESTONE 1: Parse | verify: `a | b`", [Mark(1, None, "Parse", "`a | b`")]),
        ("1. **Milestone 1:** Parse\n   - Verified by: tests", [Mark(1, None, "Parse", "tests")]),
        ("- MILESTONE: 解析；验证：运行测试", [Mark(0, None, "解析", "运行测试")]),
        ("`MILESTONE 2 (done)` would be next", []),
        ("**MILESTONE 2 (done):** parsed", [Mark(2, "done", "parsed", "")]),
        (
            "MILESTONE 2 DONE\nMILESTONE 3: blocked - no key",
            [Mark(2, "done", "", ""), Mark(3, "blocked", "no key", "")],
        ),
        ("MILESTONE 2: done when the tests pass", [Mark(2, None, "done when the tests pass", "")]),
        ("Milestone 2 is not done.\nMilestones: three\n```\nMILESTONE 1 (done)\n```", []),
    ],
)
def test_the_directors_marks(reply, marks):
    assert list(read_markers(reply).marks) == marks


def test_a_mark_does_not_cut_an_instruction_short():
    assert read_markers("NEXT: Do this.\nMilestone 2: the parser\nThen stop.").next.endswith("Then stop.")
