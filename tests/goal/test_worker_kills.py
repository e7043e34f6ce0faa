"""Workers of goals in worktrees, killed at 50 seeded moments."""

import asyncio
import contextlib
import json
import os
import random

import psutil
import pytest

from nexforge import Terms, events
from tests.goal.test_kills import APPROVED, END, developer, director, is_told_to_read
from tests.world import GOAL, WRONG

BATCHES, KILLS_A_BATCH = 5, 10
MOST_EVENTS_BEFORE_A_KILL = 45  # a whole goal has about twice as many


async def kill_at_random(world, goal, seeded):
    """Some milliseconds after one of its events. Returns those that were seen, and whether it was still running."""
    seen, count, workers = [], seeded.randrange(1, MOST_EVENTS_BEFORE_A_KILL), world.workers()
    async for event in goal.events():
        seen.append(event)
        if len(seen) == count:
            await asyncio.sleep(seeded.uniform(0, 0.08))
            for worker in workers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    worker.kill()
    return seen, not (isinstance(seen[-1], events.GoalResult) and seen[-1].archive)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(1 if os.name == "nt" else BATCHES))  # Wine is slow
async def test_a_killed_worker_resumes_with_no_work_event_or_payment_lost(world, batch, monkeypatch):
    monkeypatch.setattr("nexforge.goal.store.event_log.QUIET_SECONDS", 0.05)  # so that a reader finds the kill sooner
    world.configure(goal={"sandbox": "off" if batch % 2 else "auto"})
    (world.project / "test_greeting.py").unlink()
    for name, text in {"check.sh": APPROVED, "tests/old.sh": "true\n"}.items():
        world.put(name, text)
    world.make_repository()
    world.script([director], [developer])
    seeded, kills, terms = random.Random(batch), 0, Terms(text=GOAL, checks=["sh check.sh"], worktree=True)
    await (await world.goals.start(terms, approved=True)).wait()
    requests_of_one_goal = len(world.model.requests)

    while kills < KILLS_A_BATCH:
        world.model.requests.clear()
        goal, seen, kills_before = await world.goals.start(terms, approved=True, detach=True), [], kills
        while True:
            events_of_run, was_killed = await kill_at_random(world, goal, seeded)
            seen += events_of_run[:-1]
            if not was_killed:
                break
            kills += 1
            assert goal.status().status in ("paused", "achieved") and not goal.has_worker
            goal = await world.goals.resume(id=goal.id, detach=True)

        result = goal.status()
        receipt = json.loads(world.read(f"{result.archive}/receipt.json"))
        assert (receipt["status"], receipt["proof"], receipt["rounds"]) == ("achieved", "proved", 3), kills
        on_branch = world.git("ls-tree", "-r", "--name-only", result.branch).split()
        assert {name: world.git("show", f"{result.branch}:{name}") for name in on_branch} == END, kills
        assert world.git("log", "--format=%s", f"main..{result.branch}") == f"{GOAL}\n", kills
        assert world.read("greeting.py") == WRONG and not world.git("status", "--porcelain")
        stored = [event async for event in world.goals.get(goal.id).events()]
        assert stored[:-1] == seen and len({event.seq for event in stored}) == len(stored), kills
        paid = sum(event.cost_usd for event in stored if isinstance(event, events.Usage))
        assert result.cost_usd >= round(paid, 6) - 1e-6
        # Only a request that was in flight, or a call that was under way, is asked for again.
        rereading = 2 * sum(map(is_told_to_read, world.to_developer))
        assert len(world.model.requests) <= requests_of_one_goal + kills - kills_before + rereading, kills
