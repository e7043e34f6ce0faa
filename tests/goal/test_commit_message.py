import pytest

from nexforge.commands import Commit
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
