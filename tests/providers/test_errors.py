import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.config.presets import PRESETS, Traits
from nexforge.providers import refusals
from nexforge.providers.failures import Fault, ModelError, ServerError
from nexforge.providers.server_errors import sorted_error
from tests.providers.servers import answering, complete, events, refusal
from tests.scripted_model import delta

DONE = events(delta("stop", content="Done."))


def sort(status, body, provider="", retry_after=""):
    traits = PRESETS[provider].traits if provider else Traits()
    return sorted_error(ServerError(status, json.dumps(body).encode(), retry_after), traits)


def error(message="", **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("provider", "status", "body", "fault"),
    [
        ("openai", 429, error(code="insufficient_quota"), Fault.MONEY),
        ("openai", 429, error(code="credit_balance_exhausted"), Fault.MONEY),
        ("openai", 429, error("Rate limit reached: too many tokens", code="rate_limit_exceeded"), Fault.PASSING),
        ("qwen", 429, error("Allocated quota exceeded", code="insufficient_quota"), Fault.PASSING),
        ("qwenintl", 400, error(code="Arrearage"), Fault.MONEY),
        ("kimi", 429, error(type="exceeded_current_quota_error"), Fault.MONEY),
        ("kimi", 429, error(type="engine_overloaded_error"), Fault.PASSING),
        ("glm", 429, error(code="1113"), Fault.MONEY),
        ("glm", 429, error(code="1302"), Fault.PASSING),
        ("minimax", 200, {"base_resp": {"status_code": 1008, "status_msg": "no money"}}, Fault.MONEY),
        ("minimax", 200, {"base_resp": {"status_code": 1004, "status_msg": "login fail"}}, Fault.KEY),
        ("xai", 403, {"error": "Your team has either used all available credits or reached its limit."}, Fault.MONEY),
        ("xai", 400, {"error": "Incorrect API key provided: xa***"}, Fault.KEY),
        ("gemini", 400, [error("API key not valid. Please pass a valid API key.", code=400)], Fault.KEY),
        ("gemini", 429, [error("You exceeded your current quota.", code=429)], Fault.PASSING),
        ("openai", 400, error("The total length of all messages is too long."), Fault.TOO_LONG),
        ("qwen", 400, error("Inappropriate content.", code="data_inspection_failed"), Fault.REFUSED),
        ("anthropic", 413, error(type="request_too_large"), Fault.TOO_LONG),
        ("anthropic", 200, error(type="overloaded_error"), Fault.PASSING),
        ("openai", 200, error(type="invalid_request_error"), Fault.REJECTED),
        ("openrouter", 400, error("Provider error", metadata={"raw": "prompt is too long"}), Fault.TOO_LONG),
        ("", 400, error("Tool call validation failed", code="tool_use_failed"), Fault.PASSING),
    ],
)
def test_an_error_is_sorted_by_what_the_user_should_do(provider, status, body, fault):
    assert sort(status, body, provider).fault is fault


@pytest.mark.parametrize(
    ("message", "cap"),
    [
        ("max_tokens is too large: 32768. This model supports at most 16384 completion tokens.", 16_384),
        ("max_tokens: 128000 > 64000, which is the maximum allowed number for claude-x-20251001", 64_000),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("`max_completion_tokens` must be less than or equal to `8,192` for model-2024-08-06", 8192),
        (
            "a maxOutputTokens value of 100000 but the supported range is from 1 (inclusive) to 65537 (exclusive)",
            65_536,
        ),
        ("max_tokens不能超过8192", 8192),
        ("max_tokens must be in 1-16384", 16_384),
        ("max_tokens参数非法：限制数值范围[1,98304]", 98_304),
        ("invalid params, model[M] does not support max tokens > 196608 (2013)", 196_608),
    ],
)
def test_a_refused_cap_gives_the_highest_one(message, cap):
    found = sort(400, error(message))
    assert (found.fault, found.refusal.tokens) == (Fault.CAP_TOO_HIGH, cap)


def test_retry_after_may_be_a_date_or_nonsense():
    assert 3000 < sort(429, "", retry_after=formatdate(time.time() + 3600, usegmt=True)).retry_after <= 3600
    assert [sort(429, "", retry_after=text).retry_after for text in ("soon", "nan", "-5", "")] == [0] * 4


NAMES = st.sampled_from(["error", "message", "code", "type", "metadata", "raw", "base_resp", "status_code", "param"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=6,
)


@given(st.sampled_from([200, 400, 429, 500]), JSON)
def test_an_error_of_any_shape_gets_a_cause(status, body):
    assert "HTTP" in sort(status, body).cause


async def test_a_refused_field_and_a_refused_cap_are_remembered_for_a_while(world, monkeypatch):
    answers = refusal("Unknown field: stream_options"), refusal("Range of max_tokens should be [1, 8192]"), DONE
    with answering(world, monkeypatch, "deepseek", "other", *answers) as server:
        await complete(world)
        await complete(world)
        monkeypatch.setattr(refusals, "KEPT_SECONDS", -1)
        await complete(world)
    sent = [("stream_options" in body, body["max_tokens"]) for body in server.bodies]
    assert sent == [(True, 32_768), (False, 32_768), (False, 8192), (False, 8192), (True, 32_768)]
    assert "stream_options" in world.notices and "8,192" in world.notices


async def test_what_was_given_up_in_vain_is_not_remembered(world, monkeypatch):
    answers = refusal("Bad stream_options, or something"), refusal("Something else"), DONE
    with answering(world, monkeypatch, "deepseek", "other", *answers) as server:
        with pytest.raises(ModelError, match="Something else"):
            await complete(world)
        await complete(world)
    assert "stream_options" in server.bodies[2] and "stream_options" not in world.notices


async def test_a_low_balance_lowers_the_cap_until_too_little_is_left(world, monkeypatch):
    low, lower = (refusal(f"You requested up to 65536 tokens, but can only afford {n}.", 402) for n in (20_000, 500))
    with answering(world, monkeypatch, "openrouter", "maker/model", low, DONE, lower) as server:
        await complete(world)
        with pytest.raises(ModelError) as raised:
            await complete(world)
    assert [body.get("max_tokens") for body in server.bodies] == [
        None,
        20_000,
        None,
    ] and raised.value.fault is Fault.MONEY
