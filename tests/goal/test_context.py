import asyncio

import pytest

from nexforge.events import ContextFilled, HandedOff
from tests.agent.long_work import WINDOW, asks_for_handoff, long_work
from tests.scripted_model import call, hang, http_error, say
from tests.world import ACHIEVED, FIX, GO_ON, GOAL, PLAN, REPORT, shell, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def small_window(world):
    world.configure(models={"context_window": WINDOW})
    world.model.window = WINDOW


async def test_a_round_goes_on_from_handoffs_which_are_no_report(world):
    world.script([PLAN, ACHIEVED], [FIX, long_work(25, handoff=say("Everything is finished.\nGOAL_ACHIEVED"))])
    result = await world.goal().run()
    assert (result.status, result.rounds, len(world.to_director)) == ("achieved", 1, 2)
    assert "Everything is finished." not in world.to_director[1].text and REPORT.text in world.to_director[1].text
    assert max(each.prompt_tokens for each in world.to_developer) < 0.85 * WINDOW
    last = world.to_developer[-1].text
    assert all(text in last for text in (GOAL, "One step: use the name.", "Put the name", "Everything is finished."))
    assert world.read(f"{result.archive}/rounds/001.md").count("## Handoff") == len(world.seen(HandedOff)) == 2
    assert world.read(f"{result.archive}/developer.jsonl").count('"type":"tool"') == 26
    assert {each.role for each in world.seen(ContextFilled)} == {"director", "developer"}


async def test_a_round_that_would_begin_in_a_crowded_context_begins_afresh_at_no_cost(world):
    def rounds():
        while True:
            yield from (shell("seq 100000 100999"), shell("seq 200000 200999"), shell("seq 300000 300999"), REPORT)

    steps = rounds()
    world.script([PLAN, GO_ON], [lambda _: next(steps)])
    assert (await world.goal(max_rounds=4).run()).rounds == 4
    assert len(world.to_developer) == 16 and not any(map(asks_for_handoff, world.to_developer))


async def test_guidance_outlives_a_handoff_and_a_resumed_turn_goes_on_from_it(world):
    work = long_work(25)

    def developer(request):
        if "Leave the tests alone" not in request.text:
            return call("wait", seconds=0.1)
        return hang() if "Handoff number 1" in request.text else work(request)

    world.script([PLAN, say("NEXT: Leave the tests alone."), ACHIEVED], [developer])
    world.drop_tests()
    runner = world.goal(checks=())
    running = asyncio.create_task(runner.run())
    await until(lambda: world.to_developer)
    runner.say("Mind the tests")
    await until(lambda: "Handoff number 1" in world.to_developer[-1].text)
    assert "Handoff number 1" in world.read(".nexforge/goal/plan.md")
    runner.pause()
    await running
    before = len(world.to_developer)
    world.script(developer=[work])
    assert (await world.resume().run()).status == "achieved"
    assert world.to_developer[before].messages == world.to_developer[before - 1].messages
    assert "Handoff number 2" in world.to_developer[-1].text and "Leave the tests alone" in world.to_developer[-1].text


async def test_the_round_after_a_failed_turn_still_has_its_handoff(world):
    work = long_work(25)
    world.script([PLAN, GO_ON], [lambda r: http_error(400, "no") if "Handoff number" in r.text else work(r)])
    await world.goal(max_rounds=2).run()
    assert "round 2" in world.to_developer[-1].text and world.to_developer[-1].text.count("Handoff number 1") == 1


async def test_a_director_that_fills_its_window_is_made_to_answer(world):
    world.put("big.txt", "a long line of text\n" * 5000)

    def director(request):
        if request.body.get("tool_choice") != "none":
            return call("read_file", path="big.txt", start_line=len(world.to_director))
        assert "Context critical" in request.news
        return ACHIEVED if "# Round" in request.text else PLAN

    world.script([director], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    assert max(each.prompt_tokens for each in world.to_director) < WINDOW


@pytest.mark.parametrize("declared", [8000, 0])
async def test_long_reviews_fit_a_small_window_with_the_goal_whole(world, declared):
    world.configure(models={"context_window": declared})
    world.model.window = 8000
    world.script([PLAN, *[GO_ON] * 5, ACHIEVED], [FIX, say("A long report. " * 3000)])
    assert (await world.goal().run()).status == "achieved"
    assert all(GOAL in each.text for each in world.to_director)
    assert sum(each.prompt_tokens > 8000 for each in world.to_director) == (not declared)


async def test_a_goal_larger_than_the_window_pauses_and_says_why(world):
    world.model.window = 500
    world.script([PLAN], [REPORT])
    result = await world.goal().run()
    assert result.status == "paused" and "cannot be shortened" in result.reason and len(world.to_director) == 2
