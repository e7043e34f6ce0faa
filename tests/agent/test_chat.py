import contextlib
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.agent.history import made_valid
from nexforge.agent.toolbox import Proposal
from nexforge.agent.turn import TurnFailure
from nexforge.chat.export import markdown_of_chat
from nexforge.events import Notice
from nexforge.providers.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from nexforge.tools.builtin import READ_ONLY_TOOLS
from tests.scripted_model import Reply, call, http_error, say, truncated_call
from tests.world import FIX, KEY, REPORT, RIGHT, WRONG, shell


@pytest.fixture
async def open_chat(world):
    async with contextlib.AsyncExitStack() as stack:
        yield lambda *how: stack.enter_async_context(world.chat(*how))


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (truncated_call("write_file", '{"path": "greeting.py", "content": "de'), "smaller pieces"),
        (Reply(calls=[("write_file", "[1]")]), "not one JSON object"),
        (call("写 file"), "Your tools: read_file"),
        (call("write_file", path=7, content=""), "write_file(path, content)"),
        (call("read_file", path="greeting.py", lines=3), "unknown field `lines`"),
    ],
)
async def test_a_bad_call_gets_advice_and_the_turn_goes_on(world, open_chat, bad, advice):
    world.script(developer=[bad, REPORT])
    assert (await (await open_chat()).send("Go")).text == REPORT.text
    assert advice in world.to_developer[1].news and world.read("greeting.py") == WRONG


@pytest.mark.parametrize(("answer", "content"), [("yes", RIGHT), ("no", WRONG)])
async def test_review_mode_asks_with_the_diff_or_the_command_and_never_for_a_read(world, open_chat, answer, content):
    world.script(developer=[call("list_dir"), FIX, call("run_shell", command="touch ran"), REPORT])
    await (await open_chat("review", answer)).send("Go")
    diff, command = (proposal.detail for proposal in world.seen(Proposal))
    assert '+    return f"Hello, {name}"' in diff and command == "touch ran"
    assert (world.read("greeting.py"), world.has("ran")) == (content, answer == "yes")


async def test_safe_mode_offers_and_runs_only_reads(world, open_chat):
    world.commit_all()
    world.script(developer=[FIX, REPORT])
    await (await open_chat("safe")).send("Go")
    assert world.to_developer[0].tools == {tool.name for tool in READ_ONLY_TOOLS} | {
        "web_fetch",
        "explore",
        "kb_search",
    }
    assert world.read("greeting.py") == WRONG and not world.seen(Proposal)


async def test_json_mode_asks_for_json_both_ways(world, open_chat):
    world.script(developer=[say("{}")])
    chat = await open_chat()
    chat.json_mode = True
    await chat.send("Go")
    assert world.to_developer[0].body["response_format"] == {"type": "json_object"}
    assert "json" in world.to_developer[0].messages[0]["content"]


async def test_each_request_only_adds_to_the_one_before(world, open_chat):
    world.put("agents.md", "\ufeffUse {braces} and tabs.\r\n")
    world.script(developer=[call("list_dir"), REPORT])
    chat = await open_chat()
    await chat.send("One")
    await chat.send(f"Two {KEY}")
    first, second, third = world.to_developer
    assert first.messages[0]["content"].endswith("\nUse {braces} and tabs.") and KEY not in third.text
    assert third.messages[: len(second.messages)] == second.messages and second.messages[:2] == first.messages
    assert first.body["tools"] == third.body["tools"]


async def test_rules_that_link_out_of_the_project_are_not_read(world, open_chat):
    (world.project / "AGENTS.md").symlink_to(world.put(world.root / "diary", "private"))
    world.script(developer=[REPORT])
    await (await open_chat()).send("Go")
    assert "private" not in world.to_developer[0].text and "AGENTS.md" in world.seen(Notice)[0].text


@pytest.mark.parametrize("failure", [say(" \n"), say("Half", finish="length"), http_error(400)])
async def test_after_a_failed_turn_the_chat_goes_on(world, open_chat, failure):
    world.script(developer=[failure, REPORT])
    chat = await open_chat()
    assert isinstance(await chat.send("First"), TurnFailure)
    assert (await chat.send("Second")).text == REPORT.text


async def test_a_message_that_the_provider_refused_is_not_sent_for_ever(world, open_chat):
    world.script(developer=[http_error(400, "too long"), REPORT])
    chat = await open_chat()
    await chat.send("Enormous")
    await chat.send("Small")
    assert world.to_developer[1].news == "Small"


IDS = st.sampled_from("abc")
TEXTS = st.sampled_from(["", " ", "text"])
CALLS = st.builds(ToolCall, IDS, st.text(max_size=3), st.sampled_from(["", "{}", '{"a": 1}', '{"a', "3"]))
MESSAGES = (
    st.builds(UserMessage, TEXTS)
    | st.builds(ToolMessage, IDS, TEXTS)
    | st.builds(AssistantMessage, TEXTS, calls=st.lists(CALLS, max_size=3).map(tuple))
)


@given(st.lists(MESSAGES))
def test_any_history_is_made_valid(messages):
    valid = made_valid(messages)
    pending = []
    for message in valid:
        if isinstance(message, ToolMessage):
            pending.remove(message.call_id)
            continue
        assert not pending
        calls = getattr(message, "calls", ())
        assert calls or message.text.strip()
        assert all(each.name and isinstance(json.loads(each.arguments), dict) for each in calls)
        pending = [each.id for each in calls]
    assert not pending and made_valid(valid) == valid


async def test_output_that_begins_like_an_error_is_no_failure_now_or_in_the_saved_chat(world):
    world.put("app.log", "Error: disk nearly full\n")
    async with world.chat() as chat:
        await world.told(chat, *[shell("cat app.log")] * 6, call("read_file", path="app.log"), shell("exit 1"))
    exported = markdown_of_chat(world.sessions.last())
    assert (exported.count("✓"), exported.count("✗")) == (7, 1)


def test_a_result_that_was_stored_without_the_field_is_still_known_as_failed():
    stored = [f'{{"type":"tool","call_id":"1","text":"{text}"}}' for text in ("Error: Exit code 1.", "ok")]
    assert [msgspec.json.decode(each, type=ToolMessage).has_failed for each in stored] == [True, False]
