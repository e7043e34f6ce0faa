import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.events import Usage
from nexforge.providers.balance import parse_balance
from nexforge.providers.endpoint import endpoint_of
from nexforge.providers.prices import is_peak, own_rates, rates_for
from nexforge.providers.rates import Rates
from nexforge.providers.token_counts import TokenCounts, counts_in
from tests.providers.servers import complete
from tests.scripted_model import delta, stream


def balance(*amounts):
    entries = [{"currency": name, "total_balance": each} for name, each in zip(("CNY", "USD"), amounts, strict=False)]
    return parse_balance(json.dumps({"is_available": True, "balance_infos": entries}).encode())


@pytest.mark.parametrize(
    ("amounts", "text", "empty"),
    [
        (["100.00"], "¥100.00", False),
        (["¥20.00"], "¥20.00", False),
        (["1,000.00"], "¥1,000.00", False),
        ([0.5], "¥0.50", False),
        (["0.00", "3.10"], "$3.10", False),
        (["0.00", "0"], "¥0.00", True),
        (["-0.37"], "¥-0.37", True),
    ],
)
def test_the_balance_is_a_number(amounts, text, empty):
    assert (balance(*amounts).text, balance(*amounts).empty) == (text, empty)


@pytest.mark.parametrize("amounts", [[], ["n/a"], ["NaN"], [None], ["0,50"], ["0.00", "unknown"]])
def test_an_unreadable_balance_is_not_an_empty_one(amounts):
    assert balance(*amounts) is None and parse_balance(b"<html>") is None


@pytest.mark.parametrize(
    ("moment", "output"),
    [
        ("2026-12-21T01:00Z", 1.2),
        ("2026-12-21T17:59+08:00", 1.2),
        ("2026-12-21T04:00Z", 0.6),
        ("2026-12-21T10:00Z", 0.6),
        ("2026-12-26T02:00Z", 0.6),
    ],
)
def test_off_peak_hours_and_weekends_cost_half(moment, output):
    assert own_rates("deepseek-v4-flash", is_peak(datetime.fromisoformat(moment))).output == output


def rates(world, model, provider="deepseek", tokens=0, **pricing):
    world.configure(models={"pricing": pricing})
    return rates_for(endpoint_of(world.config(), provider, model), world.config(), True, tokens)


def test_a_declared_price_replaces_only_what_it_names(world):
    assert rates(world, "deepseek-v4-pro", pro={"output": 9}) == Rates(1.32, 9, 0.044)
    assert rates(world, "Other", other={"input_cache_miss": 1, "output": 2}) == Rates(1, 2)
    assert rates(world, "other", pro={"input_cache_miss": 1, "output": 2}) is None
    assert rates(world, "gpt-4.1", **{"gpt-4.1": {"output": 9}}) == Rates(2, 9, 0.5)


def test_each_presets_default_model_has_a_price_and_a_local_one_costs_nothing(world):
    for name, provider in world.config().providers.items():
        if provider.default_model:
            assert bool(rates(world, "", name).output) != provider.free, name
    assert rates(world, "gpt-oss-20b", "ollama").output == 0 < rates(world, "gpt-oss-20b").output
    assert rates(world, "anthropic/claude-sonnet-4.5").input_cache_write > 0


@pytest.mark.parametrize("model", ["gpt-6-sol", "qwen-plus"])
def test_a_long_prompt_costs_the_higher_tier(world, model):
    assert rates(world, model, tokens=300_000).output > rates(world, model, tokens=1000).output


@pytest.mark.slow
def test_the_slow_library_is_loaded_once_a_day_and_never_for_deepseek(world, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    world.model.script("*", stream(delta("stop", content="Hi.")))
    models = ("deepseek-flash", "gpt-4.1", "gpt-4.1")
    assert ["genai_prices" in world.nf("-m", model, "Hello").stderr for model in models] == [False, True, False]


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"completion_tokens": 1, "total_tokens": 400}, TokenCounts(100, 0, 300)),
        ({"completion_tokens": 5, "cached_tokens": 60}, TokenCounts(100, 60, 5)),
        ({"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}, TokenCounts(100, 60, 0, 30)),
        ({"cost": 0.25}, TokenCounts(100, stated_cost=0.25)),
        ({"cost": 0}, TokenCounts(100, stated_cost=0)),
        ({"cost": -1}, TokenCounts(100)),
        ({"cost": {"total_cost": 0.5}}, TokenCounts(100, stated_cost=0.5)),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}},
            TokenCounts(100, stated_cost=2.25),
        ),
        ({"cost_in_usd_ticks": 5_000_000_000}, TokenCounts(100, stated_cost=0.5)),
    ],
)
def test_each_servers_usage_is_read_whole(usage, counts):
    assert counts_in({"prompt_tokens": 100, **usage}) == counts


NAMES = st.sampled_from(
    ["prompt_tokens", "total_tokens", "cached_tokens", "prompt_tokens_details", "cache_write_tokens", "cost"]
)
VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)


@given(st.dictionaries(NAMES, VALUES | st.dictionaries(NAMES, VALUES)))
def test_no_usage_refills_the_budget(usage):
    if counts := counts_in(usage):
        assert Rates(1, 1, 0, 2).cost(counts) >= 0 and (counts.stated_cost or 0) >= 0


async def test_a_stated_cost_wins_over_every_price(world):
    world.model.script("*", stream(delta("stop", content="Hi.") | {"usage": {"prompt_tokens": 9, "cost": 0.5}}))
    await complete(world)
    assert world.seen(Usage)[0].cost_usd == 0.5
