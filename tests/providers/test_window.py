import json

import pytest

from nexforge.agent.turn import TurnFailure
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.server_errors import window_in
from nexforge.providers.window import Window
from tests.loopback import serving
from tests.providers.servers import events, use
from tests.scripted_model import delta, http_error, say
from tests.world import REPORT

TOO_LONG = "This model's maximum context length is 8192 tokens. However, you requested 40000 tokens"


def window(world):
    found = Window(world.home, developer_endpoint(world.config()))
    return found.tokens, found.source


async def send(world, *replies, text="Go"):
    world.script(developer=replies)
    async with world.chat() as chat:
        return await chat.send(text)


@pytest.mark.parametrize(
    ("refusal", "tokens"),
    [
        (TOO_LONG, 8192),
        ("Range of input length should be [1, 129024]", 129024),
        ("prompt is too long: 210,000 tokens > 200,000 maximum", 200000),
        ("request (9000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("The input token count (9000) exceeds the maximum number of tokens allowed (8000).", 8000),
        ("This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131072),
        (
            "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
            32768,
        ),
        ("Input tokens exceed the configured limit of 272000 tokens.", 272000),
        ("prompt token count of 93000 exceeds the limit of 64000", 64000),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        ("the model is loaded with context length of only 4096 tokens, which is not enough", 4096),
        ("Your request exceeded model token limit: 262144", 262144),
        ("Current length is 9000 while limit is 8192", 8192),
        ("Your input exceeds the context window of this model.", 0),
        ("invalid params, context window exceeds limit", 0),
        ("Prompt exceeds max length", 0),
        ("Prompt 超长", 0),
        ("Please reduce the length of the messages or completion.", 0),
        ("context_length_exceeded", 0),
        ("Invalid 'tools[3].name': string too long. Expected a string with maximum length 64", None),
        ("Rate limit reached: 30000 tokens per min", None),
        ("max_tokens must be at most 8192", None),
    ],
)
def test_a_refusal_gives_its_window(refusal, tokens):
    assert window_in(refusal) == tokens


def test_declared_outranks_the_table_which_outranks_the_default(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_MODEL", "unheard-of")
    assert window(world) == (1_000_000, "assumed")
    monkeypatch.setenv("NEXFORGE_MODEL", "claude-haiku-4-5")
    assert window(world) == (200_000, "built_in")
    world.configure(models={"context_window": 50_000})
    assert window(world) == (50_000, "declared")


async def test_upstreams_proof_beats_the_declared_and_is_kept_until_another_is_declared(world):
    world.configure(models={"context_window": 50_000})
    assert (await send(world, http_error(400, TOO_LONG), REPORT)).text == REPORT.text
    assert world.to_developer[1].body["max_tokens"] < 8192 and window(world) == (8192, "learned")
    world.configure(models={"context_window": 64_000})
    assert window(world) == (64_000, "declared")


async def test_a_refusal_without_a_number_teaches_the_requests_size_and_a_larger_pass_raises_it(world):
    failure = await send(world, http_error(400, "context_length_exceeded"), text="word " * 20_000)
    assert isinstance(failure, TurnFailure) and "too long" in failure.cause and len(world.to_developer) == 1
    assert 25_000 < window(world)[0] < 35_000
    await send(world, say("Fine", usage=(90_000, 0, 1)))
    assert window(world) == (90_000, "learned")


async def test_a_server_that_always_refuses_is_not_asked_for_ever(world):
    assert isinstance(await send(world, http_error(400, TOO_LONG)), TurnFailure) and len(world.to_developer) < 8


async def test_a_request_above_the_accounts_rate_is_shortened_for_this_run_alone(world):
    refusal = "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Requested 135000."
    assert (await send(world, http_error(429, refusal), REPORT)).text == REPORT.text
    assert world.to_developer[1].body["max_tokens"] < 30_000 and window(world) == (1_000_000, "built_in")


LOADED = {"models": [{"name": "other:7b", "context_length": 2048}, {"name": "small:latest", "context_length": 8192}]}


@pytest.mark.parametrize(
    ("provider", "path", "answer"),
    [
        ("ollama", "/api/ps", LOADED),
        ("vllm", "/v1/models", {"data": [{"id": "small", "max_model_len": 8192}]}),
        ("deepseek", "/v1/models", {"data": [{"id": "small", "max_model_len": 8192}]}),
        ("lmstudio", "/api/v0/models", {"data": [{"id": "small", "loaded_context_length": 8192}]}),
        ("llamacpp", "/props", {"default_generation_settings": {"n_ctx": 8192}}),
    ],
)
async def test_a_local_server_is_asked_for_its_window_before_the_first_request(
    world, monkeypatch, provider, path, answer
):
    def local(asked):
        is_loaded = provider != "ollama" or any(each.path == "/api/generate" for each in server.asked)
        if asked.path.endswith("/chat/completions"):
            return events(delta("stop", content="Hi."))
        return (200, {}, json.dumps(answer if is_loaded else {})) if asked.path == path else (404, {}, "")

    with serving(local) as server:
        use(world, monkeypatch, provider, "small", f"{server.url}/v1")
        monkeypatch.delenv("NEXFORGE_API_KEY")
        assert (await send(world)).text == "Hi."
    assert window(world) == (8192, "learned") and json.loads(server.asked[-1].body)["max_tokens"] < 8192
