"""The user and the director, before and during the work."""

import asyncio
import threading

from nexforge.events import Notice, PlanProposed, Replied
from tests.scripted_model import call, hang, http_error, say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, PLAN, REPORT, until


def has_said(world, text):
    return lambda: any(text in reply.text for reply in world.seen(Replied))


def gated(reply):
    reply.gate = threading.Event()
    return reply


async def test_a_question_is_answered_an_amendment_replans_and_only_a_yes_starts(world):
    first, second = say("CHECK: touch early; false\nNEXT: A."), say("CHECK: true\nNEXT: Do it in French.")
    world.script([first, say("Because.\nCHECK: false\nNEXT: No."), second, ACHIEVED], [FIX, REPORT])
    runner = world.goal(approved=False)
    task = asyncio.create_task(runner.run())
    runner.say("ok")
    await until(lambda: world.seen(PlanProposed))
    runner.say("why?")
    await until(has_said(world, "Because."))
    runner.say("Use French.")
    await until(lambda: len(world.seen(PlanProposed)) == 2)
    assert not world.to_developer and "not ready" in world.seen(Notice)[0].text
    assert world.seen(PlanProposed)[1].checks == (CHECK, "true")
    runner.say("开始")
    assert (await task).status == "achieved" and not world.has("early")
    assert "Do it in French." in world.to_developer[0].news and "Use French." in world.to_developer[0].news


async def test_the_director_answers_while_the_developer_works_and_can_steer_it(world):
    working = gated(call("list_dir"))
    world.script([PLAN, say("Will do.\nNEXT: Use a comma."), ACHIEVED], [working, FIX, REPORT])
    runner = world.goal()
    task = asyncio.create_task(runner.run())
    await until(lambda: world.to_developer)
    runner.say("Mind the comma.")
    await until(lambda: runner.state.guidance)
    working.gate.set()
    assert (await task).rounds == 1
    assert "Use a comma." in world.to_developer[1].news and world.to_developer[2].text.count("Use a comma.") == 1


async def test_an_undelivered_message_stays_at_the_head_of_the_queue(world):
    world.script([PLAN, http_error(400, "down")], [hang()])
    runner = world.goal()
    task = asyncio.create_task(runner.run())
    await until(lambda: world.to_developer)
    runner.say("First message")
    result = await task
    assert result.status == "paused" and "down" in result.reason and "(messages: 1)" in world.seen(Notice)[-1].text

    world.script([say("Noted."), ACHIEVED], [FIX, REPORT])
    assert (await world.resume("Second message").run()).status == "achieved"
    delivered = world.to_director[3].news
    assert delivered.index("First message") < delivered.index("Second message")


async def test_a_message_sent_during_the_last_review_is_heard_before_the_end(world):
    consent = gated(say("GOAL_ACHIEVED"))
    world.script([PLAN, consent, GO_ON, ACHIEVED], [FIX, REPORT])
    runner = world.goal()
    task = asyncio.create_task(runner.run())
    await until(lambda: len(world.to_director) == 2)
    runner.say("Also add docs.")
    consent.gate.set()
    assert (await task).rounds == 2 and "Also add docs." in world.to_director[2].news


async def test_the_director_pauses_only_in_an_answer_to_the_user(world):
    world.script([PLAN, say("USER_PAUSE\nNEXT: More."), say("Pausing.\nUSER_PAUSE")], [REPORT, hang()])
    runner = world.goal()
    task = asyncio.create_task(runner.run())
    await until(lambda: len(world.to_developer) == 2)
    runner.say("Take a break")
    result = await task
    assert (result.status, result.rounds) == ("paused", 2)


async def test_a_cancelled_developer_turn_gives_the_director_a_receipt(world):
    world.script([PLAN, GO_ON, ACHIEVED], [call("run_shell", command="sleep 300"), FIX, REPORT])
    runner = world.goal()
    task = asyncio.create_task(runner.run())
    await until(world.sleepers)
    assert runner.skip_turn()
    assert (await task).rounds == 2 and not world.sleepers()
    assert "Cause: The turn was cancelled." in world.to_director[1].news
