"""No key that is meant for the prompt answers a question."""

import threading

import pytest

from nexforge.tui.screens import approval
from nexforge.tui.screens.approval import Approval
from tests.tui.user import open_app
from tests.world import REPORT, meanwhile, shell

pytestmark = pytest.mark.slow

TOUCH = shell("touch ran")


@pytest.fixture(autouse=True)
def slow_keys_are_no_pause(monkeypatch):
    monkeypatch.setattr(approval, "SECONDS_ALONE", 60)


async def test_a_question_waits_while_a_message_is_half_written_and_tab_opens_it(world):
    typed = threading.Event()
    world.script(developer=[meanwhile(typed.wait, TOUCH), REPORT])
    async with open_app(world) as user:
        await user.send("Tidy up")
        await user.press(*"then,")
        typed.set()
        await user.see("A question waits")
        user.app.context.screen.prompt.last_key_at = 0  # a long pause for thought
        await user.pilot.pause(0.2)
        await user.press("a", "y")
        assert not isinstance(user.app.screen, Approval) and not world.has("ran")
        await user.press("tab")
        await user.see("$ touch ran")
        await user.press("y")
        await user.see(REPORT.text)
        assert world.has("ran") and user.app.context.screen.prompt.text == "then,ay"


@pytest.mark.parametrize("message", ["also", "yes,", "now", "play"])
async def test_a_message_that_is_begun_under_the_question_goes_to_the_prompt_whole(world, message):
    world.script(developer=[TOUCH, REPORT])
    async with open_app(world) as user:
        await user.send("Tidy up")
        await user.see("$ touch ran")
        await user.press(*message)
        await user.see("A question waits")
        assert user.app.context.screen.prompt.text == message and not world.has("ran")
        await user.press("enter")
        await user.see("$ touch ran")
        await user.press("y", "enter")
        await user.see(REPORT.text)
    assert world.has("ran") and not list(world.home.rglob("allowed.json"))


async def test_a_letter_can_be_taken_back_and_a_paste_answers_nothing(world):
    world.script(developer=[TOUCH, REPORT])
    async with open_app(world) as user:
        await user.send("Tidy up")
        await user.see("$ touch ran")
        await user.press("a", "backspace", "enter")
        await user.paste("yes please")
        await user.see("A question waits")
        assert user.app.context.screen.prompt.text == "yes please" and not world.has("ran")


async def test_no_pause_turns_the_word_a_into_always(world, monkeypatch):
    monkeypatch.setattr(approval, "SECONDS_ALONE", 0.01)
    world.script(developer=[TOUCH, REPORT])
    async with open_app(world) as user:
        await user.send("Tidy up")
        await user.see("$ touch ran")
        await user.press("a")
        await user.pilot.pause(0.3)
        await user.see("Press Enter to confirm")
        await user.press(*" test")
        await user.see("A question waits")
        assert user.app.context.screen.prompt.text == "a test"
    assert not world.has("ran") and not list(world.home.rglob("allowed.json"))
