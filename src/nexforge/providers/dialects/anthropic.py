"""Anthropic's Messages."""

import re
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from nexforge.events import Emit, Role
from nexforge.providers.dialects import Body, Options
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import ServerError
from nexforge.providers.messages import AssistantMessage, Block, Message, Request, ToolCall, ToolMessage, UserMessage
from nexforge.providers.reply_builder import OpenCall, ReplyBuilder
from nexforge.providers.token_counts import TokenCounts

PATH = "/messages"
_THINKING_BUDGETS = {"low": 2048, "high": 16_000, "max": 31_000}
_SMALLEST_BUDGET = 1024
_NEVER_DISABLED = "claude-sonnet-5-5"


def body(request: Request, endpoint: Endpoint, options: Options) -> Body:
    turns: list[Body] = []
    for message in request.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    system: list[Block] = [{"type": "text", "text": request.system}]
    if "cache_control" not in options.refused:
        # The system's mark covers the tools too. The last but one is where the previous request ended.
        for blocks in (system, *[turn["content"] for turn in turns if turn["role"] == "user"][-2:]):
            blocks[-1] = {**blocks[-1], "cache_control": options.cache_control}
    fields = {"model": endpoint.model, "system": system, "messages": turns, "stream": True}
    fields |= {"max_tokens": options.reply_cap, **_thinking(endpoint.model, options)}
    if request.tools:
        fields["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        if request.must_answer:
            fields["tool_choice"] = {"type": "none"}
    return {name: value for name, value in fields.items() if name not in options.refused}


def refused_part(words: str, sent: Body) -> str:
    thinking = sent.get("thinking", {})
    if "display" in words and "display" in thinking:
        return "thinking.display"
    if thinking and (thinking["type"] in words or ("thinking" in words and "effort" not in words)):
        return f"thinking.type={thinking['type']}"
    if "output_config" in sent and ("effort" in words or "output_config" in words):
        return "output_config"
    if "ttl" in sent["system"][-1].get("cache_control", {}) and re.search("ttl|cache_control", words):
        return "ttl"
    return "cache_control" if "cache_control" in words else ""


def _thinking(model: str, options: Options) -> Body:
    """Newer models take only adaptive thinking, and older ones only a budget. Some cannot stop between tool calls."""
    if options.thinking == "off":
        kinds = ["between_tools"] if model.startswith(_NEVER_DISABLED) else ["disabled", "between_tools"]
        kind = _first_taken(kinds, options.refused)
        return {"thinking": {"type": kind}} if kind else {}
    kind = _first_taken(["adaptive", "enabled"], options.refused)
    thinking = {"type": kind}
    if "thinking.display" not in options.refused:
        thinking["display"] = "summarized"
    if kind == "adaptive":
        return {"thinking": thinking, "output_config": {"effort": options.thinking}}
    budget = min(_THINKING_BUDGETS[options.thinking], options.reply_cap // 2)
    if not kind or budget < _SMALLEST_BUDGET:
        return {}
    return {"thinking": {**thinking, "budget_tokens": budget}}


def _first_taken(kinds: list[str], refused: Collection[str]) -> str:
    return next((kind for kind in kinds if f"thinking.type={kind}" not in refused), "")


def _blocks(message: Message) -> list[Block]:
    match message:
        case UserMessage():
            return _text_with_images(message)
        case ToolMessage():
            content = _text_with_images(message) if message.images else message.text
            result = {"type": "tool_result", "tool_use_id": _plain_id(message.call_id), "content": content}
            return [{**result, "is_error": True} if message.has_failed else result]
        case AssistantMessage():
            # The calls differ where they were read out of the text, or turned into it.
            if message.blocks and sum(each["type"] == "tool_use" for each in message.blocks) == len(message.calls):
                return list(message.blocks)
            thoughts = [block for block in message.blocks if "thinking" in block["type"]]
            text = [{"type": "text", "text": message.text}] if message.text.strip() else []
            return [*thoughts, *text, *map(_tool_use, message.calls)]


def _text_with_images(message: UserMessage | ToolMessage) -> list[Block]:
    sources = [{"type": "base64", "media_type": each.media_type, "data": each.data} for each in message.images]
    return [*({"type": "image", "source": each} for each in sources), {"type": "text", "text": message.text}]


def _tool_use(call: ToolCall) -> Block:
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        given = {}
    return {"type": "tool_use", "id": _plain_id(call.id), "name": call.name, "input": given}


def _plain_id(call_id: str) -> str:
    """Another provider may have made it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


class _Part(Struct):
    """A content block, or a piece of one."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    partial_json: str = ""
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    id: str = ""
    index: int = 0
    message: "_Event | None" = None
    content_block: _Part | None = None
    delta: _Part = field(default_factory=_Part)
    usage: dict[str, Any] | None = None
    content: list[_Part] = []  # from a server that does not stream
    stop_reason: str | None = None


_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


class Builder(ReplyBuilder):
    """A `ReplyBuilder` for the events of Messages."""

    def __init__(self, role: Role, emit: Emit, may_run_away: bool = False) -> None:
        super().__init__(role, emit, may_run_away)
        self._parts: dict[int, _Part] = {}
        self._tokens: dict[str, int] = {}

    def _completed(self, message: AssistantMessage) -> AssistantMessage:
        """With its blocks, if it has thinking: that must go back unchanged and in its place."""
        calls = iter(message.calls)
        blocks: list[Block] = []
        for part in self._parts.values():
            if part.type == "tool_use":
                blocks.append(_tool_use(next(calls)))
            elif part.type == "thinking" and part.signature:
                blocks.append({"type": part.type, "thinking": part.thinking, "signature": part.signature})
            elif part.type == "redacted_thinking":
                blocks.append({"type": part.type, "data": part.data})
            elif part.type == "text" and part.text.strip():
                blocks.append({"type": part.type, "text": part.text})
        has_thinking = any("thinking" in block["type"] for block in blocks)
        return replace(message, blocks=tuple(blocks)) if has_thinking else message

    def _take(self, data: bytes) -> None:
        event = _decode_event(data)
        if event.type == "error":
            raise ServerError(200, data)
        whole = event.message or event  # a stream's first event may already hold content
        self._count(whole.usage or {})
        for index, part in [(event.index, event.content_block)] if event.content_block else enumerate(whole.content):
            self._open(index, part)
        if event.type == "content_block_delta" and event.index in self._parts:
            self._extend(event.index, event.delta)
        self.finish_reason = event.delta.stop_reason or whole.stop_reason or self.finish_reason

    def _open(self, index: int, part: _Part) -> None:
        if index in self._parts:
            raise ValueError("a block was opened twice")
        self._parts[index] = _Part(part.type, data=part.data)
        self._bytes_kept += len(part.data)
        if part.type == "tool_use":
            self._calls.append(OpenCall(index, part.id, part.name))
            part.partial_json = msgspec.json.encode(part.input).decode() if part.input else ""
        self._extend(index, part)

    def _extend(self, index: int, piece: _Part) -> None:
        part = self._parts[index]
        part.text += piece.text
        part.thinking += piece.thinking
        part.signature = (part.signature or "") + (piece.signature or "")
        self._write(piece.thinking, piece.text)
        self._note_written(piece.partial_json)
        self._bytes_kept += len(piece.signature or "")
        for call in self._calls:
            if call.index == index:
                call.arguments.append(piece.partial_json)

    def _count(self, usage: dict[str, Any]) -> None:
        """`input_tokens` leaves out what was read from the cache or written to it."""
        by_life = usage.get("cache_creation")
        usage = usage | by_life if isinstance(by_life, dict) else usage
        self._tokens |= {name: count for name, count in usage.items() if isinstance(count, int) and count > 0}
        cached, written = (self._tokens.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation"))
        if prompt := cached + written + self._tokens.get("input_tokens", 0):
            self.counts = TokenCounts(prompt, cached, self._tokens.get("output_tokens", 0), written)
        if self.counts and any(name.startswith("ephemeral_") for name in self._tokens):
            for_an_hour = min(self._tokens.get("ephemeral_1h_input_tokens", 0), written)
            self.counts = replace(self.counts, long_cache_writes=for_an_hour)
