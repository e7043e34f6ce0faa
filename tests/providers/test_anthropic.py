import contextlib
import json

import pytest

from nexforge.agent.turn import TurnFailure
from nexforge.events import Retrying, Usage
from nexforge.providers.messages import ToolMessage, UserMessage
from tests.loopback import serving
from tests.providers.servers import HELLO, complete, send
from tests.scripted_model import call
from tests.world import KEY, REPORT, picture

THINKING = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "greeting.py"}}
TEXT = {"type": "text", "text": "It says Hello. 你好"}
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 10, "output_tokens": 1}


def sse(*events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, body


def message(*blocks, stop="end_turn"):
    events = [{"type": "message_start", "message": {"content": [], "usage": USAGE}}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        streamed = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        opening = block | dict.fromkeys(streamed, "") | ({"input": {}} if "input" in block else {})
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        streamed |= {"partial_json": json.dumps(block["input"])} if "input" in block else {}
        pieces = [{name: piece} for name, whole in streamed.items() for piece in (whole[:3], whole[3:])]
        events += [{"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces]
        events.append({"type": "content_block_stop", "index": index})
    end = [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}] if stop else []
    return sse(*events, *end)


def refusal(text):
    return 400, {}, json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": text}})


@pytest.fixture
def anthropic(world, monkeypatch):
    with contextlib.ExitStack() as stack:

        def scripted(*answers):
            left = list(answers)
            server = stack.enter_context(serving(lambda _: left.pop(0)))
            world.configure(models={"provider": "anthropic"})
            monkeypatch.setenv("NEXFORGE_BASE_URL", server.url)
            monkeypatch.setenv("NEXFORGE_MODEL", "claude-sonnet-5-5")
            return server

        yield scripted


async def test_a_turn_with_thinking_a_tool_an_image_and_the_cache(world, anthropic):
    server = anthropic(message(THINKING, USE, stop="tool_use"), message(TEXT))
    world.put("a.png", picture())
    assert (await send(world, "See @a.png")).text == TEXT["text"]
    asked, body = server.asked[1], json.loads(server.asked[1].body)
    assert asked.path == "/v1/messages" and asked.headers["x-api-key"] == KEY and "Authorization" not in asked.headers
    user, assistant, result = body["messages"]
    assert user["content"][0]["source"]["media_type"] == "image/png" and assistant["content"] == [THINKING, USE]
    assert result["content"][0]["tool_use_id"] == "toolu_1" and "def greet" in result["content"][0]["content"]
    assert "input_schema" in body["tools"][0] and 0 < asked.body.count(b"cache_control") <= 4
    usage = world.seen(Usage)[0]
    assert (usage.prompt_tokens, usage.cached_tokens, usage.output_tokens) == (100, 80, 7)
    assert body["thinking"] == {"type": "adaptive", "display": "summarized"} and body["max_tokens"] == 128_000


@pytest.mark.parametrize(
    "first",
    [message(TEXT, stop=None), sse({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})],
)
async def test_a_cut_stream_and_an_error_inside_one_are_retried(world, anthropic, first):
    anthropic(first, message(TEXT))
    assert (await send(world)).text == TEXT["text"] and len(world.seen(Retrying)) == 1


async def test_a_reply_at_the_output_limit_is_no_answer(world, anthropic):
    anthropic(message(TEXT, stop="max_tokens"))
    assert isinstance(await send(world), TurnFailure)


async def test_an_older_model_gets_a_thinking_budget(world, anthropic):
    server = anthropic(refusal("adaptive thinking is not supported on this model"), message(TEXT))
    await send(world)
    assert [json.loads(each.body)["thinking"]["type"] for each in server.asked] == ["adaptive", "enabled"]


async def test_a_chat_goes_from_another_provider_to_anthropic_and_back(world, anthropic, monkeypatch):
    async with world.chat() as chat:
        await world.told(chat, call("list_dir"))
    server = anthropic(message(THINKING, TEXT))
    await send(world, session=world.sessions.last())
    turns = json.loads(server.asked[0].body)["messages"]
    assert [block["type"] for turn in turns for block in turn["content"]] == [
        "text",
        "tool_use",
        "tool_result",
        "text",
        "text",
    ]
    world.configure(models={"provider": "deepseek"})
    monkeypatch.setenv("NEXFORGE_BASE_URL", world.model.url)
    monkeypatch.delenv("NEXFORGE_MODEL")
    assert (await send(world, session=world.sessions.last())).text == REPORT.text
    assert "c2ln" not in json.dumps(world.to_developer[-1].body)


def sent(server, field):
    return [json.loads(each.body).get(field) for each in server.asked]


@pytest.mark.parametrize(("model", "is_bound"), [("claude-sonnet-5-5", True), ("claude-haiku-4-5", False)])
async def test_thinking_goes_back_only_after_what_it_was_bound_to(world, anthropic, monkeypatch, model, is_bound):
    server = anthropic(*[message(THINKING, USE, stop="tool_use")] * 4)
    monkeypatch.setenv("NEXFORGE_MODEL", model)
    result, trimmed = ToolMessage("toolu_1", "text"), UserMessage("A shorter start")
    first = await complete(world, HELLO)
    await complete(world, HELLO, first, result)
    second = await complete(world, trimmed, first, result)
    await complete(world, trimmed, first, result, second, result)
    thoughts = [[THINKING in turn["content"] for turn in turns[1::2]] for turns in sent(server, "messages")]
    assert thoughts == [[], [True], [not is_bound], [not is_bound, True]]


async def test_a_refused_signature_is_left_out_and_later_ones_still_go_back(world, anthropic):
    later = THINKING | {"signature": "bmV3"}
    bound = refusal("messages.1.content.0: Invalid `signature` in `thinking` block.")
    server = anthropic(
        message(THINKING, USE, stop="tool_use"), bound, message(later, USE, stop="tool_use"), message(TEXT)
    )
    assert (await send(world)).text == TEXT["text"]
    last = server.asked[-1].body
    assert b"bmV3" in last and b"c2ln" not in last and sent(server, "thinking")[-1]["type"] == "adaptive"


async def test_a_model_that_cannot_stop_thinking_gets_the_least_that_it_takes(world, anthropic, monkeypatch):
    world.configure(models={"thinking": False})
    server = anthropic(
        message(TEXT), refusal('"thinking.type.disabled" is not supported for this model.'), message(TEXT)
    )
    await send(world)
    monkeypatch.setenv("NEXFORGE_MODEL", "claude-opus-5-6")
    await send(world)
    assert [each["type"] for each in sent(server, "thinking")] == ["between_tools", "disabled", "between_tools"]


async def test_writes_to_the_cache_are_billed_at_their_own_price(world, anthropic):
    prices = {"input_cache_hit": 1, "input_cache_miss": 10, "input_cache_write": 100, "output": 1000}
    anthropic(message(TEXT))
    world.configure(models={"pricing": {"claude-sonnet-5-5": prices}})
    await send(world)
    assert world.seen(Usage)[0].cost_usd == (80 + 100 + 1000 + 7000) / 1e6


async def test_a_picture_goes_inside_its_tool_result(world, anthropic):
    server = anthropic(message(USE | {"input": {"path": "a.png"}}, stop="tool_use"), message(TEXT))
    world.put("a.png", picture())
    await send(world)
    [result] = json.loads(server.asked[1].body)["messages"][-1]["content"]
    image, text = result["content"]
    assert image["source"]["media_type"] == "image/png" and "40x30" in text["text"]
