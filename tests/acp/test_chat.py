import asyncio
import base64
import json
import subprocess
import sys

import pexpect
import pytest
from acp import schema

from tests.acp.editor import COMMAND, PNG, error_of, open_editor
from tests.loopback import free_port, is_open
from tests.scripted_model import Reply, call, hang, http_error, say
from tests.world import CHECK, FIX, KEY, REPORT, RIGHT, SAMPLE_SERVER, WRONG, shell, until, write

pytestmark = pytest.mark.slow


def link(path, part=""):
    return schema.ResourceContentBlock(name=path.name, uri=path.as_uri() + part)


def embedded(uri, **content):
    kind = schema.TextResourceContents if "text" in content else schema.BlobResourceContents
    return schema.EmbeddedResourceContentBlock(resource=kind(uri=uri, **content))


def commands_in(editor):
    return {each.name: each for each in editor.seen(schema.AvailableCommandsUpdate)[-1].available_commands}


async def test_a_turn_streams_its_thinking_its_calls_and_its_answer(world):
    read = call("read_file", path="greeting.py", start_line=2)
    world.script(developer=[read, call("search_content", pattern="greet"), FIX, shell("exit 3"), say("你好, done.")])
    async with open_editor(world) as editor:
        assert await editor.say("Fix it") == "你好, done."
    assert "Let me think." in "".join(each.content.text for each in editor.seen(schema.AgentThoughtChunk))
    reading, _, edit, command = editor.calls
    assert [each.kind for each in editor.calls] == ["read", "search", "edit", "execute"]
    file = str(world.project / "greeting.py")
    assert [(each.path, each.line) for each in (*reading.locations, *edit.locations)] == [(file, 2), (file, 2)]
    assert [(each.path, each.old_text, each.new_text) for each in edit.content] == [(file, WRONG, RIGHT)]
    assert (edit.status, command.title, command.raw_input) == ("completed", "exit 3", {"command": "exit 3"})
    assert [asked.tool_call_id for asked, _ in editor.questions] == [edit.tool_call_id, command.tool_call_id]
    assert editor.questions[0][0].content == edit.content
    assert world.read("greeting.py") == RIGHT
    usage = editor.seen(schema.UsageUpdate)[-1]
    assert usage.used == world.to_developer[-1].prompt_tokens and usage.cost.amount > 0
    assert editor.seen(schema.SessionInfoUpdate)[-1].title == "Fix it"


async def test_no_always_and_a_broken_question_do_what_they_say(world):
    long = f"echo {'x' * 500}\ntouch hidden"
    async with open_editor(world) as editor:
        editor.answers = ["no", "fail", "unheard-of", "always", "always"]
        steps = [shell(long), write("a", "1"), write("a", "1"), write("b", "2"), write("c", "3")]
        world.script(developer=[*steps, shell("touch d"), shell("touch d"), REPORT])
        await editor.say("Go")
    assert [name for name in ("hidden", "a", "b", "c", "d") if world.has(name)] == ["b", "c", "d"]
    assert "declined" in world.to_developer[1].news and "could not put the question" in world.to_developer[2].news
    assert len(editor.questions) == 5
    assert editor.questions[0][0].title.endswith("touch hidden")
    assert [each.kind for each in editor.questions[0][1]] == ["allow_once", "allow_always", "reject_once"]
    assert editor.questions[1][0].content[0].old_text is None
    assert editor.seen(schema.CurrentModeUpdate)[-1].current_mode_id == "edits"


async def test_a_cancel_ends_a_reply_a_command_and_a_question_and_the_chat_goes_on(world):
    async with open_editor(world) as editor:
        for step, answers, is_under_way in [
            (hang(), [], lambda: world.to_developer),
            (shell("sleep 300"), [], world.sleepers),
            (FIX, ["wait"], lambda: not editor.answers),
        ]:
            world.script(developer=[step])
            editor.answers = answers
            turn, queued = editor.begin("Go"), editor.begin("And this")
            await until(is_under_way)
            await editor.cancel()
            assert await asyncio.gather(turn, queued) == ["cancelled", "cancelled"]
        editor.answers = [None]
        assert await editor.prompt("Go") == "cancelled"
        assert (len(world.to_developer), world.sleepers(), world.read("greeting.py")) == (4, [], WRONG)
        assert {each.status for each in editor.calls} == {"failed"}
        world.script(developer=[say("One."), say("Two.")])
        editor.updates.clear()
        await asyncio.gather(editor.begin("First"), editor.begin("Second"))
        assert editor.text == "One.Two."


async def test_a_failed_turn_is_the_prompts_error_or_its_reason_to_stop(world):
    refusals = [Reply("", finish="content_filter"), http_error(400, "Content Exists Risk")]
    world.script(
        developer=[http_error(400, "no such thing"), http_error(401), Reply("Half", finish="length"), *refusals]
    )
    async with open_editor(world) as editor:
        code, message = await error_of(editor.prompt("Go"))
        assert code == -32603 and "no such thing" in message and "no such thing" in editor.text
        assert (await error_of(editor.prompt("Go")))[0] == -32000
        assert [await editor.prompt("Go") for _ in range(3)] == ["max_tokens", "refusal", "refusal"]


