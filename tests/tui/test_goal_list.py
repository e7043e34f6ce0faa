"""Goals that run beside the app: the list, leaving and coming back, and the steps after an ending."""

import threading
import time

import pytest

from nexforge import Goal, Terms
from nexforge.events import ProofProgress, ProofStep
from nexforge.tui.widgets.goal_view import GoalView
from nexforge.tui.widgets.note import Note
from tests.scripted_model import hang, say
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, RIGHT, WRONG, until, write

pytestmark = pytest.mark.slow

CHECKED_PLAN = say(f"Use the name.\nCHECK: {CHECK}\nNEXT: Put it in.")


async def test_a_worktree_goal_runs_on_during_chat_and_is_merged_by_keys(world):
    world.make_repository()
    world.put("notes.txt", "mine")
    review = threading.Event()
    world.script([CHECKED_PLAN, say(ACHIEVED.text, gate=review)], [FIX, REPORT, say("Paris."), say("It greets.")])
    async with open_app(world, (80, 24)) as user:
        rings = []
        user.app.bell = lambda: rings.append(1)
        await user.press("f8")
        await user.see("without asking")
        await user.press("y")
        await user.see("[ ] Tab")
        await user.press("tab")
        await user.send(GOAL)
        await user.see("NOT included (files: 1)")
        await user.send("好的，开始吧")
        await user.until(lambda: len(world.to_director) == 2)
        await user.send("/goal detach")
        await user.see("1 running (F9)")
        await user.send("The capital of France?")
        await user.see("Paris.")
        review.set()
        await user.see("m merge")
        assert len(rings) == 2 and world.read("greeting.py") == WRONG
        await user.press("f9")
        await user.see("Achieved  1/100  $0.00")
        await user.press("m")
        await user.see("into main?")
        await user.press("y")
        await user.see("Merged nf/")
        await user.send("What did you do?")
        await user.see("It greets.")
    told = world.to_developer[-1].text
    assert world.read("greeting.py") == RIGHT and all(
        part in told for part in (GOAL, "greeting.py", REPORT.text, "Merged")
    )


@pytest.mark.parametrize(("key", "status"), [("l", "running"), ("p", "paused"), ("s", "stopped")])
async def test_quitting_asks_what_becomes_of_the_goal(world, key, status):
    world.script([PLAN])
    async with open_app(world) as user:
        await user.plan(GOAL)
        for answer in ("escape", key):
            assert user.app.return_code is None
            await user.press("ctrl+q")
            await user.see("Leave it running")
            await user.press(answer)
        await until(lambda: user.app.return_code == 0)
    assert world.goals.choose().status().status == status


async def test_the_next_start_shows_what_was_missed_and_an_ending_only_once(world, monkeypatch):
    report = threading.Event()
    world.script([CHECKED_PLAN, ACHIEVED], [FIX, say(REPORT.text, gate=report), say("Yes.")])
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
    await until(lambda: len(world.to_developer) == 2)
    async with open_app(world) as user:
        await user.see("✓ edit_file")
        assert user.screen.count("Use the name.") == 1 and "The developer is working" in user.screen
        await user.press("escape")
        await user.see("Leave it running")  # it was not started in this window
        await user.press("escape")
    report.set()
    await until(lambda: not world.workers())
    diff = Goal.diff
    monkeypatch.setattr(Goal, "diff", lambda goal: time.sleep(1) or diff(goal))  # as in a large project
    async with open_app(world) as user:
        await user.see("Achieved and proved")
        await user.send("Done?")
        await user.see("Yes.")
        assert GOAL in world.to_developer[-1].text and "🎯" not in user.screen
    assert not world.goals.unseen_ids()


async def test_a_goal_that_needs_the_user_says_so_and_enter_attaches_to_it(world):
    world.make_repository()
    world.script([PLAN], [hang()])
    async with open_app(world) as user:
        await user.press("f9")
        await user.see("no goals yet")
        await user.press("escape")
        for text, approved in (("The [/first] goal", False), ("The second goal", True)):
            await world.goals.start(Terms(text=text, checks=[CHECK], worktree=True), approved=approved, detach=True)
        await user.see("A plan waits for your approval: The [/first] goal")
        await user.press("f9")
        await user.see("Needs you")
        await user.press("down", "enter")
        await user.see("Reply ok")
        await user.send("lgtm, go ahead")
        await user.until(lambda: len(world.to_developer) == 2)
        await user.press("f9")
        await user.see("z pause")
        await user.press("up", "s")
        await user.until(lambda: [each.status for each in world.goals.summaries()] == ["running", "stopped"])
        assert world.goals.choose().text == "The [/first] goal" and "🎯" in user.screen


async def test_a_goal_is_followed_up_and_committed_by_commands(world):
    world.make_repository()
    await world.run(FIX)
    world.script([say("NEXT: Add it."), ACHIEVED], [write("de.txt", "Hallo"), REPORT])
    async with open_app(world) as user:
        await user.send("/goal continue Also greet in German")
        await user.see("without asking")
        await user.press("y")
        await user.see("Reply ok")
        await user.send("ok")
        await user.see("c commit")
        await user.send("/goal commit")
        await user.see("de.txt, greeting.py")
        await user.press("y")
        await user.see("Committed (files: 2)")
    assert world.git("log", "-1", "--format=%s") == "Also greet in German\n"


async def test_a_long_proof_has_one_progress_bar_which_goes_when_it_is_done(world):
    async with open_app(world, (80, 24)) as user:
        user.app.screen.query_one(GoalView).display = True
        show = user.app.screen.query_one(GoalView).show
        for done in (5, 10):
            await show(ProofProgress(done, 20, 2, 6))
        bars = [str(each.content) for each in user.app.screen.query(Note) if "█" in str(each.content)]
        assert bars == [f"{'█' * 10}{'░' * 10} 10 of 20 lines · about 6s left"]
        await show(ProofStep("removed_lines", CHECK, 3))
        assert not any("█" in str(each.content) for each in user.app.screen.query(Note))
