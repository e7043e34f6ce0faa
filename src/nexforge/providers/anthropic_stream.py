"""Builds one reply from the events of Anthropic's stream."""

from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from nexforge.events import Emit, Role
from nexforge.providers.anthropic_body import Block, tool_use
from nexforge.providers.failures import error_from_response
from nexforge.providers.messages import AssistantMessage
from nexforge.providers.reply_builder import OpenCall, ReplyBuilder, TokenCounts

_FINISH_REASONS = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter"}


class _Part(Struct):
    """A content block, or a piece of one."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    partial_json: str = ""
    stop_reason: str | None = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: "_Event | None" = None
    content_block: _Part | None = None
    delta: _Part = field(default_factory=_Part)
    usage: dict[str, Any] | None = None
    content: list[_Part] = []  # from a server that does not stream
    stop_reason: str | None = None


_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


class AnthropicReplyBuilder(ReplyBuilder):
    """A `ReplyBuilder` for Anthropic's stream."""

    def __init__(self, role: Role, emit: Emit) -> None:
        super().__init__(role, emit)
        self._parts: dict[int, _Part] = {}
        self._tokens: dict[str, int] = {}

    def message(self) -> AssistantMessage:
        """With its blocks, if it has thinking: that must go back unchanged and in its place."""
        message = super().message()
        calls = iter(message.calls)
        blocks: list[Block] = []
        for part in self._parts.values():
            if part.type == "tool_use":
                blocks.append(tool_use(next(calls)))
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
            raise error_from_response(200, data)
        self._count((event.message or event).usage or {})
        for index, part in [(event.index, event.content_block)] if event.content_block else enumerate(event.content):
            self._open(index, part)
        if event.type == "content_block_delta" and event.index in self._parts:
            self._extend(event.index, event.delta)
        if reason := event.delta.stop_reason or event.stop_reason:
            self.finish_reason = _FINISH_REASONS.get(reason, "stop")

    def _open(self, index: int, part: _Part) -> None:
        if index in self._parts:
            raise ValueError("a block was opened twice")
        self._parts[index] = _Part(part.type, data=part.data)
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
        self.bytes_written += len(piece.partial_json.encode()) + len(piece.signature or "")
        for call in self._calls:
            if call.index == index:
                call.arguments.append(piece.partial_json)

    def _count(self, usage: dict[str, Any]) -> None:
        """`input_tokens` leaves out what was read from the cache or written to it."""
        self._tokens |= {name: count for name, count in usage.items() if isinstance(count, int) and count}
        cached = self._tokens.get("cache_read_input_tokens", 0)
        prompt = cached + self._tokens.get("input_tokens", 0) + self._tokens.get("cache_creation_input_tokens", 0)
        if prompt:
            self.counts = TokenCounts(prompt, self._tokens.get("output_tokens", 0), cached)