async def test_images_links_and_embedded_texts_reach_the_model_once(world):
    world.script(developer=[REPORT])
    notes, outside = world.put("my notes.md", "linked words"), world.root / "secret.txt"
    outside.write_text("outside words")
    async with open_editor(world) as editor:
        await editor.say(
            "Compare ",
            link(notes),
            f" with @greeting.py, {KEY}",
            embedded((world.project / "greeting.py").as_uri(), text="buffer words"),
            embedded(f"{notes.as_uri()}#L3:9", text="selected words"),
            embedded("https://example.invalid/page", blob=base64.b64encode("页面".encode()).decode()),
            link(outside),
            schema.ImageContentBlock(data=PNG, mime_type="image/png"),
        )
        sent = world.to_developer[0].news
        assert all(sent.count(each) == 1 for each in ("linked words", "buffer words", "selected words", "页面"))
        assert "my notes.md#L3:9" in sent and str(outside) in sent
        assert not any(each in sent for each in ("outside words", 'return "Hello"', KEY))
        assert f"data:image/png;base64,{PNG}" in json.dumps(world.to_developer[0].messages)

        for block, cause in [
            (schema.AudioContentBlock(data=PNG, mime_type="audio/wav"), "audio"),
            (schema.ImageContentBlock(data="AAAA", mime_type="image/png"), "not a"),
            (schema.ImageContentBlock(data="?é", mime_type="image/png"), "cannot be read"),
            (embedded("file:///a.bin", blob=PNG), "cannot be read"),
            (embedded("file:///a.txt", text="x" * 200_001), "200,000"),
        ]:
            assert cause in await editor.say("Look", block)
        assert "empty" in await editor.say(" ")
    assert len(world.to_developer) == 1


async def test_context_that_an_editor_adds_is_neither_a_command_nor_its_argument(world):
    world.script(developer=[REPORT])
    async with open_editor(world) as editor:
        assert "No goal" in await editor.say("/goal status", link(world.project / "greeting.py"))
        assert "Mode: auto" in await editor.say("Sharing the rules:\nUse tabs.", "/mode auto")
        await editor.say("!touch by-a-file", "What does this do?")
        await editor.say("!touch by-the-user", link(world.project / "greeting.py"))
    assert (world.has("by-a-file"), world.has("by-the-user"), len(world.to_developer)) == (False, True, 1)


async def test_the_editors_mcp_servers_are_used_and_their_secrets_masked(world):
    secret = "token-0123456789abcdef"
    servers = [
        schema.McpServerStdio(**SAMPLE_SERVER, env=[schema.EnvVariable(name="API_TOKEN", value=secret)]),
        schema.SseMcpServer(name="old", url=world.model.url, headers=[]),
    ]
    world.script(developer=[call("mcp__sample__add", a=2, b=3), shell(f"echo {secret}"), REPORT])
    async with open_editor(world, opens_chat=False) as editor:
        await editor.open(servers=servers)
        assert "old is left out" in await editor.say(f"Add, with {secret}")
        assert world.to_developer[1].news == "5"
        assert secret not in world.to_developer[0].text + repr(editor.updates) + repr(editor.questions)
        await editor.say("/reload")
        assert "sample" in await editor.say("/mcp")


