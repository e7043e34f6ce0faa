import json

import pytest

from nexforge.base.errors import UserError
from nexforge.config.loading import load_config
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.messages import AssistantMessage, ToolCall, ToolMessage
from tests.providers.servers import HELLO, answering, complete, events, send, use
from tests.scripted_model import delta, say
from tests.world import KEY

DONE = events(delta("stop", content="Done."))
LIST = {"name": "list_dir", "arguments": "{}"}
FOREIGN = [
    HELLO,
    AssistantMessage("", calls=(ToolCall("call_0123", "look", "{}"),)),
    ToolMessage("call_0123", "x"),
    HELLO,
]


def endpoint(world, monkeypatch, **models):
    for name in ("BASE_URL", "MODEL"):
        monkeypatch.delenv(f"NEXFORGE_{name}", raising=False)
    return developer_endpoint(load_config(world.places, {"models": models}))


@pytest.mark.parametrize(
    ("provider", "model", "dialect"),
    [
        ("openai", "gpt-6.2-sol", "responses"),
        ("openai", "o4-mini", "responses"),
        ("openai", "gpt-4.1", "chat_completions"),
        ("openai", "gpt-5.2-chat-latest", "chat_completions"),
        ("openrouter", "openai/gpt-6-sol", "chat_completions"),
        ("ollama", "gpt-oss:20b", "chat_completions"),
        ("Qwen-Intl", "qwen-plus", "chat_completions"),
        ("anthropic", "", "anthropic"),
    ],
)
def test_the_dialect_follows_the_server_and_the_model(world, monkeypatch, provider, model, dialect):
    assert endpoint(world, monkeypatch, provider=provider, model=model).dialect == dialect


def test_an_address_brings_the_traits_of_its_own_provider(world, monkeypatch):
    found = endpoint(world, monkeypatch, base_url="https://openrouter.ai/api/v1", model="deepseek/deepseek-v4-pro")
    assert found.traits == world.config().providers["openrouter"].traits


def test_a_declared_server_on_vllms_port_is_not_taken_for_a_free_one(world, monkeypatch):
    world.put(world.places.models_file, '[[provider]]\nname = "lab"\nbase_url = "http://127.0.0.1:8000/v1"\n')
    assert not endpoint(world, monkeypatch, provider="lab", model="gpt-4.1").free


