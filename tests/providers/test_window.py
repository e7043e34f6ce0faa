import pytest

from nexforge.agent.turn import TurnFailure
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.window import Window, window_in
from tests.loopback import serving
from tests.scripted_model import http_error, say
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
        ("context_length_exceeded", 0),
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


async def test_the_proxy_variables_are_used(world, monkeypatch):
    with serving(lambda _: (400, {}, "seen by the proxy")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert (await send(world, REPORT)).text == REPORT.text, "loopback goes direct"
        monkeypatch.setenv("NEXFORGE_BASE_URL", "http://model.invalid/v1")
        assert "seen by the proxy" in (await send(world, REPORT)).cause
    assert [each.path for each in proxy.asked] == ["http://model.invalid/v1/chat/completions"]
