import asyncio
import threading

import pytest

from nexforge.tui import app
from tests.scripted_model import call, http_error, say
from tests.tui.user import open_app
from tests.world import FIX, REPORT, RIGHT, WRONG

AWKWARD = "[/bold] [@click=app.quit]x[/] <b>完成</b> \x1b[2J"
SHOWN = AWKWARD.replace("\x1b", "␛")


async def test_brackets_tags_and_escape_codes_are_text_wherever_they_come_from(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[call("run_shell", command=f"echo '{AWKWARD}'"), say(AWKWARD), http_error(400, AWKWARD)])
    async with open_app(world) as user:
        await user.send(AWKWARD)
        await user.until(lambda: user.screen.count(SHOWN) == 3)  # typed, command, reply
        assert user.screen.count(AWKWARD.partition(" \x1b")[0]) == 4  # a command's output loses its codes
        await user.send("Again")
        await user.see(f"HTTP 400: {SHOWN}")
        assert "\x1b" not in user.screen


async def test_brackets_are_text_in_every_kind_of_markdown_block(world):
    blocks = [
        "# [/a]",
        "[BLOCKED]: 无法完成",
        "- [/b]",
        "> [/c]",
        "| [/d] |\n|---|\n| [/e] |",
        "```[/x]\n[/f]\n```",
        "`[/g]`",
    ]
    world.script(developer=[say("\n\n".join(blocks))])
    async with open_app(world) as user:
        await user.send("Hi")
        for text in ["[BLOCKED]: 无法完成", *(f"[/{letter}]" for letter in "abcdefg")]:
            await user.see(text)


async def test_markdown_is_rendered_thinking_is_folded_and_the_bill_is_shown(world):
    world.configure(models={"pricing": {"flash": {"input_cache_hit": 0, "input_cache_miss": 100, "output": 0}}})
    world.script(developer=[say("Some **bold** words", usage=(1000, 750, 5))])
    async with open_app(world, (80, 24)) as user:
        await user.send("Hi")
        await user.see("Some bold words")
        await user.see("deepseek-flash · review · $0.0250 · cache 75% · ¥100.00")
        assert "Let me think." not in user.screen
        await user.press("ctrl+o")
        await user.see("Let me think.")


@pytest.mark.slow
async def test_a_paste_and_ctrl_j_make_one_message_and_up_brings_it_back(world):
    world.script(developer=[REPORT])
    async with open_app(world) as user:
        await user.paste("one\r\ntwo\rthree")
        await user.press("ctrl+j", "四", "enter")
        await user.see(REPORT.text)
        assert [request.news for request in world.to_developer] == ["one\ntwo\nthree\n四"]
        await user.press("d", "up")
        assert user.app.context.screen.prompt.text == "one\ntwo\nthree\n四"
        await user.press("down")
        assert user.app.context.screen.prompt.text == "d"


async def test_a_slash_offers_commands_and_a_path_is_no_command(world):
    world.script(developer=[REPORT])
    async with open_app(world) as user:
        await user.press("/", "m", "o")
        await user.see("Choose the model")
        await user.press("down", "tab", *"auto", "enter")
        await user.until(lambda: "auto" in user.status_bar)
        await user.send("/nonsense")
        await user.see("/nonsense is not a command")
        await user.send("/usr/bin/env is missing")
        await user.see(REPORT.text)
        assert len(world.to_developer) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("key", "content"), [("y", RIGHT), ("n", WRONG), ("escape", WRONG)])
async def test_review_mode_shows_the_diff_and_waits(world, key, content):
    world.script(developer=[FIX, REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Fix it")
        await user.see('+    return f"Hello, {name}"')
        assert world.read("greeting.py") == WRONG
        await user.press(key)
        await user.see(REPORT.text)
        assert world.read("greeting.py") == content


@pytest.mark.slow
async def test_a_wait_counts_down(world):
    world.configure(network={"patience": 30})
    world.script(developer=[http_error(429, "busy", Retry_After="20")])
    async with open_app(world) as user:
        await user.send("Hi")
        await user.until(lambda: any(f"Trying again in {n} s · HTTP 429: busy" in user.screen for n in range(10, 20)))


async def test_a_message_typed_during_a_reply_is_sent_after_it(world):
    slow = say("First answer", gate=threading.Event())
    world.script(developer=[slow, say("Second answer")])
    async with open_app(world) as user:
        await user.send("One")
        await user.send("Two")
        await user.see("Waiting for the model")
        slow.gate.set()
        await user.see("Second answer")
        assert world.to_developer[1].news == "Two"


@pytest.mark.slow
async def test_esc_stops_the_turn_and_when_idle_asks_before_quitting(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[call("run_shell", command="sleep 300"), REPORT])
    async with open_app(world) as user:
        await user.send("Nap")
        await user.until(world.sleepers)
        await user.press("escape")
        await user.until(lambda: "cancelled" in user.screen and not world.sleepers())
        await user.press("escape")
        await user.see("Quit NexForge?")
        await user.press("n")
        await user.send("Still there?")
        await user.see(REPORT.text)
        await user.press("escape")
        await user.see("Quit NexForge?")
        await user.press("y")
        await user.until(lambda: user.app.return_code == 0)


@pytest.mark.slow
async def test_a_long_chat_keeps_only_its_end_mounted_and_follows_it(world, monkeypatch):
    monkeypatch.setattr("nexforge.tui.widgets.transcript.PRUNE_ABOVE", 30)
    monkeypatch.setattr("nexforge.tui.widgets.transcript.PRUNE_TO", 20)
    world.script(developer=[*[call("list_jobs")] * 25, REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Go")
        await user.see(REPORT.text)
        assert len(user.app.context.screen.chat.entries.children) <= 31
        await user.press(*["pageup"] * 4)
        await user.see("no longer shown")


async def test_a_message_sent_while_the_app_still_loads_waits_its_turn(world, monkeypatch):
    loaded, load = asyncio.Event(), app._open_context

    async def slowly(*arguments):
        await loaded.wait()
        return await load(*arguments)

    monkeypatch.setattr(app, "_open_context", slowly)
    world.script(developer=[REPORT])
    async with open_app(world, ready="╰") as user:
        await user.send("Early")
        assert user.app.context is None
        loaded.set()
        await user.see(REPORT.text)
        assert "Early" in user.screen and world.to_developer[0].news == "Early"
