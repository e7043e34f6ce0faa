import asyncio
import shlex
from pathlib import Path

import psutil
import pytest
from acp import schema

from nexforge.acp.numbered_lists import NumberedLists
from tests.acp.editor import error_of, open_editor
from tests.scripted_model import call, say
from tests.world import FIX, PYTHON, REPORT, RIGHT, SAMPLE_SERVER, WRONG, shell, until

pytestmark = pytest.mark.slow


async def listed(editor, cwd=None):
    return [(each.title, each.cwd) for each in (await editor.agent.list_sessions(cwd=cwd and str(cwd))).sessions]


async def test_a_chat_goes_from_the_terminal_to_the_editor_and_back(world):
    world.script(developer=[FIX, call("read_file", path="gone"), REPORT, say("In the editor."), say("Back again.")])
    world.nf("--auto", "Fix the greeting")
    async with open_editor(world, opens_chat=False) as editor:
        [saved] = (await editor.agent.list_sessions(cwd=str(world.project))).sessions
        assert saved.title == "Fix the greeting" and saved.updated_at
        assert (await editor.load(saved.session_id)).modes.current_mode_id == "review"
        assert [each.content.text for each in editor.seen(schema.UserMessageChunk)] == ["Fix the greeting"]
        assert (editor.text, [each.status for each in editor.calls]) == (REPORT.text, ["completed", "failed"])
        assert editor.calls[0].content[0].new_text == 'f"Hello, {name}"'
        for _ in range(2):  # the second is as when the editor's panel is opened again
            await until(lambda: editor.seen(schema.AvailableCommandsUpdate))
            editor.updates.clear()
            await editor.load(saved.session_id)
        await editor.say("More")
        assert "Fix the greeting" in world.to_developer[-1].text
        await editor.agent.close_session(session_id=saved.session_id)
        assert (await error_of(editor.prompt("Hello?")))[0] == -32002

        await asyncio.to_thread(world.nf, "--resume", "And now")
        assert "In the editor." in world.to_developer[-1].text and len(world.sessions.summaries()) == 1
        editor.updates.clear()
        await editor.agent.resume_session(cwd=str(world.project), session_id=saved.session_id)
        assert not editor.text
        await editor.say("Last")
        assert "Back again." in world.to_developer[-1].text


async def test_a_chat_that_another_window_has_goes_on_in_a_copy(world):
    world.script(developer=[REPORT])
    async with world.chat() as chat, open_editor(world, opens_chat=False) as editor:
        await chat.send("Mine")
        await editor.load(chat.session.id)
        assert "copy" in editor.text
        await editor.say("Ours")
        assert len(world.sessions.read(chat.session.id).messages) == 2 and len(world.sessions.summaries()) == 2


async def test_chats_of_two_projects_run_side_by_side_each_with_its_own_files_and_language(world):
    other = world.root / "other"
    world.put(other / "greeting.py", WRONG)
    world.put(other / ".nexforge/config.toml", '[ui]\nlang = "zh"\n')
    waits = shell(f"until [ -e '{other.as_posix()}/done' ]; do sleep 0.1; done")
    world.script(developer=[waits, FIX, shell("touch done"), REPORT])
    async with open_editor(world, "--auto") as editor:
        first, slow = editor.session, editor.begin("Wait")
        await until(lambda: editor.calls)
        await editor.open(other)
        assert [await editor.prompt("Fix it"), await slow] == ["end_turn", "end_turn"]
        assert ((other / "greeting.py").read_text(), world.read("greeting.py")) == (RIGHT, WRONG)
        assert "不是命令" in await editor.say("/nonsense")
        assert "not a command" in await editor.say("/nonsense", session=first)
        assert await listed(editor, other) == [("Fix it", str(other))]
    async with open_editor(world, opens_chat=False) as editor:
        assert sorted(await listed(editor)) == [("Fix it", str(other)), ("Wait", str(world.project))]
        await editor.agent.delete_session(session_id=first)
        assert await listed(editor) == [("Fix it", str(other))]


async def test_a_wrong_folder_id_or_settings_file_gets_an_error_that_names_it(world):
    world.put(world.root / "outside.jsonl", "")
    async with open_editor(world) as editor:
        for cwd, cause in [("relative", "absolute"), (world.root / "gone", "gone"), (world.root / ("x" * 999), "xxx")]:
            code, message = await error_of(editor.open(cwd))
            assert code == -32602 and cause in message
        for name in ("unknown", "../../../../outside", str(world.root / "outside"), "\0", "x" * 999, ""):
            code, message = await error_of(editor.load(name))
            assert code == -32002 and "not open" not in message
        assert await listed(editor, world.root / "gone") == []
        world.put(".nexforge/config.toml", "[ui")
        assert "config.toml" in (await error_of(editor.open()))[1]


async def test_an_untrusted_project_is_told_at_the_first_prompt_and_can_be_trusted_there(world):
    world.put(".nexforge/config.toml", '[ui]\nmode = "auto"\n')
    async with open_editor(world) as editor:
        assert editor.opened.modes.current_mode_id == "review"
        assert "/trust" in await editor.say("/mode")
        await editor.say("/trust")
        assert editor.seen(schema.CurrentModeUpdate)[-1].current_mode_id == "auto"


async def test_when_the_input_closes_all_that_the_chat_has_started_ends(world):
    world.script(developer=[call("run_background", command="sleep 301"), shell("sleep 302")])
    async with open_editor(world, "--auto", opens_chat=False) as editor:
        await editor.open(servers=[schema.McpServerStdio(**SAMPLE_SERVER, env=[])])
        turn = editor.begin("Go")
        await until(lambda: len(world.sleepers()) == 2)
        children = psutil.Process(editor.process.pid).children(recursive=True)
        assert await editor.close() == 0 and await turn == "cancelled"
    await until(lambda: not any(map(is_alive, children)), seconds=5)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_number_does_not_choose_from_a_list_that_has_changed_since():
    lists = NumberedLists()
    assert (lists.begin("/model"), lists.answer_to(["a", "b"])) == ("/model", None)
    assert (lists.begin("2"), lists.answer_to(["new", "a", "b"])) == ("/model", None)
    assert (lists.begin("３"), lists.answer_to(["new", "a", "b"])) == ("/model", 2)


async def test_a_server_of_the_projects_is_found_from_the_project_wherever_the_editor_starts_us(world):
    world.program("bin/serve", f"exec {PYTHON} {shlex.quote(Path(SAMPLE_SERVER['args'][0]).as_posix())}")
    world.configure(mcp={"servers": [{"name": "own", "command": "./bin/serve", "require_approval": False}]})
    world.script(developer=[call("mcp__own__add", a=2, b=3), REPORT])
    async with open_editor(world) as editor:
        await editor.say("Add")
    assert world.to_developer[-1].news == "5"
