import pytest

from nexforge.events import Usage
from nexforge.providers.messages import AssistantMessage, UserMessage
from tests.scripted_model import hang, say
from tests.tui.user import open_app
from tests.world import FIX, PLAN, REPORT


def keep(world, *texts):
    session = world.sessions.new()
    for at, text in enumerate(texts):
        session.add((AssistantMessage if at % 2 else UserMessage)(text))
    session.release()


@pytest.mark.slow
async def test_the_last_chat_is_restored_unless_a_new_one_was_begun(world):
    world.script(developer=[FIX, REPORT])
    world.nf("--auto", "Fix [/it]")
    async with open_app(world, (80, 24), ready="Going on with “Fix [/it]”") as user:
        await user.until(lambda: "✓ edit_file greeting.py" in user.screen and REPORT.text in user.screen)
        await user.press("up")
        assert user.app.context.screen.prompt.text == "Fix [/it]"
        await user.press("enter")
        await user.until(lambda: len(world.to_developer) == 3)
        await user.send("/new")
        await user.until(lambda: REPORT.text not in user.screen)
    async with open_app(world, ready="Ask a question") as user:
        assert REPORT.text not in user.screen
    assert world.to_developer[2].text.count("Fix [/it]") == 2


async def test_only_the_end_of_a_long_chat_is_drawn_and_all_of_it_is_sent(world):
    keep(world, *(f"Message {n}." for n in range(500)))
    world.script(developer=[REPORT])
    async with open_app(world, ready="Message 499.") as user:
        assert len(user.app.context.screen.chat.entries.children) < 50
        await user.send("More")
        await user.see(REPORT.text)
    assert "Message 0." in world.to_developer[0].text


@pytest.mark.slow
async def test_ctrl_s_searches_renames_exports_switches_and_deletes(world):
    keep(world, "About tea", "乌龙茶 is good")
    keep(world, "About coffee", "Beans")
    async with open_app(world, (80, 24), ready="Beans") as user:
        await user.press("ctrl+s")
        await user.see("About tea")
        await user.press("乌", "龙", "ctrl+r")
        await user.see("Rename chat")
        await user.send("茶 [b]")
        await user.until(lambda: "茶 [b]" in user.screen and "Ctrl+E" in user.screen)
        await user.press("ctrl+e")
        await user.see("Saved as chat-")
        await user.send("/sessions 乌龙")
        await user.see("Ctrl+E")
        await user.press("enter")
        await user.until(lambda: "乌龙茶 is good" in user.screen and "Beans" not in user.screen)
        await user.press("ctrl+s")
        await user.see("About coffee")
        await user.press("down", "ctrl+d")
        await user.see("Delete “About coffee”")
        await user.press("y")
        await user.until(lambda: len(world.sessions.summaries()) == 1)
    [export] = world.project.glob("chat-*.md")
    assert export.read_text() == "# 茶 \\[b\\]\n\n## You\n\n> About tea\n\n## NexForge\n\n> 乌龙茶 is good\n"


async def test_what_is_said_about_opening_a_chat_stays_on_the_screen(world):
    elsewhere = world.sessions.new()
    elsewhere.add(UserMessage("Open elsewhere"))
    keep(world, "Newer")
    async with open_app(world) as user:
        await user.send("/sessions elsewhere")
        await user.see("Ctrl+E")
        await user.press("enter")
        await user.until(lambda: "Open elsewhere (copy)" in user.screen and "another window" in user.screen)


async def test_an_export_never_replaces_a_file(world):
    keep(world, "Hello")
    async with open_app(world) as user:
        await user.send("/export greeting.py")
        await user.see("File exists")
    assert "def greet" in world.read("greeting.py")


@pytest.mark.slow
async def test_a_switch_of_chat_stops_the_goal(world):
    keep(world, "Older", "Answer")
    keep(world, "Newer")
    world.script([PLAN], [hang()])
    async with open_app(world) as user:
        await user.plan("Nap")
        await user.send("ok")
        await user.until(lambda: world.to_developer)
        await user.send("/sessions older")
        await user.see("Ctrl+E")
        await user.press("enter")
        await user.see("Going on with “Older”")
        await user.see("ended goal mode")
        assert "🎯" not in user.status_bar
    assert list(world.project.glob(".nexforge/goal_archive/*-stopped"))


async def test_a_chat_that_cannot_be_opened_does_not_keep_the_app_shut(world):
    world.put(world.places.private / "sessions/a.jsonl", '{"type":"session","version":9}\n')
    world.script(developer=[say("Fresh")])
    async with open_app(world, ready="could not be opened") as user:
        await user.send("Hi")
        await user.see("Fresh")


@pytest.mark.slow
async def test_the_status_bar_has_the_cost_of_the_open_chat(world):
    session = world.sessions.new()
    session.add(UserMessage("Earlier"))
    session.store(Usage("assistant", "a-model", 1000, 500, 10, 1.25))
    world.sessions.mark_as_last(session)
    session.release()
    async with open_app(world, ready="Going on with “Earlier”") as user:
        await user.until(lambda: "$1.25" in user.status_bar)
        await user.send("/new")
        await user.until(lambda: "$0.00" in user.status_bar)
        await user.send("/sessions earlier")
        await user.see("Ctrl+E")
        await user.press("enter")
        await user.until(lambda: "$1.25" in user.status_bar)
