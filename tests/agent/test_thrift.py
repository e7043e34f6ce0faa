"""Nothing is sent twice unchanged, and no note points at what the model no longer has."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.system.output import terse
from tests.scripted_model import call, say
from tests.world import ACHIEVED, DEVELOPER, FIX, GO_ON, PLAN, REPORT, shell, write

TEXT = "".join(f"line {number} of the file\n" for number in range(40))
OTHER = TEXT.replace("line 7 ", "LINE 7 ")
READ = call("read_file", path="a.txt")
FAILING = "seq 1000 1060; echo 1 failed in 0.$RANDOM's'; exit 1"


@pytest.mark.parametrize(
    ("calls", "is_whole"),
    [
        ([READ, READ, call("read_file", path="./a.txt", start_line=0), READ], [True, False, False, False]),
        ([READ, shell("sed -i 's/line 7 /LINE 7 /' a.txt"), READ, READ], [True, True, False]),
        ([write("a.txt", OTHER), READ], [False]),
        ([write("a.txt", OTHER), shell("echo more >> a.txt"), READ], [True]),
        ([READ, shell("cp a.txt b; echo x >> a.txt"), READ, shell("cp b a.txt"), READ], [True, True, True]),
        ([READ, shell("cp a.txt b.txt"), call("read_file", path="b.txt")], [True, True]),
    ],
)
async def test_a_file_is_sent_whole_unless_the_newest_sight_of_it_is_the_same(world, calls, is_whole):
    world.put("a.txt", TEXT)
    async with world.chat() as chat:
        told = await world.told(chat, *calls)
    reads = [text for step, text in zip(calls, told, strict=True) if step.calls[0][0] == "read_file"]
    assert ["line 39" in text for text in reads] == is_whole
    assert ["Unchanged" not in text for text in reads] == is_whole


async def test_an_attached_file_is_not_read_in_again(world):
    world.put("a.txt", TEXT)
    world.script(developer=[READ, REPORT])
    async with world.chat() as chat:
        await chat.send("Look at @a.txt")
    assert world.to_developer[-1].text.count("line 39") == 1 and "last attached" in world.to_developer[-1].news


async def test_a_file_attached_again_is_sent_only_if_it_changed_or_the_first_is_gone(world):
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        for text in (TEXT, TEXT, OTHER, TEXT, TEXT):
            world.put("a.txt", text)
            await chat.send("Look at @a.txt")
        assert ["line 39" in each.news for each in world.to_developer] == [True, False, True, True, False]
        assert world.to_developer[-1].text.count("line 39") == 3
        await chat.compact("")
        await chat.send("Look at @a.txt")
    assert "line 39" in world.to_developer[-1].news


async def test_a_file_that_a_briefing_shows_is_not_read_in_again(world):
    world.configure(models={"context_window": 8192})
    world.put("a.txt", TEXT)
    world.script([say("NEXT: Mind a.txt."), ACHIEVED], [READ, FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert world.to_developer[-1].text.count("line 39") == 1


@pytest.mark.parametrize("prose", ["", "First the words, then the rest.\n"])
async def test_the_first_instruction_is_not_sent_in_the_plan_as_well(world, prose):
    world.script([say(f"{prose}NEXT: Mend the salute."), ACHIEVED], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    briefing = world.to_developer[0].news
    assert briefing.count("Mend the salute.") == 1 and prose in briefing


async def test_a_repeated_failure_is_still_a_failure(world):
    async with world.chat() as chat:
        told = await world.told(chat, *[shell("seq 1000 1100; exit 3")] * 2)
    assert "1100" in told[0] and told[1].startswith("Error: Exit code 3.\n[Unchanged")


async def test_after_a_handoff_a_file_is_sent_again(world):
    world.put("a.txt", TEXT)
    async with world.chat() as chat:
        await world.told(chat, READ)
        await chat.compact("")
        assert "line 39" in (await world.told(chat, READ))[0]


@pytest.mark.slow
async def test_the_director_has_each_piece_of_evidence_exactly_once_through_cuts_and_a_resume(world):
    world.configure(goal={"stall_rounds": 0})
    world.script([PLAN, GO_ON], [REPORT])
    await world.goal([FAILING], max_rounds=20).run()
    await world.resume(max_rounds=22).run()
    assert "left out" in world.to_director[-1].text
    assert {each.text.count("1059\n1060") for each in world.to_director} == {1}
    before, after = world.to_director[20:22]
    assert after.messages[: len(before.messages)] == before.messages


async def test_evidence_that_changes_back_is_sent_again(world):
    world.put("out.txt", TEXT)
    world.script([PLAN, GO_ON], [REPORT, write("out.txt", OTHER), REPORT, write("out.txt", TEXT), REPORT])
    await world.goal(["cat out.txt; exit 1"], max_rounds=3).run()
    assert ["line 39" in each.news for each in world.to_director] == [True, False, True, True]


@pytest.mark.slow
async def test_the_developer_gets_a_refusal_and_a_long_goal_once(world):
    goal = "Keep to these rules. " * 100
    world.script([PLAN, ACHIEVED], [REPORT])
    assert world.nf("goal", "run", goal, "--check", FAILING, "--max-rounds", "3", "--yes").returncode == 3
    last = world.to_developer[-1]
    assert (last.text.count("1059\n1060"), last.text.count(goal.strip())) == (1, 1) and "FAILED" in last.news


async def test_a_commands_output_is_terse(world):
    command = (
        r"printf '\e[31mred\e[0m\n'; printf '%s%%\r' 1 2 3 4 5; echo; yes 'a warning' | head -500; printf 'a\r\nb\rc'"
    )
    assert await world.use("run_shell", command=command) == (
        "red\n5% [drawn over 4 times]\na warning\n[the same line 499 more times]\na\nb\nc"
    )


@given(st.lists(st.text("ab \t", max_size=40), unique=True))
def test_plain_output_stays_as_it_is(lines):
    assert terse("\n".join(lines)) == "\n".join(lines)


@pytest.mark.slow
def test_one_flag_puts_a_strong_director_over_the_cheap_developer(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_DIRECTOR_MODEL")
    world.model.script("strong", PLAN, say("GOAL_ACHIEVED"))
    world.script(developer=[FIX, REPORT])
    assert world.nf("goal", "run", "Greet", "--director", "strong", "--yes").returncode == 0
    assert [each.model for each in world.model.requests] == ["strong", DEVELOPER, DEVELOPER, "strong"]


@pytest.mark.parametrize("mode", ["review", "sandbox"])
async def test_the_first_request_stays_within_9_kb_with_every_tool(world, mode):
    world.commit_all()
    world.configure(web={"search_provider": "searxng", "search_url": world.model.url})
    world.script(developer=[REPORT])
    async with world.chat(mode) as chat:
        await chat.send("Hello")
    [request] = world.to_developer
    sent = msgspec.json.encode(request.body).replace(msgspec.json.encode(str(world.project))[1:-1], b"/work/shop")
    assert len(request.tools) == 29 and len(sent) <= 9000
