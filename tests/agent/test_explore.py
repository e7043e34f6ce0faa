import asyncio
import threading

from nexforge.events import TextPiece, Usage
from tests.scripted_model import Reply, call, hang, http_error, say
from tests.world import FIX, REPORT, until

READ = call("read_file", path="greeting.py")


def explore(*questions):
    return Reply(calls=[each for question in questions for each in call("explore", question=question).calls])


def is_helper(request):
    return "You answer one question" in request.text


async def test_several_run_at_once_are_billed_and_only_their_answers_come_back(world):
    both_began = threading.Barrier(2, timeout=20)

    def model(request):
        if not is_helper(request):
            return REPORT if "Found" in request.news else explore("one", "two")
        if len(request.messages) == 2:
            both_began.wait()
            return READ
        return say(f"Found {request.messages[1]['content']}.")

    world.script(developer=[model])
    async with world.chat("safe") as chat:
        await chat.send("Look around")
    helpers, last = [each for each in world.to_developer if is_helper(each)], world.to_developer[-1]
    assert last.news == "Found one.\nFound two." and "def greet" not in last.text
    assert not any("Look around" in each.text or {"explore", "run_shell"} & each.tools for each in helpers)
    assert [bool(each.second_context) for each in world.seen(Usage)] == [False, True, True, True, True, False]
    assert chat.session.meter.cost_usd == sum(each.cost_usd for each in world.seen(Usage))
    assert "Found" not in "".join(each.text for each in world.seen(TextPiece))


async def test_a_cancelled_turn_stops_them_and_their_tokens_are_not_the_chats_context(world):
    world.script(developer=[explore("one", "two"), hang()])
    async with world.chat() as chat:
        turn = asyncio.create_task(chat.send("Go"))
        await until(lambda: len(world.to_developer) == 3)
        turn.cancel()
        await asyncio.wait([turn])
        assert len(world.seen(Usage)) == 3 and chat.filled.tokens == world.seen(Usage)[0].prompt_tokens


async def test_one_that_fails_is_a_failed_call_and_the_turn_goes_on(world):
    world.script(developer=[explore("one"), http_error(400, "capacitor offline"), REPORT])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text
    assert "capacitor offline" in world.to_developer[-1].news


async def test_in_a_goal_it_counts_toward_the_cost_and_the_director_has_none(world):
    goal = await world.run(explore("one"), READ, say("Found."), FIX)
    usages = world.seen(Usage)
    assert sum(bool(each.second_context) for each in usages) == 2 and "explore" not in world.to_director[0].tools
    assert abs((await goal.wait()).cost_usd - sum(each.cost_usd for each in usages)) < 1e-6
