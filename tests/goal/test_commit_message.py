import pytest

from nexforge.commands import Commit
from nexforge.display.goal_text import next_steps, state_of
from tests.world import FIX

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Greet by name\r\n\r\nUsers like it.", "Greet by name\n\nUsers like it.\n\n"),
        (
            "Make greet() use the name, e.g. Ada. " + "It is polite. " * 4,
            "Make greet() use the name, e.g. Ada\n\nIt is",
        ),
        ("Greet " + "very " * 14 + "kindly", "Greet " + "very " * 12 + "very…\n\n…very kindly\n\n"),
    ],
    ids=["lines", "sentences", "one long sentence"],
)
async def test_the_body_goes_on_where_the_title_ends(world, text, start):
    world.make_repository()
    goal = await world.run(FIX, text=text)
    await goal.send(Commit())
    assert world.git("log", "-1", "--format=%B").startswith(start)


async def test_a_committed_goal_offers_no_commit_and_its_status_begins_with_itself(world):
    world.make_repository()
    goal = await world.run(FIX)
    assert "commit" in next_steps(goal.summary())
    await goal.send(Commit())
    assert state_of(goal.summary()) == "Committed" and "commit" not in next_steps(goal.summary())
    assert world.nf("goal", "status").stdout.startswith("The last goal has ended:\nAchieved")
    refusal = world.nf("goal", "continue", "More", "--worktree", "--yes").stderr
    assert "Leave the flag out" in refusal and "--worktree" not in refusal
