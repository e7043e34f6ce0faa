"""Builds one reply from a stream's chunks. It parts reasoning in <think> tags from it, and notices endless repeats."""

import os
from typing import Any

import msgspec
from msgspec import Struct, field

from nexforge.events import Emit, Role, TextPiece, ThinkingPiece
from nexforge.providers.failures import Fault, ModelError, error_from_response
from nexforge.providers.messages import AssistantMessage, ToolCall
from nexforge.text import one_line
from nexforge.wording import t

MAX_REPLY_BYTES = 8_000_000
OPEN, CLOSE = "<think>", "</think>"
LONGEST_REPEATED_TEXT = 1500  # characters
REPETITIONS = 4
SHORTEST_RUN = 1000  # characters, so that a ruler or a short table of zeros is none
LOOK_EVERY = 200


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None


class TokenCounts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None

    @property
    def cached(self) -> int:
        details = self.prompt_tokens_details or _PromptDetails()
        return self.prompt_cache_hit_tokens or details.cached_tokens or 0


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: TokenCounts | None = None
    error: Any = None


_decode_chunk = msgspec.json.Decoder(_Chunk, strict=False).decode


def new_call_id() -> str:
    return f"call_{os.urandom(6).hex()}"


class OpenCall(Struct):
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyBuilder:
    """One reply, as far as its stream has come."""

    def __init__(self, role: Role, emit: Emit, may_run_away: bool = False) -> None:
        self._role, self._emit = role, emit
        self._runaway = RepetitionDetector() if may_run_away else None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._calls: list[OpenCall] = []
        self._tags = ThinkTags()
        self.finish_reason = ""
        self.counts: TokenCounts | None = None
        self.bytes_written = 0

    def add(self, data: bytes) -> None:
        try:
            self._take(data)
        except (ValueError, RecursionError):
            sample = one_line(data.decode(errors="replace"), 200)
            raise ModelError(Fault.PASSING, t("provider.garbled", sample=sample)) from None
        if self.bytes_written > MAX_REPLY_BYTES:
            raise ModelError(Fault.REJECTED, t("provider.endless", limit=f"{MAX_REPLY_BYTES:,}"))

    def message(self) -> AssistantMessage:
        """The reply, if the model really finished it."""
        if not self.finish_reason:
            raise ModelError(Fault.PASSING, t("provider.unfinished"))
        if self.finish_reason in ("insufficient_system_resource", "error", "abort", "aborted", "content_filter"):
            fault = Fault.REJECTED if self.finish_reason == "content_filter" else Fault.PASSING
            raise ModelError(fault, t("provider.stopped_early", reason=self.finish_reason))
        self._write(*self._tags.finish())
        reasoning, text = "".join(self._reasoning), "".join(self._text)
        if not reasoning:
            reasoning, text = split_unopened(text)
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            call_id = call.id if call.id and call.id not in calls else new_call_id()
            calls[call_id] = ToolCall(call_id, call.name, "".join(call.arguments))
        cut_off = self.finish_reason == "length"
        return AssistantMessage(text, reasoning, self._reasoning_field, tuple(calls.values()), cut_off)

    def _take(self, data: bytes) -> None:
        chunk = _decode_chunk(data)
        if chunk.error:
            raise error_from_response(200, data)
        if chunk.usage and chunk.usage.prompt_tokens:
            self.counts = chunk.usage
        for choice in (chunk.choices or [])[:1]:
            self._add_delta(choice.delta or choice.message or _Delta())
            self.finish_reason = choice.finish_reason or self.finish_reason

    def _add_delta(self, delta: _Delta) -> None:
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self._write(reasoning, "")
        if delta.content:
            self._write(*self._tags.feed(delta.content))
        for piece in delta.tool_calls or []:
            call, function = self._call_for(piece), piece.function or _Function()
            arguments = function.arguments or ""
            call.name = call.name or function.name or ""
            call.arguments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())
            self._note_written(call.arguments[-1])

    def _call_for(self, piece: _CallPiece) -> OpenCall:
        """Pieces are keyed by index. Some servers send none, or one for all; a new id with a name starts a call."""
        call = next((call for call in reversed(self._calls) if call.index == piece.index), None)
        named = piece.function and piece.function.name
        if call is None or (named and call.name and piece.id and piece.id != call.id):
            call = OpenCall(piece.index, piece.id or "")
            self._calls.append(call)
        return call

    def _note_written(self, piece: str) -> None:
        self.bytes_written += len(piece.encode())
        if self._runaway and self._runaway.is_reached_with(piece):
            raise ModelError(Fault.REJECTED, t("provider.runaway"))

    def _write(self, reasoning: str, text: str) -> None:
        self._note_written(reasoning + text)
        if reasoning:
            self._reasoning.append(reasoning)
            self._emit(ThinkingPiece(self._role, reasoning))
        if text:
            self._text.append(text)
            self._emit(TextPiece(self._role, text))


class ThinkTags:
    """A splitter of one reply into reasoning and answer.

    Only a tag that opens the reply counts, so an answer may still speak of the tags.
    """

    def __init__(self) -> None:
        self._held = ""
        self._place = "start"

    def feed(self, piece: str) -> tuple[str, str]:
        """Returns the reasoning and the answer text that are now certain."""
        self._held += piece
        reasoning = ""
        if self._place == "start":
            start = self._held.lstrip()
            if start.startswith(OPEN):
                self._place, self._held = "inside", start.removeprefix(OPEN)
            elif OPEN.startswith(start):
                return "", ""
            else:
                self._place = "answer"
        if self._place == "inside":
            reasoning, closed, rest = self._held.partition(CLOSE)
            if not closed:
                reasoning, self._held = self._held[: -len(CLOSE)], self._held[-len(CLOSE) :]
                return reasoning, ""
            self._place, self._held = "gap", rest
        if self._place == "gap":
            self._held = self._held.lstrip()
            if self._held:
                self._place = "answer"
        text, self._held = self._held, ""
        return reasoning, text

    def finish(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return (held, "") if self._place == "inside" else ("", held)


def split_unopened(text: str) -> tuple[str, str]:
    """Some chat templates put the opening tag in the prompt, so the reply has only the closing one, on its own line."""
    reasoning, closed, answer = text.partition(f"\n{CLOSE}\n")
    return (reasoning, answer.lstrip()) if closed and OPEN not in reasoning else ("", text)


class RepetitionDetector:
    """A watcher of one streaming reply, for text that repeats without end."""

    def __init__(self) -> None:
        self._tail, self._unseen = "", 0

    def is_reached_with(self, piece: str) -> bool:
        tail = self._tail = (self._tail + piece)[-LONGEST_REPEATED_TEXT * REPETITIONS :]
        self._unseen += len(piece)
        if self._unseen < LOOK_EVERY:
            return False
        self._unseen = 0
        runs = ((size, max(size * REPETITIONS, SHORTEST_RUN)) for size in range(1, LONGEST_REPEATED_TEXT + 1))
        return any(run <= len(tail) and tail[-run:-size] == tail[size - run :] for size, run in runs)
