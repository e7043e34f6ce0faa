import re
import threading

import pytest
import rich._wrap
import textual._wrap
from hypothesis import given
from hypothesis import strategies as st

from nexforge.tui.line_breaks import break_between_wide_characters
from tests.loopback import serving
from tests.scripted_model import say
from tests.tui.user import open_app
from tests.world import PLAN, REPORT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("key", ["tab", "enter"])
async def test_a_mention_is_completed_inside_a_message(world, key):
    world.put("文档/a b.md", "Inside")
    world.script(developer=[REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.press("看", "@", "文")
        await user.see("› @文档/")
        await user.press("down", key, "吧", "enter")
        await user.see(REPORT.text)
    assert world.to_developer[0].news.startswith('看@"文档/a b.md" 吧') and "Inside" in world.to_developer[0].news


async def test_enter_sends_a_mention_that_is_whole(world):
    world.script(developer=[REPORT])
    async with open_app(world) as user:
        await user.paste("See @greeting.py")
        await user.see("› @greeting.py")
        await user.press("enter")
        await user.see("Attached: greeting.py")


async def test_an_own_command_shows_all_its_output_and_ctrl_l_clears_only_the_screen(world):
    world.script(developer=[REPORT])
    async with open_app(world) as user:
        await user.send("!seq 1001 1010")
        await user.until(lambda: "1002" in user.screen and "1009" in user.screen)
        await user.press("ctrl+l")
        await user.until(lambda: "1009" not in user.screen)
        await user.send("Well?")
        await user.see(REPORT.text)
    assert "1009" in world.to_developer[0].news


async def test_f2_edits_with_enter_as_a_new_line_and_loses_nothing(world):
    world.script(developer=[REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.press("a", "f2")
        await user.see("Ctrl+S send")
        await user.press("enter", "二", "escape")
        await user.until(lambda: user.app.context.screen.prompt.text == "a\n二")
        await user.press("f2")
        await user.see("Ctrl+S send")
        await user.press("c", "ctrl+s")
        await user.see(REPORT.text)
    assert [request.news for request in world.to_developer] == ["a\n二c"]


async def test_f4_copies_the_last_answer_as_it_was_written(world, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    world.script(developer=[say("**Bold** 完")])
    async with open_app(world) as user:
        await user.send("Hi")
        await user.see("Bold 完")
        await user.press("f4")
        await user.until(lambda: user.app.clipboard == "**Bold** 完")


async def test_ctrl_b_shows_the_plan_of_plan_mode_and_then_the_goals(world):
    world.script([PLAN], [say("Step one")])
    async with open_app(world) as user:
        await user.press("ctrl+b")
        await user.see("No plan yet")
        await user.send("/plan")
        await user.send("Think")
        await user.until(lambda: user.screen.count("Step one") == 2 and "Working" not in user.screen)
        await user.plan("Greet")
        await user.until(lambda: user.screen.count("One step: use the name") == 2)


async def test_the_theme_is_switched_and_remembered(world):
    async with open_app(world) as user:
        await user.send("/theme")
        await user.until(lambda: not user.app.current_theme.dark)
    async with open_app(world) as user:
        assert not user.app.current_theme.dark


async def test_typing_goes_on_during_speech_and_esc_stops_only_the_speech(world):
    gate = threading.Event()
    world.script(developer=[REPORT])
    with serving(lambda _: gate.wait(30) and (500, {}, "")) as server:
        world.configure(voice={"cosyvoice_url": server.url})
        async with open_app(world) as user:
            await user.send("/voice brief")
            await user.send("Hi")
            await user.until(lambda: server.asked)
            await user.press(*"next", "escape")
            await user.until(lambda: not user.app.context.speaker.is_speaking)
            assert "next" in user.screen and "Quit" not in user.screen
        gate.set()


async def test_chinese_fills_its_lines_and_no_line_begins_with_a_full_stop(world):
    world.script(developer=[say("Run " + "好的。" * 30)])
    async with open_app(world, (80, 24)) as user:
        await user.send("Hi")
        await user.paste("Try " + "输入" * 30)
        await user.until(lambda: "Run 好的。" in user.screen and "Try 输入" in user.screen)
        assert user.screen.count("。") == 30 and not re.search(r"(?m)^\s*。", user.screen)


@given(st.text("ab 好，。（“”\t\u3000", max_size=30))
def test_the_wrapping_sees_every_character(text):
    break_between_wide_characters()
    assert "".join(word for *_, word in rich._wrap.words(text)) == (text if text.strip() else "")
    assert "".join(chunk for *_, chunk in textual._wrap.chunks(text)) == text
