"""A backlog, and a goal's conflict, in the app."""

import threading

import pytest

from tests.backlog.night import QUICK, Night, blocked_until, shared_file
from tests.scripted_model import say
from tests.tui.user import open_app

pytestmark = pytest.mark.slow


async def test_a_backlog_is_started_answered_thinned_and_merged_by_keys(world):
    night = Night(world)
    night.verdicts["beta"] = blocked_until("Use tabs")
    night.tickets(alpha="", beta="")
    async with open_app(world, (80, 24)) as user:
        await user.send(f'/backlog run ../tickets --check "{QUICK}" --jobs 1')
        await user.see("2. beta: Add beta")
        await user.press("y")
        await user.see("Need you: 1. /backlog")
        await user.send("/backlog")
        await user.see("Commas or tabs?")
        await user.press("a")
        await user.see("Answer beta")
        await user.press(*"Use tabs", "enter")
        await user.see("Landed: 2 of 2. /backlog")
        for key, question, outcome in (("x", "Drop alpha", "Dropped: alpha"), ("m", "into main?", "Merged nf/")):
            await user.send("/backlog")
            await user.see("x drop")
            await user.press(key)
            await user.see(question)
            await user.press("y")
            await user.see(outcome)
    assert world.has("beta.txt") and not world.has("alpha.txt")


async def test_a_conflict_is_offered_to_the_developer_and_then_merged(world):
    Night(world).work["alpha"] = shared_file("alpha")
    world.nf_in_process("goal", "run", "The code word is alpha.", "--check", QUICK, "--worktree", "--yes")
    world.put("list.txt", "first\nmine\n")
    world.commit_all()
    async with open_app(world, (80, 24)) as user:
        await user.send("/goal merge")
        await user.see("into main?")
        await user.press("y")
        await user.see("developer resolve it?")
        await user.press("y")
        await user.see("Merged nf/")
    assert world.read("list.txt") == "first\nmine\nalpha\n"


async def test_a_follow_up_is_queued_behind_the_goal_on_the_screen(world):
    night, gate = Night(world), threading.Event()
    night.verdicts["alpha"] = lambda request: say("GOAL_ACHIEVED", gate=gate)
    world.nf_in_process("goal", "run", "The code word is alpha.", "--check", QUICK, "--yes", "--detach")
    async with open_app(world, (130, 40), ready="alpha") as user:
        await user.send("/goal continue The code word is beta.")
        await user.see("without asking")
        await user.press("y")
        await user.see("is queued")
        gate.set()
        await user.until(lambda: "code word is beta" in world.to_director[-1].text)
