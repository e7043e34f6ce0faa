"""Where a service does something of its own: caches, patches, endings and words for a limit."""

import json

import pytest

from nexforge.events import Retrying, Usage
from nexforge.providers.caching import CacheLife
from nexforge.providers.failures import ModelError
from nexforge.providers.messages import AssistantMessage, Request, UserMessage
from tests.providers.servers import HELLO, answering, complete, events, refusal, send
from tests.providers.test_anthropic import TEXT as CLAUDES_TEXT
from tests.providers.test_anthropic import message
from tests.providers.test_responses import TEXT, THOUGHT, USAGE, function_call, response
from tests.scripted_model import delta
from tests.world import GOAL, RIGHT

DONE = events(delta("stop", content="Done."))
OPERATION = {
    "type": "update_file",
    "path": "greeting.py",
    "diff": '@@ def greet(name):\n-    return "Hello"\n+    return f"Hello, {name}"\n',
}
PATCH_CALL = {"type": "apply_patch_call", "id": "apc_1", "call_id": "c1", "status": "completed", "operation": OPERATION}


@pytest.mark.parametrize(("model", "answer"), [("gpt-5.6", response(TEXT)), ("gpt-4o", DONE)])
async def test_openai_gets_one_cache_key_for_a_conversation_even_after_a_new_start(world, monkeypatch, model, answer):
    with answering(world, monkeypatch, "openai", model, answer) as server:
        for history in ([HELLO], [HELLO, AssistantMessage("Hi"), UserMessage("More")], [UserMessage("Other")]):
            await complete(world, *history)
    first, later, other = (body["prompt_cache_key"] for body in server.bodies)
    assert first == later != other


async def test_a_codex_model_patches_with_the_built_in_tool(world, monkeypatch):
    whole = {"status": "completed", "output": [THOUGHT, PATCH_CALL], "usage": USAGE}
    patching = events({"type": "response.completed", "response": whole})
    with answering(world, monkeypatch, "openai", "gpt-5.3-codex", patching, response(TEXT)) as server:
        await send(world)
    *_, thought, call, result = server.bodies[1]["input"]
    assert {"type": "apply_patch"} in server.bodies[0]["tools"] and world.read("greeting.py") == RIGHT
    assert (thought, call) == (THOUGHT, PATCH_CALL)
    assert result == {
        "type": "apply_patch_call_output",
        "call_id": "c1",
        "status": "completed",
        "output": "Changed greeting.py.",
    }


async def test_where_the_built_in_tool_is_refused_it_is_a_function(world, monkeypatch):
    patch = f"*** Begin Patch\n*** Update File: greeting.py\n{OPERATION['diff']}*** End Patch"
    refused = refusal("Tool 'apply_patch' is not supported with this model.")
    answers = [refused, response(function_call("apply_patch", input=patch)), response(TEXT)]
    with answering(world, monkeypatch, "openai", "gpt-5-codex", *answers) as server:
        await send(world)
    assert world.read("greeting.py") == RIGHT and "apply_patch_call" not in json.dumps(server.bodies[2])


@pytest.mark.parametrize(("output", "is_cut_off"), [(20, False), (1024, True)])
async def test_a_reply_that_ends_with_its_counts_and_no_reason_is_kept(world, monkeypatch, output, is_cut_off):
    closing = delta() | {"usage": {"prompt_tokens": 9, "completion_tokens": output}}
    world.configure(models={"max_output_tokens": 1024})
    with answering(world, monkeypatch, "openrouter", "maker/model", events(delta(content="Whole."), closing, "[DONE]")):
        reply = await complete(world)
    assert (reply.text, reply.cut_off) == ("Whole.", is_cut_off) and not world.seen(Retrying)


async def test_counts_in_every_chunk_do_not_show_an_end(world, monkeypatch):
    chunk = delta(content="Half") | {"usage": {"prompt_tokens": 9, "completion_tokens": 1}}
    with answering(world, monkeypatch, "vllm", "model", events(chunk, chunk, "[DONE]")), pytest.raises(ModelError):
        await complete(world, patience=0)


@pytest.mark.parametrize(
    ("words", "cap"),
    [
        ("This model can write 8192 at most (error 1210).", 8192),
        ("输出长度不得超过16000", 16_000),
        ("Up to 4K, please.", 4000),
    ],
)
async def test_a_cap_that_is_refused_in_unknown_words_is_lowered(world, monkeypatch, words, cap):
    with answering(world, monkeypatch, "vllm", "model", refusal(words), DONE) as server:
        world.configure(models={"context_window": 200_000})
        await complete(world)
    assert server.bodies[1]["max_tokens"] == cap


async def test_a_guess_at_the_cap_that_does_not_help_is_forgotten(world, monkeypatch):
    with answering(world, monkeypatch, "vllm", "model", refusal("A name may have 2048 letters.")) as server:
        for _ in range(2):
            with pytest.raises(ModelError, match="2048 letters"):
                await complete(world)
    assert [body["max_tokens"] == 2048 for body in server.bodies] == [False, True] * 2


@pytest.mark.parametrize(
    ("role", "minutes", "is_long"),
    [
        ("director", [10] * 4, [True] * 5),
        ("director", [1] * 4, [True, True, False, False, False]),
        ("director", [90] * 4, [True, True, False, False, False]),
        ("assistant", [1, 1, 10, 1], [False, False, False, True, True]),
    ],
)
def test_claudes_cache_lasts_an_hour_while_the_pauses_make_that_pay(role, minutes, is_long):
    life, chosen = CacheLife(role), []
    for turn in range(len(minutes) + 1):
        request = Request("", [UserMessage("x" * 1000)] * (turn + 1))
        chosen.append(life.is_long_for(request, 60 * sum(minutes[:turn])))
    assert chosen == is_long


async def test_a_director_asks_claude_for_the_hour_and_is_billed_for_it(world, monkeypatch):
    blocked = message(CLAUDES_TEXT | {"text": "GOAL_BLOCKED: enough"})
    world.configure(models={"pricing": {"claude-x": {"input_cache_miss": 1, "input_cache_hit": 0, "output": 0}}})
    monkeypatch.setenv("NEXFORGE_DIRECTOR_MODEL", "claude-x")
    with answering(world, monkeypatch, "anthropic", "claude-x", blocked) as server:
        await world.goal().run()
    assert GOAL in json.dumps(server.bodies[0]) and server.bodies[0]["system"][0]["cache_control"]["ttl"] == "1h"
    assert world.seen(Usage)[0].cost_usd == pytest.approx((10 + 2 * 10) / 1e6)
