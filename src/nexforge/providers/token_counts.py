"""What one request used, and the reading of that from the `usage` of OpenAI's two dialects."""

from typing import Any

from msgspec import Struct

TICKS_PER_DOLLAR = 1e10  # xAI's unit
MAX_COUNT = 1e12


class TokenCounts(Struct, frozen=True):
    """One request's tokens. The prompt includes those that were read from the cache or written to it."""

    prompt: int
    cached: int = 0
    output: int = 0  # with the reasoning
    cache_writes: int = 0
    stated_cost: float | None = None
    long_cache_writes: int | None = None  # those of the writes that are kept for an hour, if the server has said


def counts_in(usage: dict[str, Any] | None) -> TokenCounts | None:
    """None if it has no counts. Each server has its own names for some of them."""

    def first(*paths: str) -> int:
        return next(filter(None, (int(_number_at(usage, path) or 0) for path in paths)), 0)

    prompt, cost = first("prompt_tokens", "input_tokens"), _stated_cost(usage or {})
    if not prompt and not cost:
        return None
    cached = first(
        "prompt_cache_hit_tokens",
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "cached_tokens",
        "num_cached_tokens",
    )
    cache_writes = first(
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_creation_input_tokens",
    )
    # xAI and Gemini count reasoning in the total alone.
    output = max(first("completion_tokens", "output_tokens"), first("total_tokens") - prompt)
    cached = min(cached, prompt)
    return TokenCounts(prompt, cached, output, min(cache_writes, prompt - cached), cost)


def _stated_cost(usage: dict[str, Any]) -> float | None:
    if (ticks := _number_at(usage, "cost_in_usd_ticks")) is not None:
        return ticks / TICKS_PER_DOLLAR
    if (cost := _number_at(usage, "cost")) is None:
        return _number_at(usage, "cost.total_cost")
    # With the user's own key at the maker, OpenRouter's `cost` is only its fee.
    if not usage.get("is_byok"):
        return cost
    return cost + (_number_at(usage, "cost_details.upstream_inference_cost") or 0)


def _number_at(value: Any, path: str) -> float | None:
    """One that makes no sense is unknown: a negative one would refill the budget."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    if isinstance(value, str) and value.replace(".", "", 1).isdecimal():
        value = float(value)
    return value if type(value) in (int, float) and 0 <= value <= MAX_COUNT else None
