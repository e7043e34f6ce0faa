"""What is known of models by their names, where the price library has no answer or would slow the start."""

import re
from pathlib import Path

from nexforge.providers.endpoint import Endpoint

# By the start of a model's name; the first that fits counts. The library has neither reply caps nor Qwen.
# From the makers' documents and LiteLLM's list of models, in December 2026.
_WINDOWS = {
    "deepseek-flash": 1_000_000,
    "deepseek-v4": 1_000_000,
    **dict.fromkeys(("qwen-plus", "qwen-flash", "qwen3-coder-plus", "qwen3-coder-flash"), 997_952),
    **dict.fromkeys(("qwen3.7-plus", "qwen3.7-max", "qwen3.8-max", "qwen3.8-flash", "qwen4-max"), 991_808),
}
_REPLY_CAPS = {
    **dict.fromkeys(("deepseek-flash", "deepseek-v4"), 384_000),
    **dict.fromkeys(("qwen3.8-max", "qwen3.8-flash", "qwen4-max"), 131_072),
    **dict.fromkeys(("qwen3.7-plus", "qwen3.7-max", "qwen3-coder-plus", "qwen3-coder-flash"), 65_536),
    **dict.fromkeys(("claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-5"), 64_000),
    **dict.fromkeys(("claude-sonnet-4-6", "claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8"), 128_000),
    **dict.fromkeys(("claude-haiku-5", "claude-sonnet-5", "claude-opus-5", "claude-fable-5"), 128_000),
    **dict.fromkeys(("gpt-4o", "gpt-5-chat", "gpt-5.1-chat", "gpt-5.2-chat", "gpt-5.3-chat"), 16_384),
    "gpt-4.1": 32_768,
    **dict.fromkeys(("gpt-5", "gpt-6"), 128_000),
    **dict.fromkeys(("o3", "o4-mini"), 100_000),
    "gemini-4": 1_048_576,
    **dict.fromkeys(("gemini-2.5", "gemini-3", "gemini-flash-latest", "gemini-pro-latest"), 65_536),
    **dict.fromkeys(("kimi-k2.", "kimi-k3", "grok-4.", "mistral-medium", "mistral-large"), 131_072),
    **dict.fromkeys(("glm-4.6", "glm-4.7", "glm-5", "minimax-m3"), 128_000),
}
_BLIND = ("deepseek-v4-pro",)


def window_of(endpoint: Endpoint, home: Path) -> int:
    """0 if it is not known."""
    if (known := _by_name(_WINDOWS, endpoint)) or endpoint.free:
        return known
    from nexforge.providers.price_library import listing_of

    return listing_of(endpoint, home).window


def reply_cap_of(endpoint: Endpoint) -> int:
    """0 if it is not known."""
    return _by_name(_REPLY_CAPS, endpoint)


def is_blind(model: str) -> bool:
    return model.startswith(_BLIND)


def writes_patches(model: str) -> bool:
    """Whether its maker advises the tool `apply_patch` for it."""
    return "codex" in model.lower()


def binds_thinking(endpoint: Endpoint) -> bool:
    """Whether a thinking block holds only after exactly what came before it, as from Claude 5.5 on."""
    return endpoint.dialect == "anthropic" and bool(re.search(r"claude-(?!3|[a-z]+-4)", endpoint.model))


def _by_name(table: dict[str, int], endpoint: Endpoint) -> int:
    return next((tokens for start, tokens in table.items() if endpoint.model.lower().startswith(start)), 0)