def test_the_users_own_server_under_a_presets_name_needs_no_key(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    world.put(world.places.models_file, '[[provider]]\nname = "GLM"\nbase_url = "http://lab.invalid/v1"\n')
    assert not endpoint(world, monkeypatch, provider="glm", model="glm-4.7").lacks_key
    assert endpoint(world, monkeypatch, provider="glm-cn").lacks_key


def test_a_providers_variable_is_withheld_from_commands_only_while_it_is_in_use(world, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", secret := KEY[::-1])
    assert "GEMINI_API_KEY" in world.config().keys.environment() and secret not in world.config().keys.mask(secret)
    world.configure(models={"director_provider": "gemini"})
    assert "GEMINI_API_KEY" not in world.config().keys.environment() and world.config().keys.key_for("gemini") == secret


def test_azure_takes_its_address_from_its_variable(world, monkeypatch):
    with pytest.raises(UserError, match="AZURE_OPENAI_ENDPOINT"):
        endpoint(world, monkeypatch, provider="azure", model="gpt-6-sol")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    found = endpoint(world, monkeypatch, provider="azure", model="gpt-6-sol")
    assert (found.url("/responses"), found.dialect) == (
        "https://mine.openai.azure.com/openai/v1/responses",
        "responses",
    )


async def test_the_path_goes_before_an_addresss_query(world, monkeypatch):
    path = "/openai/deployments/mine/chat/completions?api-version=2025-01-01"
    with answering(world, monkeypatch, "azure", "gpt-4.1", DONE, path=path) as server:
        await complete(world)
    assert server.asked[0].path == path and server.asked[0].headers["api-key"] == KEY


@pytest.mark.parametrize(
    ("provider", "model", "fields"),
    [
        ("deepseek", "deepseek-flash", {"max_tokens": 131_072, "thinking": {"type": "disabled"}}),
        ("qwen", "qwen-plus", {"max_tokens": 32_768, "enable_thinking": False}),
        ("openai", "gpt-4o", {}),
        ("deepseek", "gpt-4o", {"max_tokens": 16_384}),
        ("gemini", "gemini-3.8-flash", {"max_tokens": 65_536, "reasoning_effort": "low"}),
        ("glm", "glm-5.3", {"max_tokens": 128_000, "thinking": {"type": "disabled"}, "tool_stream": True}),
        (
            "openrouter",
            "anthropic/claude-sonnet-5.5",
            {"reasoning": {"enabled": False}, "cache_control": {"type": "ephemeral"}},
        ),
    ],
)
async def test_each_provider_gets_its_own_fields(world, monkeypatch, provider, model, fields):
    use(world, monkeypatch, provider, model)
    world.configure(models={"thinking": False})
    world.model.script("*", say("Hi."))
    await complete(world)
    common = ("model", "messages", "stream", "stream_options", "tools", "prompt_cache_key")
    assert ("prompt_cache_key" in world.model.requests[0].body) == (provider in ("openai", "azure", "openrouter"))
    assert {name: value for name, value in world.model.requests[0].body.items() if name not in common} == fields


async def test_a_users_cap_is_sent_but_never_above_the_models(world, monkeypatch):
    world.configure(models={"max_output_tokens": 32_768})
    with answering(world, monkeypatch, "openai", "gpt-4o", DONE) as server:
        await complete(world)
    assert server.bodies[0]["max_completion_tokens"] == 16_384


async def test_geminis_signature_goes_back_on_its_own_call_and_a_foreign_call_gets_the_placeholder(world, monkeypatch):
    signed = {"google": {"thought_signature": "c2ln"}}
    calls = [delta(tool_calls=[{"id": "", "function": LIST, **more}]) for more in ({"extra_content": signed}, {})]
    with answering(world, monkeypatch, "gemini", "gemini-3.8-flash", events(*calls, delta("stop")), DONE) as server:
        await send(world)
        await complete(world, *FOREIGN)
    own, foreign = (
        [call.get("extra_content") for call in body["messages"][2]["tool_calls"]] for body in server.bodies[1:]
    )
    assert own == [signed, None] and foreign == [{"google": {"thought_signature": "skip_thought_signature_validator"}}]


async def test_openrouters_reasoning_details_go_back_joined_and_to_no_other_server(world, monkeypatch):
    text, hidden = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0, "data": "ZGF0YQ"}
    pieces = [text | {"text": "Let "}, text | {"text": "me."}, text | {"signature": "c2ln"}, hidden]
    chunks = [delta(reasoning=each.get("text"), reasoning_details=[each]) for each in pieces]
    first = events(*chunks, delta("tool_calls", tool_calls=[{"index": 0, "id": "a", "function": LIST}]))
    with answering(world, monkeypatch, "openrouter", "maker/model", first, DONE) as server:
        await send(world)
    returned = server.bodies[1]["messages"][2]
    assert (
        returned["reasoning_details"] == [text | {"text": "Let me.", "signature": "c2ln"}, hidden]
        and "reasoning" not in returned
    )
    with answering(world, monkeypatch, "openrouter", "maker/model", DONE) as other:
        await send(world, session=world.sessions.last())
    assert "c2ln" not in json.dumps(other.bodies)


async def test_minimax_gets_its_think_tags_back(world, monkeypatch):
    with answering(
        world, monkeypatch, "minimax", "MiniMax-M3", events(delta("stop", content="<think>Hm.</think>\n\nYes."))
    ) as server:
        reply = await complete(world)
        await complete(world, HELLO, reply, HELLO)
    assert reply.text == "Yes." and server.bodies[1]["messages"][2]["content"] == "<think>Hm.</think>\n\nYes."


async def test_mistral_streams_parts_and_gets_ids_and_turns_that_it_takes(world, monkeypatch):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Yes."}]
    answer = events(*(delta(content=[part]) for part in parts), delta("stop"))
    with answering(world, monkeypatch, "mistral", "mistral-medium-latest", answer) as server:
        reply = await complete(world)
        await complete(world, HELLO, reply, *FOREIGN)
    messages = server.bodies[1]["messages"]
    assert (reply.reasoning, reply.text, messages[2]["content"]) == ("Hm.", "Yes.", parts)
    assert [each["role"] for each in messages[4:]] == ["assistant", "tool", "assistant", "user"]
    call_id = messages[4]["tool_calls"][0]["id"]
    assert call_id == messages[5]["tool_call_id"] and len(call_id) == 9 and call_id.isalnum()
