import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nexforge.base.errors import UserError
from nexforge.chat.export import markdown_of_chat
from nexforge.chat.session import Session
from nexforge.providers.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from tests.scripted_model import Request, call, protocol_fault, say
from tests.world import FIX, KEY, REPORT, eventually, has_mode, shell

PIECES = ["\n", "\r", "\u2028", "\0", "\ufeff", '{"type":"user","text":"x"}', "## You", "```", "---", "中文", " "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda pieces: "".join(["a", *pieces]))
FORMAT_1 = """\
{"type":"session","version":1}
{"type":"user","text":"Look"}
{"type":"usage","role":"assistant","model":"m","prompt_tokens":9,"cached_tokens":0,"output_tokens":2,"cost_usd":0.5}
{"type":"assistant","text":"","reasoning":"Hm","calls":[{"id":"1","name":"list_dir","arguments":"{}"}]}
{"type":"tool","call_id":"1","text":"a.py"}
{"type":"assistant","text":"A plan"}
{"type":"plan"}
{"type":"user","text":"Refused"}
{"type":"withdrawn"}
{"type":"title","text":"标题"}
"""


@st.composite
def conversations(draw):
    messages = []
    for turn in range(draw(st.integers(1, 4))):
        calls = tuple(ToolCall(f"{turn}-{n}", "list_dir", "{}") for n in range(draw(st.integers(0, 2))))
        messages += [UserMessage(draw(TEXTS)), *[AssistantMessage("", calls=calls)] * bool(calls)]
        messages += [*(ToolMessage(each.id, draw(TEXTS)) for each in calls), AssistantMessage(draw(TEXTS))]
    return messages


def saved(path, messages):
    session = Session(path, print)
    for message in messages:
        session.add(message)
    session.release()
    return session


@pytest.mark.slow
@given(conversations())
def test_no_content_passes_for_a_boundary_in_the_file_or_in_the_export(messages):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(Path(folder, "a.jsonl"), messages).path
        pasted = UserMessage(path.read_text())
        session = saved(path, [pasted])
        assert Session(path, print).messages == [*messages, pasted]
    tokens = MarkdownIt().parse(markdown_of_chat(session))
    headings = [token for token in tokens if token.type == "heading_open" and token.level == 0]
    assert len(headings) == 2 * sum(isinstance(each, UserMessage) for each in messages) + 2


@pytest.mark.slow
@given(conversations(), st.data())
def test_damage_anywhere_leaves_a_history_that_a_provider_takes_and_that_can_be_added_to(messages, data):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(Path(folder, "a.jsonl"), messages).path
        whole = path.read_bytes()
        start = data.draw(st.integers(0, len(whole)))
        end = data.draw(st.integers(start, len(whole)))
        path.write_bytes(whole[:start] + data.draw(st.sampled_from([b"", b"\0\0", b"\xff\n"])) + whole[end:])
        saved(path, [UserMessage("Still there?")])
        session = Session(path, print)
    untouched = max(whole[:start].count(b"\n") - 1, 0)
    assert session.messages[:untouched] == messages[:untouched] and session.messages[-1].text == "Still there?"
    sent = [
        {"role": each.__struct_config__.tag, "content": each.text, "tool_call_id": getattr(each, "call_id", "")}
        | {"tool_calls": [{"id": c.id, "function": {"arguments": c.arguments}} for c in getattr(each, "calls", ())]}
        for each in session.to_send()
    ]
    assert protocol_fault(Request({"messages": sent}, {}, 0), set()) is None and sent[0]["role"] == "user"


@pytest.mark.parametrize("content", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n")])
def test_a_session_stored_in_format_1_opens_whole(world, content):
    world.put(world.places.private / "sessions/old.jsonl", content)
    session = world.sessions.last()
    assert [each.text for each in session.messages] == ["Look", "", "a.py", "A plan"] and not world.notices
    assert (session.title, session.plan, session.meter.cost_usd) == ("标题", "A plan", 0.5)


def test_a_newer_format_is_refused_and_left_alone(world):
    file = world.put(world.places.private / "sessions/new.jsonl", newer := FORMAT_1.replace(":1}", ":2}"))
    with pytest.raises(UserError, match="newer"):
        world.sessions.last()
    assert file.read_text() == newer


def test_damage_is_told_once(world):
    world.put(world.places.private / "sessions/a.jsonl", FORMAT_1 + '{"type":"user","te')
    for _ in range(2):
        world.sessions.last().release()
    assert world.notices.count("left out (lines: 1)") == 1


async def test_a_chat_is_appended_to_as_it_happens_without_a_system_message_or_a_key(world):
    states = []

    def look(reply):
        return lambda _: states.append(chat.session.path.read_text()) or reply

    world.script(developer=[look(FIX), look(REPORT)])
    async with world.chat() as chat:
        await chat.send(f"Fix it with {KEY}")
    end = chat.session.path.read_text()
    assert "Fix it" in states[0] and "edit_file" in states[1] and end.startswith(states[1])
    assert {json.loads(line)["type"] for line in end.splitlines()} == {"session", "user", "assistant", "tool", "usage"}
    assert KEY not in end and has_mode(chat.session.path, 0o600)


def test_a_second_window_goes_on_in_a_copy(world):
    first = world.sessions.new()
    first.add(UserMessage("Shared"))
    second = world.sessions.last()
    first.add(UserMessage("First"))
    second.add(UserMessage("Second"))
    texts = [[each.text for each in world.sessions.read(session.id).messages] for session in (first, second)]
    assert texts == [["Shared", "First"], ["Shared", "Second"]] and "another window" in world.notices
    with pytest.raises(UserError, match="another window"):
        world.sessions.delete(first.id)


def test_what_could_not_be_saved_is_told_and_saved_with_the_next_message(world):
    session = world.sessions.new()
    obstacle = world.put(session.path.parent, "a file in the folder's place")
    session.add(UserMessage("One"))
    obstacle.unlink()
    session.add(UserMessage("Two"))
    assert "cannot be saved" in world.notices and len(world.sessions.read(session.id).messages) == 2


@pytest.mark.slow
def test_resume_continues_a_one_shot_that_was_killed_between_a_call_and_its_result(world):
    world.script(developer=[call("list_dir"), shell("sleep 300"), say("Back")])
    process = world.start("--auto", "Nap")
    eventually(world.sleepers)
    process.kill()
    process.wait()
    assert world.nf("--resume", "Awake?").stdout == "Back\n"
    assert "Nap" in world.to_developer[-1].text and "interrupted" in world.to_developer[-1].news
    world.nf("Another")
    assert "Nap" not in world.to_developer[-1].text and len(world.sessions.summaries()) == 2
