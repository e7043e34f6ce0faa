import threading

import pytest

from nexforge.commands import Pause
from nexforge.events import ContextFilled
from nexforge.tui.widgets.status_bar import gauge
from tests.goal.test_plans import FIRST_DONE, THREE
from tests.scripted_model import hang, say
from tests.tui.user import open_app
from tests.world import CHECK, FIX, GOAL, REPORT


@pytest.fixture(autouse=True)
def window(world):
    world.configure(models={"context_window": 100_000})


def test_the_gauge_has_four_colours_and_marks_what_is_not_known():
    def drawn(tokens, source="declared", estimated=False):
        return gauge(ContextFilled("assistant", tokens, 100, source, estimated))

    assert [drawn(tokens).spans[0].style for tokens in (49, 50, 65, 75)] == [
        "$success",
        "$caution",
        "$warning",
        "$error",
    ]
    assert drawn(34, "assumed", estimated=True).plain == "███░░░░░░░ ≈34%?"


@pytest.mark.slow
async def test_the_gauge_follows_the_chat_through_a_restart_and_a_compaction(world):
    gate = threading.Event()
    world.script(developer=[say("An answer.", usage=(55_000, 0, 9)), hang(), say("The handoff.", gate=gate), REPORT])
    async with open_app(world) as user:
        await user.send("First.")
        await user.see("█████░░░░░ 55%")
    async with open_app(world) as user:
        await user.see("█████░░░░░ 55%")
        await user.send("/compact")
        await user.see("● Handoff at about 55%")
        await user.until(lambda: len(world.to_developer) == 2)
        await user.press("escape")
        await user.see("✗ Handoff")
        await user.send("/compact")
        await user.see("● Handoff at about 55%")
        await user.send("Typed meanwhile.")
        gate.set()
        await user.see(REPORT.text)
        await user.press("ctrl+o")
        await user.see("The handoff.")
        assert "░░░░░░░░░░" in user.status_bar and "An answer." not in world.to_developer[-1].text


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_a_goal_shows_a_gauge_for_each_role_and_its_milestones(world, size):
    plan = say(f"CHECK: {CHECK}\n{THREE.text}")
    world.script([plan, say(FIRST_DONE.text, usage=(21_000, 0, 9))], [FIX, say("Done.", usage=(34_000, 0, 9)), hang()])
    async with open_app(world, size) as user:
        await user.plan(GOAL)
        await user.see("Milestones 0/3")
        await user.send("ok")
        await user.see("Director ██░░░░░░░░ 21% · Developer ███░░░░░░░ 34%")
        await user.see("Round 2/100 · Milestones 1/3")
        await user.press("ctrl+b")
        await user.see("[done] Use the name")
        await user.send("/compact")
        await user.see("goal mode")
        await user.app.context.goal_session.halt(Pause())
