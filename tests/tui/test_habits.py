"""What people who come from other agents expect of the app."""

import threading

import pytest

from nexforge.tui.widgets.tool_card import ToolCard
from tests.scripted_model import Reply, call, say
from tests.tui.user import open_app
from tests.world import CHECK, FIX, GOAL, REPORT, RIGHT, WRONG, meanwhile, picture, shell

pytestmark = pytest.mark.slow


async def test_a_message_waits_for_the_next_step_and_up_takes_it_back(world):
    typed = threading.Event()
    world.script(developer=[meanwhile(typed.wait, call("list_dir")), REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Translate it")
        await user.until(lambda: world.to_developer)
        await user.send("To French")
        await user.send("To Latin")
        await user.see("↑ takes it back")
        await user.press("up")
        typed.set()
        await user.see(REPORT.text)
        assert user.app.context.screen.prompt.text == "To Latin" and "takes it back" not in user.screen
        assert "To French" in user.screen
    assert world.to_developer[1].news.endswith("To French") and len(world.to_developer) == 2


async def test_the_keys_of_a_question_edit_its_rule_and_give_a_reason(world):
    world.script(developer=[shell("ls -a"), shell("ls -a ."), shell("touch ran"), REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Go")
        await user.see("always here: ls *")
        await user.press("e", "enter")
        await user.see("any further arguments")
        await user.press("backspace", *"-a *", "enter")
        await user.see("$ touch ran")
        await user.press("r", "enter")
        await user.see("Why not?")
        await user.send("Not here")
        await user.see(REPORT.text)
        await user.send("/permissions")
        await user.see("1  ls -a *")
    assert world.to_developer[-1].news.endswith("Not here")


async def test_shift_tab_accepts_edits_and_diff_and_rewind_work_by_keys(world):
    world.script(developer=[FIX, REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.press("shift+tab")
        await user.see("· edits ·")
        await user.send("Fix it")
        await user.until(lambda: REPORT.text in user.screen and "Working" not in user.screen)
        await user.send("/diff")
        await user.see('+     return f"Hello')
        await user.press("right", "escape")
        assert world.read("greeting.py") == RIGHT
        await user.send("/rewind")
        for shown, key in (("which message", "enter"), ("Only the files", "enter"), ("Take back the changes", "y")):
            await user.see(shown)
            await user.press(key)
        await user.see("Put back: greeting.py")
        assert REPORT.text not in user.screen and user.app.context.screen.prompt.text == "Fix it"
    assert world.read("greeting.py") == WRONG


async def test_a_helpers_calls_stand_beneath_its_question(world):
    both = Reply(calls=[*call("explore", question="Where?").calls, *call("list_dir").calls])
    world.script(developer=[both, call("read_file", path="greeting.py"), say("There."), REPORT])
    async with open_app(world) as user:
        await user.send("Go")
        await user.see(REPORT.text)
        assert [card._tool for card in user.app.screen.query(ToolCard)] == ["explore", "read_file", "list_dir"]


async def test_a_pasted_image_becomes_an_attachment(world):
    image = world.put(world.root / "a shot.png", picture()).as_posix()
    async with open_app(world) as user:
        await user.paste(f"'{image}'")
        assert user.app.context.screen.prompt.text == f'@"{image}" '


async def test_at_80_by_24_the_plan_is_shown_from_its_start_and_the_terms_unfold(world):
    steps = "\n".join(f"MILESTONE {number}: step {number}" for number in range(1, 20))
    world.script([say(f"The idea.\n{steps}\nCHECK: {CHECK}\nNEXT: Begin.")])
    async with open_app(world, (80, 24)) as user:
        await user.plan(GOAL)
        await user.see("PgDn")
        await user.see("The idea.")
        assert "Milestone 1: step 1" in user.screen
        await user.press("pagedown")
        await user.see("Budget: $10.00")
        assert "For the developer: Begin." in user.screen and "/uncheck" not in user.screen
        await user.press("ctrl+o", "pagedown", "pagedown")
        await user.see("/uncheck")
