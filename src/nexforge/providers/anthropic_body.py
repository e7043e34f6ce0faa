"""A request in Anthropic's Messages format."""

import re
from typing import Any

import msgspec

from nexforge.config.settings import Models
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.messages import AssistantMessage, Message, Request, ToolCall, ToolMessage, UserMessage

# What a refusal says, and what is then given up. Newer models take only adaptive thinking, older ones only a budget.
CONCESSIONS = {
    "signature": "thinking_blocks",
    "adaptive": "adaptive",
    "effort": "output_config",
    "output_config": "output_config",
    "cache_control": "cache_control",
    "thinking": "thinking",
}
_THINKING_BUDGETS = {"low": 2048, "high": 16_000, "max": 31_000}
_SMALLEST_BUDGET = 1024

Block = dict[str, Any]


def anthropic_body(request: Request, endpoint: Endpoint, models: Models, refused: set[str]) -> dict[str, Any]:
    turns: list[dict[str, Any]] = []
    for message in request.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message, endpoint, refused)
    system: list[Block] = [{"type": "text", "text": request.system}]
    if "cache_control" not in refused:
        # The system's mark covers the tools too. The last but one is where the previous request ended.
        for blocks in (system, *[turn["content"] for turn in turns if turn["role"] == "user"][-2:]):
            blocks[-1] = {**blocks[-1], "cache_control": {"type": "ephemeral"}}
    body = {"model": endpoint.model, "system": system, "messages": turns, "stream": True}
    body |= {"max_tokens": models.max_output_tokens, **_thinking(models, refused)}
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        if request.must_answer:
            body["tool_choice"] = {"type": "none"}
    return {name: value for name, value in body.items() if name not in refused}


def _thinking(models: Models, refused: set[str]) -> dict[str, Any]:
    if not models.thinking:
        return {"thinking": {"type": "disabled"}}
    if "adaptive" not in refused:
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": models.reasoning_effort}}
    budget = min(_THINKING_BUDGETS[models.reasoning_effort], models.max_output_tokens // 2)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _SMALLEST_BUDGET else {}


def _blocks(message: Message, endpoint: Endpoint, refused: set[str]) -> list[Block]:
    match message:
        case UserMessage():
            sources = [{"type": "base64", "media_type": each.media_type, "data": each.data} for each in message.images]
            return [*({"type": "image", "source": each} for each in sources), {"type": "text", "text": message.text}]
        case ToolMessage():
            result = {"type": "tool_result", "tool_use_id": _plain_id(message.call_id), "content": message.text}
            return [{**result, "is_error": True} if message.has_failed else result]
        case AssistantMessage():
            if message.blocks and message.provider == endpoint.provider and "thinking_blocks" not in refused:
                return list(message.blocks)
            text = [{"type": "text", "text": message.text}] if message.text.strip() else []
            return [*text, *map(tool_use, message.calls)]


def tool_use(call: ToolCall) -> Block:
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        given = {}
    return {"type": "tool_use", "id": _plain_id(call.id), "name": call.name, "input": given}


def _plain_id(call_id: str) -> str:
    """Another provider may have made it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