async def test_an_editors_server_over_http_is_used_after_an_approval(world):
    port = free_port()
    world.script(developer=[call("mcp__ide__add", a=2, b=3), REPORT])
    with subprocess.Popen([sys.executable, *SAMPLE_SERVER["args"], str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            await until(lambda: is_open(port))
            async with open_editor(world, opens_chat=False) as editor:
                await editor.open(
                    servers=[schema.HttpMcpServer(name="ide", url=f"http://127.0.0.1:{port}/mcp", headers=[])]
                )
                await editor.say("Add")
        finally:
            process.kill()
    assert world.to_developer[-1].news == "5" and len(editor.questions) == 1


async def test_the_menus_switch_the_mode_the_model_and_the_thinking(world):
    world.model.script("*", REPORT)
    world.script(developer=[FIX, REPORT])
    async with open_editor(world, "--auto") as editor:
        agent, session = editor.agent, editor.session
        menus = {each.category: each for each in editor.opened.config_options}
        assert (editor.opened.modes.current_mode_id, menus["model"].current_value) == ("auto", "deepseek-flash")
        await agent.set_session_mode(session_id=session, mode_id="plan")
        assert await editor.say("Fix it") == REPORT.text
        assert "edit_file" not in world.to_developer[0].tools and world.read("greeting.py") == WRONG

        other = next(each.value for each in menus["model"].options if each.value != "deepseek-flash")
        for menu, value in {"mode": "edits", "model": other, "thinking": "off"}.items():
            answer = await agent.set_config_option(session_id=session, config_id=menu, value=value)
        assert [each.current_value for each in answer.config_options] == ["edits", other, "off"]
        await editor.say("Again")
        request = world.model.requests[-1]
        assert (request.model, request.body["thinking"], "edit_file" in request.tools) == (
            other,
            {"type": "disabled"},
            True,
        )

        await editor.say("/mode safe")
        assert editor.seen(schema.ConfigOptionUpdate)[-1].config_options[0].current_value == "safe"
        assert (await error_of(agent.set_session_mode(session_id=session, mode_id="code")))[0] == -32602
        assert (await error_of(agent.set_config_option(session_id=session, config_id="model", value="x")))[0] == -32602


async def test_our_commands_and_the_users_own_are_offered_and_run(world):
    world.put(world.home / "commands/explain.md", "---\ndescription: Explain a thing\n---\nExplain $ARGUMENTS simply.")
    world.script(developer=[REPORT])
    async with open_editor(world) as editor:
        await until(lambda: editor.seen(schema.AvailableCommandsUpdate))
        commands = commands_in(editor)
        assert {"goal", "undo", "prove", "check", "help"} <= {*commands} and not {"new", "key", "goal stop"} & {
            *commands
        }
        assert (commands["explain"].description, commands["goal"].input.root.hint) == ("Explain a thing", "[TEXT]")
        await editor.say("/explain tides")
        assert "Explain tides simply." in world.to_developer[0].news
        assert "`/goal attach [ID]`" in await editor.say("/help")
        assert "/help lists them" in await editor.say("/nonsense")
        assert "nf --login" in await editor.say(f"/key {KEY}x")
        for name in ("/new", "/sessions", "/delete", "/quit"):
            assert "list of threads" in await editor.say(name)
        assert "copy button" in await editor.say("/copy")
        world.put(world.home / "commands/later.md", "Do it later.")
        await editor.say("/reload")
        assert "later" in commands_in(editor)
    assert len(world.to_developer) == 1 and not editor.questions


async def test_a_list_is_answered_by_a_number_and_a_confirmation_by_a_button(world):
    world.script(developer=[say("Hello."), FIX, REPORT])
    async with open_editor(world, "--auto") as editor:
        await editor.say("Hi")
        await editor.say("Fix it")
        assert '+    return f"Hello, {name}"' in await editor.say("/diff")
        assert " 1  Fix it\n 2  Hi" in await editor.say("/rewind")
        assert "from 1 to 2" in await editor.say("7")
        assert "Send a number" in await editor.say("1")
        assert "Fix it" in await editor.say("1")
        assert (world.read("greeting.py"), len(editor.questions), len(world.to_developer)) == (WRONG, 1, 3)
        await editor.say("1")
        assert world.to_developer[-1].news == "1" and "Fix it" not in world.to_developer[-1].text


@pytest.mark.parametrize("has_terminal", [True, False])
async def test_without_a_key_it_asks_for_the_login_and_goes_on_after_it(world, monkeypatch, has_terminal):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    async with open_editor(world, has_terminal=has_terminal, opens_chat=False) as editor:
        [method] = editor.greeting.auth_methods
        assert getattr(method, "args", None) == (["--login"] if has_terminal else None)
        for request in (editor.open(), editor.agent.authenticate(method_id=method.id)):
            code, message = await error_of(request)
            assert code == -32000 and "nf --login" in message
        world.places.key_file.write_text(f'[keys]\ndeepseek = "{KEY}"\n')
        await editor.agent.authenticate(method_id=method.id)
        assert await editor.open()


def test_the_login_that_an_editor_starts_ends_with_a_code_that_says_whether_it_worked(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    for typed, code in (("\x1b", 1), (f"{KEY}\r", 0)):
        terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "--login"], timeout=30)
        terminal.expect("Paste your")
        terminal.send(typed)
        terminal.expect(pexpect.EOF)
        assert (terminal.wait(), world.places.key_file.exists()) == (code, code == 0)


async def test_the_commands_that_call_a_model_or_ask_a_question_work_in_a_thread(world):
    world.make_repository()
    world.script(developer=[FIX, REPORT, say("No fault found."), say("Greet by name"), say("The handoff.")])
    async with open_editor(world, "--auto") as editor:
        await editor.say("Fix it")
        assert "No fault found." in await editor.say("/review")
        assert "Proved" in await editor.say(f"/prove --check {CHECK}") and editor.calls
        editor.answers = ["no"]
        await editor.say("/commit")
        assert "Greet by name" in editor.text and "greeting.py" in world.git("status", "--short")
        assert "deepseek-flash" in await editor.say("/cost")
        await editor.say("/pause-work")
        assert "The handoff." in editor.calls[-1].content[0].content.text
        assert "list of threads" in await editor.say("/resume-work")
        await editor.open()
        await editor.say("/resume-work")
        assert "The handoff." in world.to_developer[-1].text


async def test_a_commands_last_lines_reach_the_editor_while_it_runs(world):
    world.script(developer=[shell("echo step $((6 * 7)); sleep 100")])
    async with open_editor(world, "--auto") as editor:
        turn = editor.begin("Run it")
        await until(lambda: editor.calls and "step 42" in str(editor.calls[0].content))
        assert editor.calls[0].status == "in_progress"
        await editor.cancel()
        await turn
        assert editor.calls[0].status == "failed" and "step 42" in str(editor.calls[0].content)
