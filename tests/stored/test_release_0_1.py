"""What release 0.1 stored still opens whole.

The files in `release_0_1/` were written by `nf` at commit 17ecc26, against the scripted model. They stand for users'
data, so they are never edited or made again. `local/` was the project's `.nexforge/`, and `private/` its folder under
the user's home.
"""

import json
import shutil
import sys
from pathlib import Path

import msgspec
import pytest

from nexforge.chat.session import Record
from nexforge.goal.machine.facts import Fact, Started
from nexforge.goal.output.receipt import Receipt
from nexforge.providers.messages import ToolMessage
from tests.world import ACHIEVED, GOAL, PLAN, REPORT, RIGHT, WRONG

SAMPLES = Path(__file__).with_name("release_0_1")


def restore(world, name):
    sample = SAMPLES / name
    places = {"local": world.places.local, "private": world.places.private, "snapshots": world.home / "snapshots"}
    for folder, place in places.items():
        if (sample / folder).exists():
            shutil.copytree(sample / folder, place)
    world.put("greeting.py", (sample / "greeting.txt").read_bytes())


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.mark.parametrize(
    ("pattern", "kind"), [("journal.jsonl", Started | Fact), ("sessions/*.jsonl", Record), ("receipt.json", Receipt)]
)
def test_no_field_of_a_record_is_lost(pattern, kind):
    files = list(SAMPLES.rglob(pattern))
    assert files
    for file in files:
        for record in file.read_bytes().splitlines() if file.suffix == ".jsonl" else [file.read_bytes()]:
            read = json.loads(msgspec.json.encode(msgspec.json.decode(record, type=kind)))
            assert holds_all_of(read, json.loads(record)), record


async def test_a_paused_goal_keeps_its_reason_and_is_reviewed_without_more_work(world):
    restore(world, "paused")
    status = world.goals.status()
    assert (status.status, status.rounds, status.cause) == ("paused", 1, "unknown") and "HTTP 401" in status.reason
    world.script([ACHIEVED])
    result = await (await world.goals.resume()).wait()
    assert (result.status, result.proof, result.rounds, result.id) == ("achieved", "proved", 1, status.id)
    assert result.cost_usd > status.cost_usd > 0 and not world.to_developer
    assert PLAN.text in world.to_director[0].text and REPORT.text in world.to_director[0].news


async def test_a_killed_goal_goes_on_from_its_last_tool_step(world):
    restore(world, "killed")
    assert world.goals.status().cause == "interrupted"
    world.script([ACHIEVED], [REPORT])
    goal = await world.goals.resume()
    result = await goal.wait()
    assert (result.status, result.proof, result.rounds) == ("achieved", "proved", 1)
    assert world.to_developer[0].news == "Changed greeting.py." and not world.places.has_open_goal
    files = goal.diff().files
    if sys.platform == "win32":  # the sample has Linux's modes
        files = [file for file in files if not file.text().endswith("(mode -rw-r--r-- -> -rw-rw-rw-)")]
    assert [file.name for file in files] == ["greeting.py"]


async def test_an_archive_is_listed_shown_verified_and_rolled_back(world):
    restore(world, "archive")
    [goal], [listed] = world.goals.list(), world.goals.archives()
    assert (listed.status, listed.rounds, goal.text, goal.status().proof) == ("achieved", 2, GOAL, "proved")
    assert '+    return "Hi"' in goal.diff(1).files[0].text()
    assert (await goal.verify()).holds
    await world.roll_back(0)
    assert world.read("greeting.py") == WRONG
    await world.roll_back("undo")
    assert world.read("greeting.py") == RIGHT


async def test_a_chat_is_continued_with_all_that_was_said_and_its_edit_can_be_undone(world):
    restore(world, "chat")
    session = world.sessions.last()
    failed = [message.has_failed for message in session.messages if isinstance(message, ToolMessage)]
    assert (len(session.messages), failed, session.damaged) == (10, [True, False, False], 0)
    assert session.title == "What is wrong with greet()?" and session.meter.cost_usd > 0
    world.script(developer=[REPORT])
    async with world.chat(session=session) as chat:
        await chat.send("Thanks")
        assert chat.undo().restored == ["greeting.py"]
    assert world.read("greeting.py") == WRONG
    assert all(text in world.to_developer[0].text for text in ("It ignores the name.", "请修好它", "已修好。"))
