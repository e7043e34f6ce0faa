import asyncio
import base64
import json

import pytest

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.chat.completion import FileNames, open_mention
from nexforge.events import ToolFinished, ToolStarted
from tests.scripted_model import Reply, call, http_error, say
from tests.world import FIX, KEY, REPORT, RIGHT, TEST, WRONG, picture, shell, write

PNG = picture()


def files_of(world):
    paths = (path for path in world.project.rglob("*") if ".nexforge" not in path.parts)
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mode) for path in paths}


async def test_always_covers_exactly_that_command_in_later_chats_of_this_project(world):
    async with world.chat("review", "always") as chat:
        await world.told(chat, shell("echo one"), shell("echo one"))
    async with world.chat("review", "no") as chat:
        same, longer = await world.told(chat, shell("echo one"), shell("echo one; touch more"))
    assert [each.detail for each in world.seen(Proposal)] == ["echo one", "echo one; touch more"]
    assert "one" in same and "declined" in longer and not world.has("more")


async def test_always_never_covers_an_edit(world):
    async with world.chat("review", "always") as chat:
        await world.told(chat, write("a", "1"), write("a", "2"))
    assert len(world.seen(Proposal)) == 2


async def test_plan_mode_changes_nothing_and_keeps_its_answer_as_the_plan(world):
    async with world.chat() as chat:
        chat.plan_mode = True
        told = await world.told(chat, FIX, call("run_background", command="touch ran"))
    assert all("no tool named" in each for each in told) and world.read("greeting.py") == WRONG
    assert world.sessions.last().plan == REPORT.text


async def test_undo_takes_back_each_kind_of_edit_a_turn_at_a_time_even_after_a_restart(world):
    world.put("docs/old.md", "\ufeffold\r\n").chmod(0o755)
    before = files_of(world)
    async with world.chat() as chat:
        await world.told(chat, FIX)
        between = files_of(world)
        steps = [write("new/deep/a.py", "a"), write("greeting.py", "gone"), call("create_dir", path="empty")]
        steps += [call("move", source="greeting.py", destination="new"), call("delete", path="docs")]
        told = await world.told(chat, *steps, call("copy", source="new", destination="twin"))
        assert not any("Error" in each for each in told) and world.read("twin/greeting.py") == "gone"
    async with world.chat(session=world.sessions.last()) as chat:
        assert not chat.undo().left and files_of(world) == between
        assert chat.undo().restored == ["greeting.py"] and files_of(world) == before
        assert chat.undo() is None
        await chat.send("Next")
    assert "greeting.py" in world.to_developer[-1].news


async def test_undo_leaves_a_file_that_was_changed_since_and_keeps_what_it_replaced(world):
    async with world.chat() as chat:
        await world.told(chat, FIX)
        world.put("greeting.py", RIGHT + "# mine\n")
        undone = chat.undo()
    assert undone.left == ["greeting.py"] and "mine" in world.read("greeting.py")
    assert [file.read_text() for file in undone.kept_in.iterdir()] == [WRONG]


async def test_reads_of_one_step_run_side_by_side_and_a_write_runs_alone(world):
    read = ("read_file", json.dumps({"path": "greeting.py"}))
    async with world.chat() as chat:
        [told] = await world.told(chat, Reply(calls=[read, read, *FIX.calls, read]))
    order = "".join("(" if isinstance(each, ToolStarted) else ")" for each in world.seen(ToolStarted | ToolFinished))
    assert order == "(())()()" and told.count('return "Hello"') == 2 and "{name}" in told.splitlines()[-1]


@pytest.mark.parametrize(
    "text", ["See @test_greeting.py.", "看看@test_greeting.py，好吗", '(@"my notes/a b.py")', r"@my\ notes/a\ b.py now"]
)
async def test_a_mention_attaches_its_file(world, text):
    world.put("my notes/a b.py", TEST.replace("\n", "\r\n").encode("utf-16"))
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        await chat.send(text)
    assert TEST.strip() in world.to_developer[0].news and chat.session.title == text


async def test_a_decorator_an_address_and_piped_text_attach_nothing(world):
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        await chat.send("@property, me@greeting.py", piped="@greeting.py")
    assert "def greet" not in world.to_developer[0].news


@pytest.mark.parametrize(
    ("text", "cause"), [("@../secret", "cannot be attached"), ("@no.png", "no image"), ("@fake.png", "not a PNG")]
)
async def test_what_cannot_be_attached_is_refused_before_any_request(world, text, cause):
    world.put(world.root / "secret", "private")
    world.put("fake.png", "text")
    async with world.chat() as chat:
        with pytest.raises(UserError, match=cause):
            await chat.send(text)
    assert not world.model.requests


async def test_an_image_goes_to_a_model_that_sees_and_only_its_name_to_one_that_refuses(world):
    world.put("shot.PNG", PNG)
    world.script(developer=[say("A cat"), http_error(400, "unknown variant `image_url`"), REPORT])
    async with world.chat() as chat:
        await chat.send("What is @shot.PNG")
        assert (await chat.send("And now?")).text == REPORT.text
    first, _, last = (json.dumps(request.messages) for request in world.to_developer)
    assert f"data:image/png;base64,{base64.b64encode(PNG).decode()}" in first
    assert "base64" not in last and "takes no images" in world.notices


async def test_the_users_own_command_costs_no_request_and_is_read_with_the_next_message(world):
    world.put("key", KEY)
    world.script(developer=[REPORT])
    async with world.chat("safe") as chat:
        await chat.run_command("echo $((6 * 7)); cat key")
        assert not world.model.requests
        await chat.send("Well?")
    assert "42" in world.to_developer[0].news and KEY not in world.to_developer[0].text


@pytest.mark.slow
async def test_the_chat_goes_on_after_a_wait_is_cancelled(world):
    async with world.chat("review") as chat:
        world.script(developer=[call("wait", seconds=300)])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(chat.send("Wait"), 0.5)
        await world.told(chat, FIX)
    assert world.read("greeting.py") == RIGHT


@pytest.mark.parametrize(
    ("typed", "best"), [("see @GRE", "@greeting.py"), ("看＠说", '@"my docs/说明.md"'), ('@"my d', '@"my docs/"')]
)
def test_a_half_typed_mention_finds_its_file_and_no_ignored_one(world, typed, best):
    for name, content in {"my docs/说明.md": "", "great.log": "", ".gitignore": "*.log"}.items():
        world.put(name, content)
    found = FileNames(world.project).mentions_for(open_mention(typed))
    assert found[0] == best and "@great.log" not in found
